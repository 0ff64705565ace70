"""Keeping a dataset and the command's table of its folder in step, whichever people correct.

Each record notes what the table said when it was last loaded, which tells who has changed since.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl
from bson import ObjectId

from maincharacter.cues import CUE_SETS, get_cue_set
from maincharacter.errors import MainCharacterError
from maincharacter.formats.people import read_people
from maincharacter.jobs.stores import open_store
from maincharacter.methods.profile import Profile
from maincharacter.photos.finding import printable
from maincharacter.table.carrying import carried
from maincharacter.table.columns import twin, user_columns
from maincharacter.table.corrections import correctable, is_reviewed, is_set, settled
from maincharacter.table.framing import FACE, check_box
from maincharacter.table.scoring import check_cues, profile_for, rescore
from maincharacter_fiftyone.actions.compute import OtherSettings, complete, continued
from maincharacter_fiftyone.actions.jobs import Progress, prepare, writing
from maincharacter_fiftyone.store import documents, edits
from maincharacter_fiftyone.store.collection import PHOTOS_PER_WRITE, Document, Samples
from maincharacter_fiftyone.store.edits import LABEL_ID
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, MARKS
from maincharacter_fiftyone.store.files import File, checked_files
from maincharacter_fiftyone.store.following import opened
from maincharacter_fiftyone.store.reading import stored_rows
from maincharacter_fiftyone.store.runs import Settings
from maincharacter_fiftyone.store.summary import Summary
from maincharacter_fiftyone.store.writing import Writer

PathLike = str | os.PathLike[str]
_STAMPS = [get_cue_set(name).stamp_column for name in CUE_SETS]


def load_main_characters(
    samples: Samples,
    people: pl.DataFrame | PathLike,
    folder: PathLike,
    label_field: str = DEFAULT_FIELD,
    *,
    box: str | None = None,
    progress: Progress = None,
) -> Summary:
    """Bring the samples in line with a table that `detect` made of `folder`.

    Corrections made in FiftyOne stay. A photo that the table lacks, or that has changed since, is
    left as it is. If the field has been tuned, it keeps its profile until the table gets another.
    """
    check_box(box or FACE)
    photos, fields, earlier = continued(samples, label_field)
    table = settled(people) if isinstance(people, pl.DataFrame) else read_people(people)
    table = table.drop(set(user_columns(table)) - set(_cells(table)))
    settings = _settings(table, earlier, label_field, box)
    fields = prepare(photos.dataset, fields, settings, user_columns(table))
    writer = Writer(photos, fields, settings.box)
    notes, summary, to_do = _notes(table), writer.summary, {}
    read = {"table": f"${fields.record}.table"}
    for file in checked_files(photos, fields, read, hash_new=True):
        note = notes.get(name := _name_in(folder, file))
        summary.gone += [str(file.path)] if file.is_gone else []
        if note and note["hash"] == (file.content_hash or file.sample.get("content_hash")):
            is_retuned = earlier and earlier.label != settings.label
            if note != file.sample.get("table") or is_retuned:
                to_do[file.name] = (
                    name,
                    {"table": note, "stamp": file.stamp, "content_hash": note["hash"]},
                )
            else:
                summary.done_before += 1

    def merge(
        ours: pl.DataFrame, theirs: pl.DataFrame, found: Mapping[str, Document]
    ) -> pl.DataFrame:
        loaded = {name: edits.record_of(sample).get("table") for name, sample in found.items()}
        return _merged(ours, theirs, loaded)

    def steps() -> Iterator[int]:
        pairs = [(name, sample) for sample, (name, _) in to_do.items()]
        paired = pl.DataFrame(pairs, {"photo": pl.String, "_id": pl.String}, orient="row")
        for part in paired.iter_slices(PHOTOS_PER_WRITE):
            rows = part.join(table, "photo", maintain_order="left_right")
            rows = rows.with_columns(photo="_id").drop("_id")
            if settings.label != settings.table_profile:
                rows = rescore(rows, settings.profile)
            writer.write(rows, {sample: to_do[sample][1] for sample in part["_id"]}, merge)
            yield part.height
        complete(photos, fields, settings)

    return writing(len(to_do), steps(), photos, fields, summary).run(progress)


def save_corrections(
    samples: Samples, people: PathLike, folder: PathLike, label_field: str = DEFAULT_FIELD
) -> int:
    """Write the corrections made in FiftyOne into the table of `folder`; of how many photos.

    The table keeps its own corrections, its method and the user's columns.
    """
    photos, fields = opened(samples, label_field)
    candidates = photos.matching(
        fields.has_cues | ({} if fields.variables else {"$expr": fields.is_corrected})
    )
    if not candidates.ids:
        return 0
    read = {"table": f"${fields.record}.table"}
    files = checked_files(candidates, fields, read)
    names = {file.name: _name_in(folder, file) for file in files}
    loaded = {_name_in(folder, file): file.sample.get("table") for file in files}
    ours = stored_rows(candidates, fields).drop(LABEL_ID)
    # Of two samples of one file, the first speaks.
    first = {name: sample for sample, name in reversed(names.items()) if name}
    ours = ours.filter(pl.col("photo").is_in(list(first.values()))).with_columns(
        pl.col("photo").replace(names)
    )
    changed = [name for name, note in _notes(ours).items() if note["word"] != _word(loaded[name])]
    saved: dict[str, Document] = {}

    def with_ours(table: pl.DataFrame) -> pl.DataFrame:
        theirs = table.filter(pl.col("photo").is_in(changed))
        if theirs.is_empty():
            return table
        merged = _merged(ours.join(theirs, "photo", "semi", maintain_order="left"), theirs, loaded)
        saved.update(_notes(merged))
        places = table.select("photo", _place=pl.int_range(pl.len()))
        rows = [
            table.hstack(places.select("_place")).join(theirs, "photo", "anti"),
            merged.join(places.group_by("photo").min(), "photo", maintain_order="left"),
        ]
        both = pl.concat(rows, how="diagonal_relaxed").sort("_place", maintain_order=True)
        kept = {*table.columns, *user_columns(ours)}
        return both.select(pl.selectors.by_name([name for name in both.columns if name in kept]))

    if changed:
        with open_store(Path(people)) as store:
            store.rewrite(with_ours, changed)
        # What we said is now the table's too. Any more that it says is news to the next load.
        said = _notes(ours)
        notes = {ObjectId(first[name]): {f"{fields.record}.table": said[name]} for name in saved}
        photos.set(notes, quietly=True)
    return len(saved)


def _settings(
    table: pl.DataFrame, earlier: Settings | None, field: str, box: str | None
) -> Settings:
    if "profile" not in table or not table.height:
        raise MainCharacterError("expected a table with all the columns that detect writes")
    profile = profile_for(table, None, None)
    check_cues(table, profile)
    # While a table moves from the face detector to the pose detector, photos that are gone stay.
    newest = table.drop_nulls("detector").sort("fallback", maintain_order=True).row(0, named=True)
    label = profile.label if profile.label in table["profile"] else newest["profile"]
    found: Document = {"detector_name": newest["detector"], "weights": newest["weights"]}
    if newest["detector_kind"] == "face" or (earlier and earlier.detector == "face"):
        is_chosen = newest["detector_kind"] == "face" and not newest["fallback"]
        found["detector"] = "face" if is_chosen else None
    theirs: Document = {"profile": profile, "profile_label": label, "table_profile": label}
    if earlier is None:
        return Settings(**found, **theirs, box=box or FACE)
    settings = replace(earlier, **found, table_profile=label, box=box or earlier.box)
    is_followed = earlier.table_profile or earlier.has_fallen_back
    if not is_followed and (difference := settings.difference(earlier)):
        raise OtherSettings(
            f"{field} was computed with the {difference}. Choose another label field."
        )
    table_had = Profile.from_label(earlier.table_profile or label)
    is_tuned = table_had.label == profile.label != earlier.profile.label
    if is_tuned and earlier.detector_name == settings.detector_name:
        check_cues(table, earlier.profile)
        return replace(settings, profile_label=None)
    return replace(settings, **theirs)


def _name_in(folder: PathLike, file: File) -> str:
    root = Path(os.path.abspath(folder))  # noqa: PTH100 - links stay, as in a sample's path
    path = file.path
    return printable(path.relative_to(root).as_posix()) if path.is_relative_to(root) else ""


def _notes(table: pl.DataFrame) -> dict[str, Document]:
    """For each photo its `hash`, a digest of how it was `made`, and one of people's `word`."""
    said = [
        pl.when(is_set(word)).then(pl.col(name)).alias(name) for word, name in correctable(table)
    ]
    said += [pl.selectors.by_name(name).as_expr() for name in (*MARKS, *sorted(_cells(table)))]
    cells = table.select(said)
    named = [pl.concat_str(pl.lit(f"{cell.name}="), cell.cast(pl.String)) for cell in cells]
    word = pl.concat_str("corrected", *named, separator="|", ignore_nulls=True).replace("", None)
    made = pl.selectors.by_name(
        "detector", "weights", "profile", "error", *_STAMPS, require_all=False
    )
    photos = (
        table.select(
            "photo",
            "content_hash",
            made=pl.concat_str(made, ignore_nulls=True),
            word=pl.concat_str(pl.col("person").fill_null(0), word, separator=":"),
        )
        .group_by("photo")
        .agg(
            pl.col("content_hash").drop_nulls().first(),
            pl.col("made", "word").drop_nulls().sort().str.join("\n"),
        )
    )
    return {
        photo: {
            "hash": content,
            "made": documents.digest(made),
            "word": word and documents.digest(word),
        }
        for photo, content, made, word in photos.iter_rows()
    }


