"""A version's standing changes, so no digest covers it. It is held against the events, which do not change."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

from functionz.store import sealed_records
from functionz.store.database import Connection
from functionz.store.requests import ERASED
from functionz.store.sealed_records import Decision

# A decision and its event are stamped one after the other, in one transaction.
_APART = dt.timedelta(minutes=1)


def _agree(told: Decision, stored: Decision) -> bool:
    if told.at is None or stored.at is None:
        return told == stored and told.at == stored.at
    return (replace(told, note=None) if told.note == ERASED else told) == stored and abs(
        told.at - stored.at
    ) < _APART


def unexplained(connection: Connection) -> Iterator[tuple[str, str]]:
    """Each version that does not stand as the events say, and how."""
    decided: dict[str, Decision] = {}
    active: dict[str, int] = {}
    newest: dict[str, int] = {}
    withdrawn: dict[str, int] = {}
    for subject, event in sealed_records.decisions(connection):
        name, _, suffix = subject.partition("@")
        number = int(suffix) if suffix.isdecimal() else 0
        if event.outcome in ("approved", "rejected"):
            decided[subject] = event
        if event.outcome == "added":
            newest[name] = number
        elif event.outcome == "retired":
            active[name], withdrawn[name] = 0, newest.get(name, 0)
        elif event.outcome != "rejected":
            active[name] = number
            if withdrawn.get(name, 0) >= number:
                withdrawn[name] = 0
    for version in sealed_records.standings(connection):
        name, number = version.name, version.number
        if not _agree(decided.get(label := f"{name}@{number}", Decision("draft")), version.decision):
            yield label, "its status, or who decided on it, when or why, is not what the events say"
        elif (version.active, version.withdrawn) != (
            active.get(name) == number,
            number <= withdrawn.get(name, 0),
        ):
            yield label, "whether it is active or retired is not what the events say"
        elif not version.wired_as_declared:
            yield label, "its triggers or dependencies are not those that it declares"
