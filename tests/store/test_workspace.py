import pytest

from liverflow.errors import OutputError
from liverflow.store.workspace import claim, marker_name
from liverflow.system.files import read_json


def test_a_second_run_is_refused_and_leaves_the_drafts_of_the_first(tmp_path):
    with claim(tmp_path, "batch") as workspace:
        (workspace.scratch / "draft").touch()
        with pytest.raises(OutputError, match="another liverflow run"), claim(tmp_path, "batch"):
            pass
        assert (workspace.scratch / "draft").exists()


def test_the_remains_of_a_killed_run_are_cleared(tmp_path):
    with claim(tmp_path, "batch") as workspace:
        pass
    (workspace.scratch / "draft").mkdir(parents=True)
    with claim(tmp_path, "batch") as workspace:
        assert not list(workspace.scratch.iterdir())


def test_a_folder_has_a_format_version_and_a_newer_one_is_refused(tmp_path):
    with claim(tmp_path, "batch"):
        assert read_json(tmp_path / marker_name("batch"))["format_version"] == 2
    (tmp_path / marker_name("batch")).write_text('{"format_version": 3}')
    with pytest.raises(OutputError, match="newer release"), claim(tmp_path, "batch"):
        pass


def test_a_folder_that_cannot_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="cannot be written"), claim(tmp_path / "file" / "out", "batch"):
        pass
