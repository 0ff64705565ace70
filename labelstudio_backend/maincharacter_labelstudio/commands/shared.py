"""The model that a command's options and a project's memory mean together."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from maincharacter.cli.options import engine_settings
from maincharacter.engine import Engine
from maincharacter.errors import MainCharacterError
from maincharacter_labelstudio.client.images import Images
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.memory import Memory

_NAMED_DETECTORS = (None, "yolo", "face", "openpose")


def model_options(options: Namespace) -> dict[str, Any]:
    """Those that a project remembers. Of a detector's file it keeps only the name."""
    given = {name: getattr(options, name) for name in ("method", "profile", "size")}
    return given | {"detector": options.detector and Path(options.detector).name}


def images_for(studio: Studio, options: Namespace) -> Images:
    return Images(studio, options.allow_host, options.uploads)


def predictor_for(studio: Studio, options: Namespace, memory: Memory) -> Predictor:
    """Anyone in Label Studio can edit `memory`, so it never names a file to load."""
    if not options.detector and memory.detector not in _NAMED_DETECTORS:
        raise MainCharacterError(
            f"the project uses the detector {memory.detector}: give its path with --detector"
        )
    remembered: dict[str, Any] = {
        "method": None,
        "profile": memory.chosen_profile(),
        "detector": options.detector or memory.detector,
        "size": memory.size,
    }
    engine = Engine(**engine_settings(options) | remembered)
    return Predictor(studio, engine, options.state, images_for(studio, options))
