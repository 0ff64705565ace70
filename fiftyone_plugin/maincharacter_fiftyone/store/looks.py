"""How results look in the App, and what its Annotate tab offers. The user's own set-up stays."""

from collections.abc import Iterable, Mapping
from typing import Any

import fiftyone as fo

from maincharacter.base.columns import MAIN, SIDE
from maincharacter.cues import coding
from maincharacter.cues.expression import EXPRESSIONS
from maincharacter.detectors.base import KEYPOINTS
from maincharacter.formats.draw import COLOURS
from maincharacter_fiftyone.store.fields import PER_PHOTO, Fields

LABELLED = {MAIN: "#2979ff", SIDE: "#b0bec5"}  # people's labels, told from the results at a glance
_LIMBS = ("ear eye", "shoulder elbow wrist", "shoulder hip knee ankle")
_OUR_VALUES = {name: variable.values for name, variable in coding.VARIABLES.items()}


def set_up(dataset: Any, fields: Fields) -> None:
    """Green and red, a sidebar group, and the schema for correcting."""
    colour(dataset, fields.label)
    config = dataset.app_config
    groups = config.sidebar_groups or fo.DatasetAppConfig.default_sidebar_groups(dataset)
    if all(group.name != fields.label for group in groups):
        ours = [fields.label, *(fields[part] for part in PER_PHOTO)]
        for group in groups:
            group.paths = [path for path in group.paths if path not in ours]
        groups.insert(1, fo.SidebarGroupDocument(name=fields.label, paths=ours))
        config.sidebar_groups = groups
    dataset.save()
    offer(dataset, fields)


def colour(
    dataset: Any, field: str, colours: Mapping[str, str] = COLOURS, by: str = "label"
) -> None:
    config = dataset.app_config
    config.color_scheme = scheme = config.color_scheme or fo.ColorScheme(color_by="value")
    if all(entry["path"] != field for entry in scheme.fields or []):
        values = [{"value": value, "color": code} for value, code in colours.items()]
        entry = {"path": field, "colorByAttribute": by, "valueColors": values}
        scheme.fields = [*(scheme.fields or []), entry]
        dataset.save()


def offer(dataset: Any, fields: Fields, codebook: Mapping[str, Iterable[str]] = {}) -> None:
    """Let the Annotate tab edit roles, our coding variables, and those of a `codebook`."""
    present = dataset.label_schemas.get(fields.label)
    schema = present or {"type": "detections", "component": "radio", "classes": [MAIN, SIDE]}
    listed = {attribute["name"]: attribute for attribute in schema.get("attributes", [])}
    ours = _OUR_VALUES | {"expression": EXPRESSIONS}
    new = {
        name: {"name": name, "type": "str", "component": "dropdown", "values": list(values)}
        for name, values in (
            {n: v for n, v in ours.items() if n not in listed} | {**codebook}
        ).items()
        if dataset.has_sample_field(f"{fields.detections}.{name}")
    }
    if new:
        dataset.update_label_schema(
            fields.label, schema | {"attributes": [*(listed | new).values()]}
        )
    if not present:
        dataset.activate_label_schemas([fields.label])


def join_keypoints(dataset: Any, field: str) -> None:
    chains = [
        [f"{side}_{part}" for part in limb.split()] for side in ("left", "right") for limb in _LIMBS
    ]
    chains += [["left_eye", "nose", "right_eye"]]
    chains += [[f"left_{part}", f"right_{part}"] for part in ("shoulder", "hip")]
    edges = [[KEYPOINTS.index(point) for point in chain] for chain in chains]
    if field not in dataset.skeletons:
        dataset.skeletons[field] = fo.KeypointSkeleton(labels=list(KEYPOINTS), edges=edges)
        dataset.save()
