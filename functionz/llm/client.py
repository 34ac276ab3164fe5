"""Sends prompts to a language model through LiteLLM. Every model call goes through this module."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from functionz import telemetry
from functionz.llm import weights
from functionz.llm.budget import UNKNOWN_PRICE_NOTE
from functionz.llm.downloads import Report
from functionz.llm.embedded_model import LocalModel
from functionz.llm.endpoints import Endpoint, cheap_model_settings, provider_endpoint, unused_provider_hint
from functionz.llm.lite_llm import known_facts, litellm, provider_of
from functionz.llm.replies import Message, Reply, read_reply
from functionz.llm.retries import call_with_retries
from functionz.llm.strict_schemas import StrictTools, is_strict
from functionz.settings import Settings
from functionz.values.json_form import Document, Schema

# A provider's limit on a reply covers the reasoning too, so these tokens are added to what the answer needs.
# Other models get fewer, since a server with a small context refuses a large limit.
_TOKENS_FOR_REASONING = 16_000
_TOKENS_FOR_OTHER_MODELS = 4_000
# A model that is not known to reason may do so all the same. Each reply that is cut off makes more room.
_GROWTH_AFTER_CUT_OFF = 4
_MAX_GROWTH = 16
_MAX_TOKENS_FOR_REASONING = 64_000
_REASONING_OPTIONS = ("thinking", "reasoning_effort")
_MIN_TIMEOUT_SECONDS = 0.1


class ModelClient:
    """The model that the settings name, which is either the embedded one or a provider's."""

    def __init__(self, settings: Settings):
        self._settings = settings
        self._local: LocalModel | None = None
        if settings.model.partition(":")[0] == "local":
            self._local = LocalModel(settings.model, (settings.model_options or {}).get("num_ctx"))
        self._growth = 1
        self.cheap: ModelClient = self
        """The client for easy steps. Unless a cheap model is set, it is this one."""
        if settings.cheap_model:
            self.cheap = ModelClient(cheap_model_settings(settings))

    @property
    def enabled(self) -> bool:
        """Whether there is a model to ask."""
        return self._settings.model.lower() != "none"

    @property
    def is_embedded(self) -> bool:
        """Whether the model runs in a child process, and not at a provider."""
        return self._local is not None

    @property
    def is_at_provider(self) -> bool:
        """Whether there is a model, and it is not the embedded one."""
        return self.enabled and not self.is_embedded

    def takes_tools(self) -> bool:
        """Return whether the model can be offered tools. LiteLLM would drop them in silence where it cannot."""
        # The embedded model's chat template may have no place for them.
        if not self.is_at_provider:
            return False
        endpoint = provider_endpoint(self._settings)
        if "tools" in endpoint.options.get("allowed_openai_params", ()):
            return True
        supported = litellm().get_supported_openai_params(endpoint.litellm_name)
        return supported is None or "tools" in supported

    def notes(self) -> list[str]:
        """Return what an operator should know about the model, without loading it."""
        if self.is_at_provider:
            endpoint = provider_endpoint(self._settings)
            return [] if _has_known_price(endpoint) else [UNKNOWN_PRICE_NOTE]
        if not self.enabled:
            return []
        notes = []
        hint = unused_provider_hint(self._settings)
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
            hint = unused_provider_hint(self._settings)
            if hint:
                report(hint)
            endpoint = self._local.endpoint(report)
        else:
            endpoint = provider_endpoint(self._settings)
        # The import takes seconds, which should not count against the first call's deadline.
        litellm()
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
        tools: list[Document] | None = None,
    ) -> Reply:
        """Return the model's reply. Raises ModelUnavailable if retries do not bring one by `deadline`.

        `max_tokens` is what the answer itself may need. The model is held to the JSON Schema `shape` if it is
        known to take that schema. The caller must check the reply, and that it is neither cut short nor a
        refusal. `deadline` is a time of `time.monotonic`.
        """
        strict_tools = None
        if tools and "gemini" in endpoint.litellm_name:
            strict_tools = StrictTools(tools)
            tools = strict_tools.tools
            messages = [strict_tools.encode_message(message) for message in messages]
        arguments = self._arguments(endpoint, max_tokens, temperature, shape)
        reply = self._send(endpoint, {**arguments, "messages": messages, "tools": tools}, deadline)
        if reply.cut_short:
            self._growth = min(self._growth * _GROWTH_AFTER_CUT_OFF, _MAX_GROWTH)
        return strict_tools.decode_reply(reply) if strict_tools else reply

    def close(self) -> None:
        """Stop the embedded model, if it is running."""
        if self._local:
            self._local.close()
        if self.cheap is not self:
            self.cheap.close()

    def _arguments(
        self, endpoint: Endpoint, answer_tokens: int, temperature: float, shape: Schema | None
    ) -> Document:
        """Return LiteLLM's arguments, apart from the prompt. The operator's options outrank ours."""
        arguments: Document = {
            "model": endpoint.litellm_name,
            "base_url": endpoint.base_url,
            "api_key": endpoint.api_key,
            "drop_params": True,
            "max_retries": 0,
        }
        options = endpoint.options
        if "max_completion_tokens" not in options:
            arguments["max_tokens"] = self._token_limit(endpoint, answer_tokens)
        # Claude refuses a temperature together with thinking.
        if not _is_asked_to_reason(endpoint):
            arguments["temperature"] = temperature
        if shape and (self._local or _takes_schema(endpoint, shape)):
            json_schema = {"name": "reply", "schema": shape}
            arguments["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        return arguments | options

    def _token_limit(self, endpoint: Endpoint, answer_tokens: int) -> int:
        if self._local:
            return answer_tokens
        facts = known_facts(endpoint.options.get("base_model", endpoint.litellm_name))
        extra_tokens = _TOKENS_FOR_OTHER_MODELS
        if facts.get("supports_reasoning") or _is_asked_to_reason(endpoint):
            extra_tokens = _TOKENS_FOR_REASONING
        extra_tokens = min(extra_tokens * self._growth, _MAX_TOKENS_FOR_REASONING)
        # Claude wants the limit above the budget for thinking.
        thinking_budget = (endpoint.options.get("thinking") or {}).get("budget_tokens", 0)
        wanted = answer_tokens + max(extra_tokens, thinking_budget)
        return int(min(wanted, facts.get("max_output_tokens") or wanted))

    def _send(self, endpoint: Endpoint, arguments: Document, deadline: float) -> Reply:
        def attempt() -> Any:
            seconds = min(self._settings.model_timeout, deadline - time.monotonic())
            with self._own_connection(endpoint) as connection:
                timeout = max(_MIN_TIMEOUT_SECONDS, seconds)
                return litellm().completion(**arguments, **connection, timeout=timeout)

        limit = (
            arguments.get("max_completion_tokens") or arguments.get("max_tokens") or _MAX_TOKENS_FOR_REASONING
        )
        fields: telemetry.Fields = {"model": endpoint.name}
        attributes = _request_attributes(endpoint, limit)
        with telemetry.Observed("model_call", lambda: fields, f"chat {endpoint.name}", attributes):
            response = call_with_retries(attempt, endpoint, deadline)
            reply = read_reply(response, limit, cost=0.0 if self._local else _cost_of(response, endpoint))
            fields.update(tokens=reply.tokens, cost=reply.cost)
            attributes.update(_response_attributes(response))
        return reply

    @contextmanager
    def _own_connection(self, endpoint: Endpoint) -> Iterator[Document]:
        """Give the arguments with which LiteLLM reaches the embedded model. A provider needs none.

        LiteLLM's own client would follow HTTP_PROXY, and keep a connection that outlives the server.
        """
        if not self._local:
            yield {}
            return
        import openai

        # The server speaks plain HTTP, so loading certificates would only take time.
        with openai.DefaultHttpxClient(trust_env=False, verify=False) as http:
            yield {
                "client": openai.OpenAI(
                    base_url=endpoint.base_url, api_key=endpoint.api_key, http_client=http
                )
            }


def _is_asked_to_reason(endpoint: Endpoint) -> bool:
    return any(endpoint.options.get(option) for option in _REASONING_OPTIONS)


def _takes_schema(endpoint: Endpoint, shape: Schema) -> bool:
    # LiteLLM lists DeepSeek's models as taking a schema, but its API knows only `json_object`.
    if provider_of(endpoint.litellm_name) == "deepseek":
        return False
    return is_strict(shape) and bool(known_facts(endpoint.litellm_name).get("supports_response_schema"))


def _has_known_price(endpoint: Endpoint) -> bool:
    if "input_cost_per_token" in endpoint.options or provider_of(endpoint.litellm_name) == "ollama_chat":
        return True
    return "input_cost_per_token" in known_facts(endpoint.options.get("base_model", endpoint.litellm_name))


def _cost_of(response: Any, endpoint: Endpoint) -> float | None:
    cost: float | None = response._hidden_params.get("response_cost")
    # For some providers, LiteLLM gives 0 for a model that it does not know.
    if not cost:
        return 0.0 if _has_known_price(endpoint) else None
    return cost


# A span's attributes, under OpenTelemetry's names for generative AI


def _request_attributes(endpoint: Endpoint, max_tokens: int) -> telemetry.Fields:
    provider = provider_of(endpoint.litellm_name) or known_facts(endpoint.name).get(
        "litellm_provider", "unknown"
    )
    standard_names = {"gemini": "gcp.gemini", "azure": "azure.ai.openai", "bedrock": "aws.bedrock"}
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": standard_names.get(provider, provider),
        "gen_ai.request.model": endpoint.name,
        "gen_ai.request.max_tokens": max_tokens,
    }


def _response_attributes(response: Any) -> telemetry.Fields:
    usage = getattr(response, "usage", None)
    return {
        "gen_ai.response.model": response.model or "",
        "gen_ai.response.finish_reasons": [choice.finish_reason for choice in response.choices],
        "gen_ai.usage.input_tokens": getattr(usage, "prompt_tokens", 0) or 0,
        "gen_ai.usage.output_tokens": getattr(usage, "completion_tokens", 0) or 0,
    }
