"""The table of operations: who may use each, its route, and what it takes and gives.

`Library` checks a row's permission and logs refusals under its name. The REST routes take their method, path
and response type from it, and `client.Client` builds its requests from it. The table is at the end of this
file, after the inputs that it names.
"""

import base64
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, model_validator

from functionz import limits
from functionz.definitions.options import Options, read_options
from functionz.errors import InvalidArguments, TooLarge
from functionz.records.admin import Diagnosis, RevokedToken, Secret, Token
from functionz.records.audit import AuditEvent, Erasure, Provenance, Pruning, Replay, Verification
from functionz.records.automation import State
from functionz.records.example_runs import ExampleReport
from functionz.records.executions import Execution, MapItem, Result
from functionz.records.functions import Change, Edge, Function, Hit, Proposal, Schedule, Server, Version
from functionz.records.pages import Page
from functionz.records.requests import ModelCall, Request
from functionz.records.reviews import Review, Try
from functionz.records.statistics import Stats, Usage
from functionz.records.transfer import Added, Export, Move
from functionz.values.display import brief

if TYPE_CHECKING:
    from functionz.access.callers import Caller, Right

# The inputs: the body of a POST or a PUT, or the query of a GET

# These fields hold a caller's own values, whose size has other limits.
_ANY_JSON = ("arguments", "expect")


class Fields(BaseModel):
    """The base of every input."""

    # A field that is not known is refused, and never ignored.
    # A validator is built at its first use, since most commands use none.
    model_config = ConfigDict(extra="forbid", defer_build=True)
    most_items: ClassVar[int] = limits.FIELD_ITEMS

    @model_validator(mode="before")
    @classmethod
    def _check_counts(cls, given: object) -> object:
        """Refuse a long list at once. Pydantic would build an error for each wrong member."""
        if not isinstance(given, dict):
            return given
        if len(given) > limits.BODY_FIELDS:
            raise TooLarge(f"There are more than {limits.BODY_FIELDS} fields. /openapi.json lists them.")
        for name, value in given.items():
            if name not in _ANY_JSON and isinstance(value, list | dict) and len(value) > cls.most_items:
                raise TooLarge(f"The field {brief(name, 60)} has more than {cls.most_items:,} members.")
        return given


class Code(Fields):
    """A function's source, with any of its options beside it."""

    # The options are checked where Python's are, so that they get the same messages.
    model_config = ConfigDict(
        extra="allow",
        json_schema_extra=lambda schema: schema["properties"].update(
            Options.model_json_schema()["properties"]
        ),
    )

    code: str

    def options(self) -> dict[str, Any]:
        """Return the options that were sent beside the code, or raise if one is wrong."""
        given = self.model_extra or {}
        read_options(given)
        return given


class Source(Code):
    """Source to add, with any of its options beside it."""

    force: bool = False


class Note(Fields):
    """A reason, for the audit log."""

    note: str | None = None


class Decision(Note):
    """A reviewer's decision on a version."""

    force: bool = False


class Upload(Fields):
    """A file."""

    name: str
    content: str = Field(description="In base64.")

    def decoded(self) -> tuple[str, bytes]:
        """Return the name and the content."""
        try:
            return self.name, base64.b64decode("".join(self.content.split()), validate=True)
        except ValueError:
            raise InvalidArguments("A file's content must be in base64.") from None


class Behalf(Fields):
    """An input that may name whom the caller acts for."""

    on_behalf_of: str | None = Field(
        default=None, description="Whom the caller acts for. It goes on record, unchecked."
    )


class Preview(Behalf):
    """The arguments and files of a run."""

    arguments: dict[str, Any] | None = None
    files: dict[str, Upload] = Field(
        default={}, description="For a parameter, a file. The parameter gets its path."
    )

    def uploads(self) -> dict[str, tuple[str, bytes]]:
        """Return the name and the content of each parameter's file."""
        return {parameter: file.decoded() for parameter, file in self.files.items()}


class Call(Preview):
    """The arguments and files of a call. With `wait` false, the call is queued."""

    wait: bool = True


class Map(Fields):
    """The rows of a batch."""

    most_items = limits.MAP_ROWS

    rows: list[Any] = Field(description="An object of arguments for each call. Anything else fails as a row.")
    arguments: dict[str, Any] | None = Field(None, description="Arguments for every call.")
    on_behalf_of: str | None = Field(
        None, description="Whom the caller acts for. It goes on record, unchecked."
    )


