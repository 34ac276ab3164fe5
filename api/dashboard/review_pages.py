"""The review queue, and the one screen on which a draft is decided."""

from dataclasses import dataclass
from itertools import islice

from fastapi import APIRouter, Response

from functionz.api.dashboard import run_form
from functionz.api.dashboard.pages import SHOWN_CHARS, go_to, page
from functionz.api.dashboard.visit import Visit, Visiting
from functionz.definitions.names import Reference
from functionz.errors import FunctionzError, NotFound, Regression
from functionz.library import Library
from functionz.records.functions import Version
from functionz.records.requests import Request
from functionz.records.statuses import ExecutionStatus

router = APIRouter()
_DRAFTS = 1000
_GROUPS = 50
_NEAREST = 5


@dataclass(frozen=True, slots=True)
class Group:
    """A draft, with the drafts that were written for it."""

    members: list[Version]
    request: Request | None


def _label(version: Version) -> str:
    return f"{version.name}@{version.version}"


def _groups(drafts: list[Version]) -> list[list[Version]]:
    """Oldest first. A helper that came from another request is decided there."""
    by_label = {_label(draft): draft for draft in drafts}

    def helpers(draft: Version) -> list[Version]:
        pending = (by_label[label] for label in draft.tested_with if label in by_label)
        return [helper for helper in pending if draft.request_id in (helper.request_id, None)]

    def members(root: Version) -> list[Version]:
        found = {_label(root): root}
        waiting = [root]
        while waiting:
            new = [helper for helper in helpers(waiting.pop()) if _label(helper) not in found]
            found |= {_label(helper): helper for helper in new}
            waiting += new
        return list(found.values())

    needed = {_label(helper) for draft in drafts for helper in helpers(draft)}
    return [
        members(draft) for draft in sorted(drafts, key=lambda d: d.created_at) if _label(draft) not in needed
    ]


def _request(library: Library, key: str | None) -> Request | None:
    try:
        return library.get_request(key) if key else None
    except NotFound:
        return None


@router.get("/review")
def queue(visit: Visiting) -> Response:
    library = visit.library
    groups = _groups(list(islice(library.drafts(), _DRAFTS)))
    return page(
        visit,
        "queue",
        groups=[Group(members, _request(library, members[0].request_id)) for members in groups[:_GROUPS]],
        later=max(0, len(groups) - _GROUPS),
        waiting=library.executions(status=ExecutionStatus.AWAITING_CONFIRMATION, excerpt=SHOWN_CHARS)
        .page(_GROUPS)
        .items,
    )


def _screen(
    visit: Visit, name: str, error: FunctionzError | None = None, ran: run_form.Ran | None = None
) -> Response:
    review = visit.library.review(name)
    root = review.members[0].version
    forceable = isinstance(error, Regression) or any(
        "break" in text or "--force" in text for text in review.obstacles
    )
    return page(
        visit,
        "review",
        error,
        review=review,
        root=root,
        fields=run_form.fields(root),
        ran=ran,
        forceable=forceable,
    )


@router.get("/review/{name}")
def screen(visit: Visiting, name: str) -> Response:
    return _screen(visit, name)


@router.post("/review/{name}")
def try_it(visit: Visiting, name: str) -> Response:
    ran = run_form.run(visit, visit.library.get(name), preview=True)
    return run_form.with_status(_screen(visit, name, ran=ran), ran)


@router.get("/review/{name}/nearest")
def nearest(visit: Visiting, name: str) -> Response:
    """A page of its own, because the first search loads a model."""
    version = visit.library.get(name)
    hits = visit.library.search(f"{version.name}: {version.description[:1000]}", _NEAREST + 1)
    return page(
        visit, "nearest", root=version, hits=[hit for hit in hits if hit.name != version.name][:_NEAREST]
    )


@router.post("/review/{name}/approve")
def approve(visit: Visiting, name: str) -> Response:
    """The version must be named, so that what is approved is what was on the screen."""
    try:
        reference = str(Reference.parse(name).numbered())
        change = visit.library.approve(
            reference, note=visit.form["note"].strip(), force=bool(visit.form["force"])
        )
    except FunctionzError as error:
        return _screen(visit, name, error)
    approved = ", ".join([_label(change), *change.also_approved])
    return go_to(
        visit.request, "functions", change.name, notice=" ".join([f"Approved {approved}.", *change.warnings])
    )


@router.post("/review/{name}/reject")
def reject(visit: Visiting, name: str) -> Response:
    """With it go the drafts that were written for it, unless another draft needs them too."""
    library, note = visit.library, visit.form["note"].strip()
    try:
        reference = str(Reference.parse(name).numbered())
        groups = [list(map(_label, members)) for members in _groups(list(library.drafts()))]
        own = next((labels for labels in groups if labels[0] == reference), [reference])
        needed = {
            label for draft in library.drafts() if _label(draft) not in own for label in draft.tested_with
        }
        rejected = [
            _label(library.reject(label, note=note))
            for label in own
            if label == reference or label not in needed
        ]
    except FunctionzError as error:
        return _screen(visit, name, error)
    return go_to(visit.request, "review", notice=f"Rejected {', '.join(rejected)}.")


def _editor(visit: Visit, name: str, error: FunctionzError | None = None) -> Response:
    version = visit.library.get(name)
    examples = "\n".join(example.as_text() for example in version.examples)
    return page(
        visit,
        "edit",
        error,
        version=version,
        typed={"code": version.code, "examples": examples} | visit.form.fields,
    )


@router.get("/review/{name}/edit")
def editor(visit: Visiting, name: str) -> Response:
    return _editor(visit, name)


@router.post("/review/{name}/edit")
def edit(visit: Visiting, name: str) -> Response:
    try:
        change = visit.library.edit(name, visit.form["code"], examples=visit.form.lines("examples"))
    except FunctionzError as error:
        return _editor(visit, name, error)
    notice = f"Saved as {_label(change)}." if change.changed else f"Nothing differs from {_label(change)}."
    return go_to(visit.request, "review", _label(change), notice=notice)
