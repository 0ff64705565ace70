"""A project's refits, kept on disk: a JSON file for each, which is never changed."""

import hashlib
import json
import re
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

from maincharacter.base.files import naming_failures, replacing
from maincharacter.detectors import Detector
from maincharacter.errors import MainCharacterError
from maincharacter.methods.profile import Profile

FORMAT_VERSION = 1
_PROJECT_UID = r"[0-9]{1,12}\.[0-9]{1,12}"

# A lineage is the version that its settings had in the first release, whose models these were.
_FIRST_MODELS = {
    "learned": "490fd299",
    "accurate": "aa0f15e2",
    "paper": "be4e3bc9",
    "affect": "571dd606",
    **dict.fromkeys(("center", "saliency", "largest"), "f06cb109"),
}


def lineage(detector: Detector, profile: Profile) -> str:
    """Names the settings that refits start from. Unlike a version, no release changes it."""
    label = re.sub(r"@\w+", f"@{_FIRST_MODELS.get(profile.method, '')}", profile.label, count=1)
    digest = hashlib.sha256(f"{detector.name} {detector.weights} 1 {label}".encode()).hexdigest()
    return f"maincharacter-{profile.method}-{digest[:8]}"


@dataclass(frozen=True)
class Refit:
    """One attempt. It has a `version`, and a profile by that name, only if it was promoted.

    `base` is the `lineage` that it started from; under another the refit is not used.
    """

    request: str
    time: str
    base: str
    outcome: str
    version: str | None = None
    photos: int | None = None
    before: float | None = None
    after: float | None = None


class History:
    def __init__(self, state: Path, uid: str) -> None:
        if not re.fullmatch(_PROJECT_UID, uid):
            raise MainCharacterError(f"not the name of a project: {uid!r}")
        self.uid, self.project_id = uid, int(uid.partition(".")[0])
        self.folder = state / "projects" / uid
        self._requested = self.folder / "refit-requested"

    @classmethod
    def all(cls, state: Path) -> list["History"]:
        folders = sorted(state.glob("projects/*"))
        return [cls(state, f.name) for f in folders if re.fullmatch(_PROJECT_UID, f.name)]

    def create(self) -> None:
        with naming_failures(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)

    def refits(self) -> list[Refit]:
        return [_read(path) for path in self._files()]

    def active(self, base: str) -> Profile | None:
        """The profile that was promoted last, starting from `base`."""
        promoted = [refit.version for refit in self.refits() if refit.base == base]
        version = next(filter(None, reversed(promoted)), None)
        return Profile.load(self.profile_path(version)) if version else None

    def profile_path(self, version: str) -> Path:
        return self.folder / f"{version}.json"

    def add(self, refit: Refit, profile: Profile | None = None) -> None:
        """The profile is written first, so a crash in between promotes nothing."""
        if profile and refit.version:
            profile.save(self.profile_path(refit.version))
        number = max((int(path.stem.partition("-")[2]) for path in self._files()), default=0) + 1
        with replacing(self.folder / f"refit-{number:06}.json") as scratch:
            content = {"format": FORMAT_VERSION, **asdict(refit)}
            scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    @property
    def requested(self) -> str | None:
        """The id of the latest request for a refit, until it is finished. It survives a restart."""
        try:
            return self._requested.read_text(encoding="utf-8")
        except FileNotFoundError:
            return None

    def request(self) -> None:
        with replacing(self._requested) as scratch:
            scratch.write_text(uuid.uuid4().hex, encoding="utf-8")

    def finish_request(self) -> None:
        self._requested.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("refit-" + "[0-9]" * 6 + ".json"))


def _read(path: Path) -> Refit:
    try:
        stored = json.loads(path.read_bytes())
        if (found := stored.pop("format")) != FORMAT_VERSION:
            raise ValueError(f"this release reads format {FORMAT_VERSION}, got {found}")
        return Refit(**stored)
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise MainCharacterError(f"{path}: not a refit record: {error}") from error
