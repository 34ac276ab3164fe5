"""Checks the signatures of webhooks' deliveries, over the body as it was sent, and tells deliveries apart."""

import hashlib
import hmac
import time
from collections.abc import Mapping

import standardwebhooks
from standardwebhooks.webhooks import EmptyWebhookSecretError

from functionz.definitions.triggers import Signature
from functionz.values.json_form import Json

Headers = Mapping[str, str]
"""A delivery's headers, by their names in lower case."""

SIGNATURE_HEADERS = ("x-hub-signature", "x-hub-signature-256", "stripe-signature", "webhook-signature")

# Stripe's own libraries allow this much, and so does that of Standard Webhooks.
_TOLERANCE_SECONDS = 300
_TIMESTAMP_DIGITS = 12


class BadSignature(Exception):
    """A delivery is not signed as it must be. The message is for the operator's log, and never for the sender."""


def verify(signature: Signature, secret: str, headers: Headers, body: bytes) -> None:
    """Raise BadSignature unless the delivery is signed with the secret, and any time that it gives is near ours."""
    match signature:
        case "github":
            _verify_github(secret, headers, body)
        case "stripe":
            _verify_stripe(secret, headers, body)
        case "standard":
            _verify_standard(secret, headers, body)


def delivery_id(signature: Signature, headers: Headers, event: Json) -> str | None:
    """Return what stays the same when the sender repeats a delivery, or None if the delivery has no such thing."""
    if signature == "github":
        return headers.get("x-github-delivery")
    if signature == "standard":
        return headers["webhook-id"]
    event_id = event.get("id") if isinstance(event, dict) else None
    return event_id if isinstance(event_id, str) else None


def _verify_github(secret: str, headers: Headers, body: bytes) -> None:
    expected = "sha256=" + _hex_hmac(secret, body)
    if not _is_same(expected, _required(headers, "x-hub-signature-256")):
        raise BadSignature("its signature was not made with the secret")


def _verify_stripe(secret: str, headers: Headers, body: bytes) -> None:
    """The header is `t=TIME,v1=SIGNATURE`. While a secret is being replaced, it has a `v1` for each secret."""
    timestamp = ""
    signatures = []
    for item in _required(headers, "stripe-signature").split(","):
        name, _, value = item.strip().partition("=")
        if name == "t":
            timestamp = value
        elif name == "v1":
            signatures.append(value)

    expected = _hex_hmac(secret, f"{timestamp}.".encode() + body)
    if not any(_is_same(expected, given) for given in signatures):
        raise BadSignature("its signature was not made with the secret")
    is_number = timestamp.isdecimal() and len(timestamp) <= _TIMESTAMP_DIGITS
    if not is_number or abs(time.time() - int(timestamp)) > _TOLERANCE_SECONDS:
        raise BadSignature(f"its time is more than {_TOLERANCE_SECONDS} s from this machine's")


def _verify_standard(secret: str, headers: Headers, body: bytes) -> None:
    try:
        verifier = standardwebhooks.Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        raise BadSignature("the secret is not in base64, with or without the prefix whsec_") from None
    try:
        verifier.verify(body, dict(headers), json_parse=False)
    except standardwebhooks.WebhookVerificationError as error:
        raise BadSignature(str(error).lower()) from None


def _required(headers: Headers, name: str) -> str:
    if name not in headers:
        raise BadSignature(f"it lacks the header {name}")
    return headers[name]


def _hex_hmac(secret: str, message: bytes) -> str:
    return hmac.new(secret.encode(), message, hashlib.sha256).hexdigest()


def _is_same(expected: str, given: str) -> bool:
    """Compare in constant time. As bytes, because `compare_digest` refuses text that is not ASCII."""
    return hmac.compare_digest(expected.encode(), given.encode())
