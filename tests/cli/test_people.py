import pytest
from helpers.cli import read_cli_json, run_cli


def test_invite_prints_documented_keys(tmp_path):
    record = read_cli_json(tmp_path, "invite", "Ann", "--role", "annotator", "--expires", "2")

    assert record == {"name": "Ann", "role": "annotator", "path": record["path"]}
    assert record["path"].startswith("/join/")
    assert read_cli_json(tmp_path, "invitations")[0]["status"] == "active"
    assert read_cli_json(tmp_path, "invitations", "--revoke", "1")[0]["status"] == "revoked"


def test_contributors_changes_only_given_parts_of_plan(tmp_path):
    read_cli_json(tmp_path, "contributors", "--prompt", "clap | Clap once", "--consent", "Yes.")

    plan = read_cli_json(tmp_path, "contributors", "--takes", "7")["plan"]

    assert plan == {"prompts": [{"label": "clap", "instruction": "Clap once"}], "takes": 7, "consent": "Yes."}


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["invite", " "], "1 to 60 characters"),
        (["invite", "Owner", "--role", "annotator"], "reserved"),
        (["invite", "Ann", "--expires", "nan"], "above 0"),
        (["invitations", "--revoke", "9"], "no invitation 9"),
        (["contributors", "--prompt", "a", "--prompt", "a | b"], "twice"),
        (["contributors", "--takes", "0"], "1 to 50"),
    ],
)
def test_invalid_argument_is_explained(tmp_path, arguments, expected_text):
    result = run_cli(tmp_path, *arguments)

    assert result.exit_code == 1
    assert expected_text in result.stderr
