"""Runs a version that stands for another MCP server's tool, if the tool is still the one that was approved."""

from collections.abc import Callable

from functionz.definitions.definition import Definition
from functionz.engine.clock import Clock
from functionz.errors import ExecutionError, NotApproved
from functionz.mcp_client.tool_definitions import digest_of
from functionz.sandbox.answers import Inputs, Outcome
from functionz.values.json_form import Document

DraftChangedTool = Callable[[Definition, Document], None]
"""Stores a draft for review. It gets the approved version, and the tool as its server now describes it."""


def call_remote(
    definition: Definition, inputs: Inputs, clock: Clock, draft_changed_tool: DraftChangedTool
) -> Outcome:
    """Call the tool on its server. Raises NotApproved if the server has changed or removed it."""
    # The MCP SDK takes a second to import.
    from functionz.mcp_client.connection import call_tool

    remote = definition.remote
    assert remote is not None
    name = definition.name

    def check_unchanged(offered: list[Document]) -> None:
        if not offered:
            raise NotApproved(
                f"The server of {name} no longer offers it. Retire it, or connect the server again."
            )
        for tool in offered:
            if digest_of(tool) != remote.digest:
                draft_changed_tool(definition, tool)
                raise NotApproved(
                    f"The server has changed its definition of {name}, which so needs approval again: "
                    f"functionz review {name}"
                )

    bearer_token = inputs.secrets.get(remote.secret or "")
    try:
        result = call_tool(remote.url, bearer_token, clock, remote.tool, inputs.arguments, check_unchanged)
    except ExecutionError as error:
        return Outcome(error=error)
    return Outcome(result)
