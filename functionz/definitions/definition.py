"""A definition: everything that a version says about its function. `reader` makes one from source."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from functionz.definitions.grants import Grants
from functionz.definitions.names import Reference
from functionz.definitions.triggers import Overlap, Trigger, Webhook
from functionz.errors import InvalidInput
from functionz.values.examples import Example
from functionz.values.json_form import Document, Json, Schema, record_to_json

Kind = Literal["positional", "either", "keyword", "*", "**"]
"""How a parameter is passed: only by position, either way, only by keyword, or as `*args` or `**kwargs`."""
POSITIONAL_KINDS = ("positional", "either")
"""The kinds of parameter that take one argument by position."""


@dataclass(frozen=True, slots=True)
class Parameter:
    """One parameter of a function. Its type and default are in the definition's input schema."""

    name: str
    kind: Kind


@dataclass(frozen=True, slots=True)
class RemoteTool:
    """The tool of another MCP server that a version stands for."""

    url: str
    tool: str
    secret: str | None
    """The name of the secret that holds the server's bearer token."""
    digest: str
    """The digest of the tool's definition, as it was approved."""


@dataclass(frozen=True)
class Definition:
    """The content of one version: its source, what was read from that, and its options."""

    name: str
    entry: str
    """The name of the `def` that a call runs. The function may be stored under another."""
    source: str
    description: str
    signature: str
    is_async: bool
    parameters: tuple[Parameter, ...]
    input_schema: Schema
    output_schema: Schema
    imports: tuple[str, ...]
    dependencies: tuple[Reference, ...]
    examples: tuple[Example, ...]
    timeout: float
    memory_mb: int
    fresh: bool
    labels: tuple[str, ...]
    idempotent: bool
    risk: str
    grants: Grants
    responses: dict[str, Json]
    triggers: tuple[Trigger, ...]
    content_hash: str
    keep_payloads: bool = True
    remote: RemoteTool | None = None
    babyagi: dict[str, Json] | None = None
    webhook: Webhook | None = None
    retries: int = 0
    concurrency: int | None = None
    overlap: Overlap = "allow"
    uses_state: bool = False
    """Whether its source names `functionz.state`."""
    requirements: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, data: Document) -> Self:
        """Rebuild a definition from its stored JSON form."""
        rebuilt: dict[str, Any] = {
            "parameters": tuple(Parameter(**item) for item in data["parameters"]),
            "dependencies": tuple(Reference(**item) for item in data["dependencies"]),
            "examples": tuple(Example(**item) for item in data["examples"]),
            "imports": tuple(data["imports"]),
            "labels": tuple(data["labels"]),
            "requirements": tuple(data.get("requirements", ())),
            "grants": Grants(**data["grants"]),
            "triggers": tuple(Trigger(**item) for item in data["triggers"]),
            "remote": RemoteTool(**data["remote"]) if data.get("remote") else None,
            "webhook": Webhook(**data["webhook"]) if data.get("webhook") else None,
        }
        return cls(**(data | rebuilt))

    @property
    def required(self) -> list[str]:
        """Return the names of the parameters that have no default."""
        return list(self.input_schema["required"])

    @property
    def summary(self) -> str:
        """Return the description's first paragraph, on one line."""
        first_paragraph, _, _ = self.description.partition("\n\n")
        return " ".join(first_paragraph.split())

    @property
    def schedule(self) -> Trigger | None:
        """Return its cron trigger, if it has one."""
        return next((trigger for trigger in self.triggers if trigger.kind == "cron"), None)

    @property
    def slots(self) -> int | None:
        """Return how many of its runs may go on at once, or None for any number. Runs with state take turns."""
        if self.concurrency is None and self.uses_state:
            return 1
        return self.concurrency

    @property
    def needs_grants(self) -> bool:
        """Return whether it has grants or a high risk, and so runs only as approved code that is really called."""
        return bool(self.grants) or self.risk == "high"

    @property
    def harmless(self) -> bool:
        """Return whether the function only computes, so that it may be called just to see what it does."""
        return not self.needs_grants and not self.uses_state

    @property
    def testable(self) -> bool:
        """Return whether a test can run it: without grants, or with mock responses and placeholder secrets."""
        if not self.needs_grants:
            return True
        has_unmockable_grant = self.grants.files or self.grants.subprocess or self.grants.model
        return bool(self.responses) and not has_unmockable_grant and self.risk == "low"

    def options(self) -> dict[str, Any]:
        """Return the options that `define` needs, beside a source, to make another version like this one."""
        if self.remote:
            raise InvalidInput(
                f"{self.name} is a tool of an MCP server. Only `functionz connect` changes it."
            )
        options: dict[str, Any] = {
            "name": self.name,
            "description": self.description,
            "timeout": self.timeout,
            "memory_mb": self.memory_mb,
            "fresh": self.fresh,
            "idempotent": self.idempotent,
            "risk": self.risk,
            "keep_payloads": self.keep_payloads,
            "retries": self.retries,
            "concurrency": self.concurrency,
            "overlap": self.overlap,
        }
        for grant, value in record_to_json(self.grants).items():
            if value:
                options[grant] = value
        options["examples"] = self.examples
        options["labels"] = list(self.labels)
        options["requirements"] = list(self.requirements)
        options["responses"] = self.responses
        options["depends"] = [str(dependency) for dependency in self.dependencies]
        if self.babyagi:
            options["babyagi"] = self.babyagi
        for trigger in self.triggers:
            if trigger.kind == "cron":
                options["cron"] = trigger.source
                options["timezone"] = trigger.timezone
            elif trigger.kind == "webhook":
                options["webhook"] = record_to_json(self.webhook)
            else:
                options.setdefault(trigger.kind, []).append(trigger.source)
        return options

    def remote_options(self) -> dict[str, Any]:
        """Return the options that the operator has set on a remote tool, which its next version keeps."""
        return {"risk": self.risk, "timeout": self.timeout, "keep_payloads": self.keep_payloads}
