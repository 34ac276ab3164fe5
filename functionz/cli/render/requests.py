"""Prints requests: their steps, their answers, and what the model was asked."""

import json
import shlex
from dataclasses import replace

from functionz.cli.console import TableRow, note, plural, print_code, print_table, program, say, value_text
from functionz.records.phrases import EVIDENCE, WITHHELD, author_text, decision_text, grants_text
from functionz.values.display import brief
from functionz.values.examples import Example
from functionz.values.json_form import Document, record_to_json

_SHOWN_CHARS = 120
# A result that is to be confirmed must be seen whole.
_QUESTION_CHARS = 4000


def function_label(record: Document) -> str:
    """Return the `name@number` that answered a request or a task, or an empty string if none did."""
    if not record["function"]:
        return ""
    return f"{record['function']}@{record['version']}"


def step_text(step: Document) -> str:
    """Return a request's step as one line."""
    return f"{step['seconds']:6.1f}s  {step['step']:<9}{step['message']}"


def note_step(step: object) -> None:
    """Print the step that a running request has just taken. A library gives a record, and a server its JSON."""
    note(step_text(record_to_json(step)))


def print_prompts(model_calls: list[Document]) -> None:
    """Print what the model was asked and what it replied, call by call."""
    for call in model_calls:
        say(
            f"# Call {call['number']}, for {call['purpose']}: {call['model']}, {call['tokens']} tokens",
            "bold",
        )
        for message in [*call["messages"], {"role": "reply", "content": call["reply"]}]:
            say(f"[{message['role']}]", "dim")
            say(message["content"])


def print_request(request: Document) -> None:
    """Print a request's answer: the code, the evidence for it, its result, and what to do next."""
    if request["tasks"]:
        _print_tasks(request)
    if request["function"] is None:
        return
    label = function_label(request)
    say()
    for function in request["functions"]:
        say(f"# {function['name']}@{function['version']} ({function['status']})", "bold")
        print_code(function["code"])
        say()
    _print_evidence(request)
    say(f"{request['outcome'].capitalize()} {label} with {_spending_text(request)}.")
    say()
    _print_result(request)
    # A server of an earlier release gives no decision.
    decision = request.get("decision")
    if decision:
        say(decision_text(request["function"], decision))
        if decision["note"]:
            say(f"Note: {decision['note']}")
    elif not request["approved"]:
        grants = _grants_of(request)
        if grants:
            say(f"Approving it grants {', '.join(grants)}.", "yellow")
            say(f"A reviewer who has read the code can run it once with: {program()} try {label} --keep")
        say(f"Read the code, then approve it with: {program()} approve {label}")


def _print_tasks(request: Document) -> None:
    say()
    print_table(("Outcome", "Function", "Verified", "Task"), [_task_row(task) for task in request["tasks"]])
    say(f"That took {_spending_text(request)}. Read the drafts with: {program()} review")


def _task_row(task: Document) -> TableRow:
    verified = "yes" if task["verified"] else "no"
    return task["outcome"] or "failed", function_label(task), verified, task["text"]


def _spending_text(request: Document) -> str:
    count = request["model_calls"]
    text = f"{count} {plural(count, 'model call')}"
    if request["cost"]:
        text += f", ${request['cost']:.4f}"
    return text


def _grants_of(request: Document) -> list[str]:
    grants = []
    for function in request["functions"]:
        grants += grants_text(function["grants"])
    return grants


def expected_text(check: Document) -> str:
    """Return what a check expects: a result, or an error."""
    return Example(result=check["expected"], raises=check["raises"]).outcome_text(_SHOWN_CHARS)


def _print_evidence(request: Document) -> None:
    say(f"Evidence: {EVIDENCE[request['evidence']]}")
    for check in request["checks"]:
        author = author_text(check["written_by"], check["given_by"])
        outcome = check["error"] or f"gives {brief(check['actual'])}"
        if check["passed"]:
            say(f"  pass  {check['call']} {outcome} (by {author})")
        else:
            say(f"  FAIL  {check['call']} {outcome}, not {expected_text(check)} (by {author})", "yellow")
    for fields in request["overruled"]:
        say(f"  overruled  {_example_line(fields, request['function'])}", "yellow")
    if not request["verified"]:
        say(f"Not verified. {request['reason'] or ''}".strip(), "yellow")
    elif request["outcome"] == "reused" and request["reason"]:
        say(request["reason"])


def print_question(request: Document) -> None:
    """Print a request's question, with each input and the result that is to be confirmed."""
    question = request["question"]
    say()
    say(question["text"], "bold")
    for fields in question["examples"]:
        say(f"  {_example_line(fields, question['function'])}")


def print_how_to_reply(request: Document) -> None:
    """Print the commands that answer a request's question."""
    command = f"{program()} reply {request['id']}"
    if not request["question"]["examples"]:
        say(f'Answer with: {command} "..."')
        return
    first = Example(**request["question"]["examples"][0])
    arguments, _, _ = replace(first, result=None, raises=False).as_text().rpartition("->")
    say(f"If they are all right: {command} --yes")
    say(f"If not, give the true results: {command} --example {shlex.quote(f'{arguments}-> RESULT')}")
    say(f'Or say what is wrong: {command} "..."')


def _example_line(fields: Document, name: str) -> str:
    example = Example(**fields)
    return f"{example.call_text(name, _QUESTION_CHARS)} -> {example.outcome_text(_QUESTION_CHARS)}"


def _print_result(request: Document) -> None:
    """Print the result for the request's arguments, or else how to get it."""
    if request.get("withheld"):
        say(WITHHELD)
        return
    if request["error"] or request["arguments"] is None:
        return
    if request["execution_id"]:
        result = value_text(request["result"])
        if request["approved"]:
            say(f"Result: {result}", "bold green")
        else:
            say(f"Result (preview, not approved): {result}", "bold yellow")
        call = Example(kwargs=request["arguments"]).call_text(request["function"])
        say(f"  from {call}")
    elif request["status"] == "awaiting_approval":
        say(f"It runs once it is approved. Then see the result with: {program()} trace {request['id']}")
    else:
        if request["missing"]:
            say(f"It was not run, for want of a value for {', '.join(request['missing'])}.")
        say(f"Run it with: {_call_command(request)}")


def _call_command(request: Document) -> str:
    """Return the command that calls the request's function, with `...` for each value that is missing."""
    file_names = [file["name"] for file in request["files"]]
    words = []
    for name, value in request["arguments"].items():
        if value in file_names:
            words.append("--file")
        text = value if isinstance(value, str) else json.dumps(value)
        words.append(shlex.quote(f"{name}={text}"))
    for name in request["missing"]:
        words.append(f"{name}=...")
    # A draft with grants cannot be previewed.
    if not request["approved"] and not _grants_of(request):
        words.append("--preview")
    return f"{program()} call {request['function']} {' '.join(words)}"
