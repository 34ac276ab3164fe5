"""Imports LiteLLM on first use, and answers what it knows of a model."""

import functools
import os
from typing import Any

from functionz.values.json_form import Document


@functools.cache
def litellm() -> Any:
    """Import and return LiteLLM, which takes seconds."""
    # Without these, importing LiteLLM fetches a price list and loads any .env file that it finds.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    return litellm


def known_facts(name: str) -> Document:
    """Return the entry for a model in LiteLLM's list of prices and limits. It is empty for an unknown model."""
    known_models = litellm().model_cost
    # `get_model_info` would ask some providers' servers.
    _, _, without_provider = name.partition("/")
    return dict(known_models.get(name) or known_models.get(without_provider) or {})


def provider_of(name: str) -> str:
    """Return the prefix of a LiteLLM name, such as `anthropic`. It is empty for a bare name."""
    provider, slash, _ = name.partition("/")
    return provider if slash else ""
