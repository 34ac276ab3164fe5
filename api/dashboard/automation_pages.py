"""Pages on which people operate the functions that run by themselves: pause, resume, adopt and reset."""

from dataclasses import replace

from fastapi import APIRouter, Response

from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.api.forwarding import public_url
from functionz.automation.overview import list_automations
from functionz.errors import NotFound
from functionz.library import runtime_of
from functionz.records.functions import Automation

router = APIRouter()


def automations_of(visit: Visit) -> list[Automation]:
    """Return the functions with triggers that the visitor sees. A last run that they may not read has no identifier."""
    listed = list_automations(runtime_of(visit.library).database, visit.caller)
    return [_without_hidden_run(visit, automation) for automation in listed]


def _without_hidden_run(visit: Visit, automation: Automation) -> Automation:
    if automation.last_execution_id is None or visit.caller.reads_all:
        return automation
    try:
        runtime_of(visit.library).history.execution(visit.caller, automation.last_execution_id, excerpt=1)
    except NotFound:
        return replace(automation, last_execution_id=None)
    return automation


@router.get("/schedules")
def automations(visit: CurrentVisit) -> Response:
    """List the schedules, webhooks and other triggers, those that are failing first."""
    listed = sorted(automations_of(visit), key=lambda automation: not automation.failing)
    schedules = {schedule.function: schedule for schedule in visit.library.schedules()}
    return page(visit, "schedules", automations=listed, schedules=schedules, server=public_url(visit.request))


@router.post("/functions/{name}/pause")
def pause(visit: CurrentVisit, name: str) -> Response:
    """Stop a function's triggers."""
    paused = visit.library.pause(name)
    return _go_back(visit, paused.name, f"{paused.name} is paused. It can still be called.")


@router.post("/functions/{name}/resume")
def resume(visit: CurrentVisit, name: str) -> Response:
    """Undo a pause."""
    resumed = visit.library.resume(name)
    return _go_back(visit, resumed.name, f"{resumed.name} is resumed.")


@router.post("/functions/{name}/adopt")
def adopt(visit: CurrentVisit, name: str) -> Response:
    """Have a function's triggers run as the visitor."""
    [adopted] = visit.library.adopt(name)
    return _go_back(visit, adopted.name, f"The triggers of {adopted.name} now run as {adopted.runs_as}.")


def _go_back(visit: Visit, name: str, notice: str) -> Response:
    if visit.form["from"] == "list":
        return redirect(visit.request, "schedules", notice=notice)
    return redirect(visit.request, "functions", name, notice=notice)


@router.get("/functions/{name}/state")
def state(visit: CurrentVisit, name: str) -> Response:
    """Show what a function keeps in its state."""
    return page(visit, "state", state=visit.library.state(name))


@router.post("/functions/{name}/state")
def reset_state(visit: CurrentVisit, name: str, key: str | None = None) -> Response:
    """Remove one key from a function's state, or all. The key is in the URL, since a form changes line breaks."""
    is_whole = bool(visit.form["whole"])
    left = visit.library.reset_state(name, key=None if is_whole else key or "")
    notice = "The state is empty." if is_whole else "The entry is removed."
    return redirect(visit.request, "functions", left.function, "state", notice=notice)
