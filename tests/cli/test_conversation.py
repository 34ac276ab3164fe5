"""Questions and replies on the command line: in a script, and at a terminal."""

import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.support.commands import COMMAND, cli, cli_json
from tests.support.replies import PAIRS
from tests.support.scripted_model import fenced
from tests.support.sources import INITIALS, INITIALS_AFTER_HYPHENS, INITIALS_WITH_DOTS, IS_EVEN, returning

pytestmark = pytest.mark.slow

ASK = ["request", "Initials of a name", "-e", "ada king -> AK"]
DISAGREEING = [fenced(code) for code in (INITIALS, INITIALS_AFTER_HYPHENS, INITIALS)]


def at_terminal(arguments, typed):
    """What a command shows on a terminal at which these lines are typed."""
    ours, theirs = pty.openpty()
    with subprocess.Popen([*COMMAND, *arguments], stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        os.write(ours, "".join(f"{line}\n" for line in typed).encode())
        shown = b""
        # Linux reports the end of a terminal's output as an error.
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_a_script_is_shown_the_question_and_replies_with_a_command(anywhere, model):
    model.says(*DISAGREEING, *[fenced(INITIALS_WITH_DOTS)] * 2)
    shown = cli(*ASK).stdout
    (request,) = anywhere.requests()
    assert "initials('ada-ada king') -> 'AK'" in shown
    assert f"reply {request.id} --yes" in shown
    assert "ada-ada king" in cli("trace", request.id).stdout
    answered = cli_json("reply", request.id, "--yes", "--args", '{"name": "bo li"}')
    assert (answered["follows"], answered["verified"], answered["result"]) == (request.id, True, "BL")
    changed = cli("request", "Put a dot after each letter", "--function", "initials").stdout
    assert "overruled  initials('ada king') -> 'AK'" in changed


def test_a_doubtful_reuse_fails_a_script(lib):
    lib.add(IS_EVEN)
    done = cli("request", PAIRS[0], "-e", PAIRS[1][0], "-e", PAIRS[1][1], ok=False)
    assert "Is is_even what you want?" in done.stdout
    assert "may be luck" in done.stderr


def test_a_terminal_asks_on_the_spot(growing, model):
    model.says(*DISAGREEING)
    shown = at_terminal(ASK, ["no", "[", "AAK", "", ""])
    assert "cannot be read" in shown
    assert [draft.code for draft in growing.drafts()] == [INITIALS_AFTER_HYPHENS]


def test_the_files_that_come_back_are_saved(anywhere, model, tmp_path):
    model.says(fenced(returning("open('out.txt', 'w').write(text * 50)", "save", "text: str")))
    examples = ["-e", "abc -> 150", "-e", "abcd -> 200"]
    cli("request", "Save it", *examples, "--args", '{"text": "x"}', "--out", tmp_path / "saved")
    assert (tmp_path / "saved/out.txt").read_text() == "x" * 50
