"""Which labelled photos are a random sample of the collection, and with what chance each."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from maincharacter.base.arrays import Bools, Floats, Ints
from maincharacter.evaluation.estimation import MIN_PHOTOS
from maincharacter.labels.sampling import Sample
from maincharacter.report.groups import Grouping

MAX_SKIPPED = 0.1  # of a sample, up to its last photo that is used
MAX_NEWER = 0.05  # of the collection may have come after the sample was drawn
_UNLIKE = 4.5  # standard errors, which chance passes once in 150,000 times


@dataclass(frozen=True)
class Design:
    """`photos` are the numbers of the sampled photos that correct the figures; there may be none.

    Attributes:
        chance: for every readable photo, its probability of being among them; NaN if unknown.
        notices: what a reader must know about the sample, or why there is no correction.
    """

    photos: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    chance: Floats = field(default_factory=lambda: np.zeros(0))
    strata: int = 1
    notices: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(len(self.photos))


def find_design(
    sample: Sample,
    photos: pl.DataFrame,
    has_labels: Bools,
    traits: Floats,
    groupings: list[Grouping],
) -> Design:
    """Check a sample against the collection's readable `photos`.

    Args:
        traits: `(photos, k)`, numbers that the model gave, in which a sample should be typical.
    """
    rows, notices = _found(sample, photos)
    is_recorded = rows["probability"].is_not_null().any()
    if (newer := _newer_photos(rows, photos.height)) > MAX_NEWER * photos.height:
        return _none(
            notices,
            f"At least {newer:,} of the {photos.height:,} photos had no chance to be in the "
            "sample, as when they were added later. Draw it again with the same seed, which keeps "
            "as many of its photos as it can.",
        )
    if newer:
        notices.append(f"{newer:,} photos had no chance to be in the sample, which is few enough.")

    rows = _with_use(rows, has_labels)
    used, drawn = rows.filter("used"), int(rows.unique("stratum")["drawn"].sum())
    thin = rows.group_by("stratum").agg(pl.col("used").sum() < pl.len().clip(0, 2)).filter("used")
    if used.height < drawn:
        notices.append(_partly_labelled(rows, drawn))
    if used.height < MIN_PHOTOS:
        return _none(notices, f"A correction needs {MIN_PHOTOS} labelled photos of the sample.")
    if thin.height:
        return _none(
            notices, f"The sample has too few labelled photos of {thin['stratum'].min()!s}."
        )

    number = used["number"].to_numpy().astype(np.int64)
    weight = 1 / used["chance"].to_numpy()
    design = _design(
        number, weight * photos.height / weight.sum(), used["stratum"], photos.height, groupings
    )
    if not is_recorded:
        # Without recorded chances, a sample that is uneven across groups may be one by group.
        uneven = (
            each for each in groupings if not each.parts and _is_unlike(design, _members(each))
        )
        if (grouping := next(uneven, None)) and (by_group := _by_group(number, grouping)):
            design = by_group
            notices.append(
                f"The sample is uneven by {grouping.name}, so it is taken as drawn at random "
                "within each of those groups."
            )
    checks = {"the people that the model found": _ranks(traits)}
    checks |= {each.name: _members(each) for each in groupings if not each.parts}
    for name, values in checks.items():
        if _is_unlike(design, values):
            return _none(
                notices,
                f"The labelled photos differ from the collection in {name}, by more than a random "
                "sample would. Draw one with maincharacter sample.",
            )
    return replace(design, notices=notices)


def _none(notices: list[str], cause: str) -> Design:
    return Design(notices=[*notices, cause])


def _found(sample: Sample, photos: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The sample's drawn rows, with each photo's `number` or null."""
    numbers = photos.select(found="photo", number="photo_number")
    rows = sample.rows.with_columns(found=sample.found_among(photos))
    rows = rows.join(numbers, on="found", how="left", maintain_order="left")
    last = pl.col("draw").max().over("stratum")
    rows = rows.with_columns(
        probability=pl.coalesce(last / pl.col("stratum_photos"), "probability")
    )
    notices = []
    recorded = [name for name in ("draw", "probability") if rows[name].count()]
    if added := rows.height - (rows := rows.drop_nulls(recorded) if recorded else rows).height:
        notices.append(f"{added:,} rows were added to the sample after the draw, and are not used.")
    if gone := rows["number"].null_count():
        example = rows.filter(pl.col("number").is_null())["photo"][0]
        notices.append(
            f"{gone:,} of the sample's photos, such as {example}, are not among the table's "
            "readable ones. That is harmless unless they left because they were looked at."
        )
    return rows, notices


