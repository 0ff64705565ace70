import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from maincharacter.models import dino
from sample_photos import shipped

pytestmark = pytest.mark.xdist_group("affect")


def test_the_graph_gives_what_transformers_gives():
    image = shipped("astronaut").resize((112, 112), Image.Resampling.BICUBIC)
    features, attention = dino.look_at(np.asarray(image))
    # Checked against transformers' Dinov2Model on the same pixels.
    assert features[0, :4] == pytest.approx([-3.904, 0.967, 3.125, 0.403], abs=2e-3)
    assert features[30, :4] == pytest.approx([0.256, 5.53, -1.428, 2.621], abs=2e-3)
    assert attention[:, 19] == pytest.approx(
        [0.00596, 0.00919, 0.01515, 0.01163, 0.02401, 0.06851], abs=1e-4
    )


def test_the_default_method_loads_none_of_it(photos):
    script = """
import sys, maincharacter
people = maincharacter.recognize(sys.argv[1])
from maincharacter.models import dino
from maincharacter.cues import expression
assert "expression" not in people
assert dino.load.cache_info().misses == expression._network.cache_info().misses == 0
assert not {"huggingface_hub", "safetensors", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, photos / "astronaut.jpg"], check=True)
