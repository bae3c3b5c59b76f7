"""BIDS data sets among the drops. Each is read as `batch` reads one: a scan and its maps for each visit."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from liverflow.cohort.bids import is_bids, read_bids
from liverflow.cohort.inputs import Input


def with_bids(
    found: Sequence[Input],
    with_results: Collection[str],
    with_liver: Callable[[list[list[Path]]], list[Path]],
) -> list[Input]:
    """`found` are the files as a plain folder gives them. One with a result, by its key, stays a scan."""
    inputs = list(found)
    for data_set in _data_sets(found):
        plain = {each.name: each for each in inputs if (each.root / each.name).is_relative_to(data_set)}
        inputs = [each for each in inputs if each.name not in plain]
        for read in read_bids(data_set, with_liver):
            each = _in_workspace(read, found[0].root)
            stays_a_scan = each.left_out and each.name in plain and each.key in with_results
            inputs.append(plain[each.name] if stays_a_scan else each)
    return sorted(inputs, key=lambda each: each.name)


def visit_folder(scan: Input) -> Path | None:
    """That of its session, or of a subject without sessions. None if it is in no data set."""
    data_set = next(iter(_data_sets([scan])), None)
    if data_set is None or scan.subject is None:
        return None
    subject, *below = (scan.root / scan.name).relative_to(data_set).parts
    has_session = bool(below) and below[0].startswith("ses-")
    return data_set / subject / below[0] if has_session else data_set / subject


def _data_sets(inputs: Sequence[Input]) -> list[Path]:
    """Without those that lie inside another."""
    candidates = set()
    for each in inputs:
        parts = PurePosixPath(each.name).parts
        subject_depth = next((depth for depth, part in enumerate(parts) if part.startswith("sub-")), 0)
        if subject_depth:
            candidates.add(each.root.joinpath(*parts[:subject_depth]))
    data_sets = set(filter(is_bids, candidates))
    return sorted(each for each in data_sets if data_sets.isdisjoint(each.parents))


def _in_workspace(read: Input, scans: Path) -> Input:
    """Two data sets may each have a subject 01, so a subject is called after its data set too."""
    data_set = read.root.relative_to(scans).as_posix()
    subject = f"{data_set}/{read.subject}" if read.subject else None
    return replace(read, root=scans, name=f"{data_set}/{read.name}", subject=subject, from_list=False)
