"""What can be checked of Windows' paths on any system. `tests/windows` has the rest."""

import pytest

from liverflow.system.paths import extended, is_windows_name, plain
from liverflow.system.walk import walk


@pytest.mark.parametrize(
    ("typed", "spelled", "shown"),
    [
        ("C:/scans/a/../b", r"\\?\C:\scans\b", r"C:\scans\b"),
        (r"\\pacs\export\a", r"\\?\UNC\pacs\export\a", r"\\pacs\export\a"),
        (r"\\?\UNC\pacs\export\a\..\b", r"\\?\UNC\pacs\export\b", r"\\pacs\export\b"),
    ],
)
def test_a_path_is_extended_and_is_shown_as_people_write_it(typed, spelled, shown):
    assert extended(typed) == extended(spelled) == spelled
    assert plain(f"{spelled}: is empty") == f"{shown}: is empty"


def test_reserved_names_are_known():
    assert not any(map(is_windows_name, ["CON", "nul.nii.gz", "Com1 .dcm", "a.", "a ", "a:b", "a\\b", "a?"]))
    assert all(map(is_windows_name, ["CONTRAST", "com10", "a.con", ".a", "Müller, A"]))


def test_deleted_scans_in_the_recycle_bin_are_not_found(tmp_path):
    (tmp_path / "$Recycle.Bin").mkdir()
    for name in ("$Recycle.Bin/a.nii", "Thumbs.db", "b.nii"):
        (tmp_path / name).touch()
    assert [entry.name for listing in walk(tmp_path) for entry in listing.files] == ["b.nii"]
