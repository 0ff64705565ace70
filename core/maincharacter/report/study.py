"""A study: a collection, its groups and its labels, and the figures that follow from them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from maincharacter.base.columns import MAIN
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.estimation import Sums
from maincharacter.evaluation.units import align
from maincharacter.labels import Labels, combine
from maincharacter.labels.base import CODE
from maincharacter.labels.names import join_names
from maincharacter.labels.sampling import PRE_ANNOTATED, STRATIFIED, UNBIASED, Sample
from maincharacter.labels.sheets import reviews_in
from maincharacter.labels.variables import Codebook
from maincharacter.report import measures
from maincharacter.report.collection import Collection, View
from maincharacter.report.design import Design, find_design
from maincharacter.report.figures import Comparison, Evidence, Figure, estimate
from maincharacter.report.groups import Grouping, make_groupings
from maincharacter.report.labelled import MEASURED, Labelled
from maincharacter.report.measures import Topic
from maincharacter.report.metadata import FOLDER, Groups, Metadata, subfolders

_MOSTLY_CODED = 0.8  # of the sample's photos must have a variable, or coders may have picked them
_NO_SAMPLE = "there is no labelled random sample"
_BY_GROUP = "The labelled photos were drawn by group, so the correction needs their --sample."
_NOT_RANDOM = "The labels correct nothing, since no --sample says that they were drawn at random."
_BYSTANDERS = "nobody was asked to draw or code every side character"


@dataclass(frozen=True)
class Study:
    """Build one with `Study.of`.

    Attributes:
        labels: those given, and the table's own reviews of the sample's other photos.
        whole: the collection's figures, by their measures' keys.
        tests: how many differences between groups were tested.
        uncorrected: by a measure's key, why the labels do not correct it.
    """

    collection: Collection
    metadata: Metadata
    groupings: list[Grouping]
    labels: Labels | None
    labelled: Labelled | None
    design: Design
    topics: list[Topic]
    whole: dict[str, Figure]
    comparisons: list[Comparison]
    tests: int
    uncorrected: dict[str, str]

    @classmethod
    def of(
        cls,
        people: pl.DataFrame,
        *,
        labels: Labels | None = None,
        expert: str | None = None,
        sample: Sample | None = None,
        codebook: Codebook = (),
        groups: Groups | None = None,
        metadata: str | os.PathLike[str] | None = None,
        group_by: Sequence[str] = (),
        cross: Sequence[str] = (),
    ) -> Self:
        """The arguments are those of `write_report`."""
        collection = Collection.of(people, codebook)
        known = Metadata.of(collection.photos["photo"], metadata, groups)
        collection = collection.with_metadata(known)
        groupings = _groupings(collection, known, [*(groups or ()), *group_by], cross)
        if sample is not None:
            labels = _labels_of_sample(collection, labels, sample)
        if expert is not None and labels is None:
            raise MainCharacterError(f"the expert {expert} is named, but no labels are given")

        model, labelled = View(collection.readable, collection.people), None
        if labels is not None:  # only they need the model's word apart from the table's
            model = collection.by_model()
            labelled = Labelled.of(collection, model, labels, expert)
            collection = labelled.added_to(collection)
        design = _design(collection, model, labelled, sample, groupings)
        table = View(collection.readable, collection.people)
        views = [table, labelled.view] if labelled and design else [table]
        topics = [measures.OVERVIEW, *measures.variable_topics(collection.variables, views)]
        uncorrected = _uncorrected(topics, labelled, design)
        if labelled is not None:
            topics.append(measures.ACCURACY)
        evidence = _evidence(topics, table, model, labelled, design, uncorrected)
        found = estimate(evidence, [each for each in groupings if len(each.labels) > 1])
        return cls(
            collection,
            known,
            groupings,
            labels,
            labelled,
            design,
            topics,
            *found,
            uncorrected,
        )

    @property
    def pre_annotated(self) -> int:
        """How many of the photos that correct the figures were labelled over the model's result."""
        if self.labelled is None:
            return 0
        seen = self.labelled.routes.filter(pl.col("route").str.ends_with(PRE_ANNOTATED))["photo"]
        return int(self.collection.photos["photo"][self.design.photos].is_in(seen.implode()).sum())

    def notices(self) -> list[str]:
        """What a reader must know before trusting the figures; page and command both say it."""
        notices = list(self.design.notices)
        if count := self.pre_annotated:
            notices.append(
                f"{count:,} of the sample's photos were labelled with the model's result in view. "
                "People tend to accept what they see, so the correction may be too small."
            )
        if count := self.collection.missing:
            notices.append(
                f"The table lacks {count:,} of the photos that it should have: their rows were "
                "deleted, or its run was cut short. They are in no figure. detect adds them again."
            )
        counted = [topic.variable for topic in self.topics]
        if absent := [
            v.name for v in self.collection.variables if v.is_closed and v not in counted
        ]:
            notices.append(f"Neither the table nor the labels have values of {', '.join(absent)}.")
        return notices + self.metadata.notices()


def _groupings(
    collection: Collection, metadata: Metadata, headings: list[str], cross: Sequence[str]
) -> list[Grouping]:
    photos, readable = collection.photos["photo"], collection.readable.height
    if not (headings or cross) and subfolders(photos).n_unique() > 1:
        return make_groupings({FOLDER: subfolders(photos).head(readable)})
    columns = {
        heading: metadata.values(heading, collection.table, photos).head(readable)
        for heading in dict.fromkeys([*headings, *cross])
    }
    return make_groupings(columns, cross)


