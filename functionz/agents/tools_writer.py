"""The `tools` writer: the agent's loop, with the authoring tools, until the model hands in code that passes."""

import json
from collections.abc import Callable, Sequence
from functools import partial

from functionz import limits, telemetry
from functionz.access.tokens import Tokens
from functionz.agents import authoring_tools, builtin_tools
from functionz.agents.dialogue import Assignment, PromptLimits
from functionz.agents.hand_in import HandIn
from functionz.agents.loop import run_round
from functionz.agents.tool_mode import ToolDialogue
from functionz.agents.workbench import Workbench, listing_line
from functionz.definitions.definition import Definition
from functionz.engine.modes import Mode
from functionz.engine.runs import Checking, RunOptions
from functionz.errors import (
    BadReply,
    BudgetExceeded,
    Conflict,
    Forbidden,
    InvalidInput,
    ModelUnavailable,
    NotFound,
)
from functionz.growth.checks.candidates import Candidate
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import read_script
from functionz.growth.prompt_templates import render_from
from functionz.growth.readings import Readings
from functionz.growth.requirements import Requirements
from functionz.growth.reuse.matches import Match
from functionz.growth.reuse.nominees import find_related
from functionz.growth.writers.submissions import read_submission
from functionz.llm.replies import Message
from functionz.records.requests import Round, ToolCall
from functionz.values.display import brief, shorten
from functionz.values.examples import Example, read_examples
from functionz.values.json_form import Json

_LIMITS = PromptLimits(functions=8, history_chars=120_000, reply_tokens=4000)
_SHOWN_EXAMPLES = 20
# A strong model passes over an unrelated function, so it is shown more than the guided writer is.
_RELATED_SCORE = 0.25
# The opening holds the first page of this many documents, and the start of this many files.
_OPENED_TEXTS = 3
_FILE_START_CHARS = 3000
_OBSERVATION_CHARS = 24_000
_TEST_SECONDS = 30
_REPLIES_WITHOUT_A_CALL = 2
_QUOTED_CHARS = 300
# The model is told of these, and goes on. Any other error ends the request.
_MISTAKES = (InvalidInput, NotFound, Forbidden, Conflict)
_CALL_A_TOOL = "Error: nobody reads this. Call save_function with the code, or ask_requester."


def write_with_tools(
    context: RequestContext, requirements: Requirements, tokens: Tokens
) -> Candidate | Match:
    """Return new code that meets the requirements, or a stored function that the writer has shown to serve.

    Raises RequestFailed if there is neither. The request may then hold the writer's question.
    """
    task = WritingTask(context, requirements, tokens)
    context.add_step("write", f"Writing {requirements.name or 'a function'}, with tools.")
    try:
        _converse(context, task)
    except (BudgetExceeded, ModelUnavailable) as error:
        if task.hand_in.best_so_far is None:
            raise
        context.add_step("write", f"{error} The best candidate so far is taken.")
    return task.hand_in.result()


def _converse(context: RequestContext, task: "WritingTask") -> None:
    dialogue = ToolDialogue(context, task)
    idle_replies = 0
    for _ in range(limits.WRITER_ROUNDS):
        answer = run_round(context, dialogue)
        if answer is not None:
            turn = context.request.transcript[-1]
            if not task.take_code_in_text(turn):
                idle_replies += 1
            if idle_replies == _REPLIES_WITHOUT_A_CALL and task.hand_in.best_so_far is None:
                raise BadReply(f"The model handed in no code. It said: {shorten(turn.text, _QUOTED_CHARS)}")
        if task.hand_in.is_over or idle_replies == _REPLIES_WITHOUT_A_CALL:
            return


