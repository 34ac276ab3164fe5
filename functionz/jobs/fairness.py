"""Chooses the job that a server starts next, so that no token's backlog keeps another token waiting."""

import itertools
from collections import Counter
from collections.abc import Callable

from functionz.store import ready_jobs
from functionz.store.database import Connection
from functionz.store.ready_jobs import Lane, ReadyJob


class FairChoice:
    """Shares the places of one lane between tokens.

    The token with the fewest running jobs comes first, and of those the one that this process served longest
    ago. Without that second rule, a backlog would take each place back whenever tokens outnumber the places.
    """

    def __init__(self, lane: Lane, has_waiting_calls: Callable[[int | None], bool]):
        """`has_waiting_calls` says whether a token's calls are waiting for this process's sandbox."""
        self._has_waiting_calls = has_waiting_calls
        self._lane = lane
        self._choices = itertools.count(1)
        self._last_choice_of: dict[int | None, int] = {}

    def choose(self, connection: Connection) -> ReadyJob | None:
        """Return the oldest ready job of the token that comes first, or None if no job is ready."""
        candidates = ready_jobs.oldest_of_each_token(connection, self._lane)
        held_up = {job.token_id for job in candidates if self._has_waiting_calls(job.token_id)}
        running: Counter[int | None] = Counter()
        if len(candidates) > 1 or held_up:
            running = ready_jobs.count_running(connection, self._lane)
        # Such a token's job would only wait, in a place that another token could use. It may have one of those.
        candidates = [job for job in candidates if not (job.token_id in held_up and running[job.token_id])]
        if not candidates:
            return None

        def rank(job: ReadyJob) -> tuple[int, int, str]:
            return running[job.token_id], self._last_choice_of.get(job.token_id, 0), job.id

        chosen = min(candidates, key=rank)
        self._last_choice_of[chosen.token_id] = next(self._choices)
        return chosen
