import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from maincharacter_fiftyone.store import frames
from support import save_turned


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_box_lands_on_the_stored_pixels_of_a_turned_webp(tmp_path, orientation):
    upright = Image.new("L", (200, 100))
    upright.paste(255, (20, 10, 70, 40))
    save_turned(upright, tmp_path / "turned.webp", orientation, lossless=True)
    save_turned(upright, tmp_path / "turned.jpg", orientation)
    stored = Image.open(tmp_path / "turned.webp")

    ignored = frames.ignored_orientation(str(tmp_path / "turned.webp"))
    box = frames.to_bounding_boxes([20, 10, 70, 40], upright.size, ignored)

    assert frames.to_corners(box, stored.size)[0] == pytest.approx(stored.getbbox())
    assert frames.ignored_orientation(str(tmp_path / "turned.jpg")) == 1


def test_a_missing_webp_counts_as_upright(tmp_path):
    assert frames.ignored_orientation(str(tmp_path / "gone.webp")) == 1


@given(st.lists(st.tuples(*[st.integers(1, 5000)] * 6, st.integers(1, 8)), max_size=5))
def test_boxes_come_back(rows):
    boxes, size, orientation = np.hsplit(np.reshape(rows, (-1, 7)), [4, 6])
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    there = frames.to_bounding_boxes(corners, size, orientation[:, 0])
    assert (there[:, 2:] > 0).all()
    np.testing.assert_allclose(frames.to_corners(there, size, orientation[:, 0]), corners)
