"""Naming the extra that a feature needs."""

from importlib.util import find_spec

from maincharacter.errors import MainCharacterError


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MainCharacterError(
            f'this needs the {extra} extra: in the checkout, pip install ".[{extra}]"'
        )
