"""Every kind of file gives the pixels that a viewer shows, and a broken one gives its cause."""

import io
import struct

import cv2
import numpy as np
import pillow_jxl  # noqa: F401
import pytest
import tifffile
from PIL import Image, ImageCms, ImageFile, PngImagePlugin

from maincharacter.errors import UnreadablePhoto
from maincharacter.photos import decoders
from maincharacter.photos.pixels import Photo
from sample_photos import shipped
from support import save_turned

IMAGE = shipped("astronaut").resize((256, 256)).crop((0, 0, 256, 192))
COLOUR = np.asarray(IMAGE)
GREY = np.asarray(IMAGE.convert("L"))
SMALL = COLOUR[::4, ::4]


def saved(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def tiff(*pages, **options):
    """Each page is its pixels, or those and its own options."""
    with tifffile.TiffWriter(file := io.BytesIO(), byteorder=options.pop("order", "<")) as writer:
        for page in pages:
            pixels, own = page if isinstance(page, tuple) else (page, {})
            kind = {"photometric": "rgb" if pixels.ndim == 3 else "minisblack"}
            writer.write(pixels, metadata=None, **kind | options | own)
    return file.getvalue()


def by_opencv(suffix, pixels):
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] if suffix == ".jp2" else []
    return cv2.imencode(suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels, lossless)[
        1
    ].tobytes()


def deep(pixels, top=65535, kind=np.uint16):
    return (pixels * (top / 255)).astype(kind)


def with_stray(values, *strays):
    values[0, : len(strays)] = strays
    return values


def shown(content, side=256):
    return Photo("", io.BytesIO(content)).view(side)


def distance(found, wanted):
    return np.abs(found.astype(int) - np.atleast_3d(wanted)).mean()


def turned(orientation):
    return [(274, "H", 1, orientation)]


