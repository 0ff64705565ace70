"""Profiles: a method and its parameters, as a small readable JSON file."""

import hashlib
import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from maincharacter.base.files import replacing
from maincharacter.cues import CUE_VERSION
from maincharacter.errors import MainCharacterError
from maincharacter.methods import DEFAULT_METHOD, get_method

FORMAT_VERSION = 1
MAX_PROFILE_BYTES = 1 << 20
_KEYS = ("format", "method", "parameters", "detector", "model", "cue_version")
# Profiles of cue version 1 did not name their model, but there was only one for each method.
_FIRST_MODELS = {"learned": "490fd299", "accurate": "aa0f15e2", "paper": "be4e3bc9"}


@dataclass(frozen=True)
class Profile:
    """A method with its parameters; those left out take their defaults.

    `detector` is the one that the profile was fitted on, and the only one that it will score.
    `model` is the hash of the shipped model that it was fitted on.
    """

    method: str = DEFAULT_METHOD
    parameters: Mapping[str, float] = field(default_factory=dict)
    detector: str | None = None
    model: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        known = get_method(self.method).parameters
        for name, value in self.parameters.items():
            if name not in known:
                raise MainCharacterError(
                    f"{self.method} has no parameter {name!r}; it has {', '.join(known)}"
                )
            low, high = known[name].low, known[name].high
            if isinstance(value, bool) or not (
                isinstance(value, int | float) and low <= value <= high
            ):
                raise MainCharacterError(
                    f"expected {name} to be a number from {low:g} to {high:g}, got {value!r}"
                )
        whole = {name: float(self.parameters.get(name, known[name].default)) for name in known}
        object.__setattr__(self, "parameters", whole)

    @property
    def label(self) -> str:
        """How results record the profile, such as `paper@3f0c61aa threshold=0.9`."""
        known = get_method(self.method).parameters
        changed = [f"{k}={v!r}" for k, v in self.parameters.items() if v != known[k].default]
        return " ".join([f"{self.method}@{_fingerprint(self.method)}", *changed])

    @classmethod
    def from_label(cls, label: str) -> Self:
        try:
            name, *changed = label.split()
            parameters = {key: float(value) for key, value in (c.split("=") for c in changed)}
        except ValueError as error:
            raise MainCharacterError(f"not the label of a profile: {label!r}") from error
        return cls(name.partition("@")[0], parameters)

    def with_parameters(self, **parameters: float) -> Self:
        return replace(self, parameters={**self.parameters, **parameters})

    def fitted_on(self, detector: str | None) -> Self:
        return replace(self, detector=detector, model=_fingerprint(self.method))

    def check_detector(self, detector: str) -> None:
        if self.detector not in (None, detector):
            raise MainCharacterError(
                f"the profile was fitted on the detector {self.detector}, not on {detector}. "
                'Fit it again, or set its "detector" to null to use it anyway.'
            )

    def to_dict(self) -> dict[str, Any]:
        fitted_on = (self.detector, self.model, CUE_VERSION)
        values = (FORMAT_VERSION, self.method, dict(self.parameters), *fitted_on)
        return dict(zip(_KEYS, values, strict=True))

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        if not isinstance(stored, dict) or not {"format", "method"} <= stored.keys():
            raise MainCharacterError('expected a profile: an object with "format" and "method"')
        for key, ours in (("format", FORMAT_VERSION), ("cue_version", CUE_VERSION)):
            if (found := stored.get(key, ours)) not in range(1, ours + 1):
                raise MainCharacterError(f"this release reads {key} {ours}, got {found!r}")
        if unknown := stored.keys() - set(_KEYS):
            raise MainCharacterError(f"unknown key {min(unknown)!r}; expected {', '.join(_KEYS)}")
        if not isinstance(parameters := stored.get("parameters", {}), dict):
            raise MainCharacterError('expected "parameters" to be an object')
        profile = cls(stored["method"], parameters, stored.get("detector"), stored.get("model"))
        if stored.get("cue_version") == 1 and profile.detector:
            return replace(profile, model=_FIRST_MODELS.get(profile.method))
        return profile

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            if Path(path).stat().st_size > MAX_PROFILE_BYTES:
                raise MainCharacterError("larger than the limit of 1 MiB for a profile")
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except OSError as error:
            raise MainCharacterError(f"{path}: {error.strerror}") from error
        except (ValueError, RecursionError) as error:
            raise MainCharacterError(f"{path}: not valid JSON: {error}") from error
        except MainCharacterError as error:
            raise MainCharacterError(f"{path}: {error}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the profile. Only another profile is ever overwritten."""
        if Path(path).exists():
            try:
                self.load(path)
            except MainCharacterError as error:
                raise MainCharacterError(f"{path}: exists and is not a profile") from error
        with replacing(Path(path)) as scratch:
            scratch.write_text(json.dumps(self.to_dict(), indent=2) + "\n", encoding="utf-8")


ProfileLike = Profile | str | os.PathLike[str] | None


def choose_profile(method: str | None = None, profile: ProfileLike = None) -> Profile:
    """The profile that a user's `method` and `profile` options mean together."""
    if profile is None:
        return Profile(method or DEFAULT_METHOD)
    chosen = profile if isinstance(profile, Profile) else Profile.load(profile)
    if chosen is not profile and chosen.model not in (None, _fingerprint(chosen.method)):
        logging.getLogger(__name__).warning(
            "%s was fitted on an earlier model of %s, and may not suit this one. Fit it again.",
            profile,
            chosen.method,
        )
    if method not in (None, chosen.method):
        raise MainCharacterError(f"the profile is for the method {chosen.method}, not {method}")
    return chosen


@cache
def _fingerprint(name: str) -> str:
    method = get_method(name)
    defaults = {key: parameter.default for key, parameter in method.parameters.items()}
    parts = [json.dumps(defaults).encode(), *(model.read_bytes() for model in method.models)]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:8]
