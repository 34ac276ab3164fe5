"""A real OpenID provider on loopback: oidc-provider-mock, with the PKCE check that it lacks."""

import base64
import hashlib
import threading
import time
import warnings
from collections import Counter
from contextlib import contextmanager

import flask
import httpx2
import jinja2
from joserfc import jwt
from joserfc.jwk import RSAKey
from werkzeug.serving import make_server

with warnings.catch_warnings(record=True):
    # It uses a part of Authlib that is deprecated.
    warnings.simplefilter("always")
    import oidc_provider_mock
    from authlib.jose import RSAKey as ProviderKey

CLIENT_ID = "functionz"
ROLES = "staff=caller, platform=admin, leads=reviewer, compliance=auditor"
# The provider's own layout loads a style sheet from a CDN.
_LAYOUT = '<!doctype html><meta name="viewport" content="width=device-width"><main>{% block content %}{% endblock %}'


class OpenIdProvider:
    """`id_token_changes` holds claims that it gets wrong, and `hits` counts the requests for each path."""

    def __init__(self):
        app = oidc_provider_mock.app(require_nonce=True)
        app.jinja_loader = jinja2.ChoiceLoader([jinja2.DictLoader({"_base.html": _LAYOUT}), app.jinja_loader])
        app.before_request(self._before_request)
        app.after_request(self._change_id_token)
        with app.test_request_context():
            self.hits = Counter()
            app.preprocess_request()
            self._storage = flask.g.oidc_provider_mock_storage
        self.server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.id_token_changes = {}
        self.is_down = False
        self._challenge = None
        self._take_key()

    def configure(self, monkeypatch):
        """Have the libraries that are opened from now on use this provider, and forget what earlier tests did."""
        self.id_token_changes = {}
        self.is_down = False
        self.hits.clear()
        monkeypatch.setenv("FUNCTIONZ_OIDC_ISSUER", self.url)
        monkeypatch.setenv("FUNCTIONZ_OIDC_CLIENT_ID", CLIENT_ID)
        monkeypatch.setenv("FUNCTIONZ_OIDC_CLIENT_SECRET", "the client's secret")
        monkeypatch.setenv("FUNCTIONZ_OIDC_ROLES", ROLES)

    def add_user(self, subject, *groups, **claims):
        claims = {"email": f"{subject}@example.com", "email_verified": True, "groups": groups, **claims}
        self._storage.store_user(oidc_provider_mock.User(sub=subject, claims=claims))

    def authorize(self, url, subject):
        """Fill in the provider's form, and return the address to which it sends the browser."""
        with httpx2.Client(trust_env=False, verify=False) as client:
            return client.post(url, data={"sub": subject}).headers["location"]

    def access_token(self, subject, *groups, age=0, key=None, **claims):
        """A JWT access token under the provider's key. Those that the provider hands out itself are opaque."""
        issued_at = int(time.time()) - age
        usual = {"iss": self.url, "aud": CLIENT_ID, "sub": subject, "iat": issued_at, "exp": issued_at + 600}
        return self._sign({**usual, "groups": groups, **claims}, key or self.key, "at+jwt")

    def rotate_key(self):
        self._storage.jwk = ProviderKey.generate_key(is_private=True)
        self._take_key()

    def _take_key(self):
        self.key = RSAKey.import_key(self._storage.jwk.as_dict(is_private=True))

    def _sign(self, claims, key, kind):
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode({"alg": "RS256", "kid": key.kid, "typ": kind}, present, key)

    def _before_request(self):
        request = flask.request
        self.hits[request.path] += 1
        if request.path == "/oauth2/authorize":
            self._challenge = (request.args["code_challenge_method"], request.args["code_challenge"])
        if request.path == "/oauth2/token":
            digest = hashlib.sha256(request.form["code_verifier"].encode()).digest()
            if self._challenge != ("S256", base64.urlsafe_b64encode(digest).decode().rstrip("=")):
                return {"error": "invalid_grant"}, 400
        if request.path != "/" and self.is_down:
            return "Down for maintenance", 503
        return None

    def _change_id_token(self, response):
        if self.id_token_changes and flask.request.path == "/oauth2/token" and response.status_code == 200:
            issued = response.get_json()
            claims = jwt.decode(issued["id_token"], self.key).claims | self.id_token_changes
            return flask.jsonify(issued | {"id_token": self._sign(claims, self.key, "JWT")})
        return response


@contextmanager
def running_provider():
    provider = OpenIdProvider()
    thread = threading.Thread(target=provider.server.serve_forever, args=[0.02])
    thread.start()
    try:
        yield provider
    finally:
        provider.server.shutdown()
        thread.join()
