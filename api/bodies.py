"""What the routes accept. A field that is not known is refused, never ignored."""

import base64
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, model_validator

from functionz import limits
from functionz.definitions.options import Options, read_options
from functionz.errors import InvalidArguments, TooLarge
from functionz.values.display import brief

_ANY_JSON = ("arguments", "expect")


class Fields(BaseModel):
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
    # The options are checked where Python's are, so that they get the same messages.
    model_config = ConfigDict(
        extra="allow",
        json_schema_extra=lambda schema: schema["properties"].update(
            Options.model_json_schema()["properties"]
        ),
    )

    code: str

    def options(self) -> dict[str, Any]:
        read_options(given := self.model_extra or {})
        return given


class Source(Code):
    force: bool = False


class Note(Fields):
    note: str | None = None


class Decision(Note):
    force: bool = False


class Upload(Fields):
    name: str
    content: str = Field(description="In base64.")

    def decoded(self) -> tuple[str, bytes]:
        try:
            return self.name, base64.b64decode("".join(self.content.split()), validate=True)
        except ValueError:
            raise InvalidArguments("A file's content must be in base64.") from None


class Behalf(Fields):
    on_behalf_of: str | None = Field(
        default=None, description="Whom the caller acts for. It goes on record, unchecked."
    )


class Preview(Behalf):
    arguments: dict[str, Any] | None = None
    files: dict[str, Upload] = Field(
        default={}, description="For a parameter, a file. The parameter gets its path."
    )

    def uploads(self) -> dict[str, tuple[str, bytes]]:
        return {parameter: file.decoded() for parameter, file in self.files.items()}


class Call(Preview):
    wait: bool = True


class SecretValue(Fields):
    value: str


class Ask(Behalf):
    text: str
    examples: list[Any] | None = None
    arguments: dict[str, Any] | None = None
    files: list[Upload] = []
    network: list[str] | None = Field(None, description="The hosts that a new function may reach.")
    secrets: list[str] | None = Field(None, description="The secrets that a new function may use.")
    responses: dict[str, Any] | None = Field(None, description="{URL: body}, to test a new function with.")
    wait: bool = False


class Repair(Note):
    execution: str | None = Field(None, description="The call that went wrong. Default: the last one.")
    expect: Any = Field(
        None, description="What it should have given. Null is a value; leave it out if unknown."
    )
    examples: list[Any] | None = None
    wait: bool = False


class Grow(Fields):
    person: str
    count: int = 5
    wait: bool = False


class Agent(Behalf):
    task: str
    mode: str = Field("tools", description="tools or code.")
    rounds: int = limits.AGENT_ROUNDS
    tokens: int | None = None
    seconds: float | None = None
    follows: str | None = Field(None, description="An earlier run, to go on from as in a chat.")
    wait: bool = False


class ToolFilter(Fields):
    format: Literal["openai", "anthropic", "mcp"] = "openai"
    names: list[str] | None = Field(None, description="Patterns, such as crm.*.")
    search: str | None = None
    limit: int = Field(10, description="How many a search gives.")


class ToolArguments(Fields):
    arguments: dict[str, Any] | str | None = Field(None, description="An object, or its JSON text.")


class Connect(Fields):
    namespace: str
    url: str
    allow: list[str] = Field([], description="The tools to add, or patterns for them.")
    secret: str | None = Field(None, description="The secret that holds the server's bearer token.")
    approve: StrictBool = Field(False, description="Approve the tools that nobody has decided on.")
    risk: str | None = None
    timeout: float | None = None


class Pack(Fields):
    workspace: str | None = Field(None, description="A folder on the server. Default: one in its home.")


class Files(Fields):
    most_items = limits.FOLDER_FILES

    files: dict[str, str] = Field(description="Each source by its path, such as tools/text.py.")
    force: bool = False


class BabyAgi(Fields):
    database: str = Field(description="The file funztionz.db, in base64.")
    key: str | None = Field(None, description="The key in its encryption_key.json.")
    dry_run: StrictBool = False

    def decoded(self) -> bytes:
        return Upload(name="", content=self.database).decoded()[1]


class Describe(Fields):
    name: str | None = Field(None, description="Default: every function that has no description.")


class Teach(Fields):
    text: str | None = None
    forget: bool = False


class Tidy(Fields):
    unused_since: str = "90d"


class StatsFilter(Fields):
    since: str | None = None
    by: str = Field("day", description="day, week or month.")


class NewToken(Fields):
    name: str
    role: str
    allow: list[str] = []
    deny: list[str] = []
    expires: str | None = None


class Paging(Fields):
    limit: int = Field(50, ge=1, le=limits.PAGE_ITEMS)
    cursor: str | None = Field(None, description="The `next` of the page before.")


class FunctionFilter(Paging):
    all: bool = Field(False, description="Include retired and rejected functions.")


class RequestFilter(Paging):
    kind: str | None = Field(None, description="request, repair, describe, grow or agent.")


class Period(Fields):
    since: str | None = None
    until: str | None = None


class ExecutionFields(Period):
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


class AuditFields(Period):
    actor: str | None = None
    action: str | None = None
    subject: str | None = None


class Export(Fields):
    format: str = Field("jsonl", description="jsonl or csv.")


class ExecutionFilter(ExecutionFields, Paging):
    excerpt: int | None = Field(None, description="Cut long payloads, after at least this many characters.")


class ExecutionExport(ExecutionFields, Export):
    pass


class AuditFilter(AuditFields, Paging):
    pass


class AuditExport(AuditFields, Export):
    pass


class UsageFilter(Fields):
    name: str | None = Field(None, description="Default: all functions.")
    days: int = 30


class Verify(Fields):
    head: str | None = Field(None, description="The head of an earlier check.")


class ReplayOptions(Fields):
    today: StrictBool = Field(False, description="Use the versions that are active now.")
    yes: StrictBool = Field(False, description="Run it even if it has grants or is high risk.")


class Erase(Fields):
    match: str
    dry_run: StrictBool = False


class Prune(Fields):
    before: str
    dry_run: StrictBool = False


class Search(Fields):
    q: str
    limit: int = Field(10, ge=1, le=limits.PAGE_ITEMS)
