"""Hides the functions that a token may not see, where they show in what it may see.

A token that is limited to `crm.*` may call `crm.invoice`, which may depend on `billing.charge`. The record is
stored whole, for admins and auditors. The limited token reads it without that name and without its source.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeVar

from functionz.access.callers import Caller
from functionz.definitions.names import local_name
from functionz.errors import FunctionzError
from functionz.records.executions import Execution
from functionz.values.json_form import Json

T = TypeVar("T")

HIDDEN = "[hidden]"
_LABEL = re.compile(r"(?<![\w.@])(?P<name>[^\W\d]\w*(?:\.\w+)?)@\d+\b")
# How our own messages go on after a version's label. Without this, `react@18` is someone's text.
_ABOUT_A_VERSION = re.compile(r" (failed:|needs |imports |uses |has grants|is high risk)")
_USED_BY_HIDDEN = re.compile(rf"(?<={re.escape(HIDDEN)} uses )[\w.@]+")
_NAME = re.compile(r"(?<![\w.])(?P<name>\w+(?:\.\w+)?)(?P<call>\()?")
_FRAME = re.compile(r'[ |]*File "<function (?P<name>[\w.]+)@\d+>"')
# As `warnings` prints one: the place and the message, and below them the line of source.
_WARNING = re.compile(r"<function (?P<name>[\w.]+)@\d+>:\d+(?P<message>.*)(?:\n  .*)?")


def sees_version(caller: Caller, label: str) -> bool:
    """Whether the caller may see the function of a label such as `area@2`."""
    return caller.sees(label.partition("@")[0])


def shown_label(caller: Caller, label: str) -> str:
    """Return the label, or a placeholder if the caller may not see its function."""
    return label if sees_version(caller, label) else HIDDEN


def shown_by_label(caller: Caller, values: Mapping[str, T]) -> dict[str, T]:
    """Return all the values, with a numbered placeholder for each label that the caller may not see."""
    return {
        label if sees_version(caller, label) else f"[hidden {number}]": value
        for number, (label, value) in enumerate(values.items(), 1)
    }


def shown_execution(caller: Caller, record: Execution) -> Execution:
    """Return the record as the caller may read it."""
    if not caller.allow:
        return record
    related = _related(record)
    shown = replace(
        record,
        error=record.error and shown_message(caller, record.error, related),
        traceback=record.traceback and _shown_traceback(caller, record.traceback, related),
        output=_shown_text(caller, record.output, related),
        ancestry=record.ancestry and [shown_label(caller, name) for name in record.ancestry],
    )
    if record.dependencies:
        shown.dependencies = [label for label in record.dependencies if sees_version(caller, label)] or None
    if record.unlisted_calls:
        shown.unlisted_calls = shown_by_label(caller, record.unlisted_calls)
    if record.sources:
        shown.sources = {
            name: source
            for name, source in record.sources.items()
            if caller.sees(name) or name == record.function
        }
    if record.triggered_by and record.trigger:
        kind, _, source = record.trigger.partition(" ")
        shown.trigger = f"{kind} {shown_label(caller, source)}"
    if (record.trigger or "").startswith(("after_failure ", "on ")) and isinstance(record.arguments, dict):
        shown.arguments = {
            name: _shown_event(caller, event, related) for name, event in record.arguments.items()
        }
    return shown


def hide_in_error(caller: Caller, error: FunctionzError, record: Execution | None) -> None:
    """Change an error that is about to be raised to the caller. `record` is its execution, if that is known."""
    if caller.allow:
        related = _related(record) if record else []
        error.args = (shown_message(caller, str(error), related),)
        error.traceback = error.traceback and _shown_traceback(caller, error.traceback, related)


def shown_output(caller: Caller, output: str, record: Execution) -> str:
    """Return what the execution printed, as the caller may read it."""
    return _shown_text(caller, output, _related(record))


def _shown_text(caller: Caller, text: str, related: Collection[str]) -> str:
    """The text without the labels of hidden versions, and without the source that a traceback or a warning shows.

    The library is not asked which names exist, or a caller could learn that from an echo of its guesses.
    """
    if not caller.allow:
        return text

    def without_source(warning: re.Match[str]) -> str:
        return warning[0] if caller.sees(warning["name"]) else HIDDEN + warning["message"]

    def without_label(label: re.Match[str]) -> str:
        is_ours = label["name"] in related or _ABOUT_A_VERSION.match(label.string, label.end())
        return shown_label(caller, label[0]) if is_ours else label[0]

    if "<function " in text:
        text = _WARNING.sub(without_source, _without_hidden_frames(caller, text))
    return _USED_BY_HIDDEN.sub(HIDDEN, _LABEL.sub(without_label, text))


def shown_message(caller: Caller, text: str, related: Collection[str] = ()) -> str:
    """Return a message without hidden labels and source, and without the hidden names among `related`."""
    if not caller.allow:
        return text
    hidden = {name for name in related if not caller.sees(name)}
    # Python's own messages leave the namespace out, as in "charge() takes 1 positional argument".
    called = set(map(local_name, hidden))

    def without_name(found: re.Match[str]) -> str:
        if found["name"] in hidden or (found["call"] and found["name"] in called):
            return HIDDEN + (found["call"] or "")
        return found[0]

    return _NAME.sub(without_name, _shown_text(caller, text, related))


def _shown_event(caller: Caller, event: Json, related: list[str]) -> Json:
    """The argument in which a trigger is told of a failure, or of a change to the library."""
    if not isinstance(event, dict) or "function" not in event:
        return event
    shown = {**event, "function": shown_label(caller, str(event["function"]))}
    if event.get("error"):
        shown["error"] = shown_message(caller, str(event["error"]), related)
    return shown


def _related(record: Execution) -> list[str]:
    """The names of the functions that the execution depended on, or was caused by."""
    labels = [*(record.dependencies or ()), *(record.ancestry or ())]
    return [label.partition("@")[0] for label in labels]


def _shown_traceback(caller: Caller, traceback: str, related: list[str]) -> str:
    if not traceback.lstrip(" +").startswith(("Traceback", "Exception Group Traceback")):
        # A long one loses its start, and with it the line that says whose frame it begins in.
        first = traceback.find('File "<function ')
        if first < 0:
            traceback = ""
        else:
            traceback = "  " + traceback[first:]
    return shown_message(caller, traceback, related)


def _without_hidden_frames(caller: Caller, text: str) -> str:
    """Put one line in place of a hidden function's frames, and of the frames of the packages that it called."""
    kept = []
    hidden_depth = None
    for line in text.split("\n"):
        frame = _FRAME.match(line)
        depth = len(line) - len(line.lstrip(" |"))
        if frame and caller.sees(frame["name"]):
            hidden_depth = None
        elif frame and hidden_depth is None:
            hidden_depth = depth
            kept.append(line[:depth] + HIDDEN)
        elif hidden_depth is not None and depth < hidden_depth:
            hidden_depth = None
        if hidden_depth is None:
            kept.append(line)
    return "\n".join(kept)
