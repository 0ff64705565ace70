"""Every method's F1, top-1 accuracy and speed on the labelled sets, as Markdown tables.

    python benchmarks/methods.py DATA [--detector face] [--timed 24]

Each set is measured once, with the cues of all methods, and rescored with each. Speed is timed
apart, with only the method's own cues, on all cores and with the models loaded.
"""

import time

import numpy as np
from tabulate import tabulate

from maincharacter import Engine, evaluate, read_labels, rescore
from maincharacter.detectors import Detector, load_detector
from maincharacter.methods import METHODS
from maincharacter.photos import Source, find_photos
from measured import SETS, labelled_people, looser_f1, new_parser, table_of

_ROUNDS = 3


def speeds(sources: list[Source], detector: Detector) -> dict[str, str]:
    """Photos a second: the median of some rounds that take the methods in turn, and their range."""
    engines = {method: Engine(method, detector=detector) for method in METHODS}
    rates: dict[str, list[float]] = {method: [] for method in METHODS}
    for engine in engines.values():
        list(engine.run(sources[:4]))
    for _ in range(_ROUNDS):
        for method, engine in engines.items():
            started = time.perf_counter()
            list(engine.run(sources))
            rates[method].append(len(sources) / (time.perf_counter() - started))
    return {m: f"{np.median(r):.1f} ({min(r):.1f} to {max(r):.1f})" for m, r in rates.items()}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--timed", type=int, help="only time the methods, on so many photos")
    options = parser.parse_args()
    if options.timed:
        sources = list(find_photos([options.data / SETS[0] / "photos"]))[: options.timed]
        rates = speeds(sources, load_detector(options.detector))
        print(tabulate(rates.items(), ["Method", "Photos a second"], "github"))
        return
    rows = []
    for name in SETS:
        people = table_of(options, name, options.methods)
        labels = read_labels([options.data / name / "labels.json"])
        for method in options.methods:
            scored = rescore(people, method=method)
            overall = evaluate(scored, labels).overall
            looser = looser_f1(scored, labelled_people(options.data / name))
            rows.append([name, f"`{method}`", overall.f1, f"{looser:.3f}", overall.top1])
    headings = ["Set", "Method", "F1", "F1, looser rule", "Top-1"]
    print(tabulate(rows, headings, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
