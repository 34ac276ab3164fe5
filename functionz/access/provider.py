"""Talks to the OpenID provider: runs the code flow, and checks the tokens that it signs."""

import datetime as dt
import logging
import secrets
from dataclasses import dataclass, field

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import OAuth2Client
from joserfc import jws, jwt
from joserfc.errors import ClaimError, ExpiredTokenError, JoseError

from functionz.access.people import Identity
from functionz.access.provider_keys import UNREACHABLE, ProviderKeys, client_options, fetch_json
from functionz.errors import Unauthenticated, Unavailable
from functionz.proxies import is_private_channel
from functionz.settings import Settings
from functionz.values.display import brief
from functionz.values.ids import now
from functionz.values.json_form import Document

_LOG = logging.getLogger("functionz.sign_in")
# Only those with a public key. With a shared key, whoever can check a token can also make one.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "Ed25519")
# Some providers add headers of their own.
_SIGNATURES = jws.JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
# How far the provider's clock may be ahead of ours.
_CLOCK_SKEW_SECONDS = 60
# The most that OpenID Connect allows.
_SUBJECT_CHARS = 255
_EXPIRED = "The provider's token has expired."
_CLAIM_FAULTS = {
    "iss": "The token is from another issuer.",
    "aud": "The provider's token was issued for another audience.",
}


@dataclass(frozen=True, slots=True)
class Attempt:
    """The random values of one sign-in, which the browser keeps while it is at the provider."""

    state: str = field(default_factory=secrets.token_urlsafe)
    nonce: str = field(default_factory=secrets.token_urlsafe)
    code_verifier: str = field(default_factory=secrets.token_urlsafe)


