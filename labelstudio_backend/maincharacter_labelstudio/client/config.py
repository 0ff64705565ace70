"""What we need to know of anyone's labelling config."""

from dataclasses import dataclass
from functools import lru_cache

from label_studio_sdk.label_interface.interface import LabelInterface

from maincharacter.base.columns import MAIN, SIDE
from maincharacter.errors import MainCharacterError
from maincharacter.labels.base import role_of

MAX_CONFIG_CHARACTERS = 1 << 18


@dataclass(frozen=True)
class Layout:
    """The names in a project's config. `labels` gives the label that each role has there."""

    control: str
    image: str
    data_key: str
    labels: dict[str, str]


@lru_cache(maxsize=64)
def read_layout(config: str) -> Layout:
    """The first `RectangleLabels` that has both roles."""
    if len(config) > MAX_CONFIG_CHARACTERS or "<!DOCTYPE" in config:
        raise _misfit(f"it has a DOCTYPE, or over {MAX_CONFIG_CHARACTERS} characters")
    try:
        controls = [tag for tag in LabelInterface(config).controls if tag.tag == "RectangleLabels"]
    except Exception as error:  # the SDK raises many kinds on a broken config
        raise _misfit(f"it cannot be read: {error}") from error
    problem = "it has no <RectangleLabels>"
    for control in controls:
        labels = {
            role: label
            for label, tag in reversed((control.labels_attrs or {}).items())
            for name in (
                tag.attr.get("value", ""),
                *tag.attr.get("predicted_values", "").split(","),
            )
            if (role := role_of(name))
        }
        images = [tag for tag in control.objects or () if tag.tag == "Image"]
        if missing := [role for role in (MAIN, SIDE) if role not in labels]:
            problem = (
                f'<RectangleLabels name="{control.name}"> has no label {" or ".join(missing)}. '
                f'Add it, or give one of your labels predicted_values="{missing[0]}"'
            )
        elif not images or not images[0].attr.get("value", "").startswith("$"):
            problem = f'the toName of "{control.name}" is not an <Image value="$...">'
        else:
            return Layout(control.name, images[0].name, images[0].value_name, labels)
    raise _misfit(problem)


def _misfit(problem: str) -> MainCharacterError:
    return MainCharacterError(f"the labelling config does not fit: {problem}")
