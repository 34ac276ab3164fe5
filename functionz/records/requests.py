"""A request, with its steps, its checks and, for an agent, its transcript."""

import datetime as dt
import html
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from functionz.records.executions import File
from functionz.records.statuses import RequestStatus
from functionz.values.display import brief, printable
from functionz.values.examples import Example
from functionz.values.json_form import Document, Json

AgentMode = Literal["tools", "code"]


@dataclass(frozen=True, slots=True)
class Orders:
    """How an agent was told to work: its mode and its limits."""

    mode: AgentMode
    rounds: int
    tokens: int | None
    seconds: float | None
    follows: str | None
    """The agent's request that this one continues, as in a chat."""
    only: list[str] | None = None
    """The functions that it is held to. It then neither searches nor requests."""


@dataclass(slots=True)
class ToolCall:
    """One call that an agent made."""

    name: str
    arguments: Json
    id: str = ""
    observation: str | None = None
    """What the model was told, which for a long result is its beginning. None while it runs."""
    failed: bool = False
    execution_id: str | None = None
    request_id: str | None = None


@dataclass(slots=True)
class Round:
    """One reply of the model in an agent's run, and what came of it."""

    text: str
    """What the model said, beside its calls or code."""
    calls: list[ToolCall] = field(default_factory=list)
    code: str | None = None
    observation: str | None = None
    """What the code printed or raised, or what was wrong with the reply."""
    failed: bool = False
    execution_id: str | None = None
    """Of the code."""

    @classmethod
    def from_json(cls, data: Document) -> Self:
        """Rebuild a round from its stored JSON."""
        fields = dict(data)
        fields["calls"] = [ToolCall(**call) for call in data["calls"]]
        return cls(**fields)


RequestKind = Literal["request", "change", "repair", "describe", "grow", "agent", "save"]
Author = Literal["requester", "model", "earlier_version"]
Evidence = Literal["examples", "model_tests", "agreement", "model_judgement", "none"]


@dataclass(frozen=True, slots=True)
class Step:
    """One line of a request's trace."""

    step: str
    message: str
    seconds: float
    """Since the request began."""
    execution_id: str | None = None
    """In an agent's step `confirm`, the call that waits for a yes."""


@dataclass(frozen=True, slots=True)
class Check:
    """One example that the request's function was run on."""

    call: str
    expected: Json
    actual: Json
    error: str | None
    passed: bool
    written_by: Author
    given_by: str | None = None
    """The caller who gave the example, or `the model`. None for an example by the function's author."""
    raises: bool | str = False
    """Whether an error was expected, and not a result. A text names the exception's class."""


@dataclass(frozen=True, slots=True)
class Question:
    """What a request asks its requester when the evidence leaves doubt."""

    text: str
    examples: list[Example]
    """Up to three inputs, each with the result that the leading function gives or that a writer would assume."""
    function: str
    """The name of that function."""
    version: int | None = None
    """None if its code was not stored."""

    @classmethod
    def from_json(cls, data: Document) -> Self:
        """Rebuild a question from its stored JSON."""
        fields = dict(data)
        fields["examples"] = [Example(**example) for example in data["examples"]]
        return cls(**fields)


@dataclass(frozen=True, slots=True)
class Decision:
    """What has become of a request's draft."""

    verdict: Literal["approved", "approved_with_changes", "rejected", "superseded"]
    version: int
    """The version that was approved or rejected, or that has superseded the draft."""
    decided_by: str | None
    decided_at: dt.datetime | None
    note: str | None
    """What the reviewer has said."""
    draft: int
    """The version that the request was first given."""

    @property
    def is_approval(self) -> bool:
        """Whether the draft was approved, as it was or with changes."""
        return self.verdict in ("approved", "approved_with_changes")


@dataclass(frozen=True, slots=True)
class Code:
    """A version that serves a request, with its source."""

    name: str
    version: int
    status: str
    code: str
    grants: dict[str, Json]


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One prompt of a request, with the model's reply."""

    number: int
    purpose: str
    model: str
    messages: list[dict[str, str]]
    reply: str
    tokens: int
    cost: float | None