def _newer_photos(rows: pl.DataFrame, photos: int) -> int:
    """The least number that came after the draw. Sampled photos that left stand for others too."""
    strata = rows.unique("stratum")["stratum_photos"]
    if not strata.count():
        return 0
    stood_for = 1 / rows.filter(pl.col("number").is_null())["probability"].drop_nulls().to_numpy()
    gone = max(len(stood_for), stood_for.sum() - _UNLIKE * np.linalg.norm(stood_for))
    return max(0, round(photos - int(strata.sum()) + gone))


def _with_use(rows: pl.DataFrame, has_labels: Bools) -> pl.DataFrame:
    """The rows of photos that are there, with `labelled`, `used`, and for the used their `chance`.

    Every beginning of a draw is a random sample too, so labelling may stop anywhere in its order.
    """
    is_there = pl.col("number").is_not_null()
    position = (pl.col("draw") - (~is_there).cum_sum()).over("stratum")
    rows = rows.with_columns(position=position).filter(is_there)
    rows = rows.with_columns(
        labelled=pl.Series(has_labels[rows["number"].to_numpy()], dtype=pl.Boolean)
    )
    labelled = pl.col("labelled")
    if rows["draw"].count():
        position = pl.col("position")
        is_sound = labelled & (position - labelled.cum_sum() <= (MAX_SKIPPED * position).ceil())
        used, drawn = labelled & (position <= position.filter(is_sound).max()), position.max()
    else:
        used, drawn = labelled & ((~labelled).mean() <= MAX_SKIPPED), pl.len()
    used = used.fill_null(False)
    chance = pl.col("probability").fill_null(1) * used.sum() / drawn
    skipped = pl.coalesce(pl.col("position").filter(used).max(), pl.len()) - used.sum()
    return rows.with_columns(
        drawn=drawn.over("stratum"),
        used=used.over("stratum"),
        chance=chance.over("stratum"),
        skipped=skipped.over("stratum"),
    )


def _partly_labelled(rows: pl.DataFrame, drawn: int) -> str:
    labelled, used = rows["labelled"].sum(), rows["used"].sum()
    notice = f"{labelled:,} of the sample's {drawn:,} photos have labels."
    if drawn > rows.height:
        notice += f" The rows of {drawn - rows.height:,} were deleted from its file."
    if used < labelled:
        notice += (
            f" {used:,} can be used: beyond those, over a tenth are skipped, and the rest may "
            "have been picked."
        )
    elif used and rows["skipped"].sum():
        notice += " If the skipped ones were the hard ones, the estimates lean to the easy."
    if (waiting := rows.filter(~pl.col("labelled"))).height:
        notice += (
            f" The next to label is {waiting['found'][0]}; if nobody is in it, give it a reviewer "
            "in the table."
        )
    return notice


def _design(
    number: Ints, weight: Floats, strata: pl.Series, photos: int, groupings: list[Grouping]
) -> Design:
    """The other photos' chances are known too, if there is one stratum or a grouping gives them."""
    chance = np.full(photos, 1 / weight[0] if np.allclose(weight, weight[0]) else np.nan)
    for grouping in groupings:
        pairs = pl.DataFrame({"group": grouping.values.gather(number), "stratum": strata})
        if 1 < strata.n_unique() == pairs["group"].n_unique() == pairs.n_unique():
            by_group = dict(zip(pairs["group"], 1 / weight, strict=True))
            chance = np.array([by_group.get(value, np.nan) for value in grouping.values])
    chance[number] = 1 / weight
    return Design(number, chance.clip(0, 1), strata.n_unique())


def _by_group(number: Ints, grouping: Grouping) -> Design:
    _, group, sizes = np.unique(grouping.number, return_inverse=True, return_counts=True)
    counts = np.bincount(group[number], minlength=len(sizes))
    if (counts < np.minimum(sizes, 2)).any():
        return Design()
    return Design(number, (counts / sizes)[group], len(sizes))


def _ranks(traits: Floats) -> Floats:
    return pl.DataFrame(traits, orient="row").select(pl.all().rank()).to_numpy()


def _members(grouping: Grouping) -> Floats:
    """`(photos, k)`: whether each is in each of the large groups, and its group's number."""
    large = np.flatnonzero(grouping.sizes >= 0.05 * len(grouping.number))
    return np.column_stack([grouping.number[:, None] == large, grouping.number]).astype(np.float64)


def _is_unlike(design: Design, values: Floats) -> bool:
    weight = 1 / design.chance[design.photos]
    weight /= weight.sum()
    deviations = values[design.photos] - values.mean(axis=0)
    variance = np.maximum(weight**2 @ deviations**2, (weight**2).sum() * values.var(axis=0))
    # A photo's worth of slack, since a few photos are far from the normal distribution.
    slack = weight.max() * np.ptp(values, axis=0) / 2
    return bool((np.abs(weight @ deviations) > _UNLIKE * np.sqrt(variance) + slack).any())
