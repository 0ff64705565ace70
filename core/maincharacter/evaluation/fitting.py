"""`fit`: adapt a method's weights and thresholds to the user's labels, from stored cues."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from maincharacter.base.columns import MAIN, SIDE
from maincharacter.base.matching import Figures, match
from maincharacter.cues import Cues
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.accuracy import f1_difference
from maincharacter.evaluation.intervals import Estimate
from maincharacter.evaluation.outcomes import confusion, f1_score, outcomes, photos_of, truth_for
from maincharacter.evaluation.units import Truth, align, is_judge, numbered
from maincharacter.labels import Labels
from maincharacter.methods import get_method
from maincharacter.methods.base import Examples
from maincharacter.methods.profile import Profile, ProfileLike
from maincharacter.table.columns import only_value, user_columns
from maincharacter.table.corrections import model_view
from maincharacter.table.scoring import candidates_of, profile_for, rescore

FOLDS = 5
MIN_PHOTOS = FOLDS
MAX_PHOTOS = 10_000  # a few parameters gain nothing from more
MIN_GAIN = 0.005


@dataclass(frozen=True)
class Fit:
    """`before` and `after` are F1 on the same photos, `after` by cross-validation.

    `profile` has the fitted parameters if they are `better`, and else the starting ones.
    """

    profile: Profile
    photos: int
    before: float
    after: float
    gain: Estimate
    better: bool
    ties: int

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"profile": self.profile.to_dict(), "gain": vars(self.gain)}

    def __str__(self) -> str:
        if not self.better:
            verdict = "No gain: the profile keeps the starting parameters."
        elif (self.gain.low or 0) > 0:
            verdict = "The fitted parameters are better."
        else:
            verdict = "The fitted parameters did better, but chance could explain it."
        ties = (
            f" {self.ties} people on whom the annotators are tied were left out."
            if self.ties
            else ""
        )
        return (
            f"F1 of {self.profile.method} on {self.photos} photos: {self.before:.3f} before, "
            f"{self.after:.3f} after, by {FOLDS}-fold cross-validation. "
            f"Gain: {self.gain}.{ties}\n{verdict}"
        )


def fit(
    people: pl.DataFrame,
    labels: Labels,
    *,
    method: str | None = None,
    profile: ProfileLike = None,
    expert: str | None = None,
) -> Fit:
    """Fit to the expert's labels, or else the majority's.

    It starts from `profile` or `method`, and without either from the profile that scored `people`.
    """
    people = model_view(people, with_deleted=False)
    people = people.drop(user_columns(people))
    start = profile_for(people, method, profile)
    chosen = get_method(start.method)
    if chosen.fit is None:
        raise MainCharacterError(f"the method {start.method} has nothing to fit")
    random = np.random.default_rng(0)
    labels = align(labels, photos_of(people))
    labelled = labels.reviews.filter(is_judge(labels, expert)).join(people, on="photo", how="semi")
    if len(names := labelled["photo"].unique().sort()) > MAX_PHOTOS:
        is_drawn = pl.col("photo").is_in(names.sample(MAX_PHOTOS, seed=0).implode())
        people, labels = people.filter(is_drawn), labels.filter(is_drawn)
    truth, _ = truth_for(people, labels, expert)
    photos = truth.photos.height
    people = rescore(
        people.join(truth.photos, on="photo", how="semi", maintain_order="left"), start
    )
    candidates = numbered(candidates_of(people), truth.photos)
    if (usable := candidates["photo"].n_unique()) < MIN_PHOTOS:
        raise MainCharacterError(
            f"fitting needs {MIN_PHOTOS} labelled photos with people, got {usable}"
        )
    if not (truth.people["role"] == MAIN).any():
        raise MainCharacterError("fitting needs labels with main characters, and there are none")

    cues, detector = Cues(candidates), only_value(people, "detector")
    fold_of_photo = np.empty(photos, np.int64)
    fold_of_photo[random.permutation(photos)] = np.arange(photos) % FOLDS
    fold = fold_of_photo[candidates["photo_number"].to_numpy()]
    training_sets = [fold != held_out for held_out in range(FOLDS)] + [fold >= 0]
    examples, fit_to = _examples(candidates, truth), chosen.fit

    def f1(rows: pl.DataFrame) -> float:
        return float(f1_score(confusion(rows, photos).sum(axis=0)))

    def fitted_from(origin: Profile) -> tuple[pl.DataFrame, Profile]:
        """The held-out outcomes, and the profile that was fitted on all folds."""
        *by_fold, fitted = fit_to(cues, examples, training_sets, origin.parameters)
        held_out = pl.concat(
            rescore(
                candidates.filter(fold == index).drop("photo_number"),
                origin.with_parameters(**parameters),
            )
            for index, parameters in enumerate(by_fold)
        )
        return outcomes(held_out, truth), origin.with_parameters(**fitted)

    # Fitting stays near its start, so from a poor start the defaults may be the better way.
    defaults = start.with_parameters(
        **{name: p.default for name, p in chosen.parameters.items() if p.tunable}
    )
    tried = [fitted_from(start)]
    if defaults != start:
        tried += [(outcomes(rescore(people, defaults), truth), defaults), fitted_from(defaults)]
    old, (new, best) = outcomes(people, truth), max(tried, key=lambda one: f1(one[0]))
    before, after = f1(old), f1(new)
    better = after - before >= MIN_GAIN
    result = (best if better else start).fitted_on(detector)
    return Fit(
        result,
        photos,
        before,
        after,
        f1_difference(new, old, photos),
        better,
        old.filter(outcome="tie").height,
    )


def _examples(candidates: pl.DataFrame, truth: Truth) -> Examples:
    """Of two detections of one person, the more confident gets the label."""
    partner = match(
        Figures.of(candidates), Figures.of(truth.people), candidates["confidence"].to_numpy()
    )
    role = np.append(truth.people["role"].to_numpy(), SIDE)[partner]
    found = (role == MAIN).sum()
    return Examples(
        role == MAIN,
        np.isin(role, [MAIN, SIDE]),
        truth.people.filter(role=MAIN).height / max(found, 1),
    )
