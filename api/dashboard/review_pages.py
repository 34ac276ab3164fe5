"""Pages for review: the queue, the one screen on which a draft is decided, and the editor."""

from dataclasses import dataclass
from itertools import islice

from fastapi import APIRouter, Response

from functionz.api.dashboard import known_arguments, run_form
from functionz.api.dashboard.new_function_page import check_same_function
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.template_filters import SHOWN_CHARS, version_label
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.definitions.names import Reference
from functionz.errors import Conflict, FunctionzError, NotFound, Regression
from functionz.library import Library
from functionz.records.executions import Execution
from functionz.records.functions import Change, Version
from functionz.records.requests import Request
from functionz.records.reviews import Review
from functionz.records.statuses import ExecutionStatus
from functionz.values.json_form import Json

router = APIRouter()

_MAX_DRAFTS_READ = 1000
_QUEUE_SIZE = 50
_NEAREST_FUNCTIONS = 5
_SEARCHED_DESCRIPTION_CHARS = 1000


@dataclass(frozen=True, slots=True)
class Group:
    """An entry of the queue: a draft, the drafts that were written for it, and the request behind them."""

    members: list[Version]
    request: Request | None


@router.get("/review")
def queue(visit: CurrentVisit) -> Response:
    """List the high-risk calls that await a confirmation, and the oldest drafts."""
    library = visit.library
    drafts = list(islice(library.drafts(), _MAX_DRAFTS_READ))
    all_groups = group_drafts(drafts)
    groups = [Group(members, _request_behind(library, members[0])) for members in all_groups[:_QUEUE_SIZE]]
    waiting_calls = library.executions(status=ExecutionStatus.AWAITING_CONFIRMATION, excerpt=SHOWN_CHARS)
    return page(
        visit,
        "queue",
        groups=groups,
        unlisted_count=len(all_groups) - len(groups),
        waiting=waiting_calls.page(_QUEUE_SIZE).items,
    )


def _request_behind(library: Library, draft: Version) -> Request | None:
    """Return the request that wrote a draft, if there is one and the visitor may read it."""
    if not draft.request_id:
        return None
    try:
        return library.get_request(draft.request_id)
    except NotFound:
        return None


@router.get("/review/{name}")
def screen(visit: CurrentVisit, name: str, ran: str | None = None) -> Response:
    """Show all that bears on a draft's approval. `ran` is the execution of a preview or a try, which is shown too."""
    return show_review(visit, name, run=_run_of(visit, name, ran) if ran else None)


def _run_of(visit: Visit, name: str, execution_id: str) -> Execution:
    run = visit.library.get_execution(execution_id)
    if run.function != Reference.parse(name).name or run.kind not in ("preview", "try"):
        raise NotFound("That execution is not a preview or a try of this function.")
    return run


def show_review(
    visit: Visit,
    name: str,
    error: FunctionzError | None = None,
    outcome: run_form.Outcome | None = None,
    run: Execution | None = None,
) -> Response:
    """Render a draft's review, with the outcome of a preview that has just been made or with a recorded run."""
    review = visit.library.review(name)
    root = review.members[0].version
    # Obstacles are only sentences, so those that force overrides are known by their words.
    has_forceable_obstacle = any(
        text.startswith("It would break") or "(--force)" in text for text in review.obstacles
    )
    report = None
    if run and run.payloads != "erased":
        report = visit.request.app.state.recent_tries.find(run.id)
    return page(
        known_arguments.filled_in(visit, root, _arguments_to_offer(review, run)),
        "review",
        error,
        review=review,
        root=root,
        fields=run_form.fields(root),
        outcome=outcome,
        run=run,
        report=report,
        can_force=isinstance(error, Regression) or has_forceable_obstacle,
    )


def _arguments_to_offer(review: Review, run: Execution | None) -> dict[str, Json]:
    """Return the arguments of the last run or else, for a try with grants, those that the request waits to run on."""
    if run and isinstance(run.arguments, dict) and not run.files_in:
        return run.arguments
    if review.request and review.grants:
        return review.request.plain_arguments
    return {}


@router.get("/review/{name}/nearest")
def nearest(visit: CurrentVisit, name: str) -> Response:
    """List the functions most like a draft. This is a page of its own, because the first search loads a model."""
    version = visit.library.get(name)
    search_text = f"{version.name}: {version.description[:_SEARCHED_DESCRIPTION_CHARS]}"
    # One of the hits may be the function itself.
    hits = visit.library.search(search_text, _NEAREST_FUNCTIONS + 1)
    other_hits = [hit for hit in hits if hit.name != version.name]
    return page(visit, "nearest", root=version, hits=other_hits[:_NEAREST_FUNCTIONS])


