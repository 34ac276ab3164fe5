"""Decides which calls fit into the memory that a process's workers share, and which to stop if they outgrow it.

A call is charged what its program's recent calls have needed, or what its worker holds if that is more. It waits
until that charge fits. A call that need not wait makes no system call here. `memory_watch` does the measuring.
"""

import itertools
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass

from functionz import limits
from functionz.errors import Busy, FunctionzError, LimitExceeded, OutOfMemory
from functionz.sandbox.forkserver import MemoryUse
from functionz.sandbox.process import Worker
from functionz.sandbox.program import Program
from functionz.sandbox.sharing import Applicant, Owner, is_within_share

# Part of the budget is kept free for what workers take between two measurements, but at most a quarter.
_HEADROOM_PER_CORE = 128 * limits.MIB
# A new program has shown what it needs when it has not grown by this much for this long.
_GROWTH_BYTES = limits.MIB
_SETTLED_SECONDS = 0.25
# With each call, this much of a program's old peak is kept. So one large call is forgotten after some dozens.
_PEAK_KEPT = 0.9
_REMEMBERED_PROGRAMS = 10_000
_SMALLEST_WORKER_BYTES = 4 * limits.MIB


@dataclass(slots=True, eq=False)
class Claim:
    """One call's part of the budget. Sizes are in bytes."""

    owner: Owner
    program: int
    """The hash of its code."""
    limit: int
    """The address space that its worker may have."""
    arrival: int
    turn: threading.Event | None = None
    """It is set when a claim that had to wait is granted."""
    granted_at: float = 0.0
    charge: int = 0
    least_charge: int = 0
    """The least that it has been charged, which is all that other calls have left free for it."""
    worker: Worker | None = None
    used: int = 0
    peak: int = 0
    """It is 0 until the worker has been measured."""
    grew_at: float = 0.0
    error: FunctionzError | None = None
    """Why its worker was killed, if that was for the budget."""

    @property
    def pid(self) -> int | None:
        """The process id of its worker, while it has one."""
        worker = self.worker
        return worker.pid if worker else None

    def note_use(self, uses: Mapping[int, MemoryUse]) -> None:
        """Take in its worker's measurement, if there is one among those given by process id."""
        use = uses.get(self.pid or 0)
        if use is None:
            return
        peak = max(self.peak, use.used, use.new_peak)
        if peak > self.peak + _GROWTH_BYTES:
            self.grew_at = time.monotonic()
        self.used = use.used
        self.peak = peak


