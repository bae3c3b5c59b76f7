"""A command that lacks its extra says how to install it, with or without a checkout."""

import shlex
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from liverflow.errors import LiverflowError, require_extra

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("extra", ["train", "cluster", "node"])
def test_one_line_names_the_extra_and_its_packages(extra):
    with pytest.raises(LiverflowError) as refusal:
        require_extra(extra, "json", "no_such_module")
    (line,) = str(refusal.value).splitlines()
    assert line.startswith(f'no_such_module is not installed: run  pip install ".[{extra}]" ')
    named = shlex.split(line.rpartition("pip install")[2])
    assert set(map(Requirement, named)) == set(map(Requirement, PROJECT["optional-dependencies"][extra]))


def test_an_install_by_uv_is_not_sent_to_pip(tmp_path, monkeypatch):
    (tmp_path / "uv-receipt.toml").touch()
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    with pytest.raises(LiverflowError, match=r'run  uv tool install --python 3.12 "\.\[node\]" '):
        require_extra("node", "no_such_module")
