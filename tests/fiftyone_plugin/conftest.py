import pytest

import maincharacter
import maincharacter_fiftyone as plugin
from fiftyone_support import empty_dataset, fo, mongodb  # noqa: F401


@pytest.fixture(scope="session")
def people(photos):
    """The table of `scored`."""
    return maincharacter.recognize(photos, cues_for=["paper"])


@pytest.fixture
def unscored(empty_dataset, photos):  # noqa: F811
    empty_dataset.add_samples([fo.Sample(str(file)) for file in sorted(photos.iterdir())])
    return empty_dataset


@pytest.fixture(scope="session")
def _scored(mongodb, photos):  # noqa: F811
    dataset = fo.Dataset.from_images([str(file) for file in sorted(photos.iterdir())])
    plugin.compute_main_characters(dataset, cues_for=["paper"])
    return dataset


@pytest.fixture
def scored(_scored):
    """The sample photos, with the default method's results in `characters`."""
    return _scored.clone()


@pytest.fixture
def labelled(scored):
    """With the fields `expert` and `student`, drawn as larger boxes than the results.

    The expert has the main and side of one-lead.jpg the other way round, adds a main character
    whom no detector sees to nobody.jpg, and has not seen cameraman.jpg. The student agrees with
    the results.
    """
    for sample in scored.iter_samples(autosave=True):
        for field in ("expert", "student"):
            if field == "expert" and sample.filename == "cameraman.jpg":
                continue
            swaps = field == "expert" and sample.filename == "one-lead.jpg"
            boxes = []
            for found in sample.characters.detections:
                x, y, w, h = found.bounding_box
                label = "main" if (found.label == "main") != swaps else "side"
                box = [x - 0.1 * w, y - 0.1 * h, 1.2 * w, 1.3 * h]
                boxes.append(fo.Detection(label=label, bounding_box=box))
            if field == "expert" and sample.filename == "nobody.jpg":
                boxes.append(fo.Detection(label="main", bounding_box=[0.4, 0.4, 0.2, 0.2]))
            sample[field] = fo.Detections(detections=boxes, clear=not swaps)
    return scored


@pytest.fixture(scope="session")
def linked(mongodb):  # noqa: F811
    from maincharacter_fiftyone.cli import link

    return link()