@router.post("/review/{name}/approve")
def approve(visit: CurrentVisit, name: str) -> Response:
    """Approve a draft. Its version must be named, so that what is approved is what was on the screen."""
    form = visit.form
    try:
        label = str(Reference.parse(name).numbered())
        change = visit.library.approve(label, note=form["note"].strip(), force=bool(form["force"]))
    except FunctionzError as error:
        return show_review(visit, name, error)
    approved_labels = ", ".join([version_label(change), *change.also_approved])
    notice = " ".join([f"Approved {approved_labels}.", *change.warnings])
    return redirect(visit.request, "functions", change.name, notice=notice)


@router.post("/review/{name}/reject")
def reject(visit: CurrentVisit, name: str) -> Response:
    """Reject a draft, and the drafts that were written for it unless another draft needs them too."""
    library = visit.library
    note = visit.form["note"].strip()
    rejected_labels = []
    try:
        root_label = str(Reference.parse(name).numbered())
        for label in _labels_to_reject(library, root_label):
            change = library.reject(label, note=note)
            if not change.changed:
                raise _decided_meanwhile(change)
            rejected_labels.append(version_label(change))
    except FunctionzError as error:
        return show_review(visit, name, error)
    return redirect(visit.request, "review", notice=f"Rejected {', '.join(rejected_labels)}.")


def _decided_meanwhile(change: Change) -> Conflict:
    if change.superseded_by:
        return Conflict(f"{version_label(change)} had been superseded already, so nothing was rejected.")
    return Conflict(
        f"{change.decided_by} had rejected {version_label(change)} already. That decision stands."
    )


def _labels_to_reject(library: Library, root_label: str) -> list[str]:
    group_labels = [root_label]
    for members in group_drafts(list(library.drafts())):
        if version_label(members[0]) == root_label:
            group_labels = [version_label(member) for member in members]
            break

    needed_elsewhere: set[str] = set()
    for draft in library.drafts():
        if version_label(draft) not in group_labels:
            needed_elsewhere.update(draft.tested_with)
    return [label for label in group_labels if label == root_label or label not in needed_elsewhere]


@router.get("/review/{name}/edit")
def editor(visit: CurrentVisit, name: str) -> Response:
    """Show a version's code and examples in a form."""
    return _editor_page(visit, name)


@router.post("/review/{name}/edit")
def edit(visit: CurrentVisit, name: str) -> Response:
    """Save the form's code and examples as a new draft, and go to its review."""
    try:
        check_same_function(visit.library.get(name), visit.form["code"])
        change = visit.library.edit(name, visit.form["code"], examples=visit.form.lines("examples"))
    except FunctionzError as error:
        return _editor_page(visit, name, error)
    label = version_label(change)
    notice = f"Saved as {label}." if change.changed else f"Nothing differs from {label}."
    return redirect(visit.request, "review", label, notice=notice)


def _editor_page(visit: Visit, name: str, error: FunctionzError | None = None) -> Response:
    version = visit.library.get(name)
    examples = "\n".join(example.as_text() for example in version.examples)
    stored_fields = {"code": version.code, "examples": examples}
    # After an error, what the visitor typed is shown again.
    return page(visit, "edit", error, version=version, typed=stored_fields | visit.form.fields)


# Each draft is grouped with the drafts that were written for it, so that a reviewer decides them together.


def group_drafts(drafts: list[Version]) -> list[list[Version]]:
    """Return the groups, oldest first. Each begins with a draft that is no other's helper."""
    drafts_by_label = {version_label(draft): draft for draft in drafts}
    helper_labels: set[str] = set()
    for draft in drafts:
        helper_labels.update(version_label(helper) for helper in _direct_helpers(draft, drafts_by_label))

    roots = [draft for draft in drafts if version_label(draft) not in helper_labels]
    roots.sort(key=lambda draft: draft.created_at)
    return [_with_all_helpers(root, drafts_by_label) for root in roots]


def _direct_helpers(draft: Version, drafts_by_label: dict[str, Version]) -> list[Version]:
    """Return the drafts that a draft was tested with. One that came from another request is decided there."""
    tested_with = [drafts_by_label[label] for label in draft.tested_with if label in drafts_by_label]
    if draft.request_id is None:
        return tested_with
    return [helper for helper in tested_with if helper.request_id == draft.request_id]


def _with_all_helpers(root: Version, drafts_by_label: dict[str, Version]) -> list[Version]:
    members = {version_label(root): root}
    unvisited = [root]
    while unvisited:
        draft = unvisited.pop()
        for helper in _direct_helpers(draft, drafts_by_label):
            label = version_label(helper)
            if label not in members:
                members[label] = helper
                unvisited.append(helper)
    return list(members.values())
