"""Checks each version's status against the audit events.

The status changes after the version is sealed, so no digest covers it. The events do not change.
"""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

from functionz.records.statuses import VersionStatus
from functionz.store import version_states
from functionz.store.database import Connection
from functionz.store.requests import ERASED
from functionz.store.version_states import Decision, VersionState

# A decision and its event are stamped one after the other, in one transaction.
_TIME_TOLERANCE = dt.timedelta(minutes=1)
_UNDECIDED = Decision(VersionStatus.DRAFT)
# Versions are numbered from 1.
_NO_VERSION = 0


def unexplained_versions(connection: Connection) -> Iterator[tuple[str, str]]:
    """Yield the label of each version whose state is not what the events say, with the reason."""
    expected = _ExpectedStates()
    for subject, event in version_states.lifecycle_events(connection):
        expected.apply(subject, event)

    for version in version_states.stored_states(connection):
        label = f"{version.name}@{version.number}"
        if not _is_same_decision(expected.decision_on(label), version.decision):
            yield label, "its status, or who decided on it, when or why, is not what the events say"
        elif not expected.explains_activity(version):
            yield label, "whether it is active or retired is not what the events say"
        elif not version.is_wired_as_declared:
            yield label, "its triggers or dependencies are not those that it declares"


class _ExpectedStates:
    """The state that versions should be in, built up from the events in their order."""

    def __init__(self) -> None:
        self._decisions_by_label: dict[str, Decision] = {}
        # Each of these holds a version number for a function's name.
        self._newest: dict[str, int] = {}
        self._active: dict[str, int] = {}
        self._withdrawn_up_to: dict[str, int] = {}

    def apply(self, subject: str, event: Decision) -> None:
        """Take the next event into account."""
        name, _, suffix = subject.partition("@")
        number = int(suffix) if suffix.isdecimal() else _NO_VERSION
        action = event.outcome
        if action in ("approved", "rejected"):
            self._decisions_by_label[subject] = event

        if action == "added":
            self._newest[name] = number
        elif action == "retired":
            self._active[name] = _NO_VERSION
            self._withdrawn_up_to[name] = self._newest.get(name, _NO_VERSION)
        elif action in ("approved", "activated"):
            self._active[name] = number
            if self._withdrawn_up_to.get(name, _NO_VERSION) >= number:
                self._withdrawn_up_to[name] = _NO_VERSION

    def decision_on(self, label: str) -> Decision:
        """Return what the events say was decided about a version."""
        return self._decisions_by_label.get(label, _UNDECIDED)

    def explains_activity(self, version: VersionState) -> bool:
        """Return whether a version is active, and is withdrawn, just where the events say so."""
        should_be_active = self._active.get(version.name) == version.number
        should_be_withdrawn = version.number <= self._withdrawn_up_to.get(version.name, _NO_VERSION)
        return version.is_active == should_be_active and version.is_withdrawn == should_be_withdrawn


def _is_same_decision(event: Decision, stored: Decision) -> bool:
    # Equality of decisions leaves out the time.
    if event.at is None or stored.at is None:
        return event == stored and event.at == stored.at
    time_apart = abs(event.at - stored.at)
    if event.note == ERASED:
        # An erasure leaves a marker in the event, and no note in the version.
        event = replace(event, note=None)
    return event == stored and time_apart < _TIME_TOLERANCE
