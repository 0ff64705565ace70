"""Methods: from cues to scores and roles. Each is imported only when it is asked for."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from maincharacter.errors import MainCharacterError

if TYPE_CHECKING:
    from maincharacter.methods.base import Method

DEFAULT_METHOD = "learned"
_HOMES = {
    "learned": ("learned", "METHOD"),
    "accurate": ("accurate", "METHOD"),
    "paper": ("paper", "METHOD"),
    "affect": ("affect", "METHOD"),
    "center": ("baselines", "CENTER"),
    "saliency": ("baselines", "SALIENCY"),
    "largest": ("baselines", "LARGEST"),
}
METHODS = tuple(_HOMES)


def method_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, as `cues_for` takes them."""
    return (given,) if isinstance(given, str) else tuple(given)


def get_method(name: str) -> "Method":
    if name not in METHODS:
        raise MainCharacterError(f"expected a method from {', '.join(METHODS)}, got {name!r}")
    module, attribute = _HOMES[name]
    return getattr(import_module(f"maincharacter.methods.{module}"), attribute)
