"""Works out from the settings where a provider's model is, and which key and options go there."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from functionz.llm.lite_llm import provider_of
from functionz.settings import Settings
from functionz.values.json_form import Document

# For each provider, the variable in which LiteLLM looks for its key, and the domain of its own servers.
_PROVIDERS = {
    "anthropic": ("ANTHROPIC_API_KEY", "anthropic.com"),
    "openai": ("OPENAI_API_KEY", "openai.com"),
    "gemini": ("GEMINI_API_KEY", "googleapis.com"),
    "deepseek": ("DEEPSEEK_API_KEY", "deepseek.com"),
    "mistral": ("MISTRAL_API_KEY", "mistral.ai"),
    "groq": ("GROQ_API_KEY", "groq.com"),
    "openrouter": ("OPENROUTER_API_KEY", "openrouter.ai"),
}
# Each customer of these has an address of its own, so their usual credentials are meant for the one that is set.
_PROVIDERS_WITHOUT_ONE_ADDRESS = (
    *("azure", "azure_ai", "bedrock", "sagemaker", "vertex_ai"),
    *("databricks", "snowflake", "watsonx", "hosted_vllm", "litellm_proxy"),
)
# Without some key, LiteLLM would look for one in the environment. Servers that ask for none ignore it.
_NO_KEY = "none"


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where LiteLLM finds a model. `name` is what users and records call it."""

    name: str
    litellm_name: str
    base_url: str | None
    api_key: str | None = field(repr=False)
    options: Document = field(default_factory=dict, repr=False)
    """The operator's further arguments for LiteLLM."""


def provider_endpoint(settings: Settings) -> Endpoint:
    """Return the endpoint of the settings' model, which is not the embedded one."""
    name = settings.model
    base_url = settings.model_base_url
    litellm_name = name
    if base_url and "/" not in name:
        # A server that names no provider is taken to speak OpenAI's protocol.
        litellm_name = f"openai/{name}"
    elif provider_of(name) == "ollama":
        # LiteLLM's plain `ollama/` uses the route for text completion, which has no tools.
        litellm_name = name.replace("ollama/", "ollama_chat/", 1)

    api_key = None
    if settings.model_api_key:
        api_key = settings.model_api_key.get_secret_value()
    elif base_url and not _may_get_usual_key(provider_of(litellm_name), base_url):
        api_key = _NO_KEY
    return Endpoint(name, litellm_name, base_url, api_key, settings.model_options or {})


def _may_get_usual_key(provider: str, base_url: str) -> bool:
    """Return whether a key from the provider's usual variable, which other programs set too, is meant for the URL."""
    if provider in _PROVIDERS_WITHOUT_ONE_ADDRESS:
        return True
    if provider not in _PROVIDERS:
        return False
    _, domain = _PROVIDERS[provider]
    return base_url.startswith("https://") and f".{urlsplit(base_url).hostname}".endswith(f".{domain}")


def cheap_model_settings(settings: Settings) -> Settings:
    """Return the settings with the cheap model in the main model's place."""
    name = str(settings.cheap_model)
    base_url = settings.cheap_model_base_url
    api_key = settings.cheap_model_api_key
    options = settings.cheap_model_options
    # The main model's key, and its options that may hold one, go only where the main model's prompts go.
    if not base_url and _shares_main_server(name, settings):
        base_url = settings.model_base_url
        api_key = api_key or settings.model_api_key
        if options is None:
            options = settings.model_options
    changes = {
        "model": name,
        "model_base_url": base_url,
        "model_api_key": api_key,
        "model_options": options,
        "cheap_model": None,
    }
    return settings.model_copy(update=changes)


def _shares_main_server(name: str, settings: Settings) -> bool:
    """Whether a model that has no address of its own is known to be served where the main model is."""
    if provider_of(name) != provider_of(settings.model):
        return False
    # From a bare name and no address, LiteLLM guesses a provider, and may guess differently for the two.
    return "/" in name or bool(settings.model_base_url)


def unused_provider_hint(settings: Settings) -> str | None:
    """For the embedded model: say how to use a provider's key or address that is set, if one is."""
    providers_by_variable = {}
    if settings.model_base_url:
        providers_by_variable["FUNCTIONZ_MODEL_BASE_URL"] = "openai"
    if settings.model_api_key:
        providers_by_variable["FUNCTIONZ_MODEL_API_KEY"] = "openai"
    for provider, (variable, _) in _PROVIDERS.items():
        if os.environ.get(variable):
            providers_by_variable[variable] = provider

    for variable, provider in providers_by_variable.items():
        command = f"export FUNCTIONZ_MODEL={provider}/<model>"
        return f"{variable} is set, but the embedded model is in use. To use it: {command}"
    return None
