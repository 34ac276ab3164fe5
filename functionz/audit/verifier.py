"""Checks the audit chain, and every record against it."""

import datetime as dt
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import cast, get_args

from functionz.audit.chain import SEALED_AT_COMMIT, Chain, accepted_links, entries_of, is_signed
from functionz.audit.version_status import unexplained_versions
from functionz.errors import InvalidInput
from functionz.records.audit import Fault, Finding, Verification
from functionz.store import chain_links, sealed_records
from functionz.store.chain_links import Link
from functionz.store.database import Connection
from functionz.store.sealed_records import RecordKind
from functionz.values.display import brief
from functionz.values.ids import first_id

_MAX_LISTED = 20
# Longer than a call may wait for a yes and then run.
_LATE_AFTER = dt.timedelta(hours=3)
# A forged link may have any number, so only this much of the gap before it is remembered.
_MAX_GAP = 10**6
_HEAD = re.compile(r"([0-9]{1,18}):([0-9a-f]{64})")


@dataclass(frozen=True, slots=True)
class Head:
    """The link that was newest at an earlier check."""

    number: int
    signature: str


def parse_head(text: object) -> Head:
    """Return the head that is written as `<number>:<signature>`. Raises InvalidInput for anything else."""
    match = None
    if isinstance(text, str):
        match = _HEAD.fullmatch(text.strip().lower())
    if match is None:
        raise InvalidInput(
            f"{brief(text)} is not a head. `functionz audit verify` prints one, such as 12:9f3a…."
        )
    return Head(int(match[1]), match[2])


