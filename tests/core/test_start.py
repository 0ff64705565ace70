"""Which results `scripts/start` continues."""

import shutil

from maincharacter import detect
from results_folder import results_of


def test_results_follow_a_renamed_photo_folder_and_no_other(photos, tmp_path):
    results, first = tmp_path / "results", shutil.copytree(photos, tmp_path / "first")
    folder = results_of(first, results)
    detect(first, folder / "people.csv")
    assert results_of(shutil.copytree(photos, tmp_path / "copy"), results) != folder
    renamed = first.rename(tmp_path / "renamed")
    (tmp_path / "other").mkdir()
    shutil.copy(photos / "admiral.jpg", tmp_path / "other")
    assert results_of(tmp_path / "other", results) != folder
    assert results_of(renamed, results) == results_of(renamed, results) == folder
    assert results_of(shutil.copytree(photos, first), results) != folder