THUMBNAIL = (SMALL, {"subfiletype": 1})
FILES = {
    "float over 1": (tiff(deep(GREY, 1.05, np.float32)), GREY * 1.05),
    "float to 3": (tiff(deep(GREY, 3, np.float32)), GREY * 1.06),
    "float over 255": (tiff(deep(GREY, 265, np.float32)), GREY * 1.04),
    "float with strays": (tiff(with_stray(deep(GREY, 1, np.float32), 900, np.inf, np.nan)), GREY),
    "float colour": (tiff(deep(COLOUR, 1, np.float32)), COLOUR),
    "float colour, turned": (
        tiff(np.rot90(deep(COLOUR, 1, np.float32)), extratags=turned(6)),
        COLOUR,
    ),
    "double": (tiff(deep(GREY, 1, np.float64)), GREY),
    "32 bits": (tiff(deep(GREY, 2**32 - 1, np.uint32)), GREY),
    "white is zero": (tiff(deep(255 - GREY), photometric="miniswhite"), GREY),
    "white is zero, 8 bits": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "white is zero, Mac": (tiff(deep(255 - GREY), photometric="miniswhite", order=">"), GREY),
    "white is zero, zip": (
        tiff(deep(255 - GREY), photometric="miniswhite", compression="zlib"),
        GREY,
    ),
    "white is zero, float": (tiff(deep(255 - GREY, 1, np.float32), photometric="miniswhite"), GREY),
    "12 bits, turned": (tiff(np.rot90(deep(COLOUR, 4095)), extratags=turned(6)), COLOUR),
    "12-bit PNG": (by_opencv(".png", deep(COLOUR, 4095)), COLOUR),
    "16 bits in planes": (
        tiff(deep(COLOUR).transpose(2, 0, 1), planarconfig="separate"),
        COLOUR,
    ),
    "thumbnail first": (tiff(THUMBNAIL, COLOUR), COLOUR),
    "thumbnail first, unmarked": (tiff(SMALL, COLOUR), COLOUR),
    "thumbnail first, deep": (tiff(THUMBNAIL, deep(GREY)), GREY),
    "thumbnail above": (tiff((SMALL, {"subfiletype": 1, "subifds": 1}), COLOUR), COLOUR),
    "thumbnail last": (tiff(COLOUR, THUMBNAIL), COLOUR),
    "front and back": (tiff(COLOUR, np.zeros((200, 270), np.uint8)), COLOUR),
    "damaged EXIF in a TIFF": (
        tiff(COLOUR, extratags=[(65000, "s", 0, "nowhere")]).replace(b"\xe8\xfd", b"\x05\xa0", 1),
        COLOUR,
    ),
    "16 bits in planes, zip": (
        tiff(deep(COLOUR).transpose(2, 0, 1), planarconfig="separate", compression="zlib"),
        COLOUR,
    ),
    "16-bit JPEG 2000": (by_opencv(".jp2", deep(COLOUR)), COLOUR),
    "12-bit JPEG 2000": (by_opencv(".jp2", deep(COLOUR, 4095)), COLOUR),
    "16-bit grey JPEG 2000": (by_opencv(".jp2", deep(GREY)), GREY),
    "bare JPEG 2000": (saved(IMAGE, "JPEG2000", no_jp2=True), COLOUR),
    "JPEG XL": (saved(IMAGE, "JXL", lossless=True, effort=1), COLOUR),
    "JPEG XL in boxes": (saved(IMAGE, "JXL", lossless=True, effort=1, use_container=True), COLOUR),
    "16-bit PGM": (by_opencv(".pgm", deep(GREY)), GREY),
    "Photoshop": (
        struct.pack(">4sH6xHIIHH14x", b"8BPS", 1, 3, 192, 256, 8, 3)
        + COLOUR.transpose(2, 0, 1).tobytes(),
        COLOUR,
    ),
    "grey with alpha": (saved(IMAGE.convert("LA"), "PNG"), GREY),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_picture_that_it_holds(name):
    content, wanted = FILES[name]
    photo = Photo("", io.BytesIO(content))
    assert (photo.width, photo.height) == IMAGE.size
    assert photo.at_least(40).shape[1] >= 40
    assert distance(photo.view(256), wanted.clip(0, 255)) < 4
    assert photo.view(256)[GREY > 250].min() > 230


@pytest.mark.parametrize("options", [{}, {"num_resolutions": 2}, {"tile_size": (100, 100)}])
@pytest.mark.parametrize("size", [(256, 192), (249, 187)])
def test_jpeg_2000_is_decoded_at_a_smaller_size(size, options):
    image = IMAGE.resize(size)
    content = saved(image, "JPEG2000", **options)
    assert decoders.open_picture(io.BytesIO(content)).decode(30).width <= 128
    found = shown(content, 30)
    assert distance(found, np.asarray(image.resize(found.shape[1::-1], Image.Resampling.BOX))) < 22


def test_a_thumbnail_never_stands_in_for_a_picture_that_cannot_be_read():
    with pytest.raises(UnreadablePhoto, match="only its thumbnail"):
        shown(tiff(THUMBNAIL, deep(COLOUR, 1, np.float16)))


def dng(preview, orientation=1):
    """A sensor that saw `GREY`, four times enlarged, and perhaps the camera's own picture."""
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Maker"), (272, "s", 0, "Camera")]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    linear = deep(255 * (GREY / 255) ** 2.2).repeat(2, axis=0).repeat(2, axis=1)
    first = {"subfiletype": 1, "subifds": 1, "extratags": tags + turned(orientation)}
    return tiff((preview, first), (linear, {"photometric": "cfa", "extratags": mosaic}))


def test_raw_gives_its_embedded_picture_or_else_the_sensors():
    assert distance(shown(dng(COLOUR)), COLOUR) == 0
    assert distance(shown(dng(COLOUR, 6)), np.rot90(COLOUR, -1)) == 0
    assert distance(shown(dng(SMALL, 8)), np.rot90(GREY)) < 20
    assert Photo("", io.BytesIO(dng(COLOUR))).format == "RAW"


def test_a_jpeg_repacked_as_jpeg_xl_is_turned_once(tmp_path):
    save_turned(IMAGE, tmp_path / "a.jpg", 6, quality=95)
    content = saved(Image.open(tmp_path / "a.jpg"), "JXL", lossless_jpeg=True)
    assert distance(shown(content), COLOUR) < 4


@pytest.mark.parametrize("size", [(64, 48), (700, 3), (33, 9000)])
def test_the_size_of_a_jpeg_xl_is_known_before_decoding(size, monkeypatch):
    content = saved(Image.new("L", size), "JXL", effort=1, use_container=size[0] > 64)
    assert decoders._jpeg_xl_size(content) == size
    monkeypatch.setattr(decoders, "MAX_MEGAPIXELS", 0.002)
    with pytest.raises(UnreadablePhoto, match="megapixels"):
        shown(content)


def swapped_profile():
    """sRGB with red and blue in each other's place."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_a_colour_profile_is_applied(format):
    stored = Image.fromarray(COLOUR[..., ::-1])
    content = saved(
        stored, format, icc_profile=swapped_profile(), quality=95 if format != "TIFF" else None
    )
    assert distance(shown(content), COLOUR) < 4


def test_a_colour_profile_is_applied_to_deep_and_transparent_pixels():
    profile, stored = swapped_profile(), COLOUR[..., ::-1]
    for content in (
        tiff(deep(stored, 4095), iccprofile=profile),
        tiff(deep(stored, 1, np.float32), iccprofile=profile),
        saved(Image.fromarray(stored).convert("RGBA"), "PNG", icc_profile=profile),
    ):
        assert distance(shown(content), COLOUR) < 2


def test_srgb_and_unusable_profiles_change_nothing():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for image, profile in ((IMAGE, srgb), (IMAGE, b"junk"), (IMAGE.convert("L"), srgb)):
        assert distance(shown(saved(image, "PNG", icc_profile=profile)), np.asarray(image)) == 0


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "exif", [b"\0" * 40, b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff", b"I"]
)
def test_damaged_exif_is_passed_over(format, exif):
    assert distance(shown(saved(IMAGE, format, exif=b"Exif\0\0" + exif, quality=95)), COLOUR) < 4


def test_an_avif_with_blanked_exif_keeps_its_rotation():
    (exif := Image.Exif()).update({271: "Maker", 274: 3})
    content = saved(IMAGE, "AVIF", exif=exif, quality=95, speed=10)
    assert distance(shown(content.replace(b"MM\0*", bytes(4), 1)), COLOUR[::-1, ::-1]) < 4


def test_an_orientation_holds_beside_a_damaged_tag():
    tags = struct.pack("<HHIHH", 274, 3, 1, 3, 0) + struct.pack("<HHI4s", 282, 2, 4, b"abc\0")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4)
    assert distance(shown(saved(IMAGE, "JPEG", exif=exif, quality=95)), COLOUR[::-1, ::-1]) < 4


JPEGS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}]


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("ending", [b"", b"\xff", bytes(500)])
def test_a_jpeg_needs_no_end_marker(options, ending):
    content = saved(IMAGE, "JPEG", **options)
    for side in (256, 30):
        assert distance(shown(content[:-2] + ending, side), shown(content, side)) == 0


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("padding", [0, 3000])
def test_a_jpeg_that_is_cut_anywhere_is_an_error(options, padding):
    content = saved(Image.fromarray(SMALL), "JPEG", **options)
    for length in range(len(content) - 8):
        with pytest.raises(UnreadablePhoto):
            shown(content[:length] + bytes(padding), 64)


def test_a_png_needs_only_its_pixels():
    texts = PngImagePlugin.PngInfo()
    texts.add_text("Comment", "x" * 2_000_000, zip=True)
    noted = saved(IMAGE, "PNG", dpi=(300, 300))
    damaged = noted.replace(struct.pack(">I", 11811), b"oops", 1)
    assert damaged != noted
    for content in (noted[:-12], noted[:-5], damaged, saved(IMAGE, "PNG", pnginfo=texts)):
        assert distance(shown(content), COLOUR) == 0


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "JPEG2000", "JXL", "GIF", "BMP"])
def test_half_a_file_is_an_error(format):
    content = saved(IMAGE, format)
    for side in (256, 30):
        with pytest.raises(UnreadablePhoto, match=r"\w{4}"):
            shown(content[: len(content) // 2], side)


@pytest.mark.parametrize(
    ("error", "cause"), [(MemoryError(), "memory ran out"), (EOFError(), "decode: EOFError")]
)
def test_a_cause_is_never_blank(monkeypatch, error, cause):
    def fail(_):
        raise error

    monkeypatch.setattr(ImageFile.ImageFile, "load", fail)
    with pytest.raises(UnreadablePhoto, match=cause):
        shown(FILES["grey with alpha"][0])
