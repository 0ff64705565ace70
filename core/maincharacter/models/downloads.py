"""Published model files: found in the models folder or downloaded, and always checked."""

import hashlib
import os
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from maincharacter.base.files import replacing
from maincharacter.errors import MainCharacterError, WeightsUnavailable

HUB = "https://huggingface.co"
_TIMEOUTS = (5, 30)  # seconds to connect, and between two pieces of the answer
_FIRST_WAIT = 1.0  # seconds; it doubles with each retry
# A server in trouble gets 15 seconds. A machine that may simply be offline waits only 3.
_RETRIES_IN_TROUBLE, _RETRIES_OUT_OF_REACH = 4, 2


class _Failure(NamedTuple):
    cause: str
    retries: int = 0


def models_folder() -> Path:
    if folder := os.environ.get("MAINCHARACTER_MODELS"):
        return Path(folder).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("maincharacter")


def file_sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MainCharacterError(f"{path}: {error.strerror}") from error


def published_file(name: str, sha256: str, urls: Sequence[str]) -> Path:
    """`name` in the models folder, downloaded from one of `urls` if it is not there."""
    path = models_folder() / name
    if path.exists():
        return _checked(path, sha256)
    if causes := _download(path, sha256, urls):
        raise WeightsUnavailable(
            f"{name} is not in {path.parent} and cannot be downloaded ({'; '.join(causes)}). "
            f"Get it from {urls[0]} and save it as {path}, or name another folder in "
            "MAINCHARACTER_MODELS."
        )
    return path


def hub_file(repository: str, revision: str, file: str, sha256: str, name: str) -> Path:
    """A `published_file` from Hugging Face. A copy in that hub's own cache saves the download."""
    cached = _hub_cache() / f"models--{repository.replace('/', '--')}/snapshots/{revision}/{file}"
    if not (models_folder() / name).exists() and cached.exists():
        return _checked(cached, sha256)
    return published_file(name, sha256, [f"{HUB}/{repository}/resolve/{revision}/{file}"])


def _hub_cache() -> Path:
    home = (
        os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME', '~/.cache')}/huggingface"
    )
    return Path(os.environ.get("HF_HUB_CACHE") or f"{home}/hub").expanduser()


def _checked(path: Path, sha256: str) -> Path:
    if file_sha256(path) != sha256:
        raise MainCharacterError(
            f"{path}: damaged, or not the official file (its SHA-256 differs). Delete it to "
            "download it again."
        )
    return path


def _download(path: Path, sha256: str, urls: Sequence[str]) -> list[str]:
    """Why the file did not arrive; empty if it did."""
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        return ["HF_HUB_OFFLINE is set"]
    if mirror := os.environ.get("HF_ENDPOINT", "").rstrip("/"):
        mirrored = [mirror + url.removeprefix(HUB) for url in urls if url.startswith(f"{HUB}/")]
        urls = [*mirrored, *(url for url in urls if not url.startswith(f"{HUB}/"))]
    failures: dict[str, _Failure] = {}
    for retry in count():
        for url in urls:
            try:
                _fetch(url, path, sha256)
                return []
            except (MainCharacterError, ValueError) as error:
                failures[url] = _failure(error.__cause__ or error)
        if not (urls := [url for url in urls if failures[url].retries > retry]):
            break
        time.sleep(_FIRST_WAIT * 2**retry)
    return list(dict.fromkeys(failure.cause for failure in failures.values()))


def _fetch(url: str, path: Path, sha256: str) -> None:
    import requests
    from tqdm import tqdm

    with replacing(path) as scratch, requests.get(url, stream=True, timeout=_TIMEOUTS) as response:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        with (
            scratch.open("wb") as file,
            tqdm.wrapattr(file, "write", size, desc=path.name, disable=None) as counted,
        ):
            for piece in response.iter_content(1 << 20):
                counted.write(piece)
        if file_sha256(scratch) != sha256:
            raise WeightsUnavailable("the file that came has the wrong SHA-256")


def _failure(error: BaseException) -> _Failure:
    """In our own words, since those of requests can hold a proxy's password."""
    from requests import exceptions
    from urllib3.exceptions import ProtocolError, ReadTimeoutError

    match error, *error.args[:1]:
        case exceptions.HTTPError(response=response), *_ if response is not None:
            passing = response.status_code in (408, 429) or response.status_code >= 500
            return _Failure(f"HTTP {response.status_code}", _RETRIES_IN_TROUBLE if passing else 0)
        case exceptions.SSLError(), *_ if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return _Failure(
                "the server's certificate is not trusted; if your network has an authority of its "
                "own, name its file in REQUESTS_CA_BUNDLE"
            )
        case exceptions.SSLError(), *_:
            return _Failure("the secure connection failed", _RETRIES_OUT_OF_REACH)
        case exceptions.ProxyError(), *_:
            return _Failure("the proxy cannot be reached or refuses", _RETRIES_OUT_OF_REACH)
        case exceptions.ConnectTimeout(), *_:
            return _Failure("no connection")  # it has been waited for already
        case _, ReadTimeoutError():
            return _Failure("the server stopped answering", 1)
        case _, ProtocolError():
            return _Failure("the download was cut short", _RETRIES_IN_TROUBLE)
        case exceptions.ConnectionError(), *_:
            return _Failure("no connection", _RETRIES_OUT_OF_REACH)
        case ValueError(), *_:
            return _Failure("the address of the proxy, or HF_ENDPOINT, cannot be used")
        case exceptions.RequestException(), *_:
            return _Failure(type(error).__name__)
    return _Failure(getattr(error, "strerror", None) or str(error))