class TryOptions(Fields):
    """The arguments of a draft's try, and what is to follow it."""

    arguments: dict[str, Any] | None = Field(
        None, description="Default: its request's, or its first example's."
    )
    keep: StrictBool = Field(False, description="Keep the responses as its test responses, in a new draft.")
    repair: StrictBool = Field(True, description="Send a failure back to the model that wrote it.")


class SecretValue(Fields):
    """The value of a secret, and the functions that may be granted it."""

    value: str
    allow: list[str] | None = None
    unchanged_since: str | None = None


class SecretDeletion(Fields):
    """The time after which a secret must not have been set, if it is to be deleted."""

    unchanged_since: str | None = None


class Ask(Behalf):
    """A request for a capability."""

    text: str
    examples: list[Any] | None = None
    arguments: dict[str, Any] | None = None
    function: str | None = Field(None, description="The function that the text describes a change of.")
    retry: bool = Field(False, description="Try even if the same request has failed before.")
    files: list[Upload] = []
    docs: list[Upload] | None = Field(
        None, description="Texts for the writer, such as the description of an API."
    )
    network: list[str] | None = Field(None, description="The hosts that a new function may reach.")
    secrets: list[str] | None = Field(None, description="The secrets that a new function may use.")
    responses: dict[str, Any] | None = Field(None, description="{URL: body}, to test a new function with.")
    wait: bool = False


class Reply(Behalf):
    """An answer to a request's question, or a correction of its answer."""

    text: str | None = Field(None, description="A correction, in words.")
    examples: list[Any] | None = Field(None, description="Calls with their true results.")
    arguments: dict[str, Any] | None = Field(None, description="Values for the parameters that were missing.")
    yes: bool = Field(False, description="The results that the request showed are right.")
    files: list[Upload] = Field([], description="The request's files once more, since they were not kept.")
    docs: list[Upload] | None = Field(None, description="Texts for the writer, in place of the earlier ones.")
    wait: bool = False


class Retry(Behalf):
    """What a request needs in order to be made again."""

    files: list[Upload] = Field([], description="The request's files once more, since they were not kept.")
    docs: list[Upload] | None = Field(None, description="Texts for the writer, in place of the earlier ones.")
    wait: bool = False


class Repair(Note):
    """A request for a repair."""

    execution: str | None = Field(None, description="The call that went wrong. Default: the last one.")
    expect: Any = Field(
        None, description="What it should have given. Null is a value; leave it out if unknown."
    )
    examples: list[Any] | None = None
    wait: bool = False


class Grow(Fields):
    """A request for the functions that a kind of person needs."""

    person: str
    count: int = 5
    wait: bool = False


class Agent(Behalf):
    """A task for the agent, with its limits."""

    task: str
    mode: str = Field("tools", description="tools or code.")
    rounds: int = limits.AGENT_ROUNDS
    tokens: int | None = None
    seconds: float | None = None
    follows: str | None = Field(None, description="An earlier run, to go on from as in a chat.")
    wait: bool = False


class ToolFilter(Fields):
    """Which functions to give as tools, and in which format."""

    format: Literal["openai", "anthropic", "mcp"] = "openai"
    names: list[str] | None = Field(None, description="Patterns, such as crm.*.")
    search: str | None = None
    limit: int = Field(10, description="How many a search gives.")


class ToolArguments(Fields):
    """The arguments of a model's tool call."""

    arguments: dict[str, Any] | str | None = Field(None, description="An object, or its JSON text.")


class Rerun(Fields):
    """How to make a failed call again."""

    wait: StrictBool = Field(True, description="With false, it is queued.")


class Adopt(Fields):
    """The functions to adopt. Give one of the two fields."""

    name: str | None = Field(None, description="One function.")
    runs_as: str | None = Field(None, description="Every function whose triggers run as this token.")


class ResetState(Note):
    """What to remove from a function's state."""

    key: str | None = Field(None, description="Default: everything.")


class Connect(Fields):
    """An MCP server, and which of its tools to add."""

    namespace: str
    url: str
    allow: list[str] = Field([], description="The tools to add, or patterns for them.")
    secret: str | None = Field(None, description="The secret that holds the server's bearer token.")
    approve: StrictBool = Field(False, description="Approve the tools that nobody has decided on.")
    risk: str | None = None
    timeout: float | None = None


class Pack(Fields):
    """The settings of a pack."""

    workspace: str | None = Field(None, description="A folder on the server. Default: one in its home.")


class Files(Fields):
    """Python files to add or import."""

    most_items = limits.FOLDER_FILES

    files: dict[str, str] = Field(description="Each source by its path, such as tools/text.py.")
    force: bool = False


