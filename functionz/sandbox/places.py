"""A semaphore that is fair between tokens."""

import threading
from collections import Counter, deque

from functionz.sandbox.sharing import Applicant, Owner, is_within_share


class Places:
    """A number of places. A freed place goes to the waiting token that holds the fewest.

    Tokens that hold equally many take turns, and one token's calls keep their order. Taking a free place makes
    no system call.
    """

    def __init__(self, count: int):
        self._lock = threading.Lock()
        self._free = count
        self._held = Counter[Owner]()
        # The token that was served last stands last.
        self._waiting: dict[Owner, deque[threading.Event]] = {}

    @property
    def waiting_count(self) -> int:
        """How many calls are waiting for a place."""
        with self._lock:
            return sum(map(len, self._waiting.values()))

    def is_waiting(self, owner: Owner) -> bool:
        """Return whether any of a token's calls is waiting for a place."""
        return owner in self._waiting

    def take(self, applicant: Applicant, give_up_at: float) -> bool:
        """Take a place, and return False if there is none by the time `give_up_at`."""
        owner = applicant.owner
        with self._lock:
            # No waiting call could use this place, or it would have been given it.
            if is_within_share(self._held[owner], self._free):
                self._count_taken(owner)
                return True
            turn = threading.Event()
            self._waiting.setdefault(owner, deque()).append(turn)

        has_place = False
        try:
            has_place = applicant.wait(turn, give_up_at)
        finally:
            if not has_place:
                self._withdraw(owner, turn)
        return has_place

    def give_back(self, owner: Owner) -> None:
        """Free one of a token's places."""
        with self._lock:
            self._count_freed(owner)

    def _withdraw(self, owner: Owner, turn: threading.Event) -> None:
        """Stop waiting. A place that has been given meanwhile is freed."""
        with self._lock:
            if turn.is_set():
                self._count_freed(owner)
                return
            self._waiting[owner].remove(turn)
            if not self._waiting[owner]:
                del self._waiting[owner]

    def _count_taken(self, owner: Owner) -> None:
        self._held[owner] += 1
        self._free -= 1

    def _count_freed(self, owner: Owner) -> None:
        self._held[owner] -= 1
        if not self._held[owner]:
            del self._held[owner]
        self._free += 1
        self._serve_waiting()

    def _serve_waiting(self) -> None:
        while self._waiting:
            owner = min(self._waiting, key=self._held.__getitem__)
            if not is_within_share(self._held[owner], self._free):
                return
            turns = self._waiting.pop(owner)
            self._count_taken(owner)
            turns.popleft().set()
            if turns:
                self._waiting[owner] = turns
