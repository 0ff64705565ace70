"""The Label Studio backend: pre-annotate, correct, bring the labels back, refit."""

from importlib.util import find_spec

from maincharacter.errors import MainCharacterError


def require_extra() -> None:
    """Call this before importing the package's other modules, for a message that helps."""
    if not all(map(find_spec, ("label_studio_sdk", "fastapi", "uvicorn"))):
        raise MainCharacterError(
            'this needs the label-studio extra: in the checkout, pip install ".[label-studio]"'
        )
