"""Evidence, authors, decisions and grants in words, for the command line and the dashboard alike."""

from functionz.values.json_form import Document

EVIDENCE = {
    "examples": "the examples that were given",
    "model_tests": "the model's own tests only; give examples for better evidence",
    "agreement": "independent tries by the model that behave alike; give examples for better evidence",
    "model_judgement": "the model's judgement only, since this function cannot be tried",
    "none": "none; nothing has checked its results",
}


_AUTHORS = {
    "requester": "the requester",
    "model": "the model",
    "earlier_version": "an earlier version",
    "author": "the author",
    "reviewer": "the reviewer",
}

VERDICTS = {
    "approved": "approved",
    "approved_with_changes": "approved, with changes",
    "rejected": "rejected",
    "superseded": "superseded",
}
WITHHELD = "The answer is withheld. What approved code gives is for its requester and for auditors alone."


def author_text(written_by: str, given_by: str | None) -> str:
    """Say who wrote a check, by name if that is known."""
    if written_by == "earlier_version" and given_by:
        return f"{given_by}, for an earlier version"
    if written_by != "model" and given_by:
        return f"{_AUTHORS[written_by]}, {given_by}"
    return _AUTHORS[written_by]


def decision_text(function: str, decision: Document) -> str:
    """Say what has become of a request's draft, given the JSON form of a `Decision`. Its note is left out."""
    label = f"{function}@{decision['version']}"
    if decision["verdict"] == "superseded":
        return f"The draft was superseded by {label}."
    if decision["verdict"] == "approved_with_changes":
        return f"The draft was approved, with changes, as {label} by {decision['decided_by']}."
    return f"{label} was {decision['verdict']} by {decision['decided_by']}."


def grants_text(grants: Document) -> list[str]:
    """Return a phrase for each grant, given the JSON form of `Grants`."""
    phrases = [f"the secret {name}" for name in grants["secrets"]]
    phrases += [f"connections to {destination}" for destination in grants["network"]]
    for folder, access in grants["files"].items():
        phrases.append(f"writing {folder}" if access == "write" else f"reading {folder}")
    if grants["subprocess"]:
        phrases.append("starting programs")
    if grants["model"]:
        phrases.append("the model")
    return phrases


def automation_text(version: Document) -> list[str]:
    """Return a phrase for each option that governs unattended runs, given the JSON form of a `Version`.

    A server of an earlier release gives none of these fields.
    """
    phrases = []
    webhook = version.get("webhook")
    if webhook:
        phrases.append(
            f"POST /hooks/{version['name']}, with a {webhook['signature']} signature by the secret {webhook['secret']}"
        )
    if version.get("retries"):
        phrases.append(f"a failed background run is tried up to {version['retries'] + 1} times")
    if version.get("concurrency"):
        phrases.append(f"at most {version['concurrency']} at a time")
    elif version.get("uses_state"):
        phrases.append("one at a time")
    if version.get("uses_state"):
        phrases.append("keeps state")
    if version.get("overlap") == "skip":
        phrases.append("a scheduled time is skipped while the last run goes on")
    return phrases


def secret_text(name: str, allow: list[str]) -> str:
    """Return the message that a secret has been set, with the functions that it is limited to."""
    if not allow:
        return f"The secret {name} is set."
    return f"The secret {name} is set, for functions named {' or '.join(allow)}."


def revocation_text(name: str, stopped: list[str], remedy: str) -> str:
    """Return the message that a token has been revoked, with the triggers and schedules that stop with it."""
    if not stopped:
        return f"The token {name} is revoked."
    return f"The token {name} is revoked. That stops {', '.join(stopped)}. {remedy}"


def cancellation_text(name: str) -> str:
    """Return the error of an execution that someone has cancelled or declined while it waited."""
    return f"{name} cancelled it before it ran."
