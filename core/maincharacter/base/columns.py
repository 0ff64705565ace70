"""The columns of a people table that do not depend on the method, with their meanings."""

from dataclasses import dataclass

import polars as pl

MAIN, SIDE = "main", "side"
OK, WEAK, REMOVED, NOTE = "ok", "weak", "removed", "note"
NOBODY, UNREADABLE = "nobody", "unreadable"
CORNERS = ("x1", "y1", "x2", "y2")


@dataclass(frozen=True)
class Column:
    """`decimals` is how a float is rounded, before scoring, so that stored cues rescore exactly."""

    dtype: type[pl.DataType]
    meaning: str
    decimals: int | None = None


def text(meaning: str) -> Column:
    return Column(pl.String, meaning)


def whole(meaning: str) -> Column:
    return Column(pl.Int64, meaning)


def number(meaning: str, decimals: int = 4) -> Column:
    return Column(pl.Float64, meaning, decimals)


def box_names(prefix: str) -> list[str]:
    return [f"{prefix}_{corner}" if prefix else corner for corner in CORNERS]


def box_columns(prefix: str, meaning: str) -> dict[str, Column]:
    edges = ("Left", "Top", "Right", "Bottom")
    return {
        name: number(f"{edge} edge of {meaning}, in pixels of the upright photo", 2)
        for name, edge in zip(box_names(prefix), edges, strict=True)
    }


def schema(columns: dict[str, Column]) -> dict[str, type[pl.DataType]]:
    return {name: column.dtype for name, column in columns.items()}


RESULT = {
    "photo": text("Path of the photo, relative to the folder given"),
    "person": whole("Number of the person within the photo"),
    "role": text("main or side, with people's corrections; empty unless the status is ok"),
    "score": number("How strongly the method favours this person, from 0 to 1"),
    **box_columns("", "the facial rectangle"),
    "status": text(
        "ok: a person. weak: a doubtful detection, kept only for rescoring. "
        "removed: someone emptied the role. note: no person, kept for the user's own cells. "
        "nobody: no person in the photo. unreadable: see error"
    ),
    "error": text("Why the photo could not be read"),
    "certainty": number("How sure the method is of the whole photo, from 0 to 1"),
}
REVIEW = {
    "model_role": text("The role that the method gave, whatever people made of it"),
    "reviewer": text("Who checked the whole photo; empty if nobody did"),
    "corrected": text("What a person set in this row, which no rerun or rescore changes"),
    "recheck": text("Why the photo's corrections should be looked at again; empty it once done"),
}
PHOTO = {
    "width": whole("Width of the upright photo in pixels"),
    "height": whole("Height of the upright photo in pixels"),
    "candidates": whole("Detections in the photo, weak ones included"),
    "content_hash": text("The first 16 digits of the SHA-256 of the photo's file"),
}
DETECTOR = {
    "detector": text("The detector, and after @ the longer side of its input"),
    "detector_kind": text("What the detector gives: pose, keypoints or face"),
    "weights": text("The first 16 digits of the SHA-256 of the detector's weights"),
    "cue_version": whole("Version of the table's layout"),
}
RUN = {
    "model_leads": whole("Main characters that the method named in the photo"),
    "table_photos": whole("Photos that the table should have, by which deleted ones are noticed"),
    "fallback": whole("1 if the face detector stood in for pose weights that could not be had"),
}
METHOD = {
    "method": text("The method that gave the roles"),
    "profile": text("The method, a hash of its shipped model and defaults, and changed parameters"),
    "version": text("Version of maincharacter that gave the roles"),
}
