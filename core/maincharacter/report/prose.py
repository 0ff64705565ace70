"""The methods section of a paper: what was done, in sentences, with references and settings."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from maincharacter.cues import coding
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.agreement import Agreement
from maincharacter.evaluation.intervals import Estimate
from maincharacter.labels.base import CODE
from maincharacter.labels.variables import OURS
from maincharacter.methods import METHODS, get_method
from maincharacter.methods.profile import Profile
from maincharacter.report.collection import SETTINGS
from maincharacter.report.measures import F1
from maincharacter.report.study import Study
from maincharacter.table.corrections import ReviewCounts, review_counts
from maincharacter.version import __version__

_MAX_RUNS = 10
# By the words that cite each.
_REFERENCES = {
    "Angelopoulos et al., 2023": "Angelopoulos, A. N., Duchi, J. C., & Zrnic, T. (2023). PPI++: "
    "Efficient prediction-powered inference. arXiv:2311.01453.",
    "Kress and van Leeuwen (2006)": "Kress, G., & van Leeuwen, T. (2006). Reading images: The "
    "grammar of visual design (2nd ed.). Routledge.",
    "Krippendorff, 2018": "Krippendorff, K. (2018). Content analysis: An introduction to its "
    "methodology (4th ed.). Sage.",
    "Newcombe, 1998": "Newcombe, R. G. (1998). Interval estimation for the difference between "
    "independent proportions: Comparison of eleven methods. Statistics in Medicine, "
    "17(8), 873-890.",
    "Wilson, 1927": "Wilson, E. B. (1927). Probable inference, the law of succession, and "
    "statistical inference. Journal of the American Statistical Association, 22(158), 209-212.",
}


@dataclass(frozen=True)
class Methods:
    """`settings` has an entry for each set of them: one, unless the table joins several runs."""

    paragraphs: list[str]
    references: list[str]
    settings: list[str]
    changed: int  # photos

    def __str__(self) -> str:
        parts = [*self.paragraphs, "References", *self.references, "Settings", *self.settings]
        return "\n\n".join(parts) + "\n"


def describe(study: Study, agreement: Agreement | None) -> Methods:
    runs = study.collection.readable.group_by(SETTINGS, maintain_order=True).len()
    shown = runs.head(_MAX_RUNS).to_dicts()
    counts = review_counts(study.collection.table)
    parts = (_roles(study, shown, counts), _labels(study, agreement), _statistics(study))
    paragraphs = [text for part in parts if (text := " ".join(part))]
    cited = [entry for words, entry in _REFERENCES.items() if words in " ".join(paragraphs)]
    for name in {run["method"] for run in shown} & {*METHODS}:
        cited += get_method(name).references
    cited.append(f"maincharacter (version {__version__}) [Computer software].")
    settings = [_for(run, shown) + _settings(run) for run in shown]
    if runs.height > _MAX_RUNS:
        settings.append(f"The table holds {runs.height - _MAX_RUNS:,} more sets of settings.")
    return Methods(paragraphs, sorted(set(cited), key=str.casefold), settings, counts.changed)


def _roles(study: Study, runs: list[dict[str, Any]], counts: ReviewCounts) -> Iterator[str]:
    collection = study.collection
    readable = collection.readable.height
    unreadable = collection.photos.height - readable
    left_out = f", after leaving out {unreadable:,} that could not be read" if unreadable else ""
    yield f"We analysed {_photographs(readable)}{left_out}."
    yield (
        "Following Kress and van Leeuwen (2006), we define main characters as the most salient "
        "people in a photograph, and all others as side characters."
    )
    for run in runs:
        yield _for(run, runs) + _how_classed(run)
    if any(CODE + variable.name in collection.people for variable in OURS):
        yield coding.ORIGIN
    if CODE + "expression" in collection.people:
        yield "Expression and group affect describe how faces appear, not what people feel."
    if counts.reviewed:
        yield (
            f"People reviewed {_photographs(counts.reviewed)}, and changed the automatic result "
            f"in {counts.reviewed_and_changed:,} of them."
        )
    if unmarked := counts.changed - counts.reviewed_and_changed:
        others = " not marked as reviewed" if counts.reviewed else ""
        yield f"People changed the automatic result in {_photographs(unmarked)}{others}."


def _how_classed(run: dict[str, Any]) -> str:
    if run["profile"] is None:
        return "The table does not record how its roles were given."
    detector = str(run["detector"] or "an unrecorded detector").partition("@")[0]
    sentence = (
        f"People were detected with {detector}, and classed as main or side by the method "
        f"“{run['method']}” of maincharacter {run['version']}"
    )
    if (profile := _profile(run["profile"])) is None:
        return f"{sentence}."
    method = get_method(profile.method)
    training = f" It was trained on {method.training}." if method.training else ""
    is_default = profile.parameters == Profile(profile.method).parameters
    tuned = "" if is_default else " We changed its default parameters (see Settings)."
    return f"{sentence}: {method.summary[0].lower()}{method.summary[1:]}.{training}{tuned}"


def _labels(study: Study, agreement: Agreement | None) -> Iterator[str]:
    if study.labels is None or study.labelled is None:
        return
    design, coders = study.design, len(study.labels.annotators)
    by = f"by {coders} coders" if coders > 1 else "by one coder"
    if design:
        strata = f", stratified into {design.strata} groups," if design.strata > 1 else ""
        yield f"A random sample of {_photographs(len(design.photos))}{strata} was labelled {by}."
        if study.pre_annotated:
            yield f"The automatic result was in view for {study.pre_annotated:,} of them."
    else:
        count = int(study.labelled.has_labels.sum())
        yield f"Labels were given {by} for {_photographs(count)}, not known to be a random sample."
    if (f1 := study.whole[F1.key].estimate).value is not None:
        yield f"Against these labels, the method found main characters with an F1 of {_stated(f1)}."
    if agreement is None or agreement.alpha.value is None:
        yield "Agreement between coders was not measured."
        return
    alphas = [(v.variable, v.alpha) for v in agreement.variables if v.alpha.value is not None]
    others = "".join(f", and {_stated(alpha)} for {name}" for name, alpha in alphas)
    yield (
        f"On the {_photographs(agreement.photos)} that two or more coders labelled, Krippendorff's "
        f"alpha (Krippendorff, 2018) was {_stated(agreement.alpha)} for who is main{others}."
    )


def _statistics(study: Study) -> Iterator[str]:
    if study.design:
        yield (
            "We corrected the figures for the method's errors by prediction-powered inference "
            "(PPI++; Angelopoulos et al., 2023), which joins the labelled sample with the "
            "automatic results on all photographs."
        )
        yield (
            "Their intervals cover both sampling and those errors. Figures that the labels do not "
            "cover, such as those of side characters, are reported uncorrected."
        )
    else:
        yield "Figures are not corrected for the method's errors; intervals cover sampling alone."
    yield (
        "With photographs as the units, we give 95% score intervals for shares (Wilson, 1927) and "
        "t intervals for means."
    )
    if study.tests:
        yield (
            "Intervals of differences between groups combine those of both sides (Newcombe, 1998). "
            "We call a difference significant if it remains so at the 5% level after Bonferroni "
            f"correction for {study.tests:,} comparisons."
        )


def _settings(run: dict[str, Any]) -> str:
    if run["profile"] is None:
        return "The table records none."
    given = {name: "unrecorded" if value is None else value for name, value in run.items()}
    model, _, size = str(given["detector"]).partition("@")
    at_size = f" with the longer side at {size} pixels" if size else ""
    known = (
        f"Detector {model}{at_size}, weights {given['weights']}; maincharacter {given['version']}, "
        f"table version {given['cue_version']}; profile “{given['profile']}”."
    )
    if (profile := _profile(run["profile"])) is None:
        return f"{known} Its other parameters were that release's defaults, which this one lacks."
    values = ", ".join(
        f"{name} = {repr(value).removesuffix('.0')}" for name, value in profile.parameters.items()
    )
    return f"{known} Parameters: {values}."


def _profile(label: str) -> Profile | None:
    """A label holds only the changed parameters, so the rest is known only if its hash is ours."""
    with suppress(MainCharacterError):
        if (profile := Profile.from_label(label)).label.split()[0] == label.split()[0]:
            return profile
    return None


def _for(run: dict[str, Any], runs: list[dict[str, Any]]) -> str:
    return f"For {run['len']:,} of the photographs: " if len(runs) > 1 else ""


def _photographs(count: int) -> str:
    return f"{count:,} photograph{'' if count == 1 else 's'}"


def _stated(found: Estimate) -> str:
    interval = "" if found.low == found.high else f" (95% CI {found.low:.2f} to {found.high:.2f})"
    return f"{found.value:.2f}{interval}"
