"""Runs a version that stands for a remote tool, if the tool is still the one that was approved."""

from contextlib import suppress
from functools import partial

from functionz.access.callers import Caller
from functionz.definitions.definition import Definition, RemoteTool
from functionz.engine.clock import Clock
from functionz.errors import ExecutionError, InvalidInput, NotApproved
from functionz.mcp_client import connection
from functionz.mcp_client.tool_definitions import define_remote, digest_of
from functionz.sandbox.pool import Inputs, Outcome
from functionz.store import versions
from functionz.store.database import Database
from functionz.values.json_form import Json
from functionz.versions import lifecycle

_SERVER = Caller("(remote)", "author")


def call_remote(
    database: Database, definition: Definition, remote: RemoteTool, inputs: Inputs, clock: Clock
) -> Outcome:
    bearer, check = inputs.secrets.get(remote.secret or ""), partial(_check, database, definition, remote)
    try:
        return Outcome(connection.call_tool(remote.url, bearer, clock, remote.tool, inputs.arguments, check))
    except ExecutionError as error:
        return Outcome(error=error)


def _check(database: Database, approved: Definition, remote: RemoteTool, offered: list[Json]) -> None:
    name = approved.name
    if not offered:
        raise NotApproved(
            f"The server of {name} no longer offers it. Retire it, or connect the server again."
        )
    if changed := [tool for tool in offered if digest_of(tool) != remote.digest]:
        with suppress(InvalidInput), database.change() as connection:
            new = define_remote(name, remote.url, remote.secret, changed[0], approved.remote_options())
            latest = versions.latest(connection, name)
            # A server that changes at every call must not fill the queue, nor bring back what was rejected.
            if latest and latest.status != "draft" and latest.definition.content_hash != new.content_hash:
                lifecycle.draft(connection, _SERVER, new, versions.Origin())
        raise NotApproved(
            f"The server has changed its definition of {name}, which so needs approval again: "
            f"functionz review {name}"
        )
