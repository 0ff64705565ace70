"""The labelling config: ours, and what we need to know of anyone's."""

from dataclasses import dataclass
from functools import lru_cache

from label_studio_sdk.label_interface.interface import LabelInterface

from maincharacter.base.columns import MAIN, SIDE
from maincharacter.errors import MainCharacterError
from maincharacter.formats.draw import COLOURS
from maincharacter.labels.base import role_of

LABEL_CONFIG = f"""\
<View>
  <Header size="6" value="Who is this photo about? Give every person a box on the head." />
  <RectangleLabels name="role" toName="image" canRotate="false" strokeWidth="2" opacity="0.1">
    <Label value="main" hotkey="1" background="{COLOURS[MAIN]}" />
    <Label value="side" hotkey="2" background="{COLOURS[SIDE]}" />
  </RectangleLabels>
  <Choices name="clarity" toName="image" showInline="true">
    <Choice value="clear" hotkey="3" hint="It is clear who the main characters are" />
    <Choice value="unclear" hotkey="4" hint="Others could well choose otherwise" />
  </Choices>
  <Image name="image" value="$image" zoomControl="true" maxWidth="100%" maxHeight="70vh" />
</View>
"""
INSTRUCTIONS = """\
<p><b>Main characters</b> are the people whom the photo is about: they stand out by size, place,
sharpness, contrast, colour or gaze. There may be several. Everyone else is a <b>side character</b>.
</p>
<ol>
<li>Give every person a box on the head: press 1 for main or 2 for side, then draw.</li>
<li>Boxes that are there already are a program's guess. To relabel one, click it and press 1 or 2.
Delete a box that is not on a person.</li>
<li>Press 3 if it is clear who the main characters are, and 4 if others could well choose otherwise.
</li>
<li>Submit a photo with nobody in it without boxes. Skip only a photo that you cannot judge.</li>
</ol>
"""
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
