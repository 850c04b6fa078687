"""A small OpenID Connect provider on 127.0.0.1. It checks the client's secret, its address and PKCE."""

import base64
import json
import secrets
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT, SECRET = "recon", "the-client-secret"
FORM = '<link rel="icon" href="data:,"><form method="post"><label>Email <input name="email"></label><button>Authorize'


@cache
def key(name="published"):
    return RSAKey.generate_key(2048, {"kid": "one"})


class Provider(ThreadingHTTPServer):
    """Whoever types an email is logged in as it. `claims` changes the next tokens, where None takes a claim out."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.claims, self.signing_key, self.codes, self.tokens = {}, key(), {}, {}
        self.user_info = {}  # changes what its endpoint says, as `claims` does the tokens

    @property
    def environment(self):
        settings = {"ISSUER": self.url, "CLIENT_ID": CLIENT, "CLIENT_SECRET": SECRET, "NAME": "Company login"}
        return {f"RECON_OIDC_{name}": value for name, value in settings.items()}


@contextmanager
def providing():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.url
        match urlsplit(self.path).path:
            case "/.well-known/openid-configuration":
                places = {f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token", "userinfo")}
                algorithms = {"id_token_signing_alg_values_supported": ["RS256"]}
                self._answer({"issuer": url, "jwks_uri": f"{url}/keys", **places, **algorithms})
            case "/keys":
                self._answer({"keys": [key().as_dict(private=False)]})
            case "/userinfo":
                self._answer(self.server.tokens[self.headers["Authorization"].split()[1]])
            case _:
                self._answer(FORM)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            self._token(form)
            return
        asked, code = dict(parse_qsl(urlsplit(self.path).query)), secrets.token_hex()
        self.server.codes[code] = asked | form
        self._answer("", 303, Location=f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}")

    def _token(self, form):
        asked = self.server.codes.pop(form["code"], None)
        if not (
            asked
            and self.headers["Authorization"] == f"Basic {base64.b64encode(f'{CLIENT}:{SECRET}'.encode()).decode()}"
            and form["redirect_uri"] == asked["redirect_uri"]
            and create_s256_code_challenge(form["code_verifier"]) == asked["code_challenge"]
        ):
            self._answer({"error": "invalid_grant"}, 400)
            return
        now, access = int(time.time()), secrets.token_hex()
        person = {"sub": f"id-of-{asked['email']}", "email": asked["email"], "email_verified": True, "name": "Newcomer"}
        claims = {"iss": self.server.url, "aud": CLIENT, "iat": now, "exp": now + 3600, "nonce": asked["nonce"]}
        claims = {name: value for name, value in (claims | person | self.server.claims).items() if value is not None}
        self.server.tokens[access] = {
            name: own for name, own in (person | self.server.user_info).items() if own is not None
        }
        signed = jwt.encode({"alg": "RS256", "kid": "one"}, claims, self.server.signing_key)
        self._answer({"access_token": access, "token_type": "Bearer", "id_token": signed})

    def _answer(self, body, status=200, **headers):
        self.send_response(status)
        kind = "text/html" if isinstance(body, str) else "application/json"
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass
