"""What the routes accept. A field that is not known is refused, never ignored."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from functionz import limits
from functionz.spec.options import Options, read_options


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Source(Fields):
    # The options are checked where Python's are, so that they get the same messages.
    model_config = ConfigDict(
        extra="allow",
        json_schema_extra=lambda schema: schema["properties"].update(
            Options.model_json_schema()["properties"]
        ),
    )

    code: str
    force: bool = False

    def options(self) -> dict[str, Any]:
        read_options(given := self.model_extra or {})
        return given


class Note(Fields):
    note: str | None = None


class Decision(Note):
    force: bool = False


class Call(Fields):
    arguments: dict[str, Any] | None = None
    wait: bool = True


class Ask(Fields):
    text: str
    examples: list[Any] | None = None
    arguments: dict[str, Any] | None = None
    wait: bool = False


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


class ExecutionFilter(Paging):
    function: str | None = None
    status: str | None = None
    kind: str | None = None
    parent_id: str | None = None
    since: str | None = None
    until: str | None = None


class Search(Fields):
    q: str
    limit: int = Field(10, ge=1, le=limits.PAGE_ITEMS)
