"""Paces the threads that poll the database for the end of a job, so that one token's waits cannot fill the process."""

import time
from collections import defaultdict

from functionz.sandbox.sharing import announce_wait

# So all of one token's waiting threads together poll at most 100 times a second.
_SECONDS_PER_THREAD = 0.01
# One item for each thread that is pausing. Appending and popping need no lock.
_PAUSING = defaultdict[int | None, list[None]](list)


def pause(token_id: int | None, seconds: float) -> None:
    """Sleep between two polls of a token's job: for `seconds`, or longer if many threads wait for its jobs."""
    announce_wait()
    pausing = _PAUSING[token_id]
    pausing.append(None)
    try:
        time.sleep(max(seconds, len(pausing) * _SECONDS_PER_THREAD))
    finally:
        pausing.pop()
