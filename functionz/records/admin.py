"""Tokens, secrets and the diagnosis of an installation."""

import datetime as dt
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Token:
    """A token's name and rights. Its secret value is not stored."""

    id: int
    name: str
    role: str
    allow: list[str]
    deny: list[str]
    created_at: dt.datetime
    expires_at: dt.datetime | None
    revoked_at: dt.datetime | None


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
