"""Requests and curation as a person reads them. Each takes the JSON that REST gives."""

import json
import shlex

from functionz.cli.console import code, local_time, note, program, say, table, value_text
from functionz.records.phrases import EVIDENCE, grants_text
from functionz.values.display import brief, shorten
from functionz.values.examples import Example
from functionz.values.json_form import Json

_AUTHORS = {"requester": "", "model": " (by the model)", "earlier_version": " (an older example)"}


def step_text(step: Json) -> str:
    return f"{step['seconds']:6.1f}s  {step['step']:<9}{step['message']}"


def _spent(record: Json) -> str:
    calls = f"{record['model_calls']} model call{'s' * (record['model_calls'] != 1)}"
    return calls + (f", ${record['cost']:.4f}" if record["cost"] else "")


def request(record: Json) -> None:
    if record["tasks"]:
        _tasks(record)
    if record["function"] is None:
        return
    reference = f"{record['function']}@{record['version']}"
    say()
    for function in record["functions"]:
        say(f"# {function['name']}@{function['version']} ({function['status']})", "bold")
        code(function["code"])
        say()
    _evidence(record)
    say(f"{record['outcome'].capitalize()} {reference} with {_spent(record)}.")
    say()
    _result(record)
    if not record["approved"]:
        if wanted := _grants(record):
            say(f"Approving it grants {', '.join(wanted)}.", "yellow")
        say(f"Read the code, then approve it with: {program()} approve {reference}")


def transcript(record: Json) -> None:
    for number, turn in enumerate(record["transcript"], 1):
        say(f"\n# Round {number}", "bold")
        if turn["text"]:
            say(turn["text"])
        if turn["code"]:
            code(turn["code"])
        for call in turn["calls"]:
            given = call["arguments"] if turn["code"] else value_text(call["arguments"])[1:-1]
            link = call["request_id"] or call["execution_id"] or "not run"
            say(f"  [{link}] {call['name']}({given}) -> {shorten(call['observation'] or '…', 300)}")
        if turn["observation"]:
            say(turn["observation"].rstrip(), "dim")


def _grants(record: Json) -> list[str]:
    return [grant for function in record["functions"] for grant in grants_text(function["grants"])]


def _evidence(record: Json) -> None:
    say(f"Evidence: {EVIDENCE[record['evidence']]}")
    for check in record["checks"]:
        by = _AUTHORS[check["written_by"]]
        outcome = check["error"] or f"gives {brief(check['actual'])}"
        expected = "" if check["passed"] else f", not {brief(check['expected'])}"
        say(
            f"  {'pass' if check['passed'] else 'FAIL'}  {check['call']} {outcome}{expected}{by}",
            "" if check["passed"] else "yellow",
        )
    if not record["verified"]:
        say(
            "Not verified: too little confirms it. Check it with care, or ask again with more examples.",
            "yellow",
        )


def _result(record: Json) -> None:
    if record["error"] or record["arguments"] is None:
        return
    if record["execution_id"]:
        marker = "" if record["approved"] else " (preview, not approved)"
        say(
            f"Result{marker}: {value_text(record['result'])}",
            "bold green" if record["approved"] else "bold yellow",
        )
        say(f"  from {Example(kwargs=record['arguments']).call_text(record['function'])}")
    elif record["status"] == "awaiting_approval":
        say(f"It runs once it is approved. Then see the result with: {program()} trace {record['id']}")
    else:
        if record["missing"]:
            say(f"It was not run, for want of a value for {', '.join(record['missing'])}.")
        files = [file["name"] for file in record["files"]]
        pairs = [
            "--file " * (value in files)
            + shlex.quote(f"{name}={value if isinstance(value, str) else json.dumps(value)}")
            for name, value in record["arguments"].items()
        ]
        pairs += [f"{name}=..." for name in record["missing"]]
        pairs += ["--preview"] * (not record["approved"] and not _grants(record))
        say(f"Run it with: {program()} call {record['function']} {' '.join(pairs)}")


def _tasks(record: Json) -> None:
    def row(task: Json) -> tuple[object, ...]:
        function = f"{task['function']}@{task['version']}" if task["function"] else ""
        return task["outcome"] or "failed", function, "yes" if task["verified"] else "no", task["text"]

    say()
    table(("Outcome", "Function", "Verified", "Task"), map(row, record["tasks"]), "")
    say(f"That took {_spent(record)}. Read the drafts with: {program()} review")


def descriptions(page: Json) -> None:
    rows = [(f"{r['function']}@{r['version']}", r["result"]) for r in page["items"] if r["function"]]
    table(
        ("Draft", "Description"),
        rows,
        "" if page["items"] else "Every function has a description or a draft.",
    )
    if rows:
        say(f"Approve each with: {program()} approve NAME")


def phrasings(page: Json) -> None:
    table(
        ("Learnt requests",), ([text] for text in page["items"]), "Search has learnt no request for it yet."
    )


def proposals(page: Json) -> None:
    if not page["items"]:
        note("There is nothing to tidy.")
    for proposal in page["items"]:
        name, into = proposal["name"], proposal["into"]
        say(f"Merge {name} into {into}" if into else f"Retire {name}", "bold")
        say(f"  {proposal['reason']}")
        if proposal["dependents"]:
            say(f"  First make these call {into}: {', '.join(proposal['dependents'])}")
        say(f"  {program()} retire {name}")


def stats(found: Json) -> None:
    def row(label: str, period: Json) -> tuple[object, ...]:
        cost = period["cost_per_request"]
        return (
            label,
            *(period[key] for key in ("requests", "reused", "generated", "failed")),
            f"{period['reuse_rate']:.0%}",
            f"{period['model_calls_per_request']:.1f}",
            f"{period['tokens_per_request']:.0f}",
            "unknown" if cost is None else f"${cost:.4f}",
        )

    rows = [row(period["start"], period) for period in found["periods"]]
    headings = (
        "From",
        "Requests",
        "Reused",
        "Generated",
        "Failed",
        "Reuse",
        "Calls each",
        "Tokens each",
        "Cost each",
    )
    table(
        headings,
        [*rows, row("In all", found["total"])] if len(rows) > 1 else rows,
        "No request has been made.",
    )


def requests(page: Json) -> None:
    def row(asked: Json) -> tuple[object, ...]:
        function = f"{asked['function']}@{asked['version']}" if asked["function"] else ""
        when, text = local_time(asked["created_at"]), shorten(asked["text"], 80)
        return asked["id"], when, asked["caller"], asked["status"], asked["outcome"] or "", function, text

    headings = ("Request", "Made", "By", "Status", "Outcome", "Function", "Text")
    table(headings, map(row, page["items"]), "No request has been made.")