class Import(Files):
    """A folder to import."""

    dry_run: StrictBool = Field(False, description="Give the plan, and change and run nothing.")
    prune: StrictBool = Field(False, description="Retire the active functions that the files lack.")


class Examples(Fields):
    """Whose examples to run."""

    name: str | None = Field(None, description="Default: every active function.")


class ExportOptions(Fields):
    """The form of an export."""

    skills: bool = Field(False, description="Give Agent Skills, in place of a Python package.")


class BabyAgi(Fields):
    """A BabyAGI database to import."""

    database: str = Field(description="The file funztionz.db, in base64.")
    key: str | None = Field(None, description="The key in its encryption_key.json.")
    dry_run: StrictBool = False

    def decoded(self) -> bytes:
        """Return the content of the database file."""
        return Upload(name="", content=self.database).decoded()[1]


class Describe(Fields):
    """Which function to describe."""

    name: str | None = Field(None, description="Default: every function that has no description.")
    wait: StrictBool = Field(True, description="With false, the requests are queued.")


class Teach(Fields):
    """A phrasing for search to learn or forget."""

    text: str | None = None
    forget: bool = False


class Tidy(Fields):
    """How long a function must have been unused to be proposed for retiring."""

    unused_since: str = "90d"


class StatsFilter(Fields):
    """The span and the periods of the figures on requests."""

    since: str | None = None
    by: str = Field("day", description="day, week or month.")


class Revocation(Fields):
    """Which of the tokens that have had a name is meant."""

    token_id: int | None = None


class NewToken(Fields):
    """The name and the rights of a new token."""

    name: str
    role: str
    allow: list[str] = []
    deny: list[str] = []
    expires: str | None = None


class Paging(Fields):
    """Which page of a list to give."""

    limit: int = Field(50, ge=1, le=limits.PAGE_ITEMS)
    cursor: str | None = Field(None, description="The `next` of the page before.")


class FunctionFilter(Paging):
    """A page of functions."""

    all: bool = Field(False, description="Include retired and rejected functions.")


class RequestFilter(Paging):
    """A page of requests."""

    kind: str | None = Field(None, description="request, change, repair, describe, grow, agent or save.")


class TimeRange(Fields):
    """The span of time that a list covers."""

    since: str | None = None
    until: str | None = None


class ExecutionFields(TimeRange):
    """The filters on executions."""

    function: str | None = None
    version: int | None = None
    status: str | None = None
    kind: str | None = None
    caller: str | None = None
    on_behalf_of: str | None = None
    label: str | None = None
    text: str | None = Field(None, description="Whole words in the payloads, in any case.")
    parent_id: str | None = None
    request_id: str | None = None


class AuditFields(TimeRange):
    """The filters on audit events."""

    actor: str | None = None
    action: str | None = None
    subject: str | None = None


class ExportFormat(Fields):
    """The format of an exported list."""

    format: str = Field("jsonl", description="jsonl or csv.")


class ExecutionFilter(ExecutionFields, Paging):
    """A page of executions."""

    excerpt: int | None = Field(None, description="Cut long payloads, after at least this many characters.")


class ExecutionExport(ExecutionFields, ExportFormat):
    """An export of executions."""


class AuditFilter(AuditFields, Paging):
    """A page of audit events."""


class AuditExport(AuditFields, ExportFormat):
    """An export of audit events."""


class UsageFilter(Fields):
    """The function and the days of the figures on calls."""

    name: str | None = Field(None, description="Default: all functions.")
    days: int = 30


class Verify(Fields):
    """A check of the audit chain."""

    head: str | None = Field(None, description="The head of an earlier check.")


class ReplayOptions(Fields):
    """How to run a recorded call again."""

    today: StrictBool = Field(False, description="Use the versions that are active now.")
    yes: StrictBool = Field(False, description="Run it even if it has grants or is high risk.")


class Erase(Fields):
    """The text whose records are to be erased."""

    match: str
    dry_run: StrictBool = False


class Prune(Fields):
    """The time before which executions are removed."""

    before: str
    dry_run: StrictBool = False


class Search(Fields):
    """A search for functions."""

    q: str
    limit: int = Field(10, ge=1, le=limits.PAGE_ITEMS)


# The table


