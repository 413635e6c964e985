"""One request to a hook. Its address may hold a secret, and its answer may repeat that, so no error quotes either."""

import os
import socket
import ssl
from http.client import HTTPException
from urllib import request
from urllib.error import URLError

from ...events.errors import QueuewhyError
from .config import Hook
from .messages import Message, body_for

_PATIENCE_SECONDS = 10
_ABOUT_THE_MESSAGE = 400, 413, 422


class Undelivered(QueuewhyError):
    """With `is_final`, the receiver has refused this very message, and would again."""

    def __init__(self, problem: str, is_final: bool = False, retry_after: int = 0) -> None:
        super().__init__(problem)
        self.is_final, self.retry_after = is_final, retry_after


def post(hook: Hook, message: Message) -> None:
    body = body_for(hook, message)
    headers = {name: value.get_secret_value() for name, value in hook.headers.items()}
    headers = {"User-Agent": "queuewhy", **headers, "Content-Type": body.content_type}
    opener = request.OpenerDirector()  # Unlike the usual one, it follows no redirect.
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    try:
        asked = request.Request(hook.url.get_secret_value(), body.content, headers)
        with opener.open(asked, timeout=_PATIENCE_SECONDS) as response:
            status, retry_after = response.status, response.headers.get("Retry-After", "")
    except (OSError, HTTPException, ValueError) as error:
        raise Undelivered(_in_words(error.reason if isinstance(error, URLError) else error)) from None
    if 300 <= status < 400:
        raise Undelivered(f"It answered {status}, and redirects are not followed.")
    if not 200 <= status < 300:
        seconds = int(retry_after[:6]) if retry_after.isdecimal() else 0
        raise Undelivered(f"It answered {status}.", status in _ABOUT_THE_MESSAGE, seconds)


def _in_words(error: object) -> str:
    match error:
        case TimeoutError():
            return f"It did not answer within {_PATIENCE_SECONDS} seconds."
        case socket.gaierror():
            return "Its host's name cannot be resolved."
        case ssl.SSLCertVerificationError():
            return "Its certificate is not trusted, has expired, or is for another name."
        case ssl.SSLError():
            return "No TLS connection could be made with it."
        case OSError(errno=int(number)):
            return f"It cannot be reached: {os.strerror(number)}."
        case _:
            return "It, or a proxy before it, gave no proper answer."
