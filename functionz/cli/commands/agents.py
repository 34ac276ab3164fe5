"""Commands for agents: the agent itself, tools, and MCP in both directions."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

import typer

from functionz import limits
from functionz.cli.backend import Backend, access_token, open_library, server_url
from functionz.cli.console import emit, note, print_warnings, program, result_text, say, value_text
from functionz.cli.options import AsJson, IdempotencyKey, NoWait, OnBehalfOf
from functionz.cli.pages import as_page
from functionz.cli.render.executions import print_queued
from functionz.cli.render.functions import print_change
from functionz.cli.render.requests import step_text
from functionz.errors import Conflict, Forbidden, FunctionzError, InvalidInput
from functionz.values.json_form import Document, record_to_json

app = typer.Typer()


@contextmanager
def _open_library_for_model() -> Iterator[Any]:
    """Open the library as FUNCTIONZ_TOKEN, if that is set.

    Other commands send the token only to a server. But whoever sets one for a model means its limits to hold on
    the local library too.
    """
    token = access_token()
    with open_library() as library:
        if token and not server_url():
            yield library.as_token(token)
        else:
            yield library


@app.command()
def agent(
    task: Annotated[str, typer.Argument(help="What is to be done, in words.")],
    mode: Annotated[str, typer.Option(help="tools, or code to have it write Python.")] = "tools",
    rounds: Annotated[int, typer.Option(help="The most replies of the model.")] = limits.AGENT_ROUNDS,
    tokens: Annotated[int | None, typer.Option(help="A lower budget than a request's.")] = None,
    seconds: Annotated[float | None, typer.Option(help="A shorter time than a request's.")] = None,
    follows: Annotated[str | None, typer.Option(metavar="ID", help="Go on from an earlier run.")] = None,
    no_wait: NoWait = False,
    idempotency_key: IdempotencyKey = None,
    on_behalf_of: OnBehalfOf = None,
    as_json: AsJson = False,
) -> None:
    """Have a model do a task with the library's functions. It acts as a caller."""
    with _open_library_for_model() as library:
        answer = library.agent(
            task,
            mode=mode,
            follows=follows,
            rounds=rounds,
            tokens=tokens,
            seconds=seconds,
            wait=not no_wait,
            idempotency_key=idempotency_key,
            on_behalf_of=on_behalf_of,
            on_step=partial(_follow_step, library),
        )
    request = emit(answer, as_json, print_queued if no_wait else _print_answer)
    if request["error"]:
        raise FunctionzError(request["error"])


def _follow_step(library: Backend, step_record: object) -> None:
    """Print an agent's step. If it waits for a confirmation, ask the person at the terminal."""
    step = record_to_json(step_record)
    note(step_text(step))
    if step["step"] == "confirm" and sys.stdin.isatty():
        _ask_to_confirm(library, step["execution_id"])


def _ask_to_confirm(library: Backend, execution_id: str) -> None:
    """Confirm or cancel a high-risk call as the person says. That uses their rights, which the agent lacks."""
    execution = record_to_json(library.get_execution(execution_id))
    note(f"{execution['function']}@{execution['version']} {value_text(execution['arguments'])}", "bold")
    try:
        if typer.confirm("Run it?", err=True):
            library.confirm(execution_id)
        else:
            library.cancel(execution_id)
    except (Forbidden, Conflict) as error:
        note(str(error), "yellow")


def _print_answer(request: Document) -> None:
    if request["status"] == "done":
        say(result_text(request["result"]))
        if not request["approved"]:
            note(f"It rests on a preview of code that is not approved. See `{program()} review`.", "yellow")
    note(f"Its transcript: {program()} trace {request['id']}")


@app.command()
def tools(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[PATTERN]...", help="Such as 'crm.*'.")
    ] = None,
    format: Annotated[str, typer.Option(help="openai, anthropic or mcp.")] = "openai",
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Only the nearest to this.")] = None,
    limit: Annotated[int, typer.Option(help="How many a search gives.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Print the active functions as a model's tools."""
    if format == "python":
        raise InvalidInput("Callables cannot be printed. Use openai, anthropic or mcp.")
    with open_library() as library:
        schemas = library.tools(format, names=names or None, search=search, limit=limit)
    emit(as_page(schemas), as_json, _print_tools)


def _print_tools(page: Document) -> None:
    print(json.dumps(page["items"], indent=2))


@app.command()
def mcp(
    author: Annotated[
        bool, typer.Option("--author", help="Also offer save_function, which adds drafts.")
    ] = False,
    print_config: Annotated[
        bool,
        typer.Option("--print-config", help="Print the JSON with which a client starts this very library."),
    ] = False,
) -> None:
    """Serve MCP over standard input and output, as a caller. With FUNCTIONZ_URL, forward to that server."""
    if print_config:
        from functionz.cli.mcp_config import print_client_config

        print_client_config(author)
        return

    import anyio

    from functionz.api.mcp.backends import ForwardingBackend
    from functionz.api.mcp.local import Local
    from functionz.api.mcp.server import serve_stdio
    from functionz.library import caller_of, runtime_of

    with _open_library_for_model() as library:
        backend: ForwardingBackend | Local
        if server_url():
            backend = ForwardingBackend(*library.mcp_address)
            whereabouts = f"This is the library at {server_url()}."
        else:
            if author:
                caller_of(library).require("add")
            backend = Local(library, may_save=author or bool(access_token()))
            whereabouts = f"This is the library in {runtime_of(library).database.label}."
        # A client passes on few variables, so this may not be the library that the user's shell opens.
        note(f"{whereabouts} If another is meant, see `{program()} mcp --print-config`.")
        anyio.run(serve_stdio, backend, whereabouts)


@app.command()
def connect(
    namespace: Annotated[str, typer.Argument(help="Its tools are named NAMESPACE.tool.")],
    url: Annotated[str, typer.Argument(help="Such as https://host/mcp.")],
    allow: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Tools to add. Repeatable.")
    ] = None,
    secret: Annotated[
        str | None, typer.Option(metavar="NAME", help="The secret with its bearer token.")
    ] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Approve the tools that are new.")] = False,
    risk: Annotated[str | None, typer.Option(help="With high, a person confirms each call.")] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds for one call.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add the tools of another MCP server, as drafts. Run it again to take up what has changed."""
    with open_library() as library:
        server = library.connect(
            namespace, url, allow=allow or [], secret=secret, approve=approve, risk=risk, timeout=timeout
        )
        emit(server, as_json, _print_connected_server)


def _print_connected_server(server: Document) -> None:
    for change in server["functions"]:
        print_change(change)
    if server["not_allowed"]:
        note(f"Not allowed: {', '.join(server['not_allowed'])}")
    print_warnings(server["warnings"])
