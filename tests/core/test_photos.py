"""Photos as they come: formats, orientations, depths, names and broken files."""

import os
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from maincharacter import MainCharacterError, recognize
from maincharacter.photos import Source, find_photos
from maincharacter.photos.pixels import open_photo
from sample_photos import scene
from support import save_turned


def main_boxes(table):
    return np.array(sorted(table.filter(role="main")["x1", "y1", "x2", "y2"].rows()))


@pytest.fixture(scope="module")
def image():
    return scene("one-lead").crop((200, 0, 960, 640))


@pytest.fixture(scope="module")
def expected(image):
    boxes = main_boxes(recognize(image))
    assert len(boxes) == 1
    return boxes


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
def test_every_orientation_gives_the_same_pixels(tmp_path, image, suffix):
    small = image.resize((240, 160))
    for orientation in range(1, 9):
        save_turned(small, path := tmp_path / f"{orientation}.{suffix}", orientation)
        for side in (240, 60):
            with open_photo(Source("", path)) as photo:
                assert (photo.width, photo.height) == small.size
                wanted = np.asarray(small.resize((side, side * 2 // 3), Image.Resampling.BOX))
                assert np.abs(photo.view(side) - wanted.astype(int)).mean() < 8, orientation


def test_every_orientation_gives_the_same_main_characters(tmp_path, image, expected):
    for orientation in range(1, 9):
        save_turned(image, tmp_path / f"{orientation}.jpg", orientation, quality=95)
    tables = recognize(tmp_path).partition_by("photo")
    assert len(tables) == 8
    for table in tables:
        assert main_boxes(table) == pytest.approx(expected, abs=3)


def deep(image, bits, grey=False):
    pixels = np.asarray(image.convert("L")) if grey else np.asarray(image)[..., ::-1]
    return pixels.astype(np.uint16) << (bits - 8)


SAVERS = {
    "a.png": lambda image, path: image.save(path),
    "a.webp": lambda image, path: image.save(path, quality=95),
    "a.avif": lambda image, path: image.save(path, quality=90, speed=10),
    "a.TIFF": lambda image, path: image.save(path),
    "a.bmp": lambda image, path: image.save(path),
    "a.gif": lambda image, path: image.save(path),
    "a.HEIC": lambda image, path: pillow_heif.from_pillow(image).save(
        path, quality=80, enc_params={"preset": "ultrafast"}
    ),
    "progressive.jpg": lambda image, path: image.save(path, progressive=True, quality=95),
    "cmyk.jpg": lambda image, path: image.convert("CMYK").save(path, quality=95),
    "grey.jpg": lambda image, path: image.convert("L").save(path, quality=95),
    "alpha.png": lambda image, path: image.convert("RGBA").save(path),
    "misnamed.jpg": lambda image, path: image.save(path, "PNG"),
    "float.tif": lambda image, path: Image.fromarray(np.asarray(image.convert("F")) / 255).save(
        path
    ),
    "colour16.tif": lambda image, path: cv2.imwrite(str(path), deep(image, 16)),
    "colour12.tif": lambda image, path: cv2.imwrite(str(path), deep(image, 12)),
    "colour12.png": lambda image, path: cv2.imwrite(str(path), deep(image, 12)),
    "grey16.png": lambda image, path: cv2.imwrite(str(path), deep(image, 16, grey=True)),
    "grey12.tif": lambda image, path: cv2.imwrite(str(path), deep(image, 12, grey=True)),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_main_characters(tmp_path, image, expected, name):
    SAVERS[name](image, tmp_path / name)
    assert main_boxes(recognize(tmp_path)) == pytest.approx(expected, abs=6)


def test_transparent_parts_are_white(tmp_path):
    Image.new("RGBA", (8, 8), (0, 0, 0, 0)).save(tmp_path / "a.png")
    with open_photo(Source("", tmp_path / "a.png")) as photo:
        assert photo.view(8).min() == 255


def test_real_sample_files_are_all_readable(data):
    table = recognize(data / "formats")
    assert table["photo"].n_unique() == 18
    assert table["error"].null_count() == table.height


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_photos_get_a_row_with_the_cause(tmp_path, photos):
    good = (photos / "astronaut.jpg").read_bytes()
    files = {
        "cut.jpg": (good[: len(good) // 2], "truncated"),
        "empty.jpg": (b"", "empty"),
        "text.png": (b"hello", "not a photo"),
        "huge.png": (png_header(20_000, 16_000), "300 megapixels"),
        "vast.png": (png_header(90_000, 90_000), "300 megapixels"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "gone.jpg").symlink_to(tmp_path / "nowhere")
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "z.jpg").write_bytes(good)
    table = recognize(tmp_path)
    errors = dict(table.filter(status="unreadable")["photo", "error"].rows())
    causes = {name: cause for name, (_, cause) in files.items()} | {
        "gone.jpg": "No such",
        "pipe.jpg": "regular",
    }
    assert errors.keys() == causes.keys()
    assert all(cause in errors[name] for name, cause in causes.items()), errors
    assert table.filter(role="main")["photo"].to_list() == ["z.jpg"]


@pytest.mark.parametrize("detector", ["yolo", "face"])
@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000)])
def test_degenerate_shapes_hold_nobody(detector, size):
    assert recognize(Image.new("RGB", size), detector=detector)["status"].to_list() == ["nobody"]


def test_finding_photos(tmp_path):
    kept = ["a/x.JPG", "b/x.JPG", "b/写真 é.png"]
    for name in [*kept, "a/._x.JPG", "a/notes.txt", ".thumbs/x.jpg", "__MACOSX/x.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)

    def names(*paths):
        return [source.name for source in find_photos(paths)]

    assert names(tmp_path) == kept
    assert names(tmp_path, tmp_path / "b", tmp_path) == kept
    assert names(tmp_path / "a/x.JPG", tmp_path / "b/x.JPG") == kept[:2]
    assert names(tmp_path / "b/x.JPG") == ["x.JPG"]
    with pytest.raises(MainCharacterError, match="missing: no such file"):
        names(tmp_path / "missing")


def test_paths_arrays_and_images_agree(tmp_path, image, expected):
    image.save(tmp_path / "a.png")
    table = recognize(
        [
            tmp_path / "a.png",
            np.asarray(image),
            image,
            (tmp_path / "a.png").read_bytes(),
            np.zeros((4, 4, 3)),
        ]
    )
    assert main_boxes(table).tolist() == expected.tolist() * 4
    assert "got float64" in table.filter(photo="#4")["error"][0]


def test_an_open_image_is_turned_upright_and_left_unchanged(tmp_path, image, expected):
    save_turned(image, tmp_path / "a.jpg", 6, quality=95)
    with Image.open(tmp_path / "a.jpg") as turned:
        assert main_boxes(recognize(turned)) == pytest.approx(expected, abs=3)
        assert turned.size == image.size[::-1]
