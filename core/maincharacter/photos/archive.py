"""Where the photos are: listed on one machine, and read on any.

A URL can hold credentials, and libraries quote it in their errors. So no message here has the URL
as it was given, or a library's own words.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol
from urllib.parse import quote, unquote

from maincharacter.base.extras import require_extra
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.photos.finding import (
    Listing,
    Source,
    absolute,
    common_folder,
    is_url,
    photos_below,
    printable,
    walk,
)
from maincharacter.photos.kinds import Skipped, is_photo_name
from maincharacter.photos.pixels import MAX_FILE_BYTES, check_file_size
from maincharacter.photos.web import listing_of

_MAX_DEPTH = 64  # a web server can serve a folder that links to itself


class Archive(Protocol):
    """`str` of an archive is safe to show. `threads` per core hide the wait for its files."""

    threads: int
    skipped: Skipped  # by the last call of `photos`

    def photos(self) -> Iterator[tuple[str, str]]:
        """The name of each photo, and the key that `source` takes."""

    def source(self, name: str, key: str) -> Source: ...

    def check(self) -> None:
        """Refuse a machine that cannot reach the archive, where every photo would fail."""


def open_archive(paths: Sequence[str]) -> Archive:
    paths = [_file_of(path) if path[:7].lower() == "file://" else path for path in paths]
    if not any(map(is_url, paths)):
        return _Folders(paths)
    if len(paths) > 1:
        raise MainCharacterError("a URL must be the only PATH; name the folder that holds them all")
    require_extra("ray", "fsspec")
    return _Url(paths[0])


def _file_of(url: str) -> str:
    from urllib.request import url2pathname

    path = re.sub(r"(?i)^file://(localhost(?=/))?", "", url)
    is_share = os.name == "nt" and not re.match(r"/|[A-Za-z]:", path)
    return url2pathname(f"//{path}" if is_share else path)


def without_credentials(url: str) -> str:
    """A URL, or a chain of them, without user, password and query."""
    if "@" in url.partition("?")[2]:  # no telling whether a password ends there, or a query goes on
        return f"{url.partition('://')[0]}://"
    return re.sub(r"(?s)(?<=://).*@", "", url).partition("?")[0]


class _Folders:
    threads = 1

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = absolute(paths)
        self._root = common_folder(self._paths)
        self.skipped = Skipped()

    def __str__(self) -> str:
        return ", ".join(map(str, self._paths))

    def photos(self) -> Iterator[tuple[str, str]]:
        self.skipped = Skipped()
        keys = photos_below(self._root, self._paths, self.skipped)
        return ((printable(key), key) for key in keys)

    def source(self, name: str, key: str) -> Source:
        return Source(name, self._root / key)

    def check(self) -> None:
        if not self._root.is_dir():
            raise MainCharacterError(f"{self._root}: no such folder; share it under this path")


class _Url:
    threads = 4

    def __init__(self, url: str) -> None:
        self._url, self.skipped = url, Skipped()

    def __str__(self) -> str:
        return without_credentials(self._url)

    def photos(self) -> Iterator[tuple[str, str]]:
        files, root = self._open()
        self.skipped = Skipped()
        last = self._url.partition("::")[0].partition("?")[0].rpartition("/")[2]
        if is_photo_name(last):
            yield printable(unquote(last, errors="surrogateescape") if _is_web(files) else last), ""
        else:
            for key in walk(partial(self._listing, files, root), self.skipped):
                yield printable(key), key

    def source(self, name: str, key: str) -> Source:
        return Source(name, partial(self._read, key))

    def check(self) -> None:
        files, root = self._open()
        with _naming_failures(MainCharacterError, f"{self}: cannot open"):
            files.info(root)

    def _open(self) -> tuple[Any, str]:
        from fsspec import url_to_fs

        with _naming_failures(MainCharacterError, f"{self}: cannot open"):
            return url_to_fs(self._url)  # fsspec keeps one connection for each thread

    def _listing(self, files: Any, root: str, below: str) -> Listing:
        folder = _address(files, root, below)
        if below.count("/") > _MAX_DEPTH:
            raise MainCharacterError(f"{self}: has more than {_MAX_DEPTH} levels of folders")
        with _naming_failures(MainCharacterError, f"{_join(str(self), below)}: cannot list"):
            if _is_web(files):  # fsspec's own listing misreads many links
                return listing_of(files.cat_file(folder), folder)
            listing = {
                entry["name"].removeprefix(_join(folder, "")).strip("/"): entry["type"]
                for entry in files.ls(folder, detail=True)
            }
            files.invalidate_cache()
        # The folder itself may be listed too.
        return {
            name: kind == "directory" for name, kind in listing.items() if name and "/" not in name
        }

    def _read(self, key: str) -> bytes:
        with _naming_failures(UnreadablePhoto, "cannot fetch"):
            files, root = self._open()
            address = _address(files, root, key) if key else root
            data = files.cat_file(address, start=0, end=MAX_FILE_BYTES + 1)
        check_file_size(len(data))
        return data


def _is_web(files: Any) -> bool:
    return "https" in files.protocol


def _address(files: Any, root: str, key: str) -> str:
    if not _is_web(files):
        return _join(root, key)
    folder, mark, query = root.partition("?")
    return _join(folder, quote(key, errors="surrogateescape")) + mark + query


def _join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if folder else name


@contextmanager
def _naming_failures(kind: type[MainCharacterError], what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each storage library has errors of its own
        raise kind(f"{what}: {_cause(error)}") from None


def _cause(error: BaseException) -> str:
    # These two come before any contact, and name the package to install or the unknown protocol.
    if isinstance(error, ImportError) or str(error).startswith("Protocol not known"):
        return str(error)
    for one in (error, error.__cause__, error.__context__):
        if isinstance(status := getattr(one, "status", None), int):
            return f"HTTP {status}"
        if isinstance(one, OSError) and one.errno and one.errno > 0:
            return os.strerror(one.errno)
    return type(error).__name__
