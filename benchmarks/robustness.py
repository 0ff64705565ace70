"""The default method on the labelled sets as they are, in grey, enlarged, and from an older table.

python benchmarks/robustness.py DATA [--detector face]
"""

import numpy as np
import polars as pl
from PIL import Image
from tabulate import tabulate

from maincharacter import Engine, evaluate, read_labels, rescore
from maincharacter.base.columns import CORNERS
from maincharacter.cues import cue_columns, get_cue_set
from maincharacter.photos import Source
from measured import SETS, labelled_people, looser_f1, new_parser, table_of

_ENLARGED = 3


def calibration_error(matches: pl.DataFrame, bins: int = 10) -> float:
    """Over the people shown: the mean gap between score and share of mains, in equal-width bins."""
    shown = matches.filter(pl.col("role").is_not_null())
    score, is_main = shown["score"].to_numpy(), shown["truth"].eq_missing("main").to_numpy()
    gaps = np.bincount(np.minimum(score * bins, bins - 1).astype(int), score - is_main)
    return float(np.abs(gaps).sum() / len(score))


def main() -> None:
    options = new_parser(__doc__).parse_args()
    engine, rows = Engine(detector=options.detector), []
    for name in SETS:
        folder, plain = options.data / name, rescore(table_of(options, name))
        files = sorted((folder / "photos").iterdir())
        grey = pl.concat(engine.run(Source(f.name, Image.open(f).convert("L")) for f in files))
        opened = ((file.name, Image.open(file)) for file in files)
        larger = (
            Source(n, image.resize([_ENLARGED * side for side in image.size]))
            for n, image in opened
        )
        tables = {
            "As they are": plain,
            "Grey": grey,
            "Enlarged threefold": pl.concat(engine.run(larger)),
            "Without the detector's features": rescore(
                plain.drop(cue_columns(get_cue_set("features")))
            ),
        }
        labels, labelled = read_labels(folder / "labels.json"), labelled_people(folder)
        for change, people in tables.items():
            error = calibration_error(evaluate(people, labels).matches)
            scale = _ENLARGED if change.startswith("Enlarged") else 1
            f1 = looser_f1(people.with_columns(pl.col(CORNERS) / scale), labelled)
            rows.append([name, change, f1, error])
    headings = ["Set", "Photos", "F1, looser rule", "Calibration error"]
    print(tabulate(rows, headings, "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
