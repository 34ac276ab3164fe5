"""The mode `code`: the model writes Python, which runs in the sandbox and calls functions through the host."""

from itertools import pairwise

from functionz import limits
from functionz.agents import builtin_tools
from functionz.agents.agent_task import AgentTask
from functionz.agents.dialogue import Answer, Dialogue, answer_or_failed_round, cut_off_round, prompt_text
from functionz.agents.toolbox import PlannedCall, as_observation
from functionz.catalog.dependencies import Trial
from functionz.definitions.reader import define
from functionz.engine.modes import Mode
from functionz.engine.runs import CodeSession, RunOptions
from functionz.errors import Cancelled, ExecutionError, FunctionzError, LimitExceeded, PolicyRefused
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import read_script
from functionz.llm.replies import Message
from functionz.records.requests import Round, ToolCall
from functionz.sandbox.pool import ReservedWorker
from functionz.store import executions
from functionz.values.calls import Call
from functionz.values.display import brief, shorten
from functionz.values.json_form import Document, dumps

# The code is an argument, so the worker's program stays the same and the record keeps the code as a payload.
_STEP = Trial(
    define("""
import functionz

def agent_code(code: str, functions: list[str]):
    return functionz._step(code, functions)
""")
)
# How a traceback begins a frame of the model's own code.
_STEP_FRAME = '  File "<function step'
# How much of a call's arguments and of its result the transcript keeps.
_RECORDED_CHARS = 300
# When a round is cut to fit the prompt, its code keeps this many times as much as its other texts.
_CODE_WIDTH_FACTOR = 4


class CodeDialogue(Dialogue):
    """Runs each reply's code as one step. The steps share a worker, which keeps their variables."""

    style = "code"

    def __init__(self, context: RequestContext, task: AgentTask):
        context.services.preparation.check_drafts_can_run("an agent's code calls functions")
        super().__init__(context, task)
        self.toolbox = task.toolbox
        self._session = CodeSession(ReservedWorker(), self._serve_call)
        self._fatal_error: FunctionzError | None = None

    def close(self) -> None:
        """End the worker."""
        self._session.worker.close()

    def ask(self, messages: list[Message]) -> Round | Answer:
        """Ask the model for code. A reply that has none is its answer."""
        reply = self.complete(messages)
        if reply.cut_short:
            return cut_off_round(reply)
        text, code = read_script(reply.text)
        if code is None:
            return answer_or_failed_round(text)
        return Round(text, code=code)

    def act(self, turn: Round) -> Answer | None:
        """Run the round's code, and note what it printed or raised. Return what it gave to `final_answer`."""
        context = self.context
        functions = [*self.toolbox.offered, builtin_tools.SEARCH.name, builtin_tools.REQUEST.name]
        call = Call({"code": turn.code, "functions": functions})
        seconds = self.toolbox.check_may_go_on()
        options = RunOptions(
            Mode.PREVIEW,
            request_id=context.request.id,
            seconds=seconds,
            session=self._session,
            watcher=self.toolbox.pauses,
        )
        try:
            run = context.services.engine.run(context.caller, _STEP, call, options)
        except PolicyRefused as error:
            _mark_failed(turn, error, f"Error: {error}")
            return None
        except ExecutionError as error:
            _mark_failed(turn, error, self._explain_failure(error))
            if self._fatal_error:
                raise self._fatal_error from None
            return None

        turn.execution_id = run.execution_id
        output = as_observation(run.output)
        if isinstance(run.result, dict) and "answer" in run.result:
            turn.observation = output
            return Answer(run.result["answer"])
        turn.observation = output or "It printed nothing."
        return None

    def round_messages(self, turn: Round, width: int | None) -> list[Message]:
        """Return a past round as the model's code and that code's output."""
        if turn.code is None:
            return super().round_messages(turn, width)
        code_width = _CODE_WIDTH_FACTOR * width if width else None
        code = prompt_text(turn.code.rstrip(), code_width)
        reply = f"{prompt_text(turn.text, width)}\n```python\n{code}\n```"
        output = turn.observation or ""
        if width and len(output) > width:
            # The end of a long output is where its error is.
            output = f"…{output[-width:]}"
        return [
            {"role": "assistant", "content": reply.lstrip()},
            {"role": "user", "content": f"Output:\n{prompt_text(output)}"},
        ]

    def _explain_failure(self, error: ExecutionError) -> str:
        """Return what a failed step printed, followed by its error and by hints for the next step."""
        with self.context.services.database.connect() as connection:
            output = executions.get(connection, str(error.execution_id)).output
        message = str(error)
        cause = message.partition(" failed: ")[2] or message
        lines = [f"Error: {cause}"]
        failing_line = _failing_line(error.traceback or "")
        if failing_line is not None:
            lines.append(f"It came from: {failing_line}")
        if "NameError" in message:
            lines.append("search_functions finds more functions.")
        if self._session.worker.worker is None:
            lines.append("Its process was ended, so all variables are lost.")
        return as_observation(output) + "\n".join(lines)

    def _serve_call(self, name: object, call: Call) -> Document:
        """Make a call that the running code asks for, and return the reply for its worker."""
        turn = self.context.request.transcript[-1]
        if len(turn.calls) >= limits.ROUND_CALLS:
            raise LimitExceeded(f"it made more than {limits.ROUND_CALLS} calls in one step")
        arguments_text = _arguments_text(call)
        if not isinstance(name, str):
            name = brief(name)
        record = ToolCall(shorten(name, limits.LINE_CHARS), shorten(arguments_text, _RECORDED_CHARS))
        turn.calls.append(record)

        try:
            (outcome,) = self.toolbox.perform([PlannedCall(record, name, call)])
        except FunctionzError as error:
            # What ends the agent must also end the step, whose code could otherwise catch the error and go on.
            self._fatal_error = error
            raise Cancelled("its agent has ended") from None

        record.observation = shorten(record.observation or "", _RECORDED_CHARS)
        if isinstance(outcome, FunctionzError):
            return {"error": str(outcome), "code": outcome.code, "execution_id": outcome.execution_id}
        definition = self.toolbox.offered.get(name)
        return {"result": outcome, "schema": definition.output_schema if definition else {}}


def _mark_failed(turn: Round, error: FunctionzError, observation: str) -> None:
    turn.execution_id = error.execution_id
    turn.observation = observation
    turn.failed = True


def _failing_line(traceback: str) -> str | None:
    """Return the innermost line of the model's own code in a traceback. It stands below its frame's heading."""
    failing_line = None
    for line, next_line in pairwise(traceback.split("\n")):
        if line.startswith(_STEP_FRAME):
            failing_line = next_line.strip()
    return failing_line


def _arguments_text(call: Call) -> str:
    """Return a call's arguments as they would stand between its parentheses."""
    parts = [dumps(value) for value in call.args]
    if isinstance(call.arguments, dict):
        parts += [f"{name}={dumps(value)}" for name, value in call.arguments.items()]
    return ", ".join(parts)
