"""The settings that a field was computed with, kept as a FiftyOne run."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from maincharacter.errors import MainCharacterError
from maincharacter.methods.profile import Profile
from maincharacter.table.framing import FACE
from maincharacter.version import __version__

FORMAT_VERSION = 2


def run_key(label_field: str) -> str:
    return f"maincharacter_{label_field}"


@dataclass(frozen=True)
class Settings:
    """`detector`, `size` and `keypoints_field` are as the user gave them."""

    profile: Profile
    detector_name: str
    weights: str
    detector: str | None = None
    size: int | None = None
    keypoints_field: str | None = None
    cues_for: tuple[str, ...] = ()
    keypoints: bool = False
    profile_label: str | None = None  # as saved; it differs once a release ships another model
    box: str = FACE
    detections_field: str | None = None
    table_profile: str | None = None  # the label in the table that the field was last filled from

    @property
    def label(self) -> str:
        return self.profile_label or self.profile.label

    @property
    def has_fallen_back(self) -> bool:
        """Whether the face detector only stood in for pose weights that could not be had."""
        return self.detector is None and self.detector_name.startswith("yunet")

    @classmethod
    def load(cls, dataset: Any, label_field: str) -> Self | None:
        key = run_key(label_field)
        if not (dataset.has_run(key) and dataset.has_sample_field(label_field)):
            return None
        stored = dataset.get_run_info(key).config.serialize()
        if stored.get("format") not in range(1, FORMAT_VERSION + 1):
            raise MainCharacterError(
                f"the run {key} has format {stored.get('format')!r}; expected {FORMAT_VERSION}"
            )
        stored["profile"] = Profile.from_dict(stored["profile"])
        stored["cues_for"] = tuple(stored["cues_for"])
        return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})

    def save(self, dataset: Any, label_field: str) -> None:
        stored = asdict(self) | {"profile": self.profile.to_dict(), "profile_label": self.label}
        config = dataset.init_run(
            **stored | {"cues_for": list(self.cues_for)},
            format=FORMAT_VERSION,
            label_field=label_field,
            maincharacter_version=__version__,
        )
        if dataset.has_run(key := run_key(label_field)):
            dataset.update_run_config(key, config)
        else:
            dataset.register_run(key, config)

    def difference(self, earlier: Self) -> str | None:
        """What keeps these settings from continuing the earlier ones."""
        compared = {
            "detector": (earlier.detector_name, self.detector_name),
            "weights": (earlier.weights, self.weights),
            "profile": (earlier.profile.label, self.profile.label),
        }
        changes = (
            f"{what} {old}, not {new}" for what, (old, new) in compared.items() if old != new
        )
        return next(changes, None)
