"""JPEG copies for the App of the photos that browsers cannot show, such as HEIC and TIFF."""

import re
from pathlib import Path

import fiftyone as fo
import platformdirs
from bson import ObjectId
from PIL import Image

from maincharacter.base.files import replacing
from maincharacter.base.parallel import ordered_map
from maincharacter.errors import UnreadablePhoto
from maincharacter.formats.cutting import same_photo
from maincharacter_fiftyone.store.collection import PHOTOS_PER_WRITE, Document, Photos
from maincharacter_fiftyone.store.fields import Fields, add_lacking

FIELD = "maincharacter_preview"
_SHOWN_BY_BROWSERS = re.compile(r"\.(jpe?g|png|webp|gif|bmp|avif)$", re.IGNORECASE)
_SIDE = 1600


def add_previews(photos: Photos, fields: Fields) -> None:
    """Make those that are lacking. They are kept in the user's cache folder, by content."""
    needed = photos.matching(fields.has_cues | {"filepath": {"$not": _SHOWN_BY_BROWSERS}})
    if not needed.ids:
        return
    folder = platformdirs.user_cache_path("maincharacter") / "previews"

    def preview(sample: Document) -> str | None:
        path = folder / f"{sample['hash'].rpartition(':')[2]}.jpg"
        try:
            if not path.exists():
                with same_photo(Path(sample["filepath"]), sample["hash"]) as photo:
                    image = Image.fromarray(photo.view(min(_SIDE, max(photo.width, photo.height))))
                with replacing(path) as scratch:
                    image.save(scratch, "JPEG", quality=88)
        except UnreadablePhoto:
            return None
        return str(path)

    def changes(found: list[Document]) -> dict[ObjectId, Document]:
        made = zip(found, ordered_map(preview, found), strict=True)
        return {sample["_id"]: {FIELD: path} for sample, path in made if path != sample.get(FIELD)}

    add_lacking(photos.dataset, {FIELD: fo.StringField(description="A copy that browsers show")})
    read = {"filepath": True, FIELD: True, "hash": f"${fields.record}.content_hash"}
    for part in needed.chunks(PHOTOS_PER_WRITE):
        part.update(read, changes)
    config = photos.dataset.app_config
    if config.media_fields == ["filepath"]:  # else it is set up, by us or by the user
        config.media_fields = ["filepath", FIELD]
        config.grid_media_field = config.modal_media_field = FIELD
        config.media_fallback = True
        photos.dataset.save()
