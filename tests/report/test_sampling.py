"""Drawing a sample, and finding its photos again."""

from collections import Counter

import polars as pl
import pytest

from maincharacter import MainCharacterError
from maincharacter.labels.sampling import draw_sample, read_sample, write_sample

PHOTOS = pl.DataFrame(
    {"photo": f"{'ab'[at >= 10]}/{at}.jpg", "content_hash": f"hash{at}", "status": "ok"}
    for at in range(100)
)
STRATA = {name: name[0] for name in PHOTOS["photo"]}
RENAMED = PHOTOS.with_columns(photo=pl.col("photo").str.replace(".jpg", "x.jpg")).reverse()


def test_a_draw_depends_on_content_and_seed_alone():
    def hashes(table, n, seed=0):
        return draw_sample(table, n, seed=seed).rows["content_hash"].to_list()

    assert hashes(PHOTOS, 20) == hashes(RENAMED, 30)[:20] != hashes(PHOTOS, 20, seed=1)


def test_every_readable_photo_and_every_copy_has_the_stated_chance():
    table = PHOTOS.head(5).with_columns(
        content_hash=pl.Series(list("aabcd")), status=pl.Series(["ok"] * 4 + ["unreadable"])
    )
    samples = [draw_sample(table, 2, seed=seed).rows for seed in range(200)]
    counts = Counter(name for rows in samples for name in rows["photo"])
    assert len(counts) == 4 and all(75 < count < 125 for count in counts.values())
    assert samples[0]["probability"].to_list() == [0.5, 0.5]


def test_strata_get_equal_numbers_as_far_as_they_can():
    sample = draw_sample(PHOTOS, 40, strata=STRATA)
    assert Counter(sample.rows.select("stratum", "probability").rows()) == {
        ("a", 1): 10,
        ("b", 30 / 90): 30,
    }
    assert (sample.selection, draw_sample(PHOTOS, 40).selection) == ("stratified", "random")
    with pytest.raises(MainCharacterError, match="at least 4"):
        draw_sample(PHOTOS, 3, strata=STRATA)


def test_a_sorted_sample_finds_its_renamed_photos(tmp_path):
    sample, path = draw_sample(PHOTOS, 20), tmp_path / "sample.csv"
    write_sample(sample, path)
    write_sample(sample, path)
    with pytest.raises(MainCharacterError, match="exists already"):
        write_sample(draw_sample(PHOTOS, 21), path)
    pl.read_csv(path).sort("photo").write_csv(path, separator=";", decimal_comma=True)
    assert read_sample(path).rows.equals(sample.rows)
    expected = sample.rows["photo"].str.replace(".jpg", "x.jpg")
    assert read_sample(path).found_among(RENAMED).equals(expected)


def test_a_column_of_names_is_a_sample(tmp_path):
    (tmp_path / "sample.csv").write_text("Photo\n3.jpg\n\nb/50.jpg\ngone.jpg\n3.jpg\n")
    found = read_sample(tmp_path / "sample.csv").found_among(PHOTOS)
    assert found.to_list() == ["a/3.jpg", "b/50.jpg", None]
