"""The archive for a paper agrees with its runs, and holds personal data only on request."""

import csv
import io
import re
import zipfile
from dataclasses import replace

import pytest
from helpers.factories import REPOSITORY_ROOT, import_tone_clips
from helpers.predictions import FAST_RECIPE

from earmark.core.errors import EarmarkError
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import METHODS, create_recipe
from earmark.core.training.ranking import rank_runs
from earmark.data.corpus import CorpusStore
from earmark.data.edits import rename_labels, set_labels
from earmark.data.runs import load_run, load_runs
from earmark.reporting.paper.classifier_methods import describe_classifier_run
from earmark.reporting.paper.components import describe_component, describe_recipe
from earmark.reporting.paper.methods_text import build_methods_text
from earmark.reporting.paper.references import list_cited_references
from earmark.reporting.personal_data import PersonalDataOptions
from earmark.reporting.report_file import build_report_file
from earmark.services.model_selection import search_methods
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe

FORMULA_LABEL = "=1+<b>"
CITED_AUTHOR_PATTERN = r"(\w+)(?: et al\.)?(?:, | \()(?:\d{4}|n\.d\.)"


@pytest.fixture(scope="module")
def paper_corpus(tmp_path_factory):
    """Run 1 has a hold-out split, and run 2 is a search on repeated folds."""
    corpus = import_tone_clips(CorpusStore(tmp_path_factory.mktemp("paper")))
    rename_labels(corpus, ["low"], FORMULA_LABEL)
    set_labels(corpus, {corpus.list_clips()[0].id: "high"})
    train_recipe(corpus, FAST_RECIPE)
    create_split(corpus, SplitConfig(fold_count=2, repeat_count=2))
    search_methods(corpus, None, methods=["normal-transform", "hfcc-knn"])
    return corpus


def read_archive(corpus, run_ids=(), **options):
    data = build_report_file(corpus, ".ZIP", run_ids, PersonalDataOptions(**options))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name).decode("utf-8-sig") for name in archive.namelist()}


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def members(paper_corpus):
    return read_archive(paper_corpus)


def test_archive_holds_every_table_of_html(members):
    file_names = re.findall(r'download="([^"]+\.csv)"', members["report.html"])

    assert len(set(file_names)) == len(file_names) == members["report.html"].count("<table>")
    assert {f"tables/{name}" for name in file_names} <= members.keys()


def test_archive_predictions_reproduce_accuracy(paper_corpus, members):
    rows = parse_csv(members["predictions/clips-run-2.csv"])

    accuracy = sum(row["label"] == row["predicted"] for row in rows) / len(rows)

    assert len({(row["anonymous_clip"], row["repeat"]) for row in rows}) == len(rows) == 2 * 45
    assert accuracy == pytest.approx(load_run(paper_corpus, 2).accuracy.value)
    assert accuracy < 1


def test_archive_escapes_formulas(members):
    texts = [text for name, text in members.items() if name.endswith(".csv")]
    cells = {*row for text in texts for row in csv.reader(io.StringIO(text))}

    assert f"'{FORMULA_LABEL}" in cells
    assert [cell for cell in cells if cell.startswith("=")] == []


@pytest.mark.parametrize("text", ["speaker0", "speaker3", "0.wav", "data:audio/wav"])
def test_archive_omits_personal_data_by_default(members, text):
    assert [name for name, content in members.items() if text in content] == []


def test_archive_names_clips_on_request(paper_corpus):
    archive = read_archive(paper_corpus, [1], file_names=True, group_names=True)
    clips_by_id = paper_corpus.get_clips_by_id()

    rows = parse_csv(archive["predictions/clips-run-1.csv"])

    assert len(rows) == 9
    for row in rows:
        clip = clips_by_id[int(row["clip"])]
        assert (row["file"], row["group"], row["label"].lstrip("'")) == (clip.path, clip.group, clip.label)


def test_archive_numbers_groups_without_names(paper_corpus):
    rows = parse_csv(read_archive(paper_corpus, [2], per_person=True)["predictions/clips-run-2.csv"])

    assert {row["group"] for row in rows} == {f"group {number}" for number in range(1, 6)}


@pytest.mark.parametrize(
    "expected_text",
    [
        "45 labelled audio clips in 3 classes (“=1+\\<b\\>”, “high” and “middle”), with 14 to 16 per class",
        "split once into 36 training and 9 test clips",
        "20 mel-frequency cepstral coefficients from 40 bands",
        "2-fold cross-validation, repeated 2 times",
        "selected from 2 candidates",
        "nested cross-validation",
        "- Varma, S. and Simon, R. (2006)",
    ],
)
def test_methods_text_states_stored_facts(members, expected_text):
    assert expected_text in members["methods.md"]


def test_methods_text_states_leak(paper_corpus):
    run = replace(load_run(paper_corpus, 1), overlap_counts={"group": 2, "recording": 0, "copy": 0})

    text = " ".join(describe_classifier_run(run, rank_runs([run], [run], ())[0]))

    assert "shared 2 groups, so the scores may be optimistic" in text
    assert "No group" not in text


def test_methods_text_describes_released_runs(tmp_path):
    with zipfile.ZipFile(
        REPOSITORY_ROOT / "tests/fixtures/format-1-components/corpus-directory.zip"
    ) as archive:
        archive.extractall(tmp_path)
    corpus = CorpusStore(tmp_path)
    runs = load_runs(corpus)

    assert build_methods_text(corpus, runs, []).count("Test accuracy was") == len(runs)


@pytest.mark.parametrize("method_name", METHODS)
def test_describe_recipe_knows_every_component(method_name):
    text = " ".join(describe_recipe(create_recipe(method_name).to_json(), "0 to 4,000 Hz"))

    assert "“" not in text
    assert len(list_cited_references(text)) == len(set(re.findall(CITED_AUTHOR_PATTERN, text)))


def test_describe_component_lists_settings_of_plug_in():
    component = {"name": "my_features", "settings": {"size": 3}}

    assert describe_component("extractor", component) == "the extractor “my\\_features” (size = 3)"


def test_build_report_file_rejects_other_suffix(paper_corpus):
    with pytest.raises(EarmarkError, match=r"must end in \.html or \.zip"):
        build_report_file(paper_corpus, ".pdf")
