"""Who may call the backend, and how much they may send."""

import secrets
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from maincharacter.errors import MainCharacterError
from maincharacter_labelstudio.client.connection import basic_authorization
from maincharacter_labelstudio.client.network import is_loopback
from maincharacter_labelstudio.settings import BACKEND_USER, PASSWORD_VARIABLE

MAX_BODY_BYTES = 64 << 20


def check_binding(host: str, password: str | None) -> None:
    if not (password or is_loopback(host)):
        raise MainCharacterError(
            f"other machines could reach {host or 'every address'}: set {PASSWORD_VARIABLE} first"
        )
    # Label Studio would send any other character in two different encodings.
    if password and not (password.isascii() and password.isprintable()):
        raise MainCharacterError(f"expected only ASCII characters in {PASSWORD_VARIABLE}")


class Gate:
    """With a password, every call needs it. Without, a web page must not be able to make one."""

    def __init__(self, password: str | None) -> None:
        self._expected = basic_authorization(password).encode() if password else None

    async def __call__(self, request: Request) -> None:
        if self._expected:
            given = request.headers.get("Authorization", "").encode()
            if not secrets.compare_digest(given, self._expected):
                raise HTTPException(
                    401,
                    f"expected the user {BACKEND_USER} and the backend's password",
                    {"WWW-Authenticate": 'Basic realm="maincharacter"'},
                )
        elif not is_loopback(_host_name(request)):  # a page whose name now points at this machine
            raise HTTPException(403, f"set {PASSWORD_VARIABLE} to be called by another name")


async def json_body(request: Request) -> bytes:
    """The body, within the limit. A form on a web page cannot send this content type."""
    if not request.headers.get("Content-Type", "").startswith("application/json"):
        raise HTTPException(415, "expected application/json")
    too_large = HTTPException(
        413, f"larger than the limit of {MAX_BODY_BYTES >> 20} MiB: select fewer tasks, or use push"
    )
    if int(request.headers.get("Content-Length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _host_name(request: Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("Host", "")).hostname or ""
    except ValueError:
        return ""