class Provider:
    """The provider that FUNCTIONZ_OIDC_ISSUER names. Each method raises Unavailable if it cannot be reached."""

    def __init__(self, settings: Settings):
        assert settings.oidc_issuer is not None
        assert settings.oidc_client_id is not None
        self._settings = settings
        self._issuer = settings.oidc_issuer
        self._client_id = settings.oidc_client_id
        self._audiences = (settings.oidc_audience or self._client_id).replace(",", " ").split()
        self._keys = ProviderKeys(self._issuer)

    def check_access_token(self, token: str) -> Identity:
        """Return whom an access token stands for, or raise Unauthenticated."""
        return self._identity(self._verified_claims(token, self._audiences))

    def authorization_url(self, attempt: Attempt, redirect_uri: str) -> str:
        """Return the address at which a person signs in. The provider then sends them to `redirect_uri`."""
        configuration = self._keys.current().configuration
        with self._client(configuration, redirect_uri) as client:
            url, _ = client.create_authorization_url(
                configuration["authorization_endpoint"],
                state=attempt.state,
                nonce=attempt.nonce,
                code_verifier=attempt.code_verifier,
            )
        return str(url)

    def redeem(self, code: str, attempt: Attempt, redirect_uri: str) -> Identity:
        """Exchange the code that a person came back with for their identity, or raise Unauthenticated."""
        configuration = self._keys.current().configuration
        try:
            with self._client(configuration, redirect_uri) as client:
                issued = client.fetch_token(
                    configuration["token_endpoint"],
                    grant_type="authorization_code",
                    code=code,
                    code_verifier=attempt.code_verifier,
                )
            claims = self._id_token_claims(str(issued["id_token"]), attempt)
            if self._settings.oidc_groups_claim not in claims:
                claims = _user_info(configuration, issued["access_token"], claims["sub"]) | claims
        except AuthlibBaseError as error:
            raise Unauthenticated(f"The provider refused the sign-in: {brief(error.error)}.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, KeyError, TypeError) as error:
            _LOG.warning("provider_unusable: %s: %r", self._issuer, error)
            raise Unavailable(UNREACHABLE) from None
        # Some providers leave the claim out for a person who is in no group.
        claims.setdefault(self._settings.oidc_groups_claim, [])
        return self._identity(claims)

    def _client(self, configuration: Document, redirect_uri: str) -> OAuth2Client:
        secret = self._settings.oidc_client_secret
        return OAuth2Client(
            client_id=self._client_id,
            client_secret=secret.get_secret_value() if secret else None,
            token_endpoint_auth_method=_client_authentication(configuration, has_secret=secret is not None),
            scope=self._settings.oidc_scopes,
            redirect_uri=redirect_uri,
            code_challenge_method="S256",
            **client_options(configuration["token_endpoint"]),
        )

    def _id_token_claims(self, token: str, attempt: Attempt) -> Document:
        claims = self._verified_claims(token, [self._client_id])
        if claims.get("azp", self._client_id) != self._client_id:
            raise Unauthenticated(_CLAIM_FAULTS["aud"])
        if claims.get("nonce") != attempt.nonce:
            raise Unauthenticated("The provider's token belongs to another sign-in.")
        return claims

    def _verified_claims(self, token: str, audiences: list[str]) -> Document:
        """Return a token's claims, if its signature, issuer, audience and times are right."""
        rules = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_SECONDS,
            iss={"essential": True, "value": self._issuer},
            aud={"essential": True, "values": audiences},
            sub={"essential": True},
            exp={"essential": True},
            iat={"essential": True},
        )
        try:
            key_id = jws.extract_compact(token.encode(), registry=_SIGNATURES).headers().get("kid")
            keys = self._keys.current(key_id).keys
            claims = jwt.decode(token, keys, registry=_SIGNATURES).claims
            rules.validate(claims)
        except ExpiredTokenError:
            raise Unauthenticated(_EXPIRED) from None
        except ClaimError as error:
            other_fault = f"The provider's token has no valid claim {brief(error.claim)}."
            raise Unauthenticated(_CLAIM_FAULTS.get(error.claim, other_fault)) from None
        except (JoseError, ValueError, TypeError, AttributeError, RecursionError):
            raise Unauthenticated(
                "The token does not have the signature of this library's provider."
            ) from None
        return claims

    def _identity(self, claims: Document) -> Identity:
        subject = claims["sub"]
        if len(subject) > _SUBJECT_CHARS or not subject.isprintable():
            raise Unauthenticated("The provider's token has no valid claim 'sub'.")
        expires_at = _moment(claims["exp"])
        if expires_at <= now():
            raise Unauthenticated(_EXPIRED)
        return Identity(
            issuer=self._issuer,
            subject=subject,
            label=_label(claims, self._settings.oidc_name_claim),
            groups=_groups(claims.get(self._settings.oidc_groups_claim)),
            issued_at=_moment(claims["iat"]),
            expires_at=expires_at,
        )


def _client_authentication(configuration: Document, has_secret: bool) -> str:
    if not has_secret:
        return "none"
    offered = configuration.get("token_endpoint_auth_methods_supported") or []
    if "client_secret_post" in offered and "client_secret_basic" not in offered:
        return "client_secret_post"
    return "client_secret_basic"


def _user_info(configuration: Document, access_token: str, subject: str) -> Document:
    """Return the claims that the provider keeps out of its ID tokens."""
    url = str(configuration.get("userinfo_endpoint"))
    if not is_private_channel(url):
        return {}
    claims = fetch_json(url, {"Authorization": f"Bearer {access_token}"})
    if claims.get("sub") != subject:
        raise Unauthenticated("The provider has described someone other than who signed in.")
    return claims


def _label(claims: Document, name_claim: str) -> str:
    """Return what to call a person. Anyone can type in another's address, so an unverified one does not count."""
    label = claims.get(name_claim)
    is_unverified = name_claim == "email" and claims.get("email_verified") not in (True, "true")
    if is_unverified or not label or not isinstance(label, str):
        return str(claims["sub"])
    return label


def _groups(claim: object) -> list[str] | None:
    if isinstance(claim, str):
        return [claim]
    if isinstance(claim, list):
        return [group for group in claim if isinstance(group, str)]
    return None


def _moment(seconds: float) -> dt.datetime:
    try:
        return dt.datetime.fromtimestamp(seconds, dt.UTC)
    except (OverflowError, OSError, ValueError):
        raise Unauthenticated("The provider's token holds a time that is out of range.") from None
