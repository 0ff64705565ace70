"""Writing files so that a reader, or a crash, never meets half of one."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    with naming_failures(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
