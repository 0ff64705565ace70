"""The coding variables against the labels of press-dev, and `contact` against people's poses.

python benchmarks/coding_accuracy.py DATA [--detector face]
"""

import polars as pl
from sklearn.metrics import cohen_kappa_score
from tabulate import tabulate

from maincharacter import rescore
from maincharacter.cues.coding import LEARNED, VARIABLES
from maincharacter.table.columns import shown
from measured import labelled_people, new_parser, table_of, viewed_faces, with_found


def summary(people: pl.DataFrame, name: str) -> list[object]:
    labelled = people.drop_nulls(name)
    label, found = labelled.drop_nulls(f"found_{name}")[name, f"found_{name}"]
    shares = ", ".join(
        f"{value} {(found == value).mean():.0%} ({(label == value).mean():.0%})"
        for value in VARIABLES[name].values
    )
    compared = f"{len(label)} of {labelled.height}"
    return [f"`{name}`", compared, (label == found).mean(), cohen_kappa_score(label, found), shares]


def main() -> None:
    options = new_parser(__doc__).parse_args()
    press, scenes = (
        shown(rescore(table_of(options, name))) for name in ("press-dev", "scenes-dev")
    )
    people = with_found(labelled_people(options.data / "press-dev"), press)
    rows = [summary(people, name) for name in LEARNED if press[name].count()]
    headings = ["Column", "Compared, of those labelled", "Right", "Kappa", "Shares (the labels')"]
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
