"""Grows a library: the model invents the tasks of a kind of person, and each becomes a request."""

from collections.abc import Callable

from functionz.errors import BudgetExceeded, RequestFailed
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import object_shape, read_object
from functionz.growth.prompt_templates import render
from functionz.records.requests import Request, Task
from functionz.values.display import shorten

# So that growing twice does not ask for the same things twice.
_TEMPERATURE = 0.7
_BASE_TOKENS = 40
_TOKENS_PER_TASK = 50
_TASK_CHARS = 300


def grow(context: RequestContext, run_request: Callable[[str], Request]) -> None:
    """Invent tasks for the person that the request describes, and pass each to `run_request`.

    A task that fails does not stop the others, unless it has used up the budget that they share. Raises
    RequestFailed if no task gets a function.
    """
    request = context.request
    texts = _invent_tasks(context, request.text, request.wanted_tasks)
    for number, text in enumerate(texts, 1):
        context.check_may_continue()
        context.add_step("task", f"{number} of {len(texts)}: {text}")
        child = run_request(text)
        request.spend(child.model_calls, child.tokens, child.cost)
        request.tasks.append(_task_record(text, child))
        if child.error_code == BudgetExceeded.code:
            # The child's "Nothing was stored." does not hold for the tasks before it.
            message, _, _ = str(child.error).partition(" Nothing")
            raise BudgetExceeded(message)
    context.check_not_cancelled()
    if not request.has_answer:
        raise RequestFailed(f"No task got a function. The last fault: {child.error}")


def _invent_tasks(context: RequestContext, person: str, count: int) -> list[str]:
    """Return from one to `count` different tasks."""
    context.add_step("plan", f"Asking for {count} tasks.")
    task_list = {"type": "array", "items": {"type": "string"}, "minItems": count, "maxItems": count}
    texts = context.ask_and_parse(
        "tasks",
        render("tasks", text=person, count=count),
        max_tokens=_BASE_TOKENS + _TOKENS_PER_TASK * count,
        parse=_read_tasks,
        shape=object_shape({"tasks": task_list}),
        temperature=_TEMPERATURE,
    )
    return texts[:count]


def _read_tasks(reply: str) -> list[str]:
    tasks = read_object(reply).get("tasks")
    if not isinstance(tasks, list):
        tasks = []
    texts = [shorten(task.strip(), _TASK_CHARS) for task in tasks if isinstance(task, str)]
    distinct_texts = [text for text in dict.fromkeys(texts) if text]
    if not distinct_texts:
        raise ValueError('The reply needs the field "tasks", with a list of texts.')
    return distinct_texts


def _task_record(text: str, child: Request) -> Task:
    return Task(
        text=text,
        request_id=child.id,
        outcome=child.outcome,
        function=child.function,
        version=child.version,
        verified=child.verified,
        error=child.error,
    )
