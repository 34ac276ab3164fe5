"""Takes a request through to its answer on the command line. At a terminal, its questions are asked on the spot."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from functionz.cli.backend import Backend, open_library, server_url
from functionz.cli.console import emit, note, program
from functionz.cli.render.executions import print_queued
from functionz.cli.render.requests import note_step, print_how_to_reply, print_question, print_request
from functionz.cli.result_files import note_unsaved_files, save_files
from functionz.errors import FunctionzError, InvalidInput, Unconfined
from functionz.values.display import printable
from functionz.values.examples import Example, with_typed_outcome
from functionz.values.json_form import Document, record_to_json

Submit = Callable[[Backend], object]
"""Makes a request of a library, and returns it."""


@dataclass(frozen=True, slots=True)
class Conversation:
    """One command's request, with the replies that the person at the terminal makes to it."""

    no_wait: bool
    as_json: bool
    out: Path | None = None
    files: Sequence[str] | None = None
    """The request's files, which each reply hands in again."""
    on_behalf_of: str | None = None

    def run(self, submit: Submit) -> None:
        """Submit a request, print its answer, and raise if it has failed.

        On a machine that cannot confine the model's code, the person may allow a second try without.
        """
        if self.no_wait and self.out:
            raise InvalidInput("--no-wait does not go with --out. Later, use `execution ID --out DIR`.")
        with open_library() as library:
            request: Document = record_to_json(submit(library))
            if not _may_run_unconfined(request):
                self._carry_on(library, request)
                return
        with open_library(allow_unconfined=True) as library:
            self._carry_on(library, record_to_json(submit(library)))

    def _carry_on(self, library: Backend, request: Document) -> None:
        emit(request, self.as_json, print_queued if self.no_wait else print_request)
        while request["question"] and not self.as_json:
            print_question(request)
            reply = _ask_at_terminal(request["question"]) if _is_terminal() else None
            if reply is None:
                print_how_to_reply(request)
                break
            following = library.reply(
                request["id"],
                files=self.files,
                wait=True,
                on_behalf_of=self.on_behalf_of,
                on_step=note_step,
                **reply,
            )
            request = emit(following, False, print_request)

        is_in_doubt = request["model_calls"] and not request["verified"] and not request["tasks"]
        if is_in_doubt and not self.as_json:
            note(f"See what the model wrote with: {program()} trace {request['id']} --prompts")
        if request["error"]:
            raise FunctionzError(request["error"], execution_id=request["execution_id"])
        if request["execution_id"]:
            self._hand_over_files(library, request["execution_id"])

    def _hand_over_files(self, library: Backend, execution_id: str) -> None:
        files = record_to_json(library.get_execution(execution_id))["files"]
        if self.out:
            save_files(library, execution_id, files, self.out)
        else:
            note_unsaved_files(execution_id, files)


def _may_run_unconfined(request: Document) -> bool:
    if request["error_code"] != Unconfined.code or not sys.stdin.isatty() or server_url():
        return False
    note(request["error"], "yellow")
    return typer.confirm("Run the model's code unconfined, for this request only?", err=True)


def _is_terminal() -> bool:
    """Return whether a person can both see the question and answer it. A script is never kept waiting."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def _ask_at_terminal(question: Document) -> dict[str, Any] | None:
    """Return the fields of the person's reply, or None if they leave the question open."""
    try:
        if not question["examples"]:
            answer = _prompt("Type your answer. Press Enter to leave it open")
            return {"text": answer} if answer else None
        answer = _prompt("Type yes, no, or what should be different. Press Enter to leave it open")
        if answer.lower() in ("y", "yes"):
            return {"yes": True}
        if answer.lower() in ("n", "no"):
            note("Type each true result, or `raises`. Press Enter where the result is right.")
            shown = [Example(**fields) for fields in question["examples"]]
            return {"examples": [record_to_json(_ask_for_result(one, question["function"])) for one in shown]}
    except typer.Abort:
        return None
    return {"text": answer} if answer else None


def _ask_for_result(shown: Example, name: str) -> Example:
    while True:
        typed = _prompt(f"{shown.call_text(name)} [{shown.outcome_text()}]")
        if not typed:
            return shown
        try:
            return with_typed_outcome(shown, typed)
        except InvalidInput as error:
            note(str(error), "yellow")


def _prompt(text: str) -> str:
    return str(typer.prompt(printable(text), default="", show_default=False, err=True)).strip()
