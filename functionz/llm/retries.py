"""Retries a model call that may succeed later, and explains one that has failed for good."""

import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import tenacity

from functionz.errors import ModelUnavailable
from functionz.llm.endpoints import Endpoint
from functionz.llm.lite_llm import litellm
from functionz.llm.replies import refused
from functionz.values.display import shorten

_ATTEMPTS_AFTER_A_FAULT = 3
# Rate limits are counted by the minute, and the pauses between these attempts add up to a minute and a half.
_ATTEMPTS_WHILE_BUSY = 9
_FIRST_PAUSE_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 30.0
_MAX_REQUESTED_PAUSE_SECONDS = 120.0
# Anthropic's status for being overloaded.
_OVERLOADED = 529
_BUSY_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE, _OVERLOADED)
# Anything shorter is a placeholder, and masking it would garble the message.
_MIN_KEY_CHARS = 8
_ERROR_CHARS = 300


def call_with_retries(attempt: Callable[[], Any], endpoint: Endpoint, deadline: float) -> Any:
    """Return what `attempt` returns. Rate limits, server errors and silence are retried, but not past `deadline`.

    Raises ModelUnavailable in place of the provider's error.
    """
    # LiteLLM raises subclasses of this package's errors for every provider.
    import openai

    seconds_left = deadline - time.monotonic()
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(openai.APIError),
        wait=_pause_seconds,
        stop=tenacity.stop_before_delay(seconds_left) | _StopAfterAttemptsForError(),
        reraise=True,
    )
    try:
        return retrying(attempt)
    except openai.APIError as error:
        raise _explain(endpoint, error, attempts=retrying.statistics["attempt_number"]) from None


class _StopAfterAttemptsForError(tenacity.stop.stop_base):
    """Stops after as many attempts as the last error is worth."""

    def __call__(self, retry_state: tenacity.RetryCallState) -> bool:
        error = _last_error(retry_state)
        status = _status_of(error)
        # OpenAI answers an account that has no credit with 429 too.
        if status in _BUSY_STATUSES and "insufficient_quota" not in str(getattr(error, "body", "")):
            return retry_state.attempt_number >= _ATTEMPTS_WHILE_BUSY
        if status == HTTPStatus.REQUEST_TIMEOUT or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return retry_state.attempt_number >= _ATTEMPTS_AFTER_A_FAULT
        return True


def _last_error(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _status_of(error: BaseException | None) -> int:
    """Return the provider's HTTP status. An error with none, as after a lost connection, counts as a server error."""
    # LiteLLM turns 529 into 500, and keeps the original beside it.
    if getattr(error, "litellm_provider_origin_status", None) == _OVERLOADED:
        return _OVERLOADED
    return int(getattr(error, "status_code", None) or HTTPStatus.INTERNAL_SERVER_ERROR)


def _pause_seconds(state: tenacity.RetryCallState) -> float:
    """Return the pause that the provider asked for, or else one that doubles with each attempt."""
    headers = getattr(_last_error(state), "litellm_response_headers", None) or {}
    retry_after = str(headers.get("retry-after", ""))
    if retry_after.isdecimal():
        return min(float(retry_after), _MAX_REQUESTED_PAUSE_SECONDS)
    return tenacity.wait_exponential(multiplier=_FIRST_PAUSE_SECONDS, max=_MAX_BACKOFF_SECONDS)(state)


def _explain(endpoint: Endpoint, error: Exception, attempts: int) -> ModelUnavailable:
    detail = " ".join(str(error).split())
    if endpoint.api_key and len(endpoint.api_key) >= _MIN_KEY_CHARS:
        detail = detail.replace(endpoint.api_key, "[key]")
    detail = shorten(detail, _ERROR_CHARS)
    if isinstance(error, litellm().ContentPolicyViolationError):
        return refused(detail)
    if isinstance(error, litellm().ContextWindowExceededError):
        return ModelUnavailable(
            f"The prompt is too long for {endpoint.name}. In FUNCTIONZ_MODEL_OPTIONS, set a smaller max_tokens or, "
            f"for the embedded model and Ollama, a larger num_ctx. The error was: {detail}"
        )
    if _status_of(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return ModelUnavailable(
            f"The provider of {endpoint.name} refused the key. Check FUNCTIONZ_MODEL_API_KEY. It said: {detail}"
        )
    tries = f" after {attempts} tries" if attempts > 1 else ""
    return ModelUnavailable(
        f"The model {endpoint.name} gave no reply{tries}. Check FUNCTIONZ_MODEL and "
        f"FUNCTIONZ_MODEL_BASE_URL, or try again later. The error was: {detail}"
    )
