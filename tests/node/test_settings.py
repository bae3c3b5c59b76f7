from dataclasses import replace

import pytest

from liverflow import errors
from liverflow.cli import main
from liverflow.errors import InputError
from liverflow.node.settings import Destination


def test_any_host_but_loopback_needs_named_callers(settings):
    with pytest.raises(InputError, match="--allow"):
        replace(settings, host="0.0.0.0")
    assert replace(settings, host="0.0.0.0", callers=("PACS",)).callers == ("PACS",)


@pytest.mark.parametrize(
    "change",
    [{"host": ""}, {"port": 70000}, {"title": "X" * 17}, {"callers": (" ",)}, {"callers": ("A\\B",)}],
)
def test_bad_settings_are_refused(settings, change):
    with pytest.raises(InputError):
        replace(settings, **change)


def test_destinations():
    assert Destination.parse("MY PACS@pacs.example:104") == Destination("MY PACS", "pacs.example", 104)
    assert Destination.parse("PACS@[::1]:104").host == "::1"
    for text in ("pacs.example:104", "PACS@pacs.example", "PACS@pacs.example:0", "PACS@:104"):
        with pytest.raises(InputError, match="TITLE@HOST:PORT"):
            Destination.parse(text)


def test_the_missing_extra_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    assert main(["listen", "-o", str(tmp_path), "--port", "0"]) == 2
    assert 'pip install ".[node]"' in capsys.readouterr().err
