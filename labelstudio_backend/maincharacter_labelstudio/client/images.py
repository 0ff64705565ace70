"""Fetching the image that a task names. Task data is untrusted: anyone may have imported it."""

import base64
import os
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

import httpcore
import httpx
import platformdirs

from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.labels.label_studio import Json, own_path
from maincharacter.photos import Source
from maincharacter.photos.pixels import open_photo
from maincharacter.version import __version__
from maincharacter_labelstudio.client.network import (
    GuardedNetwork,
    host_and_port,
    time_limit,
)
from maincharacter_labelstudio.client.retries import patiently
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.settings import DATA_VARIABLE

MAX_IMAGE_BYTES = 100 << 20
MAX_SECONDS = 30.0
MAX_REDIRECTS = 5
UPLOADS = "/data/upload/"
_RETRY_SHARE = 0.25  # of an image's time

_CLOUD = ("s3://", "gs://", "azure-blob://", "azure-spi://")
# The paths of Label Studio that serve images, and so the only ones that get the token.
_MEDIA = re.compile(
    r"/(data/upload/|data/local-files|storage-data/uploaded|(tasks|projects)/\d+/(resolve|presign))"
)
_UPLOAD = re.compile(UPLOADS + r"([0-9]+/\w[-\w.]*)")  # no way out of the folder
_TRANSPORT_ERRORS = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.UnsupportedProtocol,
    httpx.InvalidURL,
    OSError,
    ValueError,
)