def _cells(table: pl.DataFrame) -> list[str]:
    """The user's columns that a record keeps exactly. Others stay in the table alone."""
    exact = (pl.String, pl.Int64, pl.Float64)
    return [n for n in user_columns(table) if n != LABEL_ID and table.schema[n] in exact]


def _word(note: Document | None) -> str:
    return note["word"] if note else ""


def _merged(
    ours: pl.DataFrame, theirs: pl.DataFrame, loaded: Mapping[str, Document | None]
) -> pl.DataFrame:
    """The table's rows of some photos, with the word of each side that changed since `loaded`."""
    ours_now, theirs_now = _notes(ours), _notes(theirs)
    # A table that was made anew says nothing of a photo, which takes back nobody's corrections.
    corrected = ours.filter(pl.col("corrected").is_not_null() | is_reviewed(ours))["photo"]
    forgotten = [name for name in corrected.unique() if not theirs_now[name]["word"]]

    def unchanged(notes: Mapping[str, Document]) -> pl.Expr:
        same = [name for name, note in notes.items() if note["word"] == _word(loaded[name])]
        return pl.col("photo").is_in(same)

    ours_is_old = unchanged(ours_now) & ~pl.col("photo").is_in(forgotten)
    theirs_is_old = unchanged(theirs_now)
    return carried(
        _without_word(ours, ours_is_old), _without_word(theirs, theirs_is_old & ~ours_is_old)
    )


def _without_word(rows: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    """With only the model's word in the photos that are `where`."""
    rows = rows.with_columns(
        *(
            pl.when(where).then(twin(name)).otherwise(name).alias(name)
            for _, name in correctable(rows)
        ),
        pl.when(~where).then(pl.selectors.by_name("corrected", *MARKS, *_cells(rows))).name.keep(),
    )
    return settled(rows)
