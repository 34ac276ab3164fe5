"""Prints versions of functions, and the changes that commands make to them."""

from functionz.cli.console import local_time, note, print_code, print_fields, print_warnings, program, say
from functionz.records.phrases import EVIDENCE, automation_text, grants_text
from functionz.values.display import shorten
from functionz.values.examples import Example
from functionz.values.json_form import Document

_SUMMARY_CHARS = 80


def version_label(version: Document) -> str:
    """Return a version's `name@number`."""
    return f"{version['name']}@{version['version']}"


def version_state(version: Document) -> str:
    """Return `retired`, `paused` or `active` where that holds, and otherwise the version's status."""
    if version.get("retired") and version["status"] != "draft":
        return "retired"
    if version["active"]:
        return "paused" if version.get("paused") else "active"
    return str(version["status"])


def summary_text(version: Document) -> str:
    """Return the first line of a description, cut to fit a table."""
    first_line = version["description"].split("\n")[0]
    return shorten(first_line, _SUMMARY_CHARS)


def print_change(change: Document) -> None:
    """Print what has become of a version that was added, approved, rejected or activated."""
    label = version_label(change)
    if change["active"]:
        state = "approved and active"
    elif change["status"] == "draft":
        state = "a draft"
    else:
        state = change["status"]
    if not change["changed"]:
        state = f"unchanged, and {state}"
    say(f"{label} is {state}.")

    if change["status"] == "draft":
        say(f"A reviewer approves it with: {program()} approve {label}")
    if change["also_approved"]:
        say(f"Approved with it: {', '.join(change['also_approved'])}.")
    print_warnings(change["warnings"])


def print_added(report: Document) -> None:
    """Print the versions that files have added, and what in the files was skipped."""
    for change in report["items"]:
        print_change(change)
    print_skipped(report)


def print_skipped(report: Document) -> None:
    """Print what an addition, an import or an export has skipped, and why."""
    for remark in report["skipped"]:
        note(f"Skipped {remark['subject']}: {remark['reason']}", "yellow")


def print_version(version: Document) -> None:
    """Print a version's code, and then its options, examples and origin."""
    say(f"# {version_label(version)} ({version_state(version)})", "bold")
    print_code(version["code"])
    say()
    is_described_in_code = version["description"] in version["code"]
    print_fields(
        [
            ("Description", "" if is_described_in_code else version["description"]),
            ("Depends on", ", ".join(version["dependencies"])),
            ("Tested with", ", ".join(version["tested_with"])),
            ("Grants", "\n".join(grants_text(version["grants"]))),
            ("Reaches", _dependency_grants_text(version)),
            ("Triggers", "\n".join(_trigger_text(trigger) for trigger in version["triggers"])),
            ("Runs", "\n".join(automation_text(version))),
            ("Runs as", version.get("runs_as") if version["active"] else ""),
            ("Paused", _pause_text(version)),
            ("Risk", "high: a person confirms each call" if version["risk"] == "high" else ""),
            ("Idempotent", "yes" if version["idempotent"] else ""),
            ("Payloads", "" if version["keep_payloads"] else "never kept"),
            ("Imports", ", ".join(version["imports"])),
            ("Requirements", ", ".join(version.get("requirements", ()))),
            ("Examples", _examples_text(version)),
            ("Responses", "\n".join(version["responses"])),
            ("Evidence", EVIDENCE[version["evidence"]]),
            ("Limits", _limits_text(version)),
            ("Labels", ", ".join(version["labels"])),
            ("Added", _origin_text(version)),
            (version["status"].capitalize(), _decision_text(version)),
            ("Note", version["note"]),
            ("Drafts", _other_drafts_text(version)),
        ]
    )


def _dependency_grants_text(version: Document) -> str:
    lines = []
    for dependency, grants in version["dependency_grants"].items():
        for grant in grants_text(grants):
            lines.append(f"{grant}, in {dependency}")
    return "\n".join(lines)


def _trigger_text(trigger: Document) -> str:
    return " ".join(value for value in trigger.values() if value)


def _pause_text(version: Document) -> str:
    pause = version.get("paused")
    return f"by {pause['by']}, {local_time(pause['at'])}" if pause else ""


def _examples_text(version: Document) -> str:
    lines = []
    for fields in version["examples"]:
        example = Example(**fields)
        author = f" (by {example.given_by})" if example.given_by else ""
        lines.append(f"{example.call_text(version['name'])} -> {example.outcome_text(120)}{author}")
    return "\n".join(lines)


def _limits_text(version: Document) -> str:
    text = f"{version['timeout']:g} s, {version['memory_mb']} MB"
    if version["fresh"]:
        text += ", a fresh process"
    return text


def _origin_text(version: Document) -> str:
    author = version["created_by"]
    if version["request_id"]:
        author += f" with {version['model']}, request {version['request_id']}"
    return f"by {author}, {local_time(version['created_at'])}"


def _decision_text(version: Document) -> str:
    if not version["decided_by"]:
        return ""
    return f"by {version['decided_by']}, {local_time(version['decided_at'])}"


def _other_drafts_text(version: Document) -> str:
    # A function's record lists its drafts. The record of one of its versions does not.
    numbers = [number for number in version.get("drafts", ()) if number != version["version"]]
    return ", ".join(f"{version['name']}@{number}" for number in numbers)
