"""The inputs of the operations: the body of a POST or a PUT, or the query of a GET."""

import base64
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, model_validator

from functionz import limits
from functionz.definitions.options import Options, read_options
from functionz.errors import InvalidArguments, TooLarge
from functionz.values.display import brief

if TYPE_CHECKING:
    pass


# These fields hold a caller's own values, whose size has other limits.
_ANY_JSON = ("arguments", "expect")


class Fields(BaseModel):
    """The base of every input."""

    # A field that is not known is refused, and never ignored.
    model_config = ConfigDict(extra="forbid")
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
