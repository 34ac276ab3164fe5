"""Retries a model call that may succeed later, and explains one that has failed for good."""

import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import tenacity

from functionz.errors import ModelUnavailable
from functionz.llm.embedded_model import Endpoint
from functionz.values.display import shorten

_MAX_ATTEMPTS = 3
_BACKOFF_SECONDS = 0.5
_MAX_PAUSE_SECONDS = 30.0
# Anything shorter is a placeholder, and masking it would garble the message.
_MIN_KEY_CHARS = 8
_ERROR_CHARS = 300


def call_with_retries(attempt: Callable[[], Any], endpoint: Endpoint, deadline: float) -> Any:
    """Return what `attempt` returns. Rate limits, server errors and silence are retried, but not past `deadline`.

    Raises ModelUnavailable in place of the provider's error.
    """
    # LiteLLM raises subclasses of this package's errors for every provider.
    import openai

    def is_transient(error: BaseException) -> bool:
        return isinstance(error, openai.APIError) and _is_transient_status(_status_of(error))

    seconds_left = deadline - time.monotonic()
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_transient),
        wait=_pause_seconds,
        stop=tenacity.stop_after_attempt(_MAX_ATTEMPTS) | tenacity.stop_before_delay(seconds_left),
        reraise=True,
    )
    try:
        return retrying(attempt)
    except openai.APIError as error:
        raise _explain(endpoint, error, attempts=retrying.statistics["attempt_number"]) from None


def _status_of(error: BaseException) -> int:
    """Return the error's HTTP status. One that has none, as after a lost connection, counts as a server error."""
    status = getattr(error, "status_code", None)
    return int(status or HTTPStatus.INTERNAL_SERVER_ERROR)


def _is_transient_status(status: int) -> bool:
    if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        return True
    return status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _pause_seconds(state: tenacity.RetryCallState) -> float:
    """Return the pause that the provider asked for, or else one that grows with each attempt."""
    error = state.outcome.exception() if state.outcome else None
    headers = getattr(error, "litellm_response_headers", None) or {}
    retry_after = str(headers.get("retry-after", ""))
    if retry_after.isdecimal():
        seconds = float(retry_after)
    else:
        seconds = _BACKOFF_SECONDS * state.attempt_number
    return min(seconds, _MAX_PAUSE_SECONDS)


def _explain(endpoint: Endpoint, error: Exception, attempts: int) -> ModelUnavailable:
    detail = " ".join(str(error).split())
    if endpoint.api_key and len(endpoint.api_key) >= _MIN_KEY_CHARS:
        detail = detail.replace(endpoint.api_key, "[key]")
    detail = shorten(detail, _ERROR_CHARS)
    if _status_of(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return ModelUnavailable(
            f"The provider of {endpoint.name} refused the key. Check FUNCTIONZ_MODEL_API_KEY. It said: {detail}"
        )
    tries = f" after {attempts} tries" if attempts > 1 else ""
    return ModelUnavailable(
        f"The model {endpoint.name} gave no reply{tries}. Check FUNCTIONZ_MODEL and "
        f"FUNCTIONZ_MODEL_BASE_URL, or try again later. The error was: {detail}"
    )
