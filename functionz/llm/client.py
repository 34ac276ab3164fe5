"""Sends prompts to a language model through LiteLLM. Every model call goes through this module."""

import functools
import os
import time
from dataclasses import dataclass, field
from typing import Any

from pydantic import SecretStr

from functionz import telemetry
from functionz.llm import weights
from functionz.llm.downloads import Report
from functionz.llm.embedded_model import Endpoint, LocalModel
from functionz.llm.retries import call_with_retries
from functionz.settings import Settings
from functionz.values.json_form import Json, Schema

Message = dict[str, Any]
"""A chat message in OpenAI's format."""

_PROVIDER_OF_KEY_VARIABLE = {
    "ANTHROPIC_API_KEY": "anthropic",
    "OPENAI_API_KEY": "openai",
    "GEMINI_API_KEY": "gemini",
    "MISTRAL_API_KEY": "mistral",
    "GROQ_API_KEY": "groq",
    "OPENROUTER_API_KEY": "openrouter",
}
# A provider's model may spend most of its tokens on reasoning that it does not show, so it gets this many times more.
_REASONING_FACTOR = 8
_MIN_TIMEOUT_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model answered, and what that cost."""

    text: str
    cut_short: bool
    """Whether the model stopped because it reached its limit on tokens."""
    tokens: int
    cost: float | None
    """In US dollars; None where LiteLLM does not know the model's price."""
    calls: list[dict[str, str]] = field(default_factory=list)
    """The `id`, `name` and `arguments` of each tool call. The arguments are text, and need not be JSON."""


class ModelClient:
    """The model that the settings name, which is either the embedded one or a provider's."""

    def __init__(self, settings: Settings):
        self._settings = settings
        self._local: LocalModel | None = None
        if settings.model.partition(":")[0] == "local":
            self._local = LocalModel(settings.model)
        self.cheap: ModelClient = self
        """The client for easy steps. Unless a cheap model is set, it is this one."""
        if settings.cheap_model:
            self.cheap = ModelClient(_cheap_model_settings(settings))

    @property
    def enabled(self) -> bool:
        """Whether there is a model to ask."""
        return self._settings.model.lower() != "none"

    @property
    def is_embedded(self) -> bool:
        """Whether the model runs in a child process, and not at a provider."""
        return self._local is not None

    def takes_tools(self) -> bool:
        """Return whether the model can be offered tools. LiteLLM would drop them in silence where it cannot."""
        # The embedded model's chat template may have no place for them.
        if self._local:
            return False
        supported = _litellm().get_supported_openai_params(self._provider_endpoint().litellm_name)
        return supported is None or "tools" in supported

    def notes(self) -> list[str]:
        """Return what an operator should know about the model, without loading it."""
        if not self._local:
            return []
        notes = []
        hint = self._unused_provider_hint()
        if hint:
            notes.append(hint)
        found = weights.on_disk(self._settings.model)
        if found:
            notes.append(f"The embedded model is {found.name}, at {found.path}.")
        else:
            notes.append("The embedded model will be fetched by the first request that needs it.")
        return notes

    def connect(self, report: Report) -> Endpoint:
        """Make the model ready and return its endpoint. For the embedded model, that may mean a download."""
        if self._local:
            hint = self._unused_provider_hint()
            if hint:
                report(hint)
            endpoint = self._local.endpoint(report)
        else:
            endpoint = self._provider_endpoint()
        # The import takes seconds, which should not count against the first call's deadline.
        _litellm()
        return endpoint

    def complete(
        self,
        endpoint: Endpoint,
        messages: list[Message],
        *,
        max_tokens: int,
        temperature: float,
        deadline: float,
        shape: Schema | None = None,
        tools: list[Json] | None = None,
    ) -> Reply:
        """Return the model's reply. Raises ModelUnavailable if retries do not bring one by `deadline`.

        The model is held to the JSON Schema `shape` if it is known to take one: many servers refuse the
        option. Either way the caller must check the reply. `deadline` is a time of `time.monotonic`.
        """
        response_format = self._response_format(endpoint, shape)
        if self._local:
            # LiteLLM caches its clients, so a kept connection would outlive the embedded server.
            extra_headers = {"Connection": "close"}
        else:
            extra_headers = None
            max_tokens *= _REASONING_FACTOR

        def attempt() -> Any:
            return _litellm().completion(
                model=endpoint.litellm_name,
                messages=messages,
                base_url=endpoint.base_url,
                api_key=endpoint.api_key,
                max_tokens=max_tokens,
                temperature=temperature,
                response_format=response_format,
                tools=tools,
                extra_headers=extra_headers,
                drop_params=True,
                max_retries=0,
                timeout=self._timeout(deadline),
            )

        fields: telemetry.Fields = {"model": endpoint.name}
        with telemetry.Observed("model_call", lambda: fields):
            response = call_with_retries(attempt, endpoint, deadline)
            usage = getattr(response, "usage", None)
            fields["tokens"] = getattr(usage, "total_tokens", 0) or 0
            fields["cost"] = 0.0 if self._local else response._hidden_params.get("response_cost")
        return _reply_of(response, tokens=fields["tokens"], cost=fields["cost"])

    def close(self) -> None:
        """Stop the embedded model, if it is running."""
        if self._local:
            self._local.close()
        if self.cheap is not self:
            self.cheap.close()

    def _unused_provider_hint(self) -> str | None:
        """For the embedded model: say how to use a provider's key or address that is set, if one is."""
        own_settings = {
            "FUNCTIONZ_MODEL_BASE_URL": self._settings.model_base_url,
            "FUNCTIONZ_MODEL_API_KEY": self._settings.model_api_key,
        }
        for variable in (*own_settings, *_PROVIDER_OF_KEY_VARIABLE):
            if own_settings.get(variable) or os.environ.get(variable):
                provider = _PROVIDER_OF_KEY_VARIABLE.get(variable, "openai")
                command = f"export FUNCTIONZ_MODEL={provider}/<model>"
                return f"{variable} is set, but the embedded model is in use. To use it: {command}"
        return None

    def _provider_endpoint(self) -> Endpoint:
        name = self._settings.model
        base_url = self._settings.model_base_url
        secret_key = self._settings.model_api_key

        litellm_name = name
        if base_url and "/" not in name:
            # A server that names no provider is taken to speak OpenAI's protocol.
            litellm_name = f"openai/{name}"
        api_key = secret_key.get_secret_value() if secret_key else None
        if base_url and not api_key and litellm_name.startswith("openai/"):
            # The OpenAI client insists on a key, even for a server that asks for none.
            api_key = os.environ.get("OPENAI_API_KEY", "none")
        return Endpoint(name=name, litellm_name=litellm_name, base_url=base_url, api_key=api_key)

    def _response_format(self, endpoint: Endpoint, shape: Schema | None) -> Json:
        if not shape:
            return None
        if not self._local and not _litellm().supports_response_schema(endpoint.litellm_name):
            return None
        return {"type": "json_schema", "json_schema": {"name": "reply", "schema": shape}}

    def _timeout(self, deadline: float) -> float:
        seconds = min(self._settings.model_timeout, deadline - time.monotonic())
        return max(_MIN_TIMEOUT_SECONDS, seconds)


