"""Checks the chain, and every record against it."""

import datetime as dt
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from functionz.audit.chain import SEALED_AT_ONCE, Chain, accepted_links, entries_of, is_signed
from functionz.audit.version_status import unexplained
from functionz.errors import InvalidInput
from functionz.records.audit import Fault, Finding, Verification
from functionz.store import chain_links, sealed_records
from functionz.store.chain_links import Link
from functionz.store.database import Connection
from functionz.values.display import brief
from functionz.values.ids import first_id

_LISTED = 20
# Longer than a call may wait for a yes and then run.
_LATE = dt.timedelta(hours=3)
_HEAD = re.compile(r"([0-9]{1,18}):([0-9a-f]{64})")


def read_head(text: str) -> tuple[int, str]:
    if not isinstance(text, str) or not (match := _HEAD.fullmatch(text.strip().lower())):
        raise InvalidInput(
            f"{brief(text)} is not a head. `functionz audit verify` prints one, such as 12:9f3a…."
        )
    return int(match[1]), match[2]


class Verifier:
    """One check, within one snapshot."""

    def __init__(self, connection: Connection, signer: Chain, head: tuple[int, str] | None):
        self._connection = connection
        self._keys, self._key_source = signer.held_keys(connection), signer.key_source
        self._accepted = accepted_links(connection, self._keys)
        self._key_lost_at: str | None = None
        self._head = head
        self._erasures: dict[tuple[str, str], list[list[str]]] = defaultdict(list)
        self._prunings: list[Link] = []
        self._found = Counter[tuple[sealed_records.Kind, int]]()
        self._late = deque[str](maxlen=_LISTED)
        self._broken: set[int] = set()
        self._first: Link | None = None
        self._last: Link | None = None

    def verify(self) -> Verification:
        self._read_allowances()
        problems = list(islice(self._problems(), _LISTED))
        counts = Counter[str]()
        for (kind, _), count in self._found.items():
            counts[kind] += count
        last, pruning = self._last, max(self._prunings, key=lambda link: link.bound, default=None)
        return Verification(
            ok=not problems,
            problems=problems,
            head=f"{last.number}:{last.mac}" if last and not problems else None,
            began_at=self._first.at if self._first else None,
            links=last.number if last else 0,
            **{f"{kind}s": counts[kind] for kind in get_args(sealed_records.Kind)},
            erased=len(self._erasures),
            pruned_before=(entries_of(pruning) or {}).get("before") if pruning else None,
            sealed_late=list(self._late),
            key_lost_at=self._key_lost_at,
        )

    def _read_allowances(self) -> None:
        """Which records were erased or pruned. A link that is forged is reported when its turn comes."""
        for link in chain_links.links(self._connection, "erasure", "pruning"):
            previous = chain_links.signature_of(self._connection, link.number - 1)
            if not self._is_signed(link, previous):
                continue
            if link.kind == "pruning":
                self._prunings.append(link)
            for kind, changes in (entries_of(link) or {}).items() if link.kind == "erasure" else ():
                for key, change in changes.items():
                    self._erasures[kind, key].append(change)

    def _can_check(self, link: Link) -> bool:
        return link.key_id in self._keys or link.number in self._accepted

    def _is_signed(self, link: Link, previous: str) -> bool:
        return link.number in self._accepted or is_signed(link, previous, self._keys)

    def _unverifiable(self, link: Link) -> Finding:
        for loss in chain_links.links(self._connection, "key_loss"):
            if not self._is_signed(loss, chain_links.signature_of(self._connection, loss.number - 1)):
                continue
            if link.key_id in (entries_of(loss) or {}).get("keys", []):
                how = "or another under the same lost key has been changed since that key was declared lost"
                return _link(link.number, "changed", how)
        how = (
            f"was signed under a key that {self._key_source} does not hold. Add that key to it, "
            "or if it is lost for good, see `functionz secret forget-key`"
        )
        return _link(link.number, "unverifiable", how)

    def _problems(self) -> Iterator[Finding]:
        unheld: set[int] = set()
        for link in chain_links.links(self._connection):
            expected, previous = (self._last.number + 1, self._last.mac) if self._last else (1, "")
            self._first, self._last = self._first or link, link
            if link.number != expected:
                self._broken.update(range(expected, min(link.number, expected + 10**6)))
                yield _link(expected, "removed", "has been removed")
            elif not self._can_check(link):
                if link.key_id not in unheld:
                    yield self._unverifiable(link)
                unheld.add(link.key_id)
            elif not self._is_signed(link, previous):
                self._broken.add(link.number)
                yield _link(link.number, "changed", "has been changed: its signature is wrong")
                continue
            if self._head and self._head[0] == link.number and self._head[1] != link.mac:
                yield _link(link.number, "changed", "is not the saved head: the chain has been written anew")
            if link.kind == "key_loss":
                self._key_lost_at = link.at
            yield from self._records(link)
        reached = self._last.number if self._last else 0
        if self._head and self._head[0] > reached:
            how = f"has been removed: the chain ends at {reached}, and the saved head is {self._head[0]}"
            yield _link(reached + 1, "removed", how)
        yield from self._strays()
        for label, how in unexplained(self._connection):
            yield Finding("version", label, "changed", f"Version {label} has been changed: {how}.")

    def _was_pruned(self, link: Link, key: str) -> bool:
        return link.kind == "executions" and any(
            link.number < p.number and key < p.bound for p in self._prunings
        )

    def _records(self, link: Link) -> Iterator[Finding]:
        if (entries := entries_of(link)) is None:
            if link.entries is not None or not self._was_pruned(link, link.bound):
                self._broken.add(link.number)
                yield _link(link.number, "changed", "has been changed: it no longer lists what was signed")
            return
        signed = self._can_check(link) and link.kind in ("records", "executions")
        if not signed:
            self._broken.add(link.number)
        elif link.kind == "executions":
            timely = first_id(dt.datetime.fromisoformat(link.at) - _LATE)
            self._late += [key for key in entries["execution"] if key < timely]
        for kind, wanted in entries.items() if signed else ():
            found = sealed_records.digests(self._connection, kind, list(wanted))
            for key, digest in wanted.items():
                for before, after in self._erasures.get((kind, key), ()):
                    digest = after if digest == before else None
                if key not in found:
                    if not self._was_pruned(link, key):
                        yield self._record(kind, key, "removed", "has been removed")
                    continue
                self._found[kind, link.number] += found[key][1] == link.number
                if found[key] != (digest, link.number):
                    yield self._record(kind, key, "changed", "has been changed")

    def _record(self, kind: sealed_records.Kind, key: str, fault: Fault, how: str) -> Finding:
        label = (kind == "version" and sealed_records.version_label(self._connection, key)) or key
        return Finding(kind, label, fault, f"{kind.capitalize()} {label} {how}.")

    def _strays(self) -> Iterator[Finding]:
        for kind in get_args(sealed_records.Kind):
            for key in (
                sealed_records.unsealed(self._connection, kind, _LISTED) if kind in SEALED_AT_ONCE else ()
            ):
                yield self._record(kind, key, "added", "is not in the chain: it was added without the key")
            for number, count in sealed_records.counts(self._connection, kind).items():
                if count > self._found[kind, number] and number not in self._broken:
                    link = chain_links.find(self._connection, number)
                    listed = ((link and entries_of(link)) or {}).get(kind, {})
                    for key in sealed_records.claiming(self._connection, kind, number):
                        if key not in listed:
                            how = (
                                "was added without the key" if link else "is in a link that has been cut off"
                            )
                            yield self._record(kind, key, "added", how)


def _link(number: int, fault: Fault, how: str) -> Finding:
    return Finding("link", str(number), fault, f"Link {number} of the chain {how}.")