class WritingTask(Assignment):
    """Shows the model a request, and carries out the authoring tools that it calls."""

    purpose = "writer"
    limits = _LIMITS

    def __init__(self, context: RequestContext, requirements: Requirements, tokens: Tokens):
        self._context = context
        self._requirements = requirements
        self._tokens = tokens
        # Whoever made the request, a model has no more than a caller's rights.
        self._workbench = Workbench(context.services, context.caller.as_caller())
        self._readings = Readings(context)
        self.hand_in = HandIn(context, requirements)
        self._handlers = self._choose_handlers()
        # A function that is revised may have no description.
        related = find_related(
            context, requirements.text or context.request.text, _RELATED_SCORE, _LIMITS.functions
        )
        self._related = [listing_line(one) for one in related if one.name != requirements.replaces]
        self._beginnings = self._read_beginnings()

    def _choose_handlers(self) -> list[tuple[Definition, Callable[..., Json]]]:
        """Return each tool that this request has a use for, with what carries it out."""
        context = self._context
        handlers: list[tuple[Definition, Callable[..., Json]]] = [
            (builtin_tools.SEARCH, self._search),
            (authoring_tools.READ_FUNCTION, self._workbench.read_function),
        ]
        if context.bench.files or context.docs:
            handlers.append((authoring_tools.READ_FILE, self._read_file))
        if context.caller.can("preview"):
            handlers.append((authoring_tools.WRITERS_TEST, self._test))
        if self._requirements.replaces is None:
            handlers.append((authoring_tools.USE_FUNCTION, self.hand_in.use))
        handlers.append((authoring_tools.ASK_REQUESTER, self.hand_in.ask))
        handlers.append((authoring_tools.WRITERS_SAVE, self.hand_in.save))
        return handlers

    def _read_beginnings(self) -> list[str]:
        """Return the start of the first few documents and files, and the names of the rest."""
        docs = list(self._context.docs)
        files = list(self._context.bench.files)
        beginnings = [f"The document {self._readings.page(name, 1)}" for name in docs[:_OPENED_TEXTS]]
        for name in files[:_OPENED_TEXTS]:
            try:
                beginnings.append(self._readings.start(name, _FILE_START_CHARS))
            except InvalidInput as error:
                beginnings.append(str(error))
        unopened = [*docs[_OPENED_TEXTS:], *files[_OPENED_TEXTS:]]
        if unopened:
            beginnings.append(f"There are also: {', '.join(unopened)}")
        return beginnings

    # What the loop calls

    def opening(self, style: str, left_out: int) -> list[Message]:
        """Return the request, with all that the writer is likely to look up first."""
        options = self._requirements.options
        return render_from(
            __package__,
            "writer",
            need=self._requirements,
            may_choose=self._requirements.replaces is None,
            cannot_run=bool(options.get("network")) and not options.get("responses"),
            shown_examples=_SHOWN_EXAMPLES,
            related=self._related,
            beginnings=self._beginnings,
            packages=self._context.services.preparation.offered_modules(),
            left_out=left_out,
        )

    def tools(self) -> dict[str, Definition]:
        """Return the authoring tools."""
        return {tool.name: tool for tool, _ in self._handlers}

    def check_may_go_on(self) -> None:
        """Raise unless the requester's token is still valid and the request has time left."""
        self._tokens.confirm(self._context.caller)
        self._context.check_may_continue()

    def perform(self, calls: Sequence[ToolCall]) -> None:
        """Make the calls in their order, up to one that ends the writing."""
        for call in calls:
            if self.hand_in.is_over:
                call.observation = "It was not carried out, since the writing had ended."
            elif not call.failed:
                self.check_may_go_on()
                call.observation, call.failed = _observe(partial(self._call, call))

    def take_code_in_text(self, turn: Round) -> bool:
        """Treat code in a reply that calls no tool as handed in, and return whether there was any."""
        _, code = read_script(turn.text)
        if code is None:
            turn.observation = _CALL_A_TOOL
            turn.failed = True
            return False
        turn.observation, turn.failed = _observe(lambda: self.hand_in.save(code, None, None, []))
        return True

    # The tools

    def _call(self, call: ToolCall) -> Json:
        for tool, handler in self._handlers:
            if tool.name == call.name:
                with telemetry.tool_call(tool.name):
                    return handler(**builtin_tools.checked(tool, call.arguments))
        raise NotFound(f"There is no tool {brief(call.name)}.")

    def _search(self, query: str, limit: int) -> Json:
        found = self._context.without_counting_time(lambda: self._workbench.search(query, limit))
        return [listing_line(version) for version in found]

    def _read_file(self, name: str, page: int, find: str | None) -> Json:
        if find:
            return self._readings.find(name, find)
        return self._readings.page(name, page)

    def _test(self, code: str, examples: Json, arguments: dict[str, Json] | None) -> Json:
        context = self._context
        requirements = self._requirements
        if arguments is not None or examples:
            # The code may be a look at a file or an experiment, and no answer to the request.
            trial = read_submission(context, self.hand_in.requirements_for_experiment(), code)
        else:
            trial = read_submission(context, requirements, code)

        all_examples = list(read_examples(examples))
        calls = [] if arguments is None else [Example(kwargs=arguments)]
        if arguments is None and trial.definition.parameters:
            all_examples += requirements.examples
            if not all_examples:
                calls += requirements.real_inputs
        seconds = min(_TEST_SECONDS, context.seconds_left())
        options = RunOptions(
            Mode.TEST, context.request.id, seconds, watcher=Checking(context.check_may_continue)
        )
        return self._workbench.test(trial, all_examples, calls, context.bench.files, options)


def _observe(use_tool: Callable[[], Json]) -> tuple[str, bool]:
    """Return what the model is told of a tool's use, and whether that has failed."""
    try:
        result = use_tool()
    except _MISTAKES as error:
        return shorten(f"Error: {error}", _OBSERVATION_CHARS), True
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return shorten(text, _OBSERVATION_CHARS), False
