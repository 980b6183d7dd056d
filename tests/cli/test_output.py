"""Formatting of terminal output."""

from earmark.cli.output import print_result, print_table


def test_print_result_replaces_control_characters(capsys):
    print_result("a\x1b[2Jb\nc")

    assert capsys.readouterr().out == "a [2Jb c\n"


def test_print_table_aligns_columns(capsys):
    print_table([{"label": "a", "score": 0.5}, {"label": "longer label", "score": None}])

    assert capsys.readouterr().out.splitlines() == [
        "label         score",
        "a             0.500",
        "longer label",
    ]
