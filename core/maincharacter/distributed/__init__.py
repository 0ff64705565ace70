"""Archives: photos from a folder or a URL to Parquet parts, on one machine or on a Ray cluster."""

from importlib.util import find_spec

from maincharacter.errors import MainCharacterError


def require_extra(module: str) -> None:
    if not find_spec(module):
        raise MainCharacterError('this needs the ray extra: in the checkout, pip install ".[ray]"')
