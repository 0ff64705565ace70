"""Agreement with where people looked, and how many of the bystanders are found.

python benchmarks/viewers.py DATA [--detector face]
"""

import polars as pl
from tabulate import tabulate

from maincharacter import rescore
from maincharacter.base.columns import CORNERS
from maincharacter.table.columns import shown
from measured import SETS, labelled_people, new_parser, table_of, viewed_faces, with_found


def attention_drawn(faces: pl.DataFrame, leads: pl.DataFrame) -> list[float]:
    """Means over the photos: whether the most watched face is a lead, and the leads' shares."""
    is_lead, time = pl.col("found_photo").is_not_null(), pl.col("looked_at")
    photos = (
        with_found(faces, leads)
        .group_by("photo")
        .agg(top=is_lead.get(time.arg_max()), time=(time * is_lead).sum(), faces=is_lead.mean())
    )
    return list(photos.drop("photo").mean().row(0))


def main() -> None:
    options = new_parser(__doc__).parse_args()
    tables = {name: rescore(table_of(options, name, ("accurate", "paper"))) for name in SETS[:2]}
    faces = viewed_faces(options.data / "scenes-dev")
    leads = {
        f"`{method}`": rescore(tables["scenes-dev"], method=method).filter(role="main")
        for method in ("learned", "accurate", "paper", "largest")
    } | {"The labels": labelled_people(options.data / "scenes-dev").filter("main")}
    rows = [
        [name, *attention_drawn(faces, some["photo", *CORNERS])] for name, some in leads.items()
    ]
    headings = ["Leads by", "Hold the most watched face", "Share of the time", "Share of the faces"]
    print(tabulate(rows, headings, "github", ".0%"), end="\n\n")

    groups = {
        f"Faces that people marked in {faces['photo'].n_unique()} crowds": (faces, "scenes-dev")
    }
    for name in tables:
        for role, is_main in (("Main", True), ("Side", False)):
            groups[f"{role} characters of {name}"] = (
                labelled_people(options.data / name).filter(main=is_main),
                name,
            )
    rows = [
        [
            title,
            some.height,
            with_found(some, shown(tables[name]))["found_role"].count() / some.height,
        ]
        for title, (some, name) in groups.items()
    ]
    print(tabulate(rows, ["People", "Labelled", "Found"], "github", ".0%"))


if __name__ == "__main__":
    main()
