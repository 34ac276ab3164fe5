"""Reads a model's reply out of LiteLLM's response, and says whether it is whole."""

from dataclasses import dataclass, field
from typing import Any

from functionz.errors import ModelRefused
from functionz.values.display import shorten
from functionz.values.json_form import Document

Message = dict[str, Any]
"""A chat message in OpenAI's format."""

# The providers' own reasons for a reply that broke off. LiteLLM reports each of them as a normal stop.
_BROKEN_OFF = (
    *("error", "network_error", "insufficient_system_resource"),
    *("malformed_function_call", "malformed_response", "too_many_tool_calls"),
)
# Claude, DeepSeek, OpenAI and Gemini each want their part of these handed back with the message.
_REASONING_FIELDS = {"thinking_blocks", "reasoning_content", "reasoning_items", "provider_specific_fields"}
_REFUSAL_CHARS = 300


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model answered, and what that cost."""

    text: str
    cut_short: bool
    """Whether the model was stopped before it had finished, as by its limit on tokens."""
    tokens: int
    cost: float | None
    """In US dollars; None where LiteLLM does not know the model's price."""
    calls: list[dict[str, str]] = field(default_factory=list)
    """The `id`, `name` and `arguments` of each tool call. The arguments are text, and need not be JSON."""
    refusal: str | None = None
    """Why the model or its provider's filter would not answer, if so."""
    reasoning: Document = field(default_factory=dict)
    """Fields that must be added to this reply's message when a later prompt repeats it."""

    def check_not_refused(self) -> None:
        """Raise ModelRefused for a refusal. To ask again would only cost another."""
        if self.refusal:
            raise refused(self.refusal)


def refused(reason: str) -> ModelRefused:
    """Return the error for a prompt that the model or its provider would not answer."""
    return ModelRefused(
        f"The model refused to answer: {shorten(reason, _REFUSAL_CHARS).rstrip('.')}. "
        "Reword the request, or set another FUNCTIONZ_MODEL."
    )


def read_reply(response: Any, max_tokens: int, cost: float | None) -> Reply:
    """Return the reply in a response to a prompt that allowed `max_tokens`."""
    usage = getattr(response, "usage", None)
    tokens = getattr(usage, "total_tokens", 0) or 0
    if not response.choices:
        return Reply(text="", cut_short=False, tokens=tokens, cost=cost)

    choice = response.choices[0]
    message = choice.message
    provider_fields = getattr(choice, "provider_specific_fields", None) or {}
    native_reason = str(provider_fields.get("native_finish_reason", choice.finish_reason))
    # Some servers say `stop`, or `tool_calls`, for a reply that has run into the limit.
    has_used_all_tokens = (getattr(usage, "completion_tokens", 0) or 0) >= max_tokens
    cut_short = (
        choice.finish_reason == "length" or native_reason.lower() in _BROKEN_OFF or has_used_all_tokens
    )

    refusal = getattr(message, "refusal", None)
    if not refusal and choice.finish_reason == "content_filter":
        refusal = f"its provider stopped the reply, with the reason {native_reason}"
    calls = [
        {"id": call.id or "", "name": call.function.name or "", "arguments": call.function.arguments}
        for call in message.tool_calls or ()
    ]
    return Reply(message.content or "", cut_short, tokens, cost, calls, refusal, _reasoning_of(message))


def _reasoning_of(message: Any) -> Document:
    fields = message.model_dump(include=_REASONING_FIELDS, exclude_none=True)
    # Of the provider's other fields, only Gemini's signatures may be sent back.
    signatures = fields.pop("provider_specific_fields", {}).get("thought_signatures")
    if signatures:
        fields["provider_specific_fields"] = {"thought_signatures": signatures}
    return {name: value for name, value in fields.items() if value}
