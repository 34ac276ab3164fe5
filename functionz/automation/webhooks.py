"""Takes the deliveries to functions' webhooks: checks each, and queues it once.

Anyone can send one. So until its signature has been checked, a delivery writes nothing to the database, and
gets the same answer whether or not there is such a function.
"""

import hashlib
import json
import logging
import math
import time
from dataclasses import dataclass
from urllib.parse import parse_qs

from functionz.access.keys import Keys
from functionz.access.rates import RateLimiter
from functionz.access.secrets import Vault
from functionz.automation import signatures
from functionz.automation.signatures import BadSignature, Headers
from functionz.definitions.names import Reference
from functionz.definitions.triggers import Webhook
from functionz.engine.trigger_dispatch import Triggers
from functionz.errors import InvalidInput, Paused, Unauthenticated
from functionz.jobs.idempotency import IdempotencyKey
from functionz.jobs.queue import Queue
from functionz.store import automation, versions
from functionz.store.database import Database, revision
from functionz.values.json_form import Json, to_json

_LOG = logging.getLogger("functionz.webhooks")
_REFUSED = "There is no such webhook, or the delivery's signature or time is wrong."
# A proxy in front of the server may add these, and they are not the function's to read.
_CREDENTIAL_HEADERS = ("authorization", "proxy-authorization", "cookie")
_GITHUB_FORM_FIELD = "payload"
_SECONDS_BETWEEN_WARNINGS = 60


@dataclass(frozen=True, slots=True)
class _Endpoint:
    """An active function's webhook, with the value of its secret if that is set."""

    webhook: Webhook
    secret: str | None
    may_use_secret: bool


class Webhooks:
    """The webhooks of one library, as one process serves them."""

    def __init__(self, database: Database, keys: Keys, queue: Queue, triggers: Triggers, per_minute: int):
        self._database = database
        self._keys = keys
        self._queue = queue
        self._triggers = triggers
        self._rate = RateLimiter(per_minute, "This webhook has taken {} deliveries", "FUNCTIONZ_WEBHOOK_RATE")
        self._cached: tuple[int, dict[str, _Endpoint]] | None = None
        self._warned_at: dict[str, float] = {}

    def deliver(self, name: str, headers: Headers, body: bytes) -> str:
        """Queue a delivery for the function, and return the identifier of its execution once that is committed.

        Raises:
            Unauthenticated: There is no such webhook, or the delivery is not rightly signed.
            InvalidInput: The body is not JSON.
            Busy: The webhook has had too many deliveries in this minute, or the queue is full.
            Paused: The function is paused.
        """
        webhook = self._authenticate(name, headers, body)
        # Only signed deliveries count, so that a stranger cannot use up the sender's share.
        self._rate.count(name)
        event = _parse(body, is_from_github=webhook.signature == "github")
        key = _key_of(name, signatures.delivery_id(webhook.signature, headers, event))
        hidden = (*_CREDENTIAL_HEADERS, *signatures.SIGNATURE_HEADERS)
        kept_headers = {header: value for header, value in headers.items() if header not in hidden}

        with self._database.write() as connection:
            version = versions.find(connection, Reference(name))
            if version is None or version.definition.webhook != webhook:
                # It has been changed since the signature was checked.
                raise Unauthenticated(_REFUSED)
            if automation.pause_of(connection, name):
                raise Paused(f"{name} is paused. Send the delivery again when it has been resumed.")
            execution_id = self._triggers.fire_webhook(connection, version, event, kept_headers, key)
        self._queue.wake()
        return execution_id

    def _authenticate(self, name: str, headers: Headers, body: bytes) -> Webhook:
        endpoint = self._endpoints().get(name)
        if endpoint is None:
            # This takes about as long as checking a signature would.
            hashlib.sha256(body).digest()
            raise Unauthenticated(_REFUSED)
        try:
            if endpoint.secret is None:
                hashlib.sha256(body).digest()
                raise BadSignature(f"the secret {endpoint.webhook.secret} is not set")
            if not endpoint.may_use_secret:
                hashlib.sha256(body).digest()
                raise BadSignature(f"the secret {endpoint.webhook.secret} is limited to other functions")
            signatures.verify(endpoint.webhook.signature, endpoint.secret, headers, body)
        except BadSignature as cause:
            self._warn(name, cause)
            raise Unauthenticated(_REFUSED) from None
        return endpoint.webhook

    def _endpoints(self) -> dict[str, _Endpoint]:
        """Return every webhook by its function's name. That takes one query if the catalog has not changed."""
        current_revision = self._database.revision()
        self._keys.check(current_revision)
        cached = self._cached
        if cached and cached[0] == current_revision:
            return cached[1]
        endpoints = {}
        with self._database.snapshot() as connection:
            vault = Vault(connection, self._keys)
            for version in versions.listeners(connection, "webhook", None):
                webhook = version.definition.webhook
                assert webhook is not None
                may_use_secret = vault.limits.allows(webhook.secret, version.name)
                endpoints[version.name] = _Endpoint(webhook, vault.values.get(webhook.secret), may_use_secret)
            if vault.whole:
                self._cached = (revision(connection), endpoints)
        return endpoints

    def _warn(self, name: str, cause: BadSignature) -> None:
        """Tell the operator why a delivery was refused, at most once a minute for each function."""
        moment = time.monotonic()
        if moment - self._warned_at.get(name, -math.inf) >= _SECONDS_BETWEEN_WARNINGS:
            self._warned_at[name] = moment
            _LOG.warning("webhook_refused: %s: %s", name, cause)


def _parse(body: bytes, is_from_github: bool) -> Json:
    """Return the body's JSON value. Unless it is told otherwise, GitHub sends that as the one field of a form."""
    try:
        if is_from_github and body.startswith(f"{_GITHUB_FORM_FIELD}=".encode()):
            form = parse_qs(body.decode(), keep_blank_values=True, errors="strict")
            return to_json(json.loads(form[_GITHUB_FORM_FIELD][0]), finite=True)
        return to_json(json.loads(body), finite=True)
    except RecursionError:
        raise InvalidInput("The body is nested too deeply.") from None
    except ValueError as error:
        raise InvalidInput(f"The body cannot be read as JSON: {error}.") from None


def _key_of(name: str, delivery_id: str | None) -> IdempotencyKey | None:
    if not delivery_id:
        return None
    # A sender's identifier may be longer than a key.
    digest = hashlib.sha256(delivery_id.encode(errors="replace")).hexdigest()
    return IdempotencyKey.of(None, f"{name} webhook {digest}", None, older="")
