"""Find the main characters in photographs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from maincharacter.errors import MainCharacterError
from maincharacter.version import __version__

if TYPE_CHECKING:
    from maincharacter.api import recognize as recognize
    from maincharacter.engine import Engine as Engine
    from maincharacter.evaluation.accuracy import evaluate as evaluate
    from maincharacter.evaluation.agreement import agreement as agreement
    from maincharacter.evaluation.fitting import fit as fit
    from maincharacter.formats.people import read_people as read_people
    from maincharacter.formats.people import write_people as write_people
    from maincharacter.labels import read_labels as read_labels
    from maincharacter.methods.profile import Profile as Profile
    from maincharacter.table.scoring import rescore as rescore

# Imported on first use, so that `maincharacter --help` loads no numerical library.
_HOMES = {
    "Engine": "engine",
    "Profile": "methods.profile",
    "agreement": "evaluation.agreement",
    "evaluate": "evaluation.accuracy",
    "fit": "evaluation.fitting",
    "read_labels": "labels",
    "read_people": "formats.people",
    "recognize": "api",
    "rescore": "table.scoring",
    "write_people": "formats.people",
}
__all__ = ["MainCharacterError", "__version__"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'maincharacter' has no attribute {name!r}")
    return getattr(import_module(f"maincharacter.{_HOMES[name]}"), name)
