"""The engine as a model for FiftyOne's `apply_model`."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import fiftyone as fo
from fiftyone.core.models import SamplesMixin

from maincharacter.base.arrays import Pixels
from maincharacter.engine import Engine
from maincharacter.errors import UnreadablePhoto
from maincharacter.photos import Source
from maincharacter_fiftyone.store import documents, frames


class MainCharacterModel(SamplesMixin, fo.Model):
    """Takes the arguments of `maincharacter.Engine`.

    `apply_model` does one photo at a time and stores no cues, so its results cannot be tuned.
    """

    media_type = "image"
    ragged_batches = True
    transforms = None
    preprocess = False

    def __init__(self, **settings: Any) -> None:
        SamplesMixin.__init__(self)
        self.config = SimpleNamespace()  # `apply_model` looks for a threshold in it
        self._engine = Engine(**settings)

    def predict(self, image: Pixels, sample: Any = None) -> Any:
        """`Detections` for RGB pixels. A sample's file is read instead, as the command reads it."""
        name = "photo" if sample is None else sample.filepath
        measured = self._engine.measure(Source(name, image if sample is None else Path(name)))
        if measured.error:
            raise UnreadablePhoto(f"{name}: {measured.error}")
        people = self._engine.score([measured])
        values = documents.label_values(people, {name: frames.ignored_orientation(name)})
        found = documents.detections(values)[name]
        return fo.Detections(detections=list(map(fo.Detection.from_dict, found)))