class Images:
    """Fetches uploads, local files and cloud storage through Label Studio, and the rest itself.

    Args:
        allowed_hosts: `host` or `host:port` of private servers, besides Label Studio.
        uploads: Label Studio's `media/upload` folder, to read uploads without asking it. By
            default it is looked for where a Label Studio on this machine keeps it.
    """

    def __init__(
        self,
        studio: Studio,
        allowed_hosts: Collection[str] = (),
        uploads: Path | None = None,
        max_bytes: int = MAX_IMAGE_BYTES,
        max_seconds: float = MAX_SECONDS,
    ) -> None:
        self.studio, self._max_bytes, self._max_seconds = studio, max_bytes, max_seconds
        if uploads and not uploads.is_dir():
            raise MainCharacterError(f"{uploads}: no such folder")
        self._home = httpx.URL(studio.url + "/")
        self._uploads = uploads or (_usual_uploads() if studio.is_local else None)
        port = self._home.port or {"http": 80, "https": 443}[self._home.scheme]
        self._pool = httpcore.ConnectionPool(
            ssl_context=httpx.create_ssl_context(),
            max_connections=None,
            max_keepalive_connections=32,
            keepalive_expiry=2,
            network_backend=GuardedNetwork([*allowed_hosts, host_and_port(self._home.host, port)]),
        )

    def of_task(self, task: Json, key: str) -> Source:
        """The image under `key` in a task's data, if the editor shows it as we see it."""
        if not isinstance(reference := task["data"].get(key), str):
            raise UnreadablePhoto(f"its data has no image under {key!r}")
        source = Source(str(task["id"]), self.fetch(reference, task["id"]))
        with open_photo(source) as photo:
            if photo.format == "WEBP" and photo.orientation > 1:
                raise UnreadablePhoto(
                    "a WebP with EXIF rotation, which the editor shows unrotated, so boxes would "
                    "be misplaced; import a JPEG copy, as setup does"
                )
        return source

    def fetch(self, reference: str, task_id: int) -> bytes:
        """The image's file. Raises `UnreadablePhoto` with the cause."""
        reference = own_path(reference)
        try:
            if reference.startswith("data:"):
                self._check_size(len(reference) * 3 // 4)
                return _decode_data_uri(reference)
            if file := self._uploaded_file(reference):
                self._check_size(file.stat().st_size)
                return file.read_bytes()
            with time_limit(self._max_seconds):
                return self._download(self._locate(reference, task_id))
        except _TRANSPORT_ERRORS as error:
            raise UnreadablePhoto(f"cannot fetch the image: {error}") from None

    def _uploaded_file(self, reference: str) -> Path | None:
        found = _UPLOAD.fullmatch(unquote(reference))
        file = self._uploads / found[1] if self._uploads and found else None
        return file if file and os.access(file, os.R_OK) and file.is_file() else None

    def _locate(self, reference: str, task_id: int) -> httpx.URL:
        if reference.startswith(_CLOUD):
            encoded = base64.urlsafe_b64encode(reference.encode()).decode()
            reference = f"/tasks/{task_id}/resolve/?fileuri={encoded}"
        if _MEDIA.match(reference) or reference.startswith("/static/"):
            return httpx.URL(self.studio.url + reference)
        if re.match(r"https?://", reference, re.IGNORECASE):
            return httpx.URL(reference)
        raise UnreadablePhoto(
            "expected an upload, a local-files path, or a cloud, http or data URI; "
            "other files on this machine are never read"
        )

    def _download(self, url: httpx.URL) -> bytes:
        token = self.studio.authorization() if self._serves_media(url) else None
        answer = self._get(url, token)
        if answer.status_code == 401 and token and token.startswith("Bearer"):
            answer = self._get(url, self.studio.authorization(renew=True))
        for _ in range(MAX_REDIRECTS):
            if not answer.has_redirect_location:
                break
            url = url.join(answer.headers["Location"])
            answer = self._get(url, None)
        if answer.has_redirect_location:
            raise UnreadablePhoto(f"more than the limit of {MAX_REDIRECTS} redirects")
        if (status := answer.status_code) != 200:
            raise UnreadablePhoto(f"{url.host} answered {status}{self._hint(url, status)}")
        return answer.content

    def _serves_media(self, url: httpx.URL) -> bool:
        home, path = self._home, unquote(url.path)
        return (
            (url.scheme, url.netloc) == (home.scheme, home.netloc)
            and path.startswith(home.path)
            and _MEDIA.match(path, len(home.path) - 1) is not None
            and ".." not in re.split(r"[/\\]", path)
        )

    def _get(self, url: httpx.URL, token: str | None) -> httpx.Response:
        return patiently(partial(self._get_once, url, token), self._max_seconds * _RETRY_SHARE)

    def _get_once(self, url: httpx.URL, token: str | None) -> httpx.Response:
        """Only a success has a body, which is never decompressed."""
        target = httpcore.URL(
            scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
        )
        headers = {
            "Host": url.netloc.decode(),
            "User-Agent": f"maincharacter/{__version__}",
            "Accept-Encoding": "identity",
        } | ({"Authorization": token} if token else {})
        with self._pool.stream("GET", target, headers=list(headers.items())) as response:
            answer = httpx.Response(response.status, headers=response.headers)
            if response.status != 200:
                return answer
            self._check_size(int(answer.headers.get("Content-Length", 0)))
            chunks, size = [], 0
            for chunk in response.iter_stream():
                self._check_size(size := size + len(chunk))
                chunks.append(chunk)
            return httpx.Response(200, content=b"".join(chunks))

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise UnreadablePhoto(f"larger than the limit of {self._max_bytes / 2**20:g} MiB")

    def _hint(self, url: httpx.URL, status: int) -> str:
        if "/data/local-files" in url.path and status in (403, 404):
            return (
                "; local files need LOCAL_FILES_SERVING_ENABLED and a storage of the project "
                "that holds the file"
            )
        if status == 401 and self._serves_media(url):
            return "; it refuses the token"
        return ""


def _usual_uploads() -> Path:
    """Uploads have random names, so a file of that name there is the very one."""
    data = os.environ.get(DATA_VARIABLE) or platformdirs.user_data_dir("label-studio")
    return Path(data, "media", "upload")


def _decode_data_uri(uri: str) -> bytes:
    head, _, content = uri.partition(",")
    data = unquote_to_bytes(content)
    return base64.b64decode(data) if head.endswith(";base64") else data
