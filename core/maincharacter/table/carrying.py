"""Carrying what people wrote about a photo over to its new rows, when it is done again."""

from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from maincharacter.base.columns import MAIN, SIDE, box_names
from maincharacter.base.matching import Figures, match
from maincharacter.cues import CUE_SETS, cue_columns, get_cue_set
from maincharacter.table.columns import ABOUT_PHOTO, is_detected, user_columns
from maincharacter.table.corrections import correctable, is_reviewed, is_set, settled
from maincharacter.table.rows import is_blank, without_detection

CHANGED_SINCE = "the photo changed after it was corrected"
CORRECTED_TWICE = "the photo was corrected in two places, and differently"
_MARKS = ("reviewer", "recheck")


def carried(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The rows of `new` with the corrections and the user's cells of the same photos in `old`.

    People are recognised by their boxes. Someone corrected who is not found again stays, as if
    typed in. A detection whose row was deleted comes back without a role. Where both tables were
    corrected, and differently, `new` decides and the photo is marked in `recheck`.
    """
    old = settled(old).join(new, on="photo", how="semi", maintain_order="left")
    if not old.height:
        return new
    new = settled(new)
    both = pl.concat([new, old], how="diagonal_relaxed")
    new, old = both.head(new.height), both.tail(old.height)
    cells, photos = user_columns(both), _compared(old, new)
    old = _in_new_frame(old, photos)
    partner, is_same = _partners(old, new, photos)
    # What the old row of each new one says, and what is known of its photo.
    was, about = old[partner], photos[_numbers(new, photos)]
    is_left = ~pl.int_range(old.height, eager=True).is_in(partner.drop_nulls().implode())
    result = new.with_columns(
        *_words(new, was, about, partner.is_not_null()),
        *_costly_cues(new, was, is_same),
        *_marks(new, was, about),
        *(
            new[name].fill_null(
                was[name].zip_with(partner.is_not_null(), _of_photo(old, new, name))
            )
            for name in cells
        ),
    )
    left = _left_over(old, is_left, photos, result, cells)
    rows = pl.concat([result, left]) if left.height else result
    return settled(rows[np.argsort(_numbers(rows, photos), kind="stable")])


def _compared(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """A row for each photo of `new`: its marks, and how it differs from what it was."""
    known = pl.col("content_hash", "detector", "weights", "width", "height", "candidates")
    before = (
        old.with_columns(_reviewed=is_reviewed(old))
        .group_by("photo")
        .agg(
            known.drop_nulls().first().name.prefix("old_"),
            pl.col(*_MARKS, "_reviewed").drop_nulls().first(),
            has_word=(pl.col("corrected").is_not_null() | pl.col("_reviewed")).any(),
            had_people=pl.col("role").is_not_null().any(),
            people=pl.col("person").filter(is_detected(old)),
        )
    )
    photos = new.unique("photo", keep="first", maintain_order=True).select("photo", known)
    photos = photos.join(before, on="photo", how="left", maintain_order="left")
    is_changed = (pl.col("content_hash") != pl.col("old_content_hash")).fill_null(False)
    same_detector = [pl.col(n) == pl.col(f"old_{n}") for n in ("detector", "weights", "candidates")]
    return photos.with_columns(
        recheck=pl.when(is_changed & pl.col("has_word"))
        .then(pl.lit(CHANGED_SINCE))
        .otherwise("recheck"),
        reviewed=pl.col("_reviewed").fill_null(False),
        is_changed=is_changed,
        is_repeated=~is_changed & pl.all_horizontal(same_detector).fill_null(False),
    ).with_row_index("photo_number")


def _numbers(rows: pl.DataFrame, photos: pl.DataFrame) -> pl.Series:
    return rows["photo"].replace_strict(photos["photo"], photos["photo_number"])


def _in_new_frame(old: pl.DataFrame, photos: pl.DataFrame) -> pl.DataFrame:
    about = photos[_numbers(old, photos)]
    scales = [(about[side] / about[f"old_{side}"]).fill_null(1) for side in ("width", "height")]
    return old.with_columns(
        (pl.col(name) * scales[axis % 2]).round(2)
        for box in ("", "head")
        for axis, name in enumerate(box_names(box))
    )


def _partners(
    old: pl.DataFrame, new: pl.DataFrame, photos: pl.DataFrame
) -> tuple[pl.Series, pl.Series]:
    """The old row of each new one or null, and whether it is the very same detection."""
    old, new = (t.with_columns(photo_number=_numbers(t, photos)) for t in (old, new))
    old, new = old.with_row_index("_old"), new.with_row_index("_new")
    key = ["photo", "content_hash", "detector", "person", "confidence"]
    same = new.select(key).join(
        old.select(*key, "_old"), on=key, how="left", maintain_order="left"
    )["_old"]
    partner = same.clone()
    old = old.filter(~is_blank(old) & ~pl.col("_old").is_in(same.drop_nulls().implode()))
    new = new.filter(same.is_null() & ~is_blank(new))
    # Those with a role go first, and are paired with those that the model shows if they can be.
    for wanted in (pl.col("role").is_not_null() | pl.col("corrected").is_not_null(), pl.lit(True)):
        some = old.filter(wanted)
        found = match(Figures.of(new), Figures.of(some), new["role"].is_not_null().to_numpy() * 0.3)
        paired = some["_old"].gather(found[found >= 0])
        partner.scatter(new["_new"].filter(found >= 0), paired)
        old, new = old.filter(~pl.col("_old").is_in(paired.implode())), new.filter(found < 0)
    return partner, same.is_not_null()


def _words(
    new: pl.DataFrame, was: pl.DataFrame, about: pl.DataFrame, is_known: pl.Series
) -> list[pl.Series]:
    """The correctable columns, with people's word where they gave it."""
    words = {
        name: was[name].zip_with(_has_set(was, word) & ~_has_set(new, word), new[name])
        for word, name in correctable(new)
    }
    seen = about["reviewed"] & ~about["is_changed"]  # the reviewer saw all that there is to see
    was_deleted = about["is_repeated"] & ~about["people"].list.contains(new["person"]).fill_null(
        True
    )
    role = pl.lit(words["role"])
    return [
        *(values for name, values in words.items() if name != "role"),
        pl.select(
            role=pl.when(_has_set(new, "role") | new.with_columns(_=is_reviewed(new))["_"])
            .then(new["role"])
            .when(is_known & about["reviewed"] & (was["role"].is_not_null() | seen))
            .then(was["role"])
            .when(is_known)
            .then(role)
            .when(was_deleted | (seen & ~about["had_people"]))
            .then(None)
            .when(seen & (role == MAIN))
            .then(pl.lit(SIDE))
            .otherwise(role)
        ).to_series(),
    ]


def _marks(new: pl.DataFrame, was: pl.DataFrame, about: pl.DataFrame) -> list[pl.Expr]:
    clashes = (
        _has_set(was, word) & _has_set(new, word) & was[name].ne_missing(new[name])
        for word, name in correctable(new)
        if word != "box"
    )
    disputed = new["photo"].filter(reduce(or_, clashes))
    is_disputed = pl.col("photo").is_in(disputed.implode())
    words = pl.concat_str("corrected", was["corrected"], separator=" ", ignore_nulls=True)
    return [
        words.str.split(" ").list.unique(maintain_order=True).list.join(" ").replace("", None),
        pl.coalesce("reviewer", about["reviewer"]),
        pl.coalesce(
            "recheck", about["recheck"], pl.when(is_disputed).then(pl.lit(CORRECTED_TWICE))
        ),
    ]


def _has_set(rows: pl.DataFrame, word: str) -> pl.Series:
    return rows.select(is_set(word)).to_series()


def _costly_cues(new: pl.DataFrame, was: pl.DataFrame, is_same: pl.Series) -> list[pl.Series]:
    """The stored cues of the same detections, of the sets that were not measured this time."""
    return [
        was[name].zip_with(is_same, new[name])
        for cue_set in map(get_cue_set, CUE_SETS)
        if cue_set.stamp_column in new and new[cue_set.stamp_column].is_null().all()
        for name in cue_columns(cue_set)
        if name in new and name not in dict(correctable(new)).values()
    ]


def _of_photo(old: pl.DataFrame, new: pl.DataFrame, name: str) -> pl.Series:
    """For each new row, the user's cell if it plainly was about the whole photo."""
    cells = old.select("photo", cell=pl.selectors.by_name(name), blank=is_blank(old))
    is_general = (pl.col("cell").n_unique() == 1) & ((pl.len() > 1) | pl.col("blank").any())
    general = cells.group_by("photo").agg(
        pl.when(is_general).then(pl.col("cell").first()).alias("cell")
    )
    return new.select("photo").join(general, on="photo", how="left", maintain_order="left")["cell"]


def _left_over(
    old: pl.DataFrame,
    is_left: pl.Series,
    photos: pl.DataFrame,
    result: pl.DataFrame,
    cells: list[str],
) -> pl.DataFrame:
    """The old rows without a new one. Uncorrected ones stay only for the user's cells."""
    about = photos[_numbers(old, photos)]
    stays = pl.col("corrected").is_not_null() | (about["reviewed"] & pl.col("role").is_not_null())
    left = old.with_columns(
        *(pl.when(stays).then(name).alias(name) for _, name in correctable(old)),
        *(about[name] for name in _MARKS),
        person=pl.when(~is_detected(old)).then("person"),
    ).filter(is_left)
    has_cell = pl.any_horizontal(
        pl.lit(False), *(pl.selectors.by_name(n).is_not_null() for n in cells)
    )
    left = without_detection(left, pl.lit(True)).filter(pl.col("x1").is_not_null() | has_cell)
    firsts = result.unique("photo", keep="first", maintain_order=True)[_numbers(left, photos)]
    return left.with_columns(firsts.select(pl.selectors.by_name(ABOUT_PHOTO, require_all=False)))
