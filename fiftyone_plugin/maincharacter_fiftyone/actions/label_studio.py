"""Sending samples to Label Studio, and loading each annotator's labels back by sample id.

The backend's package is imported on use, so this module loads without the label-studio extra.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bson import ObjectId

from maincharacter.errors import MainCharacterError
from maincharacter.labels import sampling
from maincharacter.labels.base import role_of
from maincharacter.labels.variables import Codebook
from maincharacter.photos import Source
from maincharacter_fiftyone.actions.correcting import add_label_field, as_detections, variables_of
from maincharacter_fiftyone.actions.jobs import Job, Progress
from maincharacter_fiftyone.store import frames
from maincharacter_fiftyone.store.collection import Document, Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, Fields
from maincharacter_fiftyone.store.following import opened
from maincharacter_fiftyone.store.reading import codes_of, photo_names
from maincharacter_labelstudio import require_extra
from maincharacter_labelstudio.tally import Tally

if TYPE_CHECKING:
    from maincharacter_labelstudio.client.config import Layout
    from maincharacter_labelstudio.client.studio import Studio
    from maincharacter_labelstudio.review.reviews import Reviews

SAMPLE_ID = "sample_id"
MARK = "label_studio"
FORMAT_VERSION = 1
_CHUNK_PHOTOS = 1000


@dataclass
class Sent:
    project: int
    link: str
    photos: Tally = field(default_factory=Tally)

    def __str__(self) -> str:
        return f"Project {self.project}, at {self.link}: {self.photos}"


@dataclass
class Loaded:
    """`fields` has each annotator's field, and `reviews` counts what became of their reviews."""

    fields: dict[str, str] = field(default_factory=dict)
    reviews: Tally = field(default_factory=Tally)

    def __str__(self) -> str:
        return f"Reviews: {self.reviews}. Fields: {', '.join(self.fields.values()) or 'none'}"


def send_to_label_studio(
    samples: Samples,
    title: str,
    label_field: str = DEFAULT_FIELD,
    *,
    progress: Progress = None,
    **options: Any,
) -> Sent:
    """Make the samples tasks of the project `title`, with their boxes as predictions.

    A second call adds only the samples that the project lacks. See `sending` for the options.
    """
    return sending(samples, title, label_field, **options).run(progress)


def sending(
    samples: Samples,
    title: str,
    label_field: str = DEFAULT_FIELD,
    *,
    random: int | None = None,
    least_certain: int = 0,
    blind: float | None = None,
    annotators: int | None = None,
    seed: int | None = None,
    keep_metadata: bool | None = None,
    codebook: Codebook | str | os.PathLike[str] | None = None,
    url: str | None = None,
    token: str | None = None,
) -> Job[Sent]:
    """The job of `send_to_label_studio`.

    Args:
        random: send a random sample of this size.
        least_certain: send this many of the least certain. With neither count all samples go: a
            view in its own order as `selected`, and a whole dataset shuffled as `random`.
        blind: the share of them that annotators see without boxes; by default as the project has
            it, or else 0.2. `seed`, `keep_metadata` and `codebook` are remembered likewise.
        url, token: by default `LABEL_STUDIO_URL` and `LABEL_STUDIO_API_KEY`.
    """
    studio = _studio(url, token)
    from maincharacter_labelstudio.client.connection import show_version
    from maincharacter_labelstudio.review.projects import destination
    from maincharacter_labelstudio.review.uploads import Entry, adding_tasks

    photos, fields = opened(samples, label_field)
    target = destination(
        studio,
        title,
        annotators=annotators,
        blind=blind,
        seed=seed,
        keep_metadata=keep_metadata,
        codebook=None if codebook is None else list(variables_of(codebook)),
    )
    drawn = target.memory.blind_share(), target.memory.seed
    if not (chosen := _routes(photos, fields, random, least_certain, *drawn)):
        raise MainCharacterError("there are no samples to send")
    project = target.open()
    names, version = photo_names(Photos(photos.dataset)), f"fiftyone-{label_field}"
    projection = dict.fromkeys(("filepath", fields.detections, fields["certainty"]), True)
    found = {str(d["_id"]): d for d in photos.only(list(map(ObjectId, chosen))).find(projection)}
    entries = [
        Entry(
            Source(names[sample], Path(found[sample]["filepath"])),
            route,
            {SAMPLE_ID: sample},
            _prediction(found[sample], fields, project.layout, version),
        )
        for sample, route in chosen.items()
    ]
    sent = Sent(project.id, studio.link(project))

    def steps() -> Iterator[int]:
        yield from adding_tasks(studio, project, entries, sent.photos, SAMPLE_ID)
        if any(task["predictions"] for task in studio.tasks(project, "predictions")):
            show_version(studio, project, version)

    return Job(len(entries), steps(), lambda: sent)


