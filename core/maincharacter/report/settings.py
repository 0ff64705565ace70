"""The settings that a table records, as sentences for a paper's methods section."""

from typing import Any

from maincharacter.errors import MainCharacterError
from maincharacter.methods import get_method
from maincharacter.methods.profile import Profile
from maincharacter.report.collection import SETTINGS, Collection

_MAX_RUNS = 10


def describe_runs(collection: Collection) -> list[str]:
    """A passage for each set of settings: one, unless the table joins several runs."""
    runs = collection.photos.group_by(SETTINGS, maintain_order=True).len()
    passages = [
        (f"For {run['len']:,} of the photos: " if runs.height > 1 else "") + _describe(run)
        for run in runs.head(_MAX_RUNS).iter_rows(named=True)
    ]
    if runs.height > _MAX_RUNS:
        passages.append(f"The table holds {runs.height - _MAX_RUNS:,} more sets of settings.")
    return passages


def _describe(run: dict[str, Any]) -> str:
    if run["profile"] is None:
        return "The table does not record how its roles were given."
    run = {
        name: "unrecorded" if value is None else str(value)[:1000] for name, value in run.items()
    }
    model, _, size = run["detector"].partition("@")
    at_size = f" with the longer side at {size} pixels" if size else ""
    return (
        f"People were found with {model}{at_size} (weights {run['weights']}), and classed as main "
        f"or side characters by maincharacter {run['version']} (cue version {run['cue_version']}) "
        f"with the profile “{run['profile']}”. {_describe_profile(run['profile'])}"
    )


def _describe_profile(label: str) -> str:
    try:
        profile = Profile.from_label(label)
    except MainCharacterError:
        profile = None
    # A label holds only the changed parameters, so the others are known only if its hash is ours.
    if profile is None or profile.label.split()[0] != label.split()[0]:
        return (
            "Its other parameters were that release's defaults, which this release does not have."
        )
    values = ", ".join(
        f"{name} = {repr(value).removesuffix('.0')}" for name, value in profile.parameters.items()
    )
    return f"The method was {profile.method} ({get_method(profile.method).summary}), with {values}."