def _labels_of_sample(
    collection: Collection, labels: Labels | None, sample: Sample
) -> Labels | None:
    """Label files know a photo by the name that it had, which the sample can follow."""
    now = sample.found_among(collection.photos)
    if not now.count():
        raise MainCharacterError(
            f"none of the sample's photos, such as {sample.rows['photo'][0]}, is in the table"
        )
    sampled = collection.table.filter(pl.col("photo").is_in(now.drop_nulls().implode()))
    reviews = reviews_in(sampled)
    if labels is None:
        return reviews if reviews.reviews.height else None
    moved = {old: new for old, new in zip(sample.rows["photo"], now, strict=True) if new}
    present = set(collection.photos["photo"])
    if strangers := set(labels.reviews["photo"]) - present:
        joined = {name: name for name in strangers} | join_names(strangers, moved)
        labels = labels.renamed(
            "photo", {name: moved[old] for name, old in joined.items() if old in moved}
        )
    if not reviews.reviews.height:
        return labels
    seen = align(labels, collection.photos).reviews["photo"]
    reviews = reviews.filter(~pl.col("photo").is_in(seen.implode()))
    return combine([labels, reviews]) if reviews.reviews.height else labels


def _design(
    collection: Collection,
    model: View,
    labelled: Labelled | None,
    sample: Sample | None,
    groupings: list[Grouping],
) -> Design:
    photos, notices = collection.readable, []
    if sample is None:
        if labelled is None:
            return Design()
        if not (blind := labelled.routes.filter(route=UNBIASED)["photo"].unique().sort()).len():
            is_by_group = labelled.routes["route"].str.starts_with(STRATIFIED).any()
            return Design(notices=[_BY_GROUP if is_by_group else _NOT_RANDOM])
        sample = Sample.of(blind.to_frame())
        notices.append(
            f"The sample is the photos with the route “{UNBIASED}”. It is random only if they "
            "were drawn from this whole collection, and labelled in order."
        )
    elif not sample.rows["draw"].count():
        notices.append("The sample does not record its draw, and is taken on trust to be random.")
    has_labels = np.zeros(photos.height, bool) if labelled is None else labelled.has_labels
    rows = (model.people, model.people.filter(role=MAIN))
    counts = [np.bincount(some["photo_number"], minlength=photos.height) for some in rows]
    traits = np.column_stack([*counts, photos["certainty"].fill_nan(1).fill_null(1)])
    folders = Grouping.of(FOLDER, subfolders(photos["photo"]))
    design = find_design(sample, photos, has_labels, traits, [*groupings, folders])
    return replace(design, notices=[*(notices if design else ()), *design.notices])


def _uncorrected(topics: list[Topic], labelled: Labelled | None, design: Design) -> dict[str, str]:
    if labelled is None or not design:
        return {measure.key: _NO_SAMPLE for topic in topics for measure in topic.measures}
    causes = {measure.key: _BYSTANDERS for measure in measures.OF_EVERYONE}
    in_sample = pl.col("photo_number").is_in(design.photos)
    mains = labelled.view.people.filter(in_sample, role=MAIN)
    for topic in topics:
        if topic.variable is None:
            continue
        name = CODE + topic.variable.name
        rows = labelled.view.photos.filter(in_sample) if topic.unit == measures.PHOTOS else mains
        photos = rows["photo_number"]
        coded = photos.filter(rows[name].is_not_null()).n_unique() if name in rows else 0
        if topic.unit == measures.SIDES:
            cause = _BYSTANDERS
        elif not coded:
            cause = "the sample's labels do not code it"
        elif coded < _MOSTLY_CODED * photos.n_unique() and name not in MEASURED:
            cause = f"the labels code it on only {coded:,} of {photos.n_unique():,} sampled photos"
        else:
            continue
        causes |= {measure.key: cause for measure in topic.measures}
    return causes


def _evidence(
    topics: list[Topic],
    table: View,
    model: View,
    labelled: Labelled | None,
    design: Design,
    uncorrected: dict[str, str],
) -> Evidence:
    listed = [measure for topic in topics for measure in topic.measures]
    counts = measures.sums_of(topics, table, labelled.confusion if labelled else None)
    predicted = truth = counts
    if labelled is not None and design:
        truth = measures.sums_of(topics, labelled.view, labelled.confusion)
        predicted = measures.sums_of(topics, model)
        # A lead whose row was deleted is still counted, but the model's other words on them are
        # lost. Then what is left on the sample would flatter it, and the labels must do alone.
        lost = model.people.filter(pl.col("x1") == pl.col("x2"), pl.col("y1") == pl.col("y2"))
        if np.isin(lost["photo_number"], design.photos).any():
            is_kept = np.array([measure.unit == measures.PHOTOS for measure in listed])
            predicted = Sums(predicted.top * is_kept, predicted.bottom * is_kept)
    is_corrected = np.array([bool(design) and m.key not in uncorrected for m in listed])
    return Evidence(
        listed, measures.kinds_of(topics), counts, predicted, truth, is_corrected, design
    )