class Verifier:
    """One check, within one snapshot. It stops once it has found as many problems as a report lists."""

    def __init__(self, connection: Connection, chain: Chain, saved_head: Head | None):
        self._connection = connection
        self._saved_head = saved_head
        self._keys = chain.held_keys(connection)
        self._key_source = chain.key_source
        self._accepted_links = accepted_links(connection, self._keys)

        # What signed links allow. Each erased record, by (kind, identifier), has [before, after] for each erasure.
        self._erasures: dict[tuple[str, str], list[list[str]]] = defaultdict(list)
        self._prunings: list[Link] = []

        # What the walk along the chain has seen so far.
        self._first_link: Link | None = None
        self._last_link: Link | None = None
        self._key_lost_at: str | None = None
        self._reported_key_ids: set[int] = set()
        self._sealed_late: deque[str] = deque(maxlen=_MAX_LISTED)
        # By kind and link: how many of the records that the link lists also say that they are in it.
        self._listed_counts: Counter[tuple[RecordKind, int]] = Counter()
        # The links whose records were not compared with them.
        self._unchecked_links: set[int] = set()

    def verify(self) -> Verification:
        """Check every link and every record, and return the report."""
        self._read_erasures_and_prunings()
        problems = list(islice(self._problems(), _MAX_LISTED))

        counts: Counter[RecordKind] = Counter()
        for (kind, _), count in self._listed_counts.items():
            counts[kind] += count
        head = None
        if self._last_link and not problems:
            head = f"{self._last_link.number}:{self._last_link.mac}"
        return Verification(
            ok=not problems,
            problems=problems,
            head=head,
            began_at=self._first_link.at if self._first_link else None,
            links=self._last_number(),
            events=counts["event"],
            versions=counts["version"],
            executions=counts["execution"],
            requests=counts["request"],
            erased=len(self._erasures),
            pruned_before=self._pruned_before(),
            sealed_late=list(self._sealed_late),
            key_lost_at=self._key_lost_at,
        )

    def _problems(self) -> Iterator[Finding]:
        for link in chain_links.links(self._connection):
            yield from self._check_link(link)
        yield from self._check_head_was_reached()
        for kind in get_args(RecordKind):
            yield from self._check_for_unlisted_records(kind)
        for label, reason in unexplained_versions(self._connection):
            yield Finding("version", label, "changed", f"Version {label} has been changed: {reason}.")

    def _last_number(self) -> int:
        return self._last_link.number if self._last_link else 0

    # Erasures and prunings

    def _read_erasures_and_prunings(self) -> None:
        """Learn which records were erased or pruned. A link that is forged is reported when its turn comes."""
        for link in chain_links.links(self._connection, "erasure", "pruning"):
            if not self._is_trusted(link, chain_links.signature_before(self._connection, link)):
                continue
            if link.kind == "pruning":
                self._prunings.append(link)
                continue
            entries = entries_of(link) or {}
            for kind, changes in entries.items():
                for record_id, change in changes.items():
                    self._erasures[kind, record_id].append(change)

    def _pruned_before(self) -> str | None:
        if not self._prunings:
            return None
        furthest = max(self._prunings, key=lambda link: link.bound)
        entries = entries_of(furthest) or {}
        return entries.get("before")

    def _was_pruned(self, link: Link, record_id: str) -> bool:
        """Return whether a later pruning covers a record that the link sealed."""
        if link.kind != "executions":
            return False
        return any(link.number < pruning.number and record_id < pruning.bound for pruning in self._prunings)

    def _expected_digest(self, kind: RecordKind, record_id: str, sealed_digest: str) -> str | None:
        """Return a record's digest after its erasures, or None if it had been changed before one of them."""
        digest: str | None = sealed_digest
        for before, after in self._erasures.get((kind, record_id), ()):
            digest = after if digest == before else None
        return digest

    # Links

    def _can_check(self, link: Link) -> bool:
        return link.key_id in self._keys or link.number in self._accepted_links

    def _is_trusted(self, link: Link, previous_signature: str) -> bool:
        """Return whether a link is signed, or was accepted as it stands when its key was lost."""
        return link.number in self._accepted_links or is_signed(link, previous_signature, self._keys)

    def _check_link(self, link: Link) -> Iterator[Finding]:
        """Check the next link of the chain, and then its records."""
        expected_number = self._last_number() + 1
        previous_signature = self._last_link.mac if self._last_link else ""
        if self._first_link is None:
            self._first_link = link
        self._last_link = link

        if link.number != expected_number:
            gap_end = min(link.number, expected_number + _MAX_GAP)
            self._unchecked_links.update(range(expected_number, gap_end))
            yield _link_finding(expected_number, "removed", "has been removed")
        elif not self._can_check(link):
            if link.key_id not in self._reported_key_ids:
                self._reported_key_ids.add(link.key_id)
                yield self._missing_key_finding(link)
        elif not self._is_trusted(link, previous_signature):
            self._unchecked_links.add(link.number)
            yield _link_finding(link.number, "changed", "has been changed: its signature is wrong")
            return

        head = self._saved_head
        if head and head.number == link.number and head.signature != link.mac:
            yield _link_finding(
                link.number, "changed", "is not the saved head: the chain has been written anew"
            )
        if link.kind == "key_loss":
            self._key_lost_at = link.at
        yield from self._check_entries(link)

    def _missing_key_finding(self, link: Link) -> Finding:
        if self._was_declared_lost(link.key_id):
            problem = "or another under the same lost key has been changed since that key was declared lost"
            return _link_finding(link.number, "changed", problem)
        problem = (
            f"was signed under a key that {self._key_source} does not hold. Add that key to it, "
            "or if it is lost for good, see `functionz secret forget-key`"
        )
        return _link_finding(link.number, "unverifiable", problem)

    def _was_declared_lost(self, key_id: int) -> bool:
        for loss in chain_links.links(self._connection, "key_loss"):
            if not self._is_trusted(loss, chain_links.signature_before(self._connection, loss)):
                continue
            entries = entries_of(loss) or {}
            if key_id in entries.get("keys", []):
                return True
        return False

    def _check_head_was_reached(self) -> Iterator[Finding]:
        last_number = self._last_number()
        head = self._saved_head
        if head and head.number > last_number:
            problem = (
                f"has been removed: the chain ends at {last_number}, and the saved head is {head.number}"
            )
            yield _link_finding(last_number + 1, "removed", problem)

    # Records

    def _check_entries(self, link: Link) -> Iterator[Finding]:
        entries = entries_of(link)
        if entries is None:
            was_dropped_by_pruning = link.entries is None and self._was_pruned(link, link.bound)
            if not was_dropped_by_pruning:
                self._unchecked_links.add(link.number)
                yield _link_finding(
                    link.number, "changed", "has been changed: it no longer lists what was signed"
                )
            return
        if not self._can_check(link) or link.kind not in ("records", "executions"):
            self._unchecked_links.add(link.number)
            return

        if link.kind == "executions":
            first_timely_id = first_id(dt.datetime.fromisoformat(link.at) - _LATE_AFTER)
            self._sealed_late.extend(
                execution_id for execution_id in entries["execution"] if execution_id < first_timely_id
            )
        for kind, sealed_digests in entries.items():
            yield from self._check_records(link, cast("RecordKind", kind), sealed_digests)

    def _check_records(
        self, link: Link, kind: RecordKind, sealed_digests: dict[str, str]
    ) -> Iterator[Finding]:
        """Compare the records of one kind that a link lists with what the database holds."""
        records = sealed_records.digests(self._connection, kind, list(sealed_digests))
        for record_id, sealed_digest in sealed_digests.items():
            expected_digest = self._expected_digest(kind, record_id, sealed_digest)
            record = records.get(record_id)
            if record is None:
                if not self._was_pruned(link, record_id):
                    yield self._record_finding(kind, record_id, "removed", "has been removed")
                continue
            names_this_link = record.link_number == link.number
            if names_this_link:
                self._listed_counts[kind, link.number] += 1
            if record.digest != expected_digest or not names_this_link:
                yield self._record_finding(kind, record_id, "changed", "has been changed")

    def _check_for_unlisted_records(self, kind: RecordKind) -> Iterator[Finding]:
        """Find the records that should be sealed and are not, or that name a link which does not list them."""
        if kind in SEALED_AT_COMMIT:
            problem = "is not in the chain: it was added without the key"
            for record_id in sealed_records.unsealed(self._connection, kind, _MAX_LISTED):
                yield self._record_finding(kind, record_id, "added", problem)
        for link_number, count in sealed_records.counts_by_link(self._connection, kind).items():
            if count > self._listed_counts[kind, link_number] and link_number not in self._unchecked_links:
                yield from self._unlisted_in_link(kind, link_number)

    def _unlisted_in_link(self, kind: RecordKind, link_number: int) -> Iterator[Finding]:
        link = chain_links.find(self._connection, link_number)
        if link:
            entries = entries_of(link) or {}
            listed_ids = entries.get(kind, {})
            problem = "was added without the key"
        else:
            listed_ids = {}
            problem = "is in a link that has been cut off"
        for record_id in sealed_records.ids_in_link(self._connection, kind, link_number):
            if record_id not in listed_ids:
                yield self._record_finding(kind, record_id, "added", problem)

    def _record_finding(self, kind: RecordKind, record_id: str, fault: Fault, problem: str) -> Finding:
        label = record_id
        if kind == "version":
            label = sealed_records.version_label(self._connection, record_id) or record_id
        return Finding(kind, label, fault, f"{kind.capitalize()} {label} {problem}.")


def _link_finding(number: int, fault: Fault, problem: str) -> Finding:
    return Finding("link", str(number), fault, f"Link {number} of the chain {problem}.")
