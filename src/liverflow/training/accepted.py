"""A training set from the results that a reviewer has accepted."""

from dataclasses import replace
from pathlib import Path

from liverflow.errors import InputError
from liverflow.pipeline.stored import load
from liverflow.store.collection import Collection
from liverflow.store.rows import Row
from liverflow.store.workspace import read_marker
from liverflow.training.pairs import Pair


def holds_results(folder: Path) -> bool:
    return bool(read_marker(folder, "batch") or read_marker(folder, "listen"))


def read_accepted(directory: Path) -> list[Pair]:
    """Each volume once, by its folder's name. One error names every result that cannot be read."""
    collection = Collection(directory)
    accepted = [row for row in collection.as_tabled(collection.all_rows()) if row.verdict == "accepted"]
    pairs, faults = [], []
    for row in {row.scan or row.folder: row for row in accepted}.values():
        try:
            pairs.append(_pair(collection, row))
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(
            f"{directory}: {len(faults)} of its accepted results cannot be used: " + "; ".join(faults)
        )
    if not (pairs := [pair for pair in pairs if pair.mask.any() and not pair.scan.is_slice]):
        raise InputError(f"{directory}: holds no accepted liver; accept some in `liverflow review` first")
    return sorted(_with_patients(pairs), key=lambda pair: pair.name)


def _pair(collection: Collection, row: Row) -> Pair:
    stored = load(collection.folder(row))
    liver = stored.require_outlines().liver.mask
    return Pair(row.folder or row.input, stored.scan, liver, liver, row.subject)


def _with_patients(pairs: list[Pair]) -> list[Pair]:
    """Where the table names no subject, the header's patient ID tells whose scan it is."""
    ids = [pair.scan.source.patient.patient_id for pair in pairs]
    named = {each: pair.subject for each, pair in zip(ids, pairs, strict=True) if each and pair.subject}
    return [
        replace(pair, subject=pair.subject or (each and named.get(each, each)))
        for each, pair in zip(ids, pairs, strict=True)
    ]
