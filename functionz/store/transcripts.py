"""What an agent was told to do, and what it did. Both are kept within its request."""

from dataclasses import dataclass, field
from typing import Literal, Self

from functionz.spec.values import Json

Mode = Literal["tools", "code"]


@dataclass(frozen=True, slots=True)
class Orders:
    mode: Mode
    rounds: int
    tokens: int | None
    seconds: float | None
    follows: str | None
    """The agent's request that this one continues, as in a chat."""
    only: list[str] | None = None
    """The functions that it is held to. It then neither searches nor requests."""


@dataclass(slots=True)
class ToolCall:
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
    def from_json(cls, data: Json) -> Self:
        return cls(**data | {"calls": [ToolCall(**call) for call in data["calls"]]})
