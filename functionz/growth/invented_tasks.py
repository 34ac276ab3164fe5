"""Invents the tasks of a kind of person, and requests each."""

from collections.abc import Callable

from functionz.errors import BudgetExceeded, RequestFailed
from functionz.growth.context import RequestContext
from functionz.growth.prompt_templates import render
from functionz.growth.replies import read_object
from functionz.records.requests import Request, Task
from functionz.values.display import shorten
from functionz.values.json_form import Schema

# So that growing twice does not ask for the same things twice.
_TEMPERATURE = 0.7


def _read_tasks(reply: str) -> list[str]:
    tasks = read_object(reply).get("tasks")
    texts = (
        [shorten(task.strip(), 300) for task in tasks if isinstance(task, str)]
        if isinstance(tasks, list)
        else []
    )
    if not any(texts):
        raise ValueError('The reply needs the field "tasks", with a list of texts.')
    return list(dict.fromkeys(filter(None, texts)))


def grow(context: RequestContext, ask: Callable[[str], Request]) -> None:
    request, count = context.request, context.request.wanted_tasks
    context.add_step("plan", f"Asking for {count} tasks.")
    listed: Schema = {"type": "array", "items": {"type": "string"}, "minItems": count, "maxItems": count}
    shape = {
        "type": "object",
        "properties": {"tasks": listed},
        "required": ["tasks"],
        "additionalProperties": False,
    }
    prompt = render("tasks", text=request.text, count=count)
    texts = context.ask_for("tasks", prompt, 40 + 50 * count, _read_tasks, shape, _TEMPERATURE)[:count]
    for number, text in enumerate(texts, 1):
        context.seconds_left()
        context.add_step("task", f"{number} of {len(texts)}: {text}")
        made = ask(text)
        request.spend(made.model_calls, made.tokens, made.cost)
        request.tasks.append(
            Task(text, made.id, made.outcome, made.function, made.version, made.verified, made.error)
        )
        if made.error_code == BudgetExceeded.code:
            raise BudgetExceeded(str(made.error).partition(" Nothing")[0])
    context.check_not_cancelled()
    if not request.has_answer:
        raise RequestFailed(f"No task got a function. The last fault: {made.error}")
