"""What a person can do with a function that runs unattended: pause it, resume it, adopt it, and reset its state."""

from functionz.access.callers import Caller
from functionz.catalog.lookup import function_view, look_up
from functionz.definitions.names import Reference
from functionz.errors import Conflict, Forbidden, InvalidInput
from functionz.jobs.queue import Queue
from functionz.records.automation import Pause, State
from functionz.records.functions import Function
from functionz.store import automation, states, versions
from functionz.store.database import Connection, Database, lock_function
from functionz.store.versions import StoredVersion
from functionz.values import inputs
from functionz.values.display import brief
from functionz.values.ids import now


class AutomationControls:
    """Each change is written with its audit event. Doing again what has been done changes nothing."""

    def __init__(self, database: Database, queue: Queue):
        self._database = database
        self._queue = queue

    def pause(self, caller: Caller, name: str, note: str | None) -> Function:
        """Stop a function's schedule, triggers and webhook, whichever of its versions is active."""
        with self._database.change() as connection:
            version = _look_up_function(connection, caller, name)
            if not automation.pause_of(connection, version.name):
                automation.set_pause(connection, version.name, Pause(caller.name, now()))
                caller.record(connection, "paused", version.name, note=inputs.note(note))
            return function_view(connection, caller, version)

    def resume(self, caller: Caller, name: str, note: str | None) -> Function:
        """Undo a pause. The runs that were held go on, and the times that have passed are not made up for."""
        with self._database.change() as connection:
            version = _look_up_function(connection, caller, name)
            if automation.pause_of(connection, version.name):
                automation.set_pause(connection, version.name, None)
                automation.set_scheduled_until(connection, version.name, now())
                caller.record(connection, "resumed", version.name, note=inputs.note(note))
            resumed = function_view(connection, caller, version)
        self._queue.release_held(version.name)
        return resumed

    def adopt(self, caller: Caller, name: str | None, runs_as: str | None) -> list[Function]:
        """Have triggers run as the caller: one function's, or those of all that run as `runs_as`."""
        if (name is None) == (runs_as is None):
            raise InvalidInput("Name either a function, or the token whose functions are to be adopted.")
        with self._database.change() as connection:
            if name is None:
                chosen = _listeners_running_as(connection, inputs.line(runs_as, "A token's name"))
            else:
                chosen = [_look_up_listener(connection, caller, name)]
            for version in chosen:
                sponsor = automation.sponsor_of(connection, version)
                if sponsor != automation.Sponsor(caller.name, caller.token_id):
                    caller.record(connection, "adopted", version.reference, ran_as=sponsor.name)
            return [function_view(connection, caller, version) for version in chosen]

    def state(self, caller: Caller, name: str) -> State:
        """Return a function's state, to a caller who may review functions or audit them."""
        if not caller.can("review") and not caller.can("audit"):
            raise Forbidden(
                f"{caller.name} ({caller.role}) may not read a function's state: that needs the role reviewer, "
                "auditor or admin."
            )
        with self._database.snapshot() as connection:
            return states.get(connection, _look_up_function(connection, caller, name).name)

    def reset_state(self, caller: Caller, name: str, key: str | None, note: str | None) -> State:
        """Remove one key from a function's state, or all of them, and return what is left."""
        with self._database.change() as connection:
            name = _look_up_function(connection, caller, name).name
            lock_function(connection, name)
            values = states.get(connection, name).values
            if key is not None and key not in values:
                raise Conflict(f"The state of {name} has no key {brief(key)}.")
            if values:
                kept = {other: value for other, value in values.items() if key not in (None, other)}
                states.put(connection, name, kept, execution_id=None)
                # A key may itself be personal data, so the event only counts them.
                removed = len(values) - len(kept)
                caller.record(connection, "state_reset", name, keys=removed, note=inputs.note(note))
            return states.get(connection, name)


def _look_up_function(connection: Connection, caller: Caller, name: str) -> StoredVersion:
    reference = Reference.parse(name)
    if reference.version is not None:
        raise InvalidInput(f"This is about a whole function. Leave the version out: {reference.name}.")
    return look_up(connection, caller, reference)


def _look_up_listener(connection: Connection, caller: Caller, name: str) -> StoredVersion:
    version = _look_up_function(connection, caller, name)
    if not version.active or not version.definition.triggers:
        raise Conflict(f"{version.name} has no active version with a trigger, so there is nothing to adopt.")
    return version


def _listeners_running_as(connection: Connection, sponsor: str | None) -> list[StoredVersion]:
    listeners = versions.all_listeners(connection)
    return [version for version in listeners if automation.sponsor_of(connection, version).name == sponsor]
