"""Fetches an OpenID provider's configuration and signing keys, and caches them."""

import logging
import math
import ssl
import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from functionz.errors import Unavailable
from functionz.proxies import is_private_channel, proxy_for
from functionz.values.json_form import Document

_LOG = logging.getLogger("functionz.sign_in")
_TIMEOUT_SECONDS = 10
# A key that the provider has withdrawn is refused after this long.
_FRESH_SECONDS = 600
# While the provider cannot be reached, the keys that it last published serve for this long.
_USABLE_SECONDS = 24 * 3600
# Anyone can send a token that names an unknown key, and that must not flood the provider.
_SECONDS_BETWEEN_FETCHES = 10
_REQUIRED_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
UNREACHABLE = "The sign-in provider cannot be used. The server's log has the cause."


@dataclass(frozen=True, slots=True)
class Published:
    """What the provider published at one moment."""

    configuration: Document
    keys: KeySet
    fetched_at: float

    @property
    def age(self) -> float:
        """The seconds since it was fetched."""
        return time.monotonic() - self.fetched_at

    def has_key(self, key_id: str | None) -> bool:
        """Whether it has the key that a token names, if the token names one."""
        return key_id is None or any(key.kid == key_id for key in self.keys)


class ProviderKeys:
    """The cache. One thread at a time fetches, and a thread that has a usable key never waits for another."""

    def __init__(self, issuer: str):
        self._issuer = issuer
        self._lock = threading.Lock()
        self._published: Published | None = None
        self._tried_at = -math.inf

    def current(self, key_id: str | None = None) -> Published:
        """Return what the provider publishes, fetched again if it is old or lacks the key. Raises Unavailable."""
        cached = self._usable()
        has_key = cached is not None and cached.has_key(key_id)
        if cached and has_key and cached.age < _FRESH_SECONDS:
            return cached
        if self._lock.acquire(blocking=not has_key):
            try:
                self._refresh()
            finally:
                self._lock.release()
        published = self._usable()
        if published is None:
            raise Unavailable(UNREACHABLE)
        return published

    def _usable(self) -> Published | None:
        published = self._published
        if published and published.age < _USABLE_SECONDS:
            return published
        return None

    def _refresh(self) -> None:
        if time.monotonic() - self._tried_at < _SECONDS_BETWEEN_FETCHES:
            return
        try:
            self._published = self._fetch()
        except (httpx2.HTTPError, httpx2.InvalidURL, JoseError, ValueError, KeyError, TypeError) as error:
            _LOG.warning("provider_unusable: %s: %r", self._issuer, error)
        self._tried_at = time.monotonic()

    def _fetch(self) -> Published:
        configuration = fetch_json(f"{self._issuer.rstrip('/')}/.well-known/openid-configuration")
        if configuration["issuer"] != self._issuer:
            raise ValueError(
                f"it calls itself {configuration['issuer']}, and FUNCTIONZ_OIDC_ISSUER must say the same"
            )
        for name in _REQUIRED_ENDPOINTS:
            if not is_private_channel(str(configuration[name])):
                raise ValueError(f"its {name} does not use HTTPS")
        key_set: Any = fetch_json(configuration["jwks_uri"])
        return Published(configuration, KeySet.import_key_set(key_set), time.monotonic())


def client_options(url: str) -> dict[str, Any]:
    """Return the arguments for an HTTP client that reaches a URL, through the operator's proxy if there is one."""
    parts = urlsplit(url)
    proxy = proxy_for((parts.scheme, "all"), parts.hostname or "", parts.port or 443)
    options: dict[str, Any] = {"timeout": _TIMEOUT_SECONDS, "trust_env": False}
    # Loading the system's certificates takes a while, and plain HTTP has no use for them.
    options["verify"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if parts.scheme == "https":
        options["verify"] = ssl.create_default_context()
    if proxy:
        options["proxy"] = proxy.url
    return options


def fetch_json(url: str, headers: dict[str, str] | None = None) -> Document:
    """Return the JSON object at a URL. Raises httpx2.HTTPError or ValueError."""
    with httpx2.Client(**client_options(url)) as client:
        response = client.get(url, headers=headers)
    document = response.raise_for_status().json()
    if not isinstance(document, dict):
        raise ValueError(f"{url} does not hold a JSON object")
    return document
