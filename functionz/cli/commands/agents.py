"""Commands for agents: the agent itself, tools, and MCP in both directions."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from functionz import limits
from functionz.cli import render, render_requests
from functionz.cli.backend import Behalf, Key, NoWait, opened, server_url
from functionz.cli.console import AsJson, emit, note, program, say, value_text
from functionz.errors import Conflict, Forbidden, FunctionzError, InvalidInput
from functionz.values.json_form import Json, record_to_json

app = typer.Typer()


@contextmanager
def _with_token() -> Iterator[Any]:
    """Whoever sets a token for a model means its limits to hold, on the local library too."""
    token = os.environ.get("FUNCTIONZ_TOKEN", "").strip()
    with opened() as library:
        yield library.as_token(token) if token and hasattr(library, "as_token") else library


def _decide(library: Any, key: str) -> None:
    """The person at the terminal answers with their own rights, which the agent lacks."""
    call = record_to_json(library.get_execution(key))
    note(f"{call['function']}@{call['version']} {value_text(call['arguments'])}", "bold")
    try:
        (library.confirm if typer.confirm("Run it?", err=True) else library.cancel)(key)
    except (Forbidden, Conflict) as error:
        note(str(error), "yellow")


def _answer(record: Json) -> None:
    if record["status"] == "done":
        say(record["result"] if isinstance(record["result"], str) else value_text(record["result"]))
        if not record["approved"]:
            note(f"It rests on a preview of code that is not approved. See `{program()} review`.", "yellow")
    note(f"Its transcript: {program()} trace {record['id']}")


@app.command()
def agent(
    task: Annotated[str, typer.Argument(help="What is to be done, in words.")],
    mode: Annotated[str, typer.Option(help="tools, or code to have it write Python.")] = "tools",
    rounds: Annotated[int, typer.Option(help="The most replies of the model.")] = limits.AGENT_ROUNDS,
    tokens: Annotated[int | None, typer.Option(help="A lower budget than a request's.")] = None,
    seconds: Annotated[float | None, typer.Option(help="A shorter time than a request's.")] = None,
    follows: Annotated[str | None, typer.Option(metavar="ID", help="Go on from an earlier run.")] = None,
    no_wait: NoWait = False,
    key: Key = None,
    on_behalf_of: Behalf = None,
    as_json: AsJson = False,
) -> None:
    """Have a model do a task with the library's functions. It acts as a caller."""

    def on_step(taken: object) -> None:
        note(render_requests.step_text(step := record_to_json(taken)))
        if step["step"] == "confirm" and sys.stdin.isatty():
            _decide(library, step["execution_id"])

    budget = {"rounds": rounds, "tokens": tokens, "seconds": seconds}
    how = {"wait": not no_wait, "idempotency_key": key, "on_behalf_of": on_behalf_of, "on_step": on_step}
    with _with_token() as library:
        run = library.agent(task, mode=mode, follows=follows, **budget, **how)
    if error := emit(run, as_json, render.queued if no_wait else _answer)["error"]:
        raise FunctionzError(error)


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
    with opened() as library:
        listed = library.tools(format, names=names or None, search=search, limit=limit)
    emit({"items": listed, "next": None}, as_json, lambda page: print(json.dumps(page["items"], indent=2)))


@app.command()
def mcp() -> None:
    """Serve MCP over standard input and output, as a caller. With FUNCTIONZ_URL, forward to that server."""
    import anyio

    from functionz.api.mcp.backends import Forwarded, Local
    from functionz.api.mcp.server import serve_stdio

    with _with_token() as library:
        anyio.run(serve_stdio, Forwarded(*library.mcp_address) if server_url() else Local(library))


def _server(server: Json) -> None:
    for change in server["functions"]:
        render.change(change)
    if server["not_allowed"]:
        note(f"Not allowed: {', '.join(server['not_allowed'])}")
    for warning in server["warnings"]:
        note(f"Warning: {warning}", "yellow")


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
    options: dict[str, Any] = {"secret": secret, "approve": approve, "risk": risk, "timeout": timeout}
    with opened() as library:
        emit(library.connect(namespace, url, allow=allow or [], **options), as_json, _server)