class MemoryBudget:
    """The claims on one process's budget. Several threads may use it at once."""

    def __init__(self, megabytes: int):
        self.megabytes = megabytes
        self.total = megabytes * limits.MIB
        self.usable = self.total - min(_HEADROOM_PER_CORE * (os.cpu_count() or 1), self.total // 4)
        self._arrivals = itertools.count()
        # Guards all that follows, and the claims.
        self._lock = threading.Lock()
        self._free = self.usable
        self._held = Counter[Owner]()
        self._granted: set[Claim] = set()
        # The granted claims whose charge is a guess, because their program is new.
        self._guessed: set[Claim] = set()
        self._waiting: dict[tuple[Owner, int], deque[Claim]] = {}
        self._peak_of_program: dict[int, int] = {}

    @property
    def granted_count(self) -> int:
        """How many calls have memory."""
        return len(self._granted)

    @property
    def waiting_count(self) -> int:
        """How many calls are waiting for memory."""
        with self._lock:
            return sum(map(len, self._waiting.values()))

    def is_waiting(self, owner: Owner) -> bool:
        """Return whether any of a token's calls is waiting for memory."""
        with self._lock:
            return any(waiting_owner == owner for waiting_owner, _ in self._waiting)

    # A call's claim, from first to last

    def claim(self, program: Program, applicant: Applicant, give_up_at: float | None) -> Claim:
        """Wait until there is room for a call. Raises Busy if there is none by the time `give_up_at`.

        With None, as for a nested call, it does not wait: its caller may hold the very memory that it needs.
        """
        limit = program.memory_mb * limits.MIB
        claim = Claim(applicant.owner, hash(program.units), limit, next(self._arrivals))
        with self._lock:
            if give_up_at is None or (not self._waiting and self._fits(claim)):
                self._grant(claim)
                return claim
            claim.turn = threading.Event()
            self._waiting.setdefault((claim.owner, claim.program), deque()).append(claim)
            self._serve_waiting()
            if claim.turn.is_set():
                return claim

        try:
            if not applicant.wait(claim.turn, give_up_at):
                raise Busy(f"Other calls are using too much of {self._in_words()}. Try again later.")
        except BaseException:
            self.release(claim)
            raise
        return claim

    def attach(self, claim: Claim, worker: Worker) -> None:
        """Count a worker's memory as a claim's, from now on."""
        with self._lock:
            claim.worker = worker

    def detach(self, claim: Claim, last_uses: Mapping[int, MemoryUse]) -> None:
        """Take in a last measurement, if there is one. After this, the claim's worker is never killed for it."""
        with self._lock:
            claim.note_use(last_uses)
            claim.worker = None

    def release(self, claim: Claim) -> None:
        """End a claim, whether it is granted or still waiting."""
        with self._lock:
            if claim in self._granted:
                self._granted.remove(claim)
                self._guessed.discard(claim)
                self._set_charge(claim, 0)
                if claim.peak:
                    self._learn_peak(claim, kept=_PEAK_KEPT)
            else:
                self._stop_waiting(claim)
            self._serve_waiting()

    # What follows from a measurement

    def update(self, uses: Mapping[int, MemoryUse]) -> dict[int, int]:
        """Bring the charges up to date. Return the bytes of each worker that has not been killed, by process id."""
        settled_before = time.monotonic() - _SETTLED_SECONDS
        with self._lock:
            measured = [claim for claim in self._granted if claim.pid in uses]
            for claim in measured:
                claim.note_use(uses)
                if claim.program in self._peak_of_program or claim.grew_at < settled_before:
                    self._learn_peak(claim, kept=1)
            for claim in measured:
                if claim.program in self._peak_of_program:
                    self._guessed.discard(claim)
                    expected = self._expected_bytes(claim)
                else:
                    expected = claim.charge
                self._set_charge(claim, max(expected, claim.used))
                claim.least_charge = min(claim.least_charge, claim.charge)
            self._serve_waiting()
            killed = {claim.pid for claim in measured if claim.error}
        return {pid: use.used for pid, use in uses.items() if pid not in killed}

    def stop_a_call(self) -> int | None:
        """If the running calls hold too much, kill one's worker and return its process id.

        Of the token that holds the most, it is the call that has grown furthest beyond its charge.
        """
        with self._lock:
            running = {claim: claim.worker for claim in self._granted if claim.worker and not claim.error}
            used_by_owner = Counter[Owner]()
            for claim in running:
                used_by_owner[claim.owner] += claim.used
            if used_by_owner.total() <= self.usable:
                return None
            victim = max(
                running, key=lambda claim: (used_by_owner[claim.owner], claim.used - claim.least_charge)
            )
            victim.error = self._error_for(victim)
            pid = victim.pid
            running[victim].abort()
            return pid

    def _error_for(self, victim: Claim) -> FunctionzError:
        megabytes = victim.used // limits.MIB
        if victim.used > self.usable:
            return LimitExceeded(
                f"it used {megabytes} MB, which is more than one call can have of {self._in_words()}"
            )
        return OutOfMemory(
            f"it was stopped at {megabytes} MB, because {self._in_words()} ran out. Try again later."
        )

    def _in_words(self) -> str:
        return f"the {self.megabytes} MB of memory that all calls share (FUNCTIONZ_MEMORY_BUDGET_MB)"

    def _learn_peak(self, claim: Claim, kept: float) -> None:
        """Raise what is expected of a claim's program to its peak. `kept` is how much of the old peak still counts."""
        old_peak = self._peak_of_program.pop(claim.program, 0)
        self._peak_of_program[claim.program] = max(claim.peak, int(old_peak * kept))
        if len(self._peak_of_program) > _REMEMBERED_PROGRAMS:
            least_recent = next(iter(self._peak_of_program))
            del self._peak_of_program[least_recent]

    # Who may start. The lock must be held.

    def _expected_bytes(self, claim: Claim) -> int:
        """Return what a call is taken to need. Of a new program, only the limit is known."""
        peak = self._peak_of_program.get(claim.program)
        if peak is not None:
            return min(peak, self.usable)
        guess = min(claim.limit, self.usable // 2)
        if any(other.owner == claim.owner for other in self._guessed):
            return guess
        # Most programs need far less than their limit, so each token may try one at a time in whatever is free.
        return max(min(guess, self._free // 2), _SMALLEST_WORKER_BYTES)

    def _fits(self, claim: Claim) -> bool:
        left = self._free - self._expected_bytes(claim)
        held = self._held[claim.owner]
        return is_within_share(held, left) if held else left >= 0

    def _grant(self, claim: Claim) -> None:
        self._set_charge(claim, self._expected_bytes(claim))
        claim.least_charge = claim.charge
        claim.granted_at = time.monotonic()
        self._granted.add(claim)
        if claim.program not in self._peak_of_program:
            self._guessed.add(claim)

    def _set_charge(self, claim: Claim, charge: int) -> None:
        self._free -= charge - claim.charge
        self._held[claim.owner] += charge - claim.charge
        claim.charge = charge

    def _serve_waiting(self) -> None:
        """Grant waiting claims for as long as the next one fits. That is the one whose token would then hold least."""
        while self._waiting:
            first_claims = [claims[0] for claims in self._waiting.values()]
            claim = min(first_claims, key=self._rank)
            if not self._fits(claim):
                return
            self._stop_waiting(claim)
            self._grant(claim)
            if claim.turn:
                claim.turn.set()

    def _rank(self, claim: Claim) -> tuple[int, int]:
        return self._held[claim.owner] + self._expected_bytes(claim), claim.arrival

    def _stop_waiting(self, claim: Claim) -> None:
        key = (claim.owner, claim.program)
        self._waiting[key].remove(claim)
        if not self._waiting[key]:
            del self._waiting[key]
