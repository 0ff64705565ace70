"""Work on many samples, which scripts run with a progress bar and operators step by step."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import fiftyone as fo

from maincharacter.errors import MainCharacterError
from maincharacter_fiftyone.store import looks, person_boxes, views
from maincharacter_fiftyone.store.collection import Photos
from maincharacter_fiftyone.store.fields import Fields
from maincharacter_fiftyone.store.runs import Settings
from maincharacter_fiftyone.store.summary import Summary

Progress = bool | Callable[[Any], None] | None
Result = TypeVar("Result")


@dataclass
class Job(Generic[Result]):
    """Work that was checked but not begun. `steps` does it, and yields how many each did."""

    total: int
    steps: Iterable[int]
    result: Callable[[], Result]
    unit: str = "photos"

    def run(self, progress: Progress = None) -> Result:
        with fo.ProgressBar(total=self.total, progress=progress) as bar:
            for count in self.steps:
                bar.update(count)
        return self.result()


def prepare(
    dataset: Any, fields: Fields, settings: Settings, variables: Iterable[str] = ()
) -> Fields:
    """Make the dataset ready for results with these settings."""
    if not dataset.media_type:
        raise MainCharacterError(f"{dataset.name} has no samples")
    if settings.detections_field:
        person_boxes.claim(dataset, fields, settings.detections_field)
    is_first = Settings.load(dataset, fields.label) is None
    methods = settings.profile.method, *settings.cues_for
    fields = fields.declare(dataset, *methods, keypoints=settings.keypoints, variables=variables)
    if settings.keypoints:
        looks.join_keypoints(dataset, fields["keypoints"])
    if is_first:
        looks.set_up(dataset, fields)
        views.save_views(dataset, fields)
    else:
        looks.offer(dataset, fields)
    settings.save(dataset, fields.label)
    return fields


def writing(
    total: int, steps: Iterable[int], photos: Photos, fields: Fields, summary: Summary
) -> Job[Summary]:
    """The job of steps that write labels, after which all that derives from them follows."""

    def followed() -> Iterator[int]:
        try:
            yield from steps
        finally:
            views.drop_stale_patches(photos.dataset, fields)
        settings = Settings.load(photos.dataset, fields.label)
        if settings and settings.detections_field:
            summary.unmatched = person_boxes.mark(photos, fields, settings.detections_field)

    return Job(total, followed(), lambda: summary)
