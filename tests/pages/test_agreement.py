"""The Agreement page, and what the Label and Annotate pages send to an annotator."""

import pytest
from helpers.annotators import ANN, BO, edit_boxes, press_label
from helpers.box_corpora import import_recording
from helpers.labeling import import_partly_labeled_clips
from helpers.page_driver import PageDriver

from earmark.core.annotation import Box
from earmark.data.labeling_plan import get_labeling_settings, set_labeling_settings
from earmark.reporting.html_report import collect_report_content
from earmark.reporting.personal_data import PersonalDataOptions


def serialize_page(driver):
    return "\n".join(str(getattr(node, "proto", "")) for node in driver.app.main)


def test_agreement_page_shows_pairs_and_stores_share(corpus):
    import_partly_labeled_clips(corpus)
    for user, clip_id, label in ((ANN, 3, "one"), (BO, 3, "two"), (ANN, 4, "one"), (BO, 4, "one")):
        press_label(corpus, user, clip_id, label)
    driver = PageDriver(corpus, "agreement")
    assert driver.tables[0].values.tolist() == [["Ann and Bo", "2", "50.0%", "0.00"]]

    driver.open_tab("agreement tabs", "Labelling twice")
    driver.get_widget("number_input", "Share").set_value(25.0)
    driver.click("Save")

    assert get_labeling_settings(corpus) == (0.25, ("one", "two"))


@pytest.mark.parametrize("page", ["label", "annotate"])
def test_page_sends_annotator_only_own_labels(corpus, page):
    sha256 = import_recording(corpus)
    set_labeling_settings(corpus, 1.0)
    edit_boxes(corpus, ANN, sha256, [Box(1.234, 2, "zebra")])
    edit_boxes(corpus, BO, sha256, [Box(5, 6, "okapi")])

    content = serialize_page(PageDriver(corpus, page, user=BO))

    assert "okapi" in content
    assert "zebra" not in content
    assert "1.234" not in content


def test_report_names_annotators_only_on_request(trained_corpus):
    for user in (ANN, BO):
        press_label(trained_corpus, user, 1, "low")

    def list_pairs(**options):
        content = collect_report_content(trained_corpus, (), PersonalDataOptions(**options), None, ())
        section = content.sections[""]
        assert section.verdict.key_figures[1][:2] == ("Annotators agree", "100.0%")
        tables = [table for table in section.iterate_tables() if table.name == "annotator-pairs"]
        return [row["annotators"] for table in tables for row in table.rows]

    assert list_pairs() == []
    assert list_pairs(per_person=True) == ["annotator 1 and annotator 2"]
    assert list_pairs(group_names=True) == ["Ann and Bo"]
