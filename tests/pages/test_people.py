import pytest
from helpers.page_driver import PageDriver
from helpers.team import RATE_HZ, make_pcm

from earmark.data.contributors import create_contributor
from earmark.data.invitations import list_invitations
from earmark.data.permissions import Role, User
from earmark.services.contributing import store_recording


def test_invitation_is_shown_until_revoked(corpus):
    driver = PageDriver(corpus, "people", password="open sesame", network_urls=("https://192.0.2.7:8501",))
    driver.get_widget("text_input", "Name").set_value("Class")

    driver.click("Make a link")

    assert "https://192.0.2.7:8501/join/" in driver.text
    driver.click("Revoke")
    assert "/join/" not in driver.text
    assert list_invitations(corpus)[0].get_status() == "revoked"


@pytest.mark.parametrize(
    ("tab", "button_title"), [("Invite", "Make a link"), ("What to record", "Save the plan")]
)
def test_invalid_form_shows_floating_error(corpus, tab, button_title):
    driver = PageDriver(corpus, "people", tab)
    for text_area in driver.app.text_area:
        text_area.set_value("")

    driver.click(button_title)

    header = next(block for block in driver.app.main if getattr(block, "key", None) == "header")
    assert len(header.error) == 1


def test_progress_counts_takes_against_plan(corpus):
    driver = PageDriver(corpus, "people", "What to record")
    driver.get_widget("text_area", "Prompts").set_value("Name\n\nno | Say no")
    driver.get_widget("text_area", "Consent").set_value("Yes.")
    driver.click("Save the plan")
    token = create_contributor(corpus, "Ada", "Yes.")
    store_recording(corpus, token, upload_id="upload-1", prompt_label="no", pcm=make_pcm(0), rate_hz=RATE_HZ)

    driver.open_tab("people tabs", "Progress")

    assert "1 of 6 planned recordings" in driver.text
    assert driver.tables[0].iloc[0].tolist()[:4] == ["Ada", 1, 0, 1]


@pytest.mark.parametrize(
    ("role", "page", "expected_titles"),
    [
        (Role.VIEWER, "clips", ["Overview", "Clips", "Explore", "Compare"]),
        (Role.ANNOTATOR, "label", ["Label", "Annotate"]),
    ],
)
def test_role_is_offered_only_its_pages(corpus, role, page, expected_titles):
    driver = PageDriver(corpus, page, user=User(name="Ann", role=role, corpus_directory=corpus.directory))

    assert list(driver.app.session_state["earmark"].pages) == expected_titles
    assert driver.count_elements("file_uploader") == 0
