"""What a reviewer does to a stored result, without the page."""

from pathlib import Path

from liverflow.pipeline.corrections import layer_of
from liverflow.pipeline.stored import commit, load
from liverflow.results.revisions import NoteChange
from liverflow.store.folder import ResultFolder
from liverflow.store.rules import Verdict


def opened(folder, scan=None):
    return load(ResultFolder(Path(getattr(folder, "path", folder))), scan)


def layers_of(folder, scan=None):
    """The labels of each group of structures."""
    stored = opened(folder, scan)
    return {group: layer_of(regions, stored.scan) for group, regions in stored.outlines.groups.items()}


def correct(folder, layers, scan=None, *, by="Ann"):
    stored = opened(folder, scan)
    return commit(stored.with_edits(stored.corrector.drawn(layers), by=by))[0]


def judge(folder, verdict, scan=None, *, by="Ann", note=None):
    """`verdict` may also be `withdrawn` or `skipped`."""
    change = NoteChange(is_skip=True) if verdict == "skipped" else Verdict(verdict)
    return commit(opened(folder, scan).apply(change, by=by, note=note), despite_unsaved=True)[0]
