"""The mode `code`: the model writes Python, which runs in the sandbox and calls functions through the host."""

from collections.abc import Iterator

from functionz import limits
from functionz.agents import builtin_tools
from functionz.agents.dialogue import Answer, Dialogue, cut
from functionz.agents.toolbox import AgentServices, observed
from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import define
from functionz.engine.modes import Mode
from functionz.engine.runs import CodeSession, RunOptions
from functionz.errors import Cancelled, ExecutionError, FunctionzError, LimitExceeded, PolicyRefused
from functionz.growth.context import RequestContext
from functionz.growth.replies import read_script
from functionz.llm.client import Message
from functionz.records.requests import Round, ToolCall
from functionz.sandbox.pool import Kept
from functionz.store import executions
from functionz.values.calls import Call
from functionz.values.display import brief, shorten
from functionz.values.json_form import Json, dumps

# The code is an argument, so the worker's program stays the same and the record keeps the code as a payload.
_STEP = Trial(
    define("""
import functionz

def agent_code(code: str, functions: list[str]):
    return functionz._step(code, functions)
""")
)
_NOTED_CHARS = 300
_LOST = "Its process was ended, so all variables are lost."


class CodeDialogue(Dialogue):
    prompt = "code"

    def __init__(
        self, context: RequestContext, agent_services: AgentServices, earlier: list[tuple[str, str]]
    ):
        context.services.preparation.check_drafts_can_run()
        super().__init__(context, agent_services, earlier)
        self._session = CodeSession(Kept(), self._call)
        self._fatal: FunctionzError | None = None

    def close(self) -> None:
        self._session.worker.close()

    def ask(self, messages: list[Message]) -> Round | Answer:
        reply = self.complete(messages)
        text, code = read_script(reply.text)
        return self.answer_in(text, reply.cut_short) if code is None else Round(text, code=code)

    def act(self, turn: Round) -> Answer | None:
        context, names = (
            self.context,
            [*self.toolbox.offered, builtin_tools.SEARCH.name, builtin_tools.REQUEST.name],
        )
        seconds, pauses = self.toolbox.check_may_go_on(), self.toolbox.pauses
        options = RunOptions(Mode.PREVIEW, context.request.id, seconds, session=self._session, watcher=pauses)
        try:
            ran = context.services.engine.run(
                context.caller, _STEP, Call({"code": turn.code, "functions": names}), options
            )
        except PolicyRefused as error:
            turn.execution_id, turn.observation, turn.failed = error.execution_id, f"Error: {error}", True
            return None
        except ExecutionError as error:
            turn.execution_id, turn.observation = error.execution_id, self._explained(error)
            turn.failed = True
            if self._fatal:
                raise self._fatal from None
            return None
        answered = isinstance(ran.result, dict) and "answer" in ran.result
        turn.execution_id = ran.execution_id
        turn.observation = observed(ran.output) or ("" if answered else "It printed nothing.")
        return Answer(ran.result["answer"]) if answered else None

    def _explained(self, error: ExecutionError) -> str:
        with self.context.services.database.connect() as connection:
            printed = executions.get(connection, str(error.execution_id)).output
        lines = (error.traceback or "").split("\n")
        frames = [n for n, line in enumerate(lines[:-1]) if line.startswith('  File "<function step')]
        said = [
            f"Error: {str(error).partition(' failed: ')[2] or error}",
            f"It came from: {lines[frames[-1] + 1].strip()}" if frames else "",
            "search_functions finds more functions." * ("NameError" in str(error)),
            _LOST * (self._session.worker.worker is None),
        ]
        return observed(printed) + "\n".join(filter(None, said))

    def _call(self, name: object, call: Call) -> Json:
        """What ends the agent also ends the step, which could otherwise catch the error and go on."""
        turn = self.context.request.transcript[-1]
        if len(turn.calls) >= limits.ROUND_CALLS:
            raise LimitExceeded(f"it made more than {limits.ROUND_CALLS} calls in one step")
        named = call.arguments.items() if isinstance(call.arguments, dict) else ()
        given = [*map(dumps, call.args), *(f"{key}={dumps(value)}" for key, value in named)]
        name = name if isinstance(name, str) else brief(name)
        record = ToolCall(shorten(name, limits.LINE_CHARS), shorten(", ".join(given), _NOTED_CHARS))
        turn.calls.append(record)
        try:
            (outcome,) = self.toolbox.perform([(record, name, call)])
        except FunctionzError as error:
            self._fatal = error
            raise Cancelled("its agent has ended") from None
        record.observation = shorten(record.observation or "", _NOTED_CHARS)
        if isinstance(outcome, FunctionzError):
            return {"error": str(outcome), "code": outcome.code, "execution_id": outcome.execution_id}
        offered = self.toolbox.offered.get(name)
        return {"result": outcome, "schema": offered.output_schema if offered else {}}

    def retell(self, turn: Round, width: int | None) -> Iterator[Message]:
        if turn.code is None:
            yield from super().retell(turn, width)
            return
        code = cut(turn.code.rstrip(), width and 4 * width)
        yield {"role": "assistant", "content": f"{cut(turn.text, width)}\n```python\n{code}\n```".lstrip()}
        # The end of a long output is where its error is.
        output = turn.observation or ""
        output = f"…{output[-width:]}" if width and len(output) > width else output
        yield {"role": "user", "content": f"Output:\n{cut(output, None)}"}
