import fiftyone.operators as foo
import numpy as np
import pytest
from fiftyone.operators.delegated import DelegatedOperationService

import maincharacter_fiftyone as plugin
from coding_examples import two_kinds
from fiftyone_support import SHARES_MONGODB, fo, sample_named
from maincharacter import MainCharacterError
from maincharacter.models import siglip
from maincharacter_fiftyone.store.views import PATCHES

pytestmark = SHARES_MONGODB
KEY, CAMERA = "characters_similarity", "a man with a camera on a tripod"


def names(view):
    return [sample.filename for sample in view]


def delegate(name, dataset, **params):
    context = {"dataset": dataset.name, "params": params}
    foo.execute_operator(f"{plugin.PLUGIN}/{name}", context, request_delegation=True)
    DelegatedOperationService().execute_queued_operations(dataset_name=dataset.name)
    dataset.reload()


def test_fiftyones_own_sorting_works_on_the_index(scored, monkeypatch):
    with pytest.raises(MainCharacterError, match="embed them first"):
        plugin.find_main_characters(scored, CAMERA)
    plugin.embed_main_characters(scored.limit(2))
    index = plugin.embed_main_characters(scored.skip(2))
    assert index.total_index_size == scored.sum("characters_main")
    monkeypatch.delattr(siglip, "embed_image")  # from here on, nothing is embedded again
    plugin.embed_main_characters(scored)
    scored.clear_cache()

    cameraman = sample_named(scored, "cameraman.jpg")
    lead = cameraman.characters.detections[0]
    assert names(scored.sort_by_similarity(CAMERA, k=1, brain_key=KEY)) == ["cameraman.jpg"]
    assert names(scored.sort_by_similarity(lead.id, k=2))[0] == "cameraman.jpg"
    assert names(scored.sort_by_similarity(lead.id, k=1, reverse=True)) != ["cameraman.jpg"]
    assert "cameraman.jpg" not in names(scored.exclude(cameraman.id).sort_by_similarity(CAMERA))
    patches = scored.load_saved_view(PATCHES).sort_by_similarity(CAMERA, k=3, dist_field="far")
    assert (patches.first().id, len(patches)) == (lead.id, 3)
    assert np.all(np.diff(patches.values("far")) >= 0)
    assert names(plugin.find_main_characters(scored, like=cameraman.id))[0] == "cameraman.jpg"

    cameraman.reload()
    cameraman.characters.detections[0].label = "side"
    cameraman.save()
    assert "cameraman.jpg" not in names(plugin.find_main_characters(scored, CAMERA))


@pytest.mark.usefixtures("linked")
def test_embedding_and_coding_delegated(empty_dataset, photos, tmp_path):
    kinds = two_kinds(photos, tmp_path)
    empty_dataset.add_images([str(tmp_path / name) for name in kinds])
    plugin.compute_main_characters(empty_dataset)
    for sample in empty_dataset.skip(2).iter_samples(autosave=True):
        sample.characters.detections[0]["dress"] = kinds[sample.filename]

    delegate("embed_main_characters", empty_dataset)
    delegate("code_main_characters", empty_dataset, variable="dress")

    assert empty_dataset.list_brain_runs() == [KEY]
    leads = [sample.characters.detections[0] for sample in empty_dataset]
    assert (
        [lead.dress for lead in leads] == [lead.model_dress for lead in leads] == [*kinds.values()]
    )
    assert [lead.to_dict().get("corrected") for lead in leads] == [None] * 2 + ["dress"] * 10
    assert all(0.5 < lead.dress_probability <= 1 for lead in leads)
    coded = plugin.code_main_characters(empty_dataset, "dress")
    assert (coded.examples, coded.filled) == ({"space suit": 5, "uniform": 5}, 2)
    assert isinstance(
        empty_dataset.get_field("characters.detections.dress_probability"), fo.FloatField
    )
