"""The coding variables against model-made labels, and `contact` against people's poses.

python benchmarks/coding_accuracy.py DATA [--detector face]
"""

import polars as pl
from sklearn.metrics import cohen_kappa_score
from tabulate import tabulate

from maincharacter import rescore
from maincharacter.base.columns import CORNERS
from maincharacter.cues.coding import LEARNED, VARIABLES
from maincharacter.table.columns import shown
from measured import SETS, labelled_people, new_parser, table_of, viewed_faces, with_found


def summary(people: pl.DataFrame, name: str) -> list[object]:
    labelled = people.drop_nulls(name)
    label, found = labelled.drop_nulls(f"found_{name}")[name, f"found_{name}"]
    shares = ", ".join(
        f"{value} {(found == value).mean():.0%} ({(label == value).mean():.0%})"
        for value in VARIABLES[name].values
    )
    compared = f"{len(label)} of {labelled.height}"
    return [f"`{name}`", compared, (label == found).mean(), cohen_kappa_score(label, found), shares]


def at_points(points: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
    """The people whose rectangle holds a labelled point, in the form of `with_found`."""
    points = points.with_columns(x1="x", y1="y", x2="x", y2="y")
    codes = pl.col(list(LEARNED))
    pairs = with_found(people.select("photo", *CORNERS, codes.name.prefix("ours_")), points)
    return pairs.select(
        pl.col(f"{a}_{name}").alias(f"{b}{name}")
        for name in LEARNED
        for a, b in (("found", ""), ("ours", "found_"))
    )


def main() -> None:
    options = new_parser(__doc__).parse_args()
    press, scenes, captions = (shown(rescore(table_of(options, name))) for name in SETS)
    points = pl.read_csv(options.data / "coding_model_labels.csv")
    samples = {
        "press-dev": with_found(labelled_people(options.data / "press-dev"), press),
        "The other two": at_points(points, pl.concat([scenes, captions], how="diagonal")),
    }
    names = [name for name in LEARNED if press[name].count()]
    rows = [[title, *summary(some, name)] for title, some in samples.items() for name in names]
    headings = ["Set", "Column", "Compared", "Right", "Kappa", "Shares (the labels')"]
    print(tabulate(rows, headings, "github", ".2f"), end="\n\n")

    faces = with_found(viewed_faces(options.data / "scenes-dev"), scenes).drop_nulls(
        "found_contact"
    )
    by_pose = faces.group_by("pose").agg(pl.len(), (pl.col("found_contact") == "facing").mean())
    print(
        tabulate(by_pose.sort("pose").rows(), ["Pose", "Faces", "Called `facing`"], "github", ".0%")
    )


if __name__ == "__main__":
    main()