def load_from_label_studio(
    samples: Samples,
    project: int,
    *,
    prefix: str | None = None,
    url: str | None = None,
    token: str | None = None,
) -> Loaded:
    """Load each annotator's reviews into a `Detections` field named `<prefix>_<e-mail address>`.

    A sample that they did not review stays None. Labels that someone has since edited in FiftyOne
    are kept.

    Args:
        prefix: by default `project<id>`.
    """
    studio = _studio(url, token)
    from maincharacter_labelstudio.review.reviews import fetch_reviews

    prefix = prefix or f"project{project}"
    if not re.fullmatch(r"[A-Za-z]\w*", prefix, re.ASCII):
        raise MainCharacterError(f"expected a prefix of letters, digits and _, got {prefix!r}")
    photos, source, loaded = Photos.of(samples), studio.project(project), Loaded()
    reviews = fetch_reviews(studio, source)
    ours = {str(found["_id"]) for found in photos.find({"_id": True})}
    for annotator, by_sample in _by_annotator(reviews, ours, loaded.reviews).items():
        owner = {"project": source.uid, "annotator": annotator}
        name = loaded.fields[annotator] = _field_for(photos.dataset, prefix, owner)
        add_label_field(photos.dataset, name, reviews.labels, {MARK: owner})
        for chunk in photos.only(list(by_sample)).chunks(_CHUNK_PHOTOS):
            loaded.reviews.counts.update(_write(chunk, name, by_sample))
    loaded.reviews.counts.update(
        {f"{what} left out": count for what, count in reviews.labels.left_out.items()}
    )
    return loaded


def _studio(url: str | None, token: str | None) -> "Studio":
    require_extra()
    from maincharacter_labelstudio.client.studio import Studio

    return Studio(url, token)


def _routes(
    photos: Photos, fields: Fields, random: int | None, least_certain: int, blind: float, seed: int
) -> dict[str, str]:
    path = fields["certainty"]
    certainty = {str(found["_id"]): found.get(path) for found in photos.find({path: True})}
    if photos.ids is not None and random is None and not least_certain:
        in_view = [sample for sample in map(str, photos.ids) if sample in certainty]
        return sampling.plan(in_view, sampling.SELECTED, blind, seed)

    def certainties(samples: list[str]) -> list[tuple[float, str]]:
        return [(value, sample) for sample in samples if (value := certainty[sample]) is not None]

    return sampling.choose(certainty, certainties, random, least_certain, blind, seed)


def _prediction(
    sample: Document, fields: Fields, layout: "Layout", version: str
) -> Document | None:
    from maincharacter_labelstudio.client.regions import region

    if not (labels := sample.get(fields.label)):
        return None
    orientation, result = frames.ignored_orientation(sample["filepath"]), []
    for label in labels.get("detections") or []:
        if (role := role_of(label.get("label") or "")) and label.get("bounding_box"):
            (box,) = frames.to_corners(label["bounding_box"], (1, 1), orientation).tolist()
            about = label.get("confidence"), label.get("explanation") or ""
            result.append(region(layout, str(label["_id"]), role, box, *about))
    return {"result": result, "score": sample.get(fields["certainty"]), "model_version": version}


def _by_annotator(
    reviews: "Reviews", ours: set[str], tally: Tally
) -> dict[str, dict[ObjectId, Document]]:
    """Each annotator's review of each of our samples, with its `people`."""
    people = defaultdict(list)
    for person in reviews.labels.people.iter_rows(named=True):
        people[person["photo"], person["annotator"]].append(person)
    found: dict[str, dict[ObjectId, Document]] = defaultdict(dict)
    for review in reviews.labels.reviews.iter_rows(named=True):
        sample = str(reviews.tasks[review["photo"]]["data"].get(SAMPLE_ID))
        if sample in ours:
            drawn = people[review["photo"], review["annotator"]]
            found[review["annotator"]][ObjectId(sample)] = review | {"people": drawn}
        else:
            tally.counts["of other samples"] += 1
    return found


def _field_for(dataset: Any, prefix: str, owner: dict[str, str]) -> str:
    """This annotator's field for this project. A name that is taken gets a number."""
    stem = f"{prefix}_{re.sub(r'[^a-z0-9]+', '_', owner['annotator'].lower())}"
    schema, name, number = dataset.get_field_schema(), stem, 1
    while name in schema and (schema[name].info or {}).get(MARK) != owner:
        number += 1
        name = f"{stem}_{number}"
    if name in schema and schema[name].read_only:
        raise MainCharacterError(f"the field {name} is read-only")
    return name


def _write(photos: Photos, name: str, reviews: dict[ObjectId, Document]) -> list[str]:
    """What became of each review."""
    outcomes = {}

    def changes(samples: list[Document]) -> dict[ObjectId, Document]:
        changed = {}
        for sample in samples:
            old, review = sample.get(name), reviews[sample["_id"]]
            new = as_detections(review, review["people"], sample["filepath"])
            if old and (old.get(MARK) or {}).get("digest") != _digest(old):
                outcomes[sample["_id"]] = "kept as edited here"
            elif old and _digest(old) == _digest(new):
                outcomes[sample["_id"]] = "unchanged"
            else:
                outcomes[sample["_id"]] = "loaded"
                mark = {"format": FORMAT_VERSION, "digest": _digest(new)}
                changed[sample["_id"]] = {name: new | {MARK: mark}}
        return changed

    photos.update({"filepath": True, name: True}, changes)
    return list(outcomes.values())


def _digest(labels: Document) -> str:
    """Of all that a person can change in a review."""
    boxes = [(d.get("label"), d.get("bounding_box")) for d in labels.get("detections") or []]
    parts = [labels, *(labels.get("detections") or [])]
    codes = [sorted(codes_of(part).items()) for part in parts]
    more: list[object] = [codes] if any(codes) else []
    more += [True] if labels.get("ground_truth") else []
    content = json.dumps([boxes, labels.get("clear"), labels.get("route"), *more])
    return hashlib.sha256(content.encode()).hexdigest()[:16]
