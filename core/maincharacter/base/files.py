"""Writing files so that a reader, or a crash, never meets half of one."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from maincharacter.errors import MainCharacterError


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Report a failed write, such as a full disk, with the name of its file."""
    try:
        yield
    except OSError as error:
        raise MainCharacterError(f"{path}: cannot write: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    path = path.resolve() if path.is_symlink() else path
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    with naming_failures(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            if path.exists():
                shutil.copymode(path, scratch)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keep a second run away from `path`. The lock ends with the process, however it ends."""
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with naming_failures(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise MainCharacterError(f"{path}: another run is writing to it") from None
    try:
        yield
    finally:
        lock.release()
