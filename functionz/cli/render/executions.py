"""Prints executions, one in full or many as a table."""

from functionz.cli.backend import server_url
from functionz.cli.console import TableRow, local_time, note, print_fields, print_table, say, value_text
from functionz.values.display import shorten
from functionz.values.json_form import Document, Json

LISTED_PAYLOAD_CHARS = 60
"""How much of the arguments and of the result a table's row shows."""
_LISTED_ERROR_CHARS = 100


def print_queued(record: Document) -> None:
    """Print the identifier of an execution or a request that was queued, and say what will run it."""
    say(record["id"])
    if not server_url():
        note(f"It is {record['status']}. It runs when `functionz serve` or `functionz worker` is running.")


def print_execution(execution: Document) -> None:
    """Print every field of an execution that has a value."""
    duration_ms = execution["duration_ms"]
    print_fields(
        [
            ("Id", execution["id"]),
            ("Function", execution["function"]),
            ("Version", execution["version"]),
            ("Kind", execution["kind"]),
            ("Status", execution["status"]),
            ("Caller", execution["caller"]),
            ("Error", execution["error"]),
            ("Output", execution["output"]),
            ("Traceback", execution["traceback"]),
            ("Parent id", execution["parent_id"]),
            ("Request id", execution["request_id"]),
            ("Arguments", _text_unless_null(execution["arguments"])),
            ("Result", _text_unless_null(execution["result"])),
            ("Environment", _text_unless_null(execution["environment"])),
            ("Unlisted", _text_unless_null(execution["unlisted_calls"])),
            ("Confinement", execution["confinement"]),
            ("Dependencies", ", ".join(execution["dependencies"] or ())),
            ("Started", local_time(execution["started_at"])),
            ("Trigger", execution["trigger"]),
            ("Triggered by", execution["triggered_by"]),
            ("Retry of", execution["retry_of"]),
            ("Try", execution["attempt"] if execution["attempt"] > 1 else ""),
            ("Not before", local_time(execution.get("not_before"))),
            ("Headers", _text_unless_null(execution.get("headers"))),
            ("Replay of", execution["replay_of"]),
            ("Confirmed by", execution["confirmed_by"]),
            ("On behalf of", execution["on_behalf_of"]),
            ("Payloads", "" if execution["payloads"] == "kept" else execution["payloads"]),
            ("Notes", "\n".join(execution["notes"])),
            ("Files", ", ".join(file["name"] for file in execution["files"])),
            ("Duration", f"{duration_ms:.1f} ms" if duration_ms else ""),
        ]
    )


def _text_unless_null(value: Json) -> str:
    return "" if value is None else value_text(value)


def print_executions(page: Document) -> None:
    """Print a page of executions as a table."""
    print_table(
        ("Execution", "Started", "Function", "Kind", "Status", "Caller", "Call"),
        [_execution_row(execution) for execution in page["items"]],
        if_empty="No execution matches.",
    )


def _execution_row(execution: Document) -> TableRow:
    function = execution["function"]
    if execution["version"]:
        function += f"@{execution['version']}"
    return (
        execution["id"],
        local_time(execution["started_at"]),
        function,
        execution["kind"],
        execution["status"],
        execution["caller"],
        _call_text(execution),
    )


def _call_text(execution: Document) -> str:
    """Return `arguments -> result or error`, or else why the payloads are not there."""
    if execution["payloads"] != "kept":
        return f"({execution['payloads']})"
    if execution["status"] == "succeeded":
        outcome = value_text(execution["result"], LISTED_PAYLOAD_CHARS)
    else:
        outcome = shorten(execution["error"] or "", _LISTED_ERROR_CHARS)
    return f"{value_text(execution['arguments'], LISTED_PAYLOAD_CHARS)} -> {outcome}"
