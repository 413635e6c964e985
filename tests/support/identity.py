"""An OpenID Connect provider on loopback. Whoever is `at_the_keyboard` has signed in to it."""

import base64
import json
import secrets
import ssl
import subprocess
import time
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

from support.apiserver import certificate

CLIENT, SECRET = "kubernetes", "the-clients-secret"


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class IdentityProvider(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.at_the_keyboard, self._codes = f"https://127.0.0.1:{self.server_port}", {}, {}
        self.certificate, self._key = certificate(folder)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, self._key)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def api_server_flags(self):
        settings = {
            "issuer-url": self.url,
            "client-id": CLIENT,
            "ca-file": self.certificate,
            "username-claim": "email",
            "groups-claim": "groups",
            "required-claim": "hd=example.org",
        }
        return [f"--oidc-{name}={value}" for name, value in settings.items()]

    def id_token(self, **claims):
        now = int(time.time())
        usual = {"iss": self.url, "aud": CLIENT, "sub": claims["email"], "email_verified": True, "exp": now + 600}
        parts = {"alg": "RS256", "kid": "one"}, usual | {"hd": "example.org"} | claims
        signed = ".".join(encoded(json.dumps(part).encode()) for part in parts)
        signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", self._key], input=signed.encode())
        return f"{signed}.{encoded(signature)}"

    def answer(self, path, fields, authorization):
        """Gives a document, or the address to send the browser to. None refuses."""
        match path:
            case "/.well-known/openid-configuration":
                paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
                return {"issuer": self.url} | {key: f"{self.url}/{value}" for key, value in paths.items()}
            case "/keys":
                printed = subprocess.check_output(["openssl", "rsa", "-in", self._key, "-noout", "-modulus"], text=True)
                modulus = encoded(bytes.fromhex(printed.partition("=")[2].strip()))
                return {"keys": [{"kty": "RSA", "alg": "RS256", "use": "sig", "kid": "one", "n": modulus, "e": "AQAB"}]}
            case "/authorize":
                code = secrets.token_hex()
                self._codes[code] = fields["code_challenge"], self.at_the_keyboard | {"nonce": fields["nonce"]}
                return f"{fields['redirect_uri']}?{urlencode({'code': code, 'state': fields['state']})}"
            case "/token" if authorization == "Basic " + base64.b64encode(f"{CLIENT}:{SECRET}".encode()).decode():
                if fields["grant_type"] == "refresh_token":
                    return self._tokens(self.at_the_keyboard)
                challenge, claims = self._codes.pop(fields["code"])
                if challenge == encoded(sha256(fields["code_verifier"].encode()).digest()):
                    return self._tokens(claims)

    def _tokens(self, claims):
        opaque = {"access_token": "opaque", "refresh_token": "opaque"}
        return opaque | {"token_type": "Bearer", "expires_in": 600, "id_token": self.id_token(**claims)}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, form = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        answer = self.server.answer(address.path, dict(parse_qsl(address.query or form)), self.headers["Authorization"])
        self.send_response({str: 302, dict: 200}.get(type(answer), 400))
        self.send_header(*(("Location", answer) if isinstance(answer, str) else ("Content-Type", "application/json")))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
