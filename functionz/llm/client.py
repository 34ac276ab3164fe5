"""The one way to a language model: LiteLLM, with our own bounded retries."""

import functools
import os
import time
from dataclasses import dataclass, field
from typing import Any

import tenacity
from pydantic import SecretStr

from functionz import telemetry
from functionz.errors import ModelUnavailable
from functionz.llm import weights
from functionz.llm.downloads import Report
from functionz.llm.embedded_model import Endpoint, LocalModel
from functionz.settings import Settings
from functionz.values.display import shorten
from functionz.values.json_form import Json, Schema

Message = dict[str, Any]

_ATTEMPTS = 3
# Anything shorter is a placeholder, and masking it would garble the message.
_SHORTEST_KEY = 8
_LONGEST_PAUSE_SECONDS = 30.0
_PROVIDER_KEYS = {
    "ANTHROPIC_API_KEY": "anthropic/<model>",
    "OPENAI_API_KEY": "openai/<model>",
    "GEMINI_API_KEY": "gemini/<model>",
    "MISTRAL_API_KEY": "mistral/<model>",
    "GROQ_API_KEY": "groq/<model>",
    "OPENROUTER_API_KEY": "openrouter/<model>",
}


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    cut_short: bool
    tokens: int
    cost: float | None
    """In US dollars; None where LiteLLM does not know the model's price."""
    calls: list[dict[str, str]] = field(default_factory=list)
    """The `id`, `name` and `arguments` of each tool call. The arguments are text, and need not be JSON."""


@functools.cache
def _litellm() -> Any:
    # Without these, importing LiteLLM fetches a price list and loads any .env file that it finds.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    return litellm


def _status(error: BaseException) -> int:
    return int(getattr(error, "status_code", None) or 500)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    headers = getattr(error, "litellm_response_headers", None) or {}
    asked = str(headers.get("retry-after", ""))
    return min(float(asked) if asked.isdecimal() else 0.5 * state.attempt_number, _LONGEST_PAUSE_SECONDS)


def _for_cheap_steps(settings: Settings) -> Settings:
    name, base_url, key = (
        str(settings.cheap_model),
        settings.cheap_model_base_url,
        settings.cheap_model_api_key,
    )
    # The main model's key goes only where the main model's prompts go.
    providers = {model.partition("/")[0] if "/" in model else "" for model in (name, settings.model)}
    if not base_url and len(providers) == 1 and ("/" in name or settings.model_base_url):
        base_url, key = settings.model_base_url, key or settings.model_api_key
    elif base_url and not key:
        # Or else LiteLLM would send that server the key in a provider's usual variable.
        key = SecretStr("none")
    changed = {"model": name, "model_base_url": base_url, "model_api_key": key, "cheap_model": None}
    return settings.model_copy(update=changed)


class ModelClient:
    def __init__(self, settings: Settings):
        self._settings = settings
        is_local = settings.model.partition(":")[0] == "local"
        self._local = LocalModel(settings.model) if is_local else None
        self.cheap: ModelClient = ModelClient(_for_cheap_steps(settings)) if settings.cheap_model else self

    @property
    def enabled(self) -> bool:
        return self._settings.model.lower() != "none"

    @property
    def is_embedded(self) -> bool:
        return self._local is not None

    def takes_tools(self) -> bool:
        """The embedded model's chat template may have no place for them, and LiteLLM would drop them in silence."""
        if self._local:
            return False
        known = _litellm().get_supported_openai_params(self._provider().litellm_name)
        return known is None or "tools" in known

    def notes(self) -> list[str]:
        """What an operator should know about the model, found without loading it."""
        notes = [self._unused_key_hint()]
        if self._local:
            found = weights.on_disk(self._settings.model)
            state = (
                f"is {found.name}, at {found.path}"
                if found
                else "will be fetched by the first request that needs it"
            )
            notes.append(f"The embedded model {state}.")
        return [note for note in notes if note]

    def _unused_key_hint(self) -> str | None:
        """The setting that would use a provider's key or address, if one is set while the model is local."""
        own = {
            "FUNCTIONZ_MODEL_BASE_URL": self._settings.model_base_url,
            "FUNCTIONZ_MODEL_API_KEY": self._settings.model_api_key,
        }
        for variable in (*own, *_PROVIDER_KEYS) if self._local else ():
            if own.get(variable) or os.environ.get(variable):
                line = f"export FUNCTIONZ_MODEL={_PROVIDER_KEYS.get(variable, 'openai/<model>')}"
                return f"{variable} is set, but the embedded model is in use. To use it: {line}"
        return None

    def connect(self, report: Report) -> Endpoint:
        """Make the model ready, which for the embedded one may mean a download."""
        if hint := self._unused_key_hint():
            report(hint)
        endpoint = self._local.endpoint(report) if self._local else self._provider()
        _litellm()
        return endpoint

    def _provider(self) -> Endpoint:
        name, base_url, secret = (
            self._settings.model,
            self._settings.model_base_url,
            self._settings.model_api_key,
        )
        litellm_name = f"openai/{name}" if base_url and "/" not in name else name
        key = secret.get_secret_value() if secret else None
        if base_url and not key and litellm_name.startswith("openai/"):
            # The OpenAI client insists on a key, even for a server that asks for none.
            key = os.environ.get("OPENAI_API_KEY", "none")
        return Endpoint(name, litellm_name, base_url, key)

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
        """One reply. Rate limits, server errors and silence are tried again, but not past `deadline`.

        The model is held to the JSON Schema `shape` if it is known to take one: many servers refuse the
        option. Either way the caller must check the reply.
        """
        import openai

        held = {"type": "json_schema", "json_schema": {"name": "reply", "schema": shape}}
        holds = shape and (self._local or _litellm().supports_response_schema(endpoint.litellm_name))

        def attempt() -> Any:
            return _litellm().completion(
                model=endpoint.litellm_name,
                messages=messages,
                base_url=endpoint.base_url,
                api_key=endpoint.api_key,
                # A provider's model may spend most of its tokens on reasoning that it does not show.
                max_tokens=max_tokens if self._local else 8 * max_tokens,
                temperature=temperature,
                response_format=held if holds else None,
                tools=tools,
                # LiteLLM caches its clients, so a kept connection would outlive the embedded server.
                extra_headers={"Connection": "close"} if self._local else None,
                drop_params=True,
                max_retries=0,
                timeout=max(0.1, min(self._settings.model_timeout, deadline - time.monotonic())),
            )

        def passing(error: BaseException) -> bool:
            return isinstance(error, openai.APIError) and (
                _status(error) in (408, 429) or _status(error) >= 500
            )

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(passing),
            wait=_pause,
            stop=tenacity.stop_after_attempt(_ATTEMPTS)
            | tenacity.stop_before_delay(deadline - time.monotonic()),
            reraise=True,
        )
        told: telemetry.Fields = {"model": endpoint.name}
        with telemetry.Observed("model_call", lambda: told):
            try:
                response = retrying(attempt)
            except openai.APIError as error:
                raise _explain(endpoint, error, retrying.statistics["attempt_number"]) from None
            told["tokens"] = getattr(getattr(response, "usage", None), "total_tokens", 0) or 0
            told["cost"] = 0.0 if self._local else response._hidden_params.get("response_cost")
        choice = response.choices[0] if response.choices else None
        return Reply(
            text=(choice and choice.message.content) or "",
            cut_short=bool(choice and choice.finish_reason == "length"),
            tokens=told["tokens"],
            cost=told["cost"],
            calls=[
                {"id": call.id or "", "name": call.function.name or "", "arguments": call.function.arguments}
                for call in (choice and choice.message.tool_calls) or ()
            ],
        )

    def close(self) -> None:
        if self._local:
            self._local.close()
        if self.cheap is not self:
            self.cheap.close()


def _explain(endpoint: Endpoint, error: Exception, attempts: int) -> ModelUnavailable:
    said = " ".join(str(error).split())
    if endpoint.api_key and len(endpoint.api_key) >= _SHORTEST_KEY:
        said = said.replace(endpoint.api_key, "[key]")
    said = shorten(said, 300)
    if _status(error) in (401, 403):
        return ModelUnavailable(
            f"The provider of {endpoint.name} refused the key. Check FUNCTIONZ_MODEL_API_KEY. It said: {said}"
        )
    tries = f" after {attempts} tries" if attempts > 1 else ""
    return ModelUnavailable(
        f"The model {endpoint.name} gave no reply{tries}. Check FUNCTIONZ_MODEL and "
        f"FUNCTIONZ_MODEL_BASE_URL, or try again later. The error was: {said}"
    )
