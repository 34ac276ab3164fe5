"""The layout of the tables that commands print."""

import sys

from functionz.cli.console import print_table


def test_columns_line_up_by_their_width_on_the_screen(capsys):
    print_table(("Name", "State", "Description"), [("漢字漢", "active", "One\nline"), ("f", 2, "")])
    assert capsys.readouterr().out.splitlines() == [
        "Name    State   Description",
        "漢字漢  active  One line",
        "f       2",
    ]


def test_a_terminal_gets_colours_and_only_the_last_column_wraps(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "24")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    print_table(("State", "Description"), [("draft", "Count the words in a text.")])
    assert capsys.readouterr().out.splitlines()[1:] == [
        "\x1b[33mdraft\x1b[0m  Count the words",
        "       in a text.",
    ]
