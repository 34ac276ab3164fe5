"""Lists the functions that run by themselves, each with how its last such run went."""

from functionz.access.callers import Caller
from functionz.catalog.lookup import function_view
from functionz.records.functions import Automation
from functionz.records.statuses import FAILURES
from functionz.store import executions, versions
from functionz.store.database import Connection, Database
from functionz.store.versions import StoredVersion


def list_automations(database: Database, caller: Caller) -> list[Automation]:
    """Return the active functions that have a trigger and that the caller sees, by name."""
    with database.snapshot() as connection:
        listeners = [version for version in versions.all_listeners(connection) if caller.sees(version.name)]
        return [_describe(connection, caller, version) for version in listeners]


def _describe(connection: Connection, caller: Caller, version: StoredVersion) -> Automation:
    function = function_view(connection, caller, version)
    last_run = executions.last_triggered(connection, version.name)
    if last_run is None:
        return Automation(function)
    # A person may have run it again since.
    last_run = executions.last_try_of(connection, last_run)
    return Automation(
        function, last_run.status, last_run.started_at, last_run.id, last_run.status in FAILURES
    )
