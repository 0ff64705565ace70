import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import constants
from PIL import Image

from maincharacter.models import dino
from sample_photos import shipped

pytestmark = pytest.mark.xdist_group("affect")


@pytest.fixture
def detect_without_dino(run, photos, tmp_path, monkeypatch):
    """Runs `affect` with an empty models folder, and returns its one line of error."""
    monkeypatch.setenv("MAINCHARACTER_MODELS", str(tmp_path))
    dino.load.cache_clear()

    def detect():
        out = tmp_path / "people.csv"
        status, _, error = run(
            "detect", photos, "--out", out, "--method", "affect", "--detector", "face"
        )
        assert status != 0
        assert not out.exists()
        (line,) = error.splitlines()
        return line

    return detect


def test_the_graph_gives_what_transformers_gives():
    image = shipped("astronaut").resize((112, 112), Image.Resampling.BICUBIC)
    features, attention = dino.look_at(np.asarray(image))
    # Checked against transformers' Dinov2Model on the same pixels.
    assert features[0, :4] == pytest.approx([-3.904, 0.967, 3.125, 0.403], abs=2e-3)
    assert features[30, :4] == pytest.approx([0.256, 5.53, -1.428, 2.621], abs=2e-3)
    assert attention[:, 19] == pytest.approx(
        [0.00596, 0.00919, 0.01515, 0.01163, 0.02401, 0.06851], abs=1e-4
    )


def test_a_missing_extra_is_one_error(detect_without_dino, monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    assert 'pip install ".[affect]"' in detect_without_dino()


def test_a_failed_download_says_where_to_put_the_file(detect_without_dino, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    assert f"save it as {tmp_path / dino.WEIGHTS_FILE}" in detect_without_dino()


def test_other_weights_are_refused(detect_without_dino, tmp_path):
    (tmp_path / dino.WEIGHTS_FILE).write_bytes(b"cut short")
    assert "SHA-256 differs" in detect_without_dino()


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
