"""Taking the metadata off a file."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from maincharacter_labelstudio.review.metadata import stripped
from sample_photos import shipped

SECRET = b"at home"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def saved(kind, mode, **options):
    exif, texts, file = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: SECRET.decode()}
    texts.add_itxt("XML:com.adobe.xmp", SECRET)
    about = {"exif": exif, "xmp": SECRET, "comment": SECRET + b"\xff\xd9", "pnginfo": texts}
    shipped("astronaut").reduce(4).convert(mode).save(file, kind, **about, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"icc_profile": PROFILE, "restart_marker_blocks": 2}),
        ("JPEG", "L", {"progressive": True}),
        ("JPEG", "CMYK", {}),
        ("MPO", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}),
        ("PNG", "RGBA", {"icc_profile": PROFILE}),
        ("PNG", "P", {"transparency": 3}),
        ("WEBP", "RGBA", {"icc_profile": PROFILE}),
        ("WEBP", "RGB", {"lossless": True}),
    ],
)
def test_only_the_picture_stays(kind, mode, options):
    original = saved(kind, mode, **options) + SECRET  # phones append to the file
    plain = stripped(original, {"PNG": ".png", "WEBP": ".webp"}.get(kind, ".jpg"), 1)
    before, after = (Image.open(io.BytesIO(content)) for content in (original, plain))
    assert after.convert("RGBA").tobytes() == before.convert("RGBA").tobytes()
    assert after.info.get("icc_profile") == before.info.get("icc_profile")
    assert (SECRET in plain, dict(after.getexif())) == (False, {})


@given(st.binary(max_size=60), st.sampled_from([".jpg", ".png", ".webp"]))
def test_damaged_files_end_and_hardly_grow(content, suffix):
    for start in (b"\xff\xd8\xff", b"RIFF\0\0\0\0WEBPVP8X"):
        assert len(stripped(start + content, suffix, 1)) < len(content) + 40