@dataclass(frozen=True, slots=True)
class Permission:
    """What a caller needs in order to begin an operation. Its token must also still be valid.

    Rules that depend on the function or the record, such as a token's name patterns, are checked later.
    """

    right: "Right | None"
    whole_library: bool = False
    """Whether a token that is limited to some names is refused."""

    def check(self, caller: "Caller") -> None:
        """Raise Forbidden unless the caller has what is needed."""
        if self.right and self.whole_library:
            caller.require_whole(self.right)
        elif self.right:
            caller.require(self.right)


ANYONE = Permission(None)
"""Any valid token. The operation itself must hide the functions and records that the token may not see."""
CALLER = Permission("call")
REQUESTER = Permission("request")
PREVIEWER = Permission("preview")
AUTHOR = Permission("add")
REVIEWER = Permission("review")
AUDITOR = Permission("audit", whole_library=True)
ADMIN = Permission("administer", whole_library=True)
ANY_ADMIN = Permission("administer")
"""An admin, even one whose token is limited to some names."""
IN_ENGINE = None
"""The engine checks the token and the right `call` itself, so that a refused call gets an execution record."""
IN_METHOD = None
"""The row is a second route to a method of `Library`, whose own row gives the permission."""


@dataclass(frozen=True, slots=True)
class Operation:
    """One thing that can be done with a library. Its name is that of the method of `Library`."""

    name: str
    permission: Permission | None
    route: str | None = None
    """The HTTP method, and the path under /api/v1. An operation without one is not offered over HTTP."""
    input: type[Fields] | None = None
    output: Any = None
    """The type of the route's JSON answer. It is None for a stream or a file."""

    @property
    def method(self) -> str:
        """The HTTP method of the route."""
        return str(self.route).partition(" ")[0]

    @property
    def path(self) -> str:
        """The path of the route, with its parameters in braces."""
        return str(self.route).partition(" ")[2]