@functools.cache
def _litellm() -> Any:
    """Import and return LiteLLM."""
    # Without these, importing LiteLLM fetches a price list and loads any .env file that it finds.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    return litellm


def _reply_of(response: Any, tokens: int, cost: float | None) -> Reply:
    if not response.choices:
        return Reply(text="", cut_short=False, tokens=tokens, cost=cost)
    choice = response.choices[0]
    calls = [
        {"id": call.id or "", "name": call.function.name or "", "arguments": call.function.arguments}
        for call in choice.message.tool_calls or ()
    ]
    return Reply(
        text=choice.message.content or "",
        cut_short=choice.finish_reason == "length",
        tokens=tokens,
        cost=cost,
        calls=calls,
    )


def _cheap_model_settings(settings: Settings) -> Settings:
    """Return the settings with the cheap model in the main model's place."""
    name = str(settings.cheap_model)
    base_url = settings.cheap_model_base_url
    api_key = settings.cheap_model_api_key
    # The main model's key goes only where the main model's prompts go.
    if not base_url and _shares_main_server(name, settings):
        base_url = settings.model_base_url
        api_key = api_key or settings.model_api_key
    elif base_url and not api_key:
        # Or else LiteLLM would send that server the key in a provider's usual variable.
        api_key = SecretStr("none")
    changes = {"model": name, "model_base_url": base_url, "model_api_key": api_key, "cheap_model": None}
    return settings.model_copy(update=changes)


def _shares_main_server(name: str, settings: Settings) -> bool:
    """Whether a model that has no address of its own is known to be served where the main model is."""
    if _provider_of(name) != _provider_of(settings.model):
        return False
    # From a bare name and no address, LiteLLM guesses a provider, and may guess differently for the two.
    return "/" in name or bool(settings.model_base_url)


def _provider_of(model: str) -> str:
    provider, slash, _ = model.partition("/")
    return provider if slash else ""
