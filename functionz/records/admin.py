"""Tokens, secrets and the diagnosis of an installation."""

import datetime as dt
from dataclasses import KW_ONLY, dataclass, field


@dataclass(frozen=True, slots=True)
class Token:
    """A token's name and rights. Its secret value is not stored. A person who has signed in is listed as one."""

    id: int
    name: str
    role: str
    allow: list[str]
    deny: list[str]
    created_at: dt.datetime
    expires_at: dt.datetime | None
    revoked_at: dt.datetime | None
    _: KW_ONLY
    issuer: str | None = None
    """For a person, their OpenID provider."""
    subject: str | None = None
    """For a person, the provider's lasting identifier for them."""
    confirmed_at: dt.datetime | None = None
    """For a person, when the provider last vouched for them."""


@dataclass(frozen=True, slots=True)
class RevokedToken(Token):
    """A token that has just been revoked."""

    stopped: list[str]
    """The triggers and schedules that ran as this token, and are refused from now on."""


@dataclass(frozen=True, slots=True)
class Secret:
    """The name of a secret, with who set it and when. Its value is never read back."""

    name: str
    set_by: str
    set_at: dt.datetime
    allow: list[str] = field(default_factory=list)
    """Patterns for the only functions that may be granted it. With no pattern, any may."""


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """What `functionz doctor` reports about an installation."""

    confined: bool
    confinement: str
    problem: str | None
    denied: dict[str, bool]
    """For each thing that a function must not reach, whether a worker that tried was stopped."""
    drafts_allowed: bool
    home: str
    database: str
    background_processes: int
    """How many `serve` and `worker` processes are running. With none, nothing runs in the background."""
    model: str
    embedding_model: str
    python: str
    notes: list[str]
    drafts_use_wasm: bool = False
    """Whether drafts are confined on WebAssembly, because the kernel cannot confine them."""
    memory_budget_mb: int | None = None
    """The megabytes that this process's workers may hold together."""