@dataclass(frozen=True, slots=True)
class Task:
    """One of the requests that `grow` made."""

    text: str
    request_id: str
    outcome: str | None
    function: str | None
    version: int | None
    verified: bool
    error: str | None


@dataclass(slots=True, kw_only=True, repr=False)
class Request:
    """A request for a capability, a change, a repair, a description or tasks, or the run of an agent."""

    id: str
    kind: RequestKind = "request"
    status: Annotated[str, RequestStatus] = RequestStatus.RUNNING.value
    outcome: Literal["reused", "generated"] | None = None
    function: str | None = None
    version: int | None = None
    approved: bool = False
    """Whether the version was approved when the request was answered. If not, the result is a preview."""
    result: Json = None
    execution_id: str | None = None
    """The run that gave the result, if there was one."""
    missing: list[str] = field(default_factory=list)
    evidence: Evidence = "none"
    verified: bool = False
    """Whether it passes every example and every check, and some of that evidence is independent of its writer."""
    reason: str | None = None
    """Why the function was reused, or why it is or is not verified."""
    question: Question | None = None
    """What the requester could answer to remove the doubt. `Library.reply` takes the answer."""
    overruled: list[Example] = field(default_factory=list)
    """The older examples that a change or a correction has made untrue, and that the new version leaves out."""
    error: str | None = None
    error_code: str | None = None
    text: str
    examples: list[Example]
    arguments: dict[str, Json] | None = None
    files: list[File] = field(default_factory=list)
    """Those that were handed in."""
    docs: list[File] = field(default_factory=list)
    """The documents that were handed in for the writer."""
    doc_excerpts: dict[str, str] = field(default_factory=dict)
    """What the writer has read of them, by name. The writer of a reply or a repair gets this."""
    offered_arguments: dict[str, Json] | None = None
    """The values that a model has read from the words, before they were checked against those."""
    code: str | None = None
    """For a `save`, the source that a coding agent has handed in."""
    failed_try: str | None = None
    """For a repair, the execution in which a reviewer's try of the draft failed."""
    network: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    responses: dict[str, Json] = field(default_factory=dict)
    target: str | None = None
    """The version that is changed, repaired or described."""
    note: str | None = None
    """For a change, a repair or a reply, the words that no draft has followed yet."""
    follows: str | None = None
    """The request that this one replies to."""
    corrections: list[str] = field(default_factory=list)
    """All that the requester has said in words since the first request, oldest first."""
    answers: list[Example] = field(default_factory=list)
    """The examples that this reply gave or confirmed. `examples` holds the earlier ones too."""
    settles_question: bool = False
    """Whether those state a result for every input that the earlier request asked about."""
    retry: bool = False
    """Whether a failure that is remembered is ignored."""
    failure_digest: str | None = None
    """For a failure that is remembered, a digest of all that it depended on."""
    failed_calls: list[dict[str, Json]] = field(default_factory=list)
    """For a repair, arguments that must give a result, though nobody has said which."""
    wanted_tasks: int = 0
    tasks: list[Task] = field(default_factory=list)
    agent: Orders | None = None
    transcript: list[Round] = field(default_factory=list)
    """What an agent, or the `tools` writer, said and did. An agent's answer is the `result`."""
    checks: list[Check] = field(default_factory=list)
    functions: list[Code] = field(default_factory=list)
    """The function, after the drafts that it needs."""
    model: str | None = None
    model_calls: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    steps: list[Step] = field(default_factory=list)
    background: bool = False
    attempt: int = 1
    caller: str
    token_id: int | None
    on_behalf_of: str | None = None
    erased: bool = False
    created_at: dt.datetime
    finished_at: dt.datetime | None = None
    # These two are not stored. They are worked out whenever the request is read.
    decision: Decision | None = field(default=None, compare=False)
    """What has become of its draft, once that no longer waits for review."""
    withheld: bool = field(default=False, compare=False)
    """Whether `result` and `error` are left out, because only the requester and auditors may read them."""

    @property
    def can_be_retried(self) -> bool:
        """Whether it asked for code, and has failed, was cancelled or has had its draft rejected."""
        if self.erased or self.kind not in ("request", "change", "repair"):
            return False
        is_rejected = self.decision is not None and self.decision.verdict == "rejected"
        if self.status == RequestStatus.DONE:
            return is_rejected
        has_stopped = self.status in (RequestStatus.FAILED, RequestStatus.CANCELLED)
        return has_stopped and (self.decision is None or is_rejected)

    @property
    def file_parameters(self) -> list[str]:
        """The parameters that were given one of its files."""
        file_names = [file.name for file in self.files]
        return [name for name, value in (self.arguments or {}).items() if value in file_names]

    @property
    def plain_arguments(self) -> dict[str, Json]:
        """Its arguments, without those that stand for its files."""
        file_parameters = self.file_parameters
        return {name: value for name, value in (self.arguments or {}).items() if name not in file_parameters}

    @property
    def why_not_run(self) -> str | None:
        """The reason that its trace ends with, if its function was found and not run."""
        if self.steps and self.steps[-1].step == "answer" and self.steps[-1].message.startswith("Not run"):
            return self.steps[-1].message
        return None

    @property
    def has_answer(self) -> bool:
        """Whether a function serves it, or serves one of its tasks."""
        return bool(self.function or any(task.function for task in self.tasks))

    @property
    def shown_results(self) -> list[Example]:
        """What a yes confirms: the question's results or, with no question, the request's own result."""
        if self.question:
            return self.question.examples
        if self.execution_id and not self.error and not self.withheld:
            return [Example(kwargs=self.arguments or {}, result=self.result)]
        return []

    def spend(self, calls: int, tokens: int, cost: float | None) -> None:
        """Add model calls, tokens and their cost to its totals. One unknown cost makes the total unknown."""
        self.model_calls += calls
        self.tokens += tokens
        if cost is None or self.cost is None:
            self.cost = None
        else:
            self.cost += cost

    def __repr__(self) -> str:
        separator = ":" if self.function or self._is_agents_answer() else ","
        return f"<request {self.id}{separator} {self._summary()}>"

    def _is_agents_answer(self) -> bool:
        return self.kind == "agent" and self.status == RequestStatus.DONE

    def _summary(self) -> str:
        if self._is_agents_answer():
            return f"the agent answers {brief(self.result, 2000)}"
        if self.function is None:
            return f"{self.status}: {self.error}" if self.error else self.status
        if self.error:
            ending = self.error
        elif self.withheld:
            ending = "its answer is withheld"
        elif self.execution_id and self.approved:
            ending = f"result: {brief(self.result)}"
        elif self.execution_id:
            ending = f"preview, not approved: {brief(self.result)}"
        elif self.missing:
            ending = f"missing {self.missing}"
        else:
            ending = self.status
        if self.question:
            ending += ", with a question"
        return f"{self.outcome} {self.function}@{self.version}, {ending}"

    def _repr_html_(self) -> str:
        """Show the outcome, the code and the checks in a notebook."""
        blocks = [("b", self._summary())]
        blocks += [("pre", function.code) for function in self.functions]
        if self.function:
            lines = [f"Evidence: {self.evidence}"]
            for check in self.checks:
                verdict = "pass" if check.passed else "FAIL"
                lines.append(f"{verdict}  {check.call} gives {brief(check.actual)}")
            blocks.append(("pre", "\n".join(lines)))
        if self.question:
            lines = [self.question.text]
            for example in self.question.examples:
                lines.append(f"{example.call_text(self.question.function)} -> {example.outcome_text()}")
            blocks.append(("pre", "\n".join(lines)))
            blocks.append(("code", f"lib.reply({self.id!r}, yes=True)"))
        if self.function and not self.approved and not self.decision:
            blocks.append(("code", f"lib.approve({self.function!r}, {self.version})"))
        return "".join(f"<div><{tag}>{html.escape(printable(text))}</{tag}></div>" for tag, text in blocks)