_TABLE = [
    # Adding
    Operation("add", AUTHOR, "POST /functions", Source, Change),
    Operation("add_all", AUTHOR, "POST /functions/batch", Source, Page[Change]),
    Operation("add_files", AUTHOR, "POST /files", Files, Added),
    Operation("edit", AUTHOR, "POST /functions/{name}/edit", Code, Change),
    Operation("add_pack", ADMIN, "POST /packs/{name}", Pack, Page[Change]),
    Operation("connect", ADMIN, "POST /connect", Connect, Server),
    # Calling. One route serves all three methods: it answers as `run` does or, with `wait` false, as `submit` does.
    Operation("call", IN_ENGINE),
    Operation("run", IN_ENGINE, "POST /functions/{name}/call", Call, Result),
    Operation("submit", IN_ENGINE),
    Operation("preview", IN_METHOD, "POST /functions/{name}/preview", Preview, Result),
    Operation("map", IN_ENGINE, "POST /functions/{name}/map", Map, Page[MapItem]),
    Operation("imap", IN_ENGINE),
    Operation("wait", ANYONE),
    Operation("confirm", REVIEWER, "POST /executions/{id}/confirm", None, Execution),
    Operation("cancel", ANYONE, "POST /executions/{id}/cancel", None, Execution),
    Operation("test", PREVIEWER, "POST /test", Examples, ExampleReport),
    # Requesting
    Operation("search", ANYONE, "GET /search", Search, Page[Hit]),
    Operation("request", REQUESTER, "POST /requests", Ask, Request),
    Operation("reply", REQUESTER, "POST /requests/{id}/reply", Reply, Request),
    Operation("retry", REQUESTER, "POST /requests/{id}/retry", Retry, Request),
    Operation("repair", AUTHOR, "POST /functions/{name}/repair", Repair, Request),
    Operation("describe", AUTHOR, "POST /describe", Describe, Page[Request]),
    Operation("grow", REQUESTER, "POST /grow", Grow, Request),
    Operation("follow_request", ANYONE, "GET /requests/{id}/events"),
    Operation("cancel_request", REQUESTER, "POST /requests/{id}/cancel", None, Request),
    # Agents
    Operation("tools", ANYONE, "GET /tools", ToolFilter, Page[dict[str, Any]]),
    Operation("call_tool", IN_ENGINE, "POST /tools/{name}/call", ToolArguments, Result),
    Operation("agent", CALLER, "POST /agent", Agent, Request),
    # Reviewing
    Operation("review", ANYONE, "GET /functions/{name}/review", None, Review),
    Operation("try_draft", REVIEWER, "POST /functions/{name}/try", TryOptions, Try),
    Operation("approve", REVIEWER, "POST /functions/{name}/versions/{version}/approve", Decision, Change),
    Operation("reject", REVIEWER, "POST /functions/{name}/versions/{version}/reject", Decision, Change),
    Operation("activate", REVIEWER, "POST /functions/{name}/versions/{version}/activate", Decision, Change),
    Operation("retire", REVIEWER, "POST /functions/{name}/retire", Note, Function),
    Operation("teach", REVIEWER, "POST /functions/{name}/teach", Teach, Page[str]),
    Operation("tidy", REVIEWER, "POST /tidy", Tidy, Page[Proposal]),
    # Reading
    Operation("get", ANYONE, "GET /functions/{name}", None, Function),
    Operation("functions", ANYONE, "GET /functions", FunctionFilter, Page[Function]),
    Operation("versions", ANYONE, "GET /functions/{name}/versions", Paging, Page[Version]),
    Operation("drafts", ANYONE, "GET /drafts", Paging, Page[Version]),
    Operation("executions", ANYONE, "GET /executions", ExecutionFilter, Page[Execution]),
    Operation("export_executions", IN_METHOD, "GET /executions/export", ExecutionExport),
    Operation("get_execution", ANYONE, "GET /executions/{id}", None, Execution),
    Operation("get_file", ANYONE, "GET /executions/{id}/files/{name:path}"),
    Operation("requests", ANYONE, "GET /requests", RequestFilter, Page[Request]),
    Operation("get_request", ANYONE, "GET /requests/{id}", None, Request),
    Operation("prompts", ANYONE, "GET /requests/{id}/prompts", None, Page[ModelCall]),
    Operation("stats", ANYONE, "GET /stats", StatsFilter, Stats),
    Operation("usage", ANYONE, "GET /usage", UsageFilter, Usage),
    Operation("graph", ANYONE, "GET /graph", None, Page[Edge]),
    # Automation
    Operation("schedules", ANYONE, "GET /schedules", None, Page[Schedule]),
    Operation("pause", REVIEWER, "POST /functions/{name}/pause", Note, Function),
    Operation("resume", REVIEWER, "POST /functions/{name}/resume", Note, Function),
    Operation("adopt", ADMIN, "POST /adopt", Adopt, Page[Function]),
    Operation("state", ANYONE, "GET /functions/{name}/state", None, State),
    Operation("reset_state", REVIEWER, "POST /functions/{name}/state/reset", ResetState, State),
    Operation("rerun", CALLER, "POST /executions/{id}/rerun", Rerun, Execution),
    # Auditing
    Operation("audit", AUDITOR, "GET /audit", AuditFilter, Page[AuditEvent]),
    Operation("export_audit", IN_METHOD, "GET /audit/export", AuditExport),
    Operation("verify", AUDITOR, "POST /audit/verify", Verify, Verification),
    Operation("provenance", ANYONE, "GET /executions/{id}/provenance", None, Provenance),
    Operation("replay", CALLER, "POST /executions/{id}/replay", ReplayOptions, Replay),
    Operation("erase", ADMIN, "POST /erase", Erase, Erasure),
    Operation("prune", ADMIN, "POST /prune", Prune, Pruning),
    # Moving functions and libraries
    Operation("export", ANYONE, "GET /export", ExportOptions, Export),
    Operation("openapi", ANYONE, "GET /functions/openapi.json", None, dict[str, Any]),
    Operation("import_files", AUTHOR, "POST /import", Import, Added),
    Operation("import_babyagi", ADMIN, "POST /import-babyagi", BabyAgi, Move),
    Operation("backup", ADMIN),
    Operation("restore", ADMIN),
    Operation("copy_to", ADMIN),
    # Administering
    Operation("create_token", ADMIN, "POST /tokens", NewToken, dict[str, str]),
    Operation("revoke_token", ADMIN, "DELETE /tokens/{name}", Revocation, RevokedToken),
    Operation("tokens", ADMIN, "GET /tokens", Paging, Page[Token]),
    Operation("set_secret", ADMIN, "PUT /secrets/{name}", SecretValue, Secret),
    Operation("delete_secret", ADMIN, "DELETE /secrets/{name}", SecretDeletion, dict[str, str]),
    Operation("secrets", ADMIN, "GET /secrets", Paging, Page[Secret]),
    Operation("rotate_key", ADMIN, "POST /secrets/rotate", None, dict[str, int]),
    Operation("forget_key", ADMIN),
    Operation("working", ADMIN),
    Operation("doctor", ANY_ADMIN, "GET /doctor", None, Diagnosis),
    Operation("environments", ADMIN),
]

OPERATIONS = {operation.name: operation for operation in _TABLE}
