"""An agent's pause while a person decides on its high-risk calls."""

from collections.abc import Callable, Sequence
from functools import partial

from functionz.engine import recovery, waiting
from functionz.engine.queue import running_until
from functionz.growth.work import Work
from functionz.spec.values import Json
from functionz.store import requests
from functionz.store.executions import Execution
from functionz.store.transcripts import ToolCall

_LOOK_SECONDS = 0.5


def await_yes(work: Work, calls: Sequence[ToolCall]) -> list[Callable[[], Json]]:
    """Once all have ended: for each, what gives its result or raises. The wait is not the agent's time."""
    if not calls:
        return []
    means, keys = work.means, [str(call.execution_id) for call in calls]

    def wait() -> list[Execution]:
        with means.database.write() as connection:
            patience = running_until(
                means.settings.confirmation_seconds + means.settings.request_seconds + 7200
            )
            requests.update(connection, work.request, expires_at=patience)
        for call, key in zip(calls, keys, strict=True):
            call.observation, call.failed = None, False
            work.say(
                "confirm", f"{call.name} is high risk, and waits for a yes: functionz confirm {key}", key
            )
        return [_ended(work, key) for key in keys]

    try:
        return [partial(_result, record) for record in work.uncounted(wait)]
    except BaseException:
        for key in keys:
            waiting.withdraw(means.database, key, "Its agent ended before it was confirmed.")
        raise


def _ended(work: Work, key: str) -> Execution:
    while not (
        record := recovery.wait(work.means.database, work.means.engine, key, _LOOK_SECONDS)
    ).finished_at:
        work.check_wanted()
    return record


def _result(record: Execution) -> Json:
    return waiting.recorded_result(record).result
