"""From a result to its folder."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from liverflow.errors import OutputError
from liverflow.imaging.volume import Volume
from liverflow.results.record import encoded
from liverflow.segmentation.regions import LabelMap
from liverflow.store.choices import stored_options
from liverflow.store.contents import THUMBNAIL, Contents, mask_names
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.identity import identity_of, sequence_of, trails_to
from liverflow.store.packed import packed, unpacked
from liverflow.system.files import writing
from liverflow.writers.formats import (
    DEFAULT_FORMATS,
    FILE_NAMES,
    check_formats,
    check_scan,
    planned_files,
    render_files,
)
from liverflow.writers.record import describe

if TYPE_CHECKING:
    from liverflow.results.result import Result


def check_writable(
    scan: Volume,
    directory: Path,
    *,
    formats: Iterable[str] = DEFAULT_FORMATS,
    structures: Iterable[str] = (),
    supplied: Path | None = None,
    fat_fraction: bool = False,
) -> None:
    """Refuse, before any work is done, what `save` would refuse. Creates nothing."""
    check_scan(scan, formats)
    contents = _look_for(scan, ResultFolder(directory), supplied=bool(supplied))
    with writing(directory):
        planned = planned_files(formats, structures) + [FILE_NAMES["fat_fraction"]] * fat_fraction
        planned = [mask_names(scan).current if name == FILE_NAMES["nifti"] else name for name in planned]
        contents.check(planned, supplied=bool(supplied), kept=_kept(contents, supplied))


def save(
    result: Result,
    directory: Path,
    *,
    formats: str | Iterable[str] = DEFAULT_FORMATS,
    identify: bool = False,
    kept: Mapping[str, Path] | None = None,
) -> list[Path]:
    """Replace the results in `directory`, all or none; return the files written, `result.json` last.

    `kept` are the user's files there that the result agrees with.
    """
    folder = ResultFolder(directory)
    contents = _look_for(result.scan, folder, supplied=result.supplied)
    rejection = contents.record["review"] if contents.verdict == "rejected" else None
    if rejection and not result.review and rejection["mask_sha256"] == result.liver.checksum:
        raise OutputError(f"{directory}: this mask was rejected there, and the verdict is not overwritten")
    identify |= bool(folder.home and contents.record and contents.record["options"].get("identify"))
    written = folder.commit(draft_of(result, folder, contents, formats=formats, identify=identify, kept=kept))
    publish(folder)
    return written


def publish(folder: ResultFolder) -> None:
    """Bring the table and the index that list this folder up to date."""
    if folder.home:
        from liverflow.store.collection import Collection

        Collection(folder.home).publish()


def draft_of(
    result: Result,
    folder: ResultFolder,
    earlier: Contents,
    *,
    formats: str | Iterable[str],
    identify: bool,
    kept: Mapping[str, Path] | None = None,
) -> Draft:
    """`earlier` is what the folder holds of the same scan, or else nothing of the user's."""
    formats = check_formats([*check_formats(formats), *["nifti"] * bool(folder.home and result.supplied)])
    kept = {**_kept(earlier, result.liver.origin.path), **(kept or {})}
    indexed = folder.home and folder.home == folder.path.resolve().parent
    index_href = "../index.html" if indexed else None
    files = render_files(result, formats, identify=identify, kept=kept, index_href=index_href)
    names = mask_names(result.scan)
    if folder.home:
        from liverflow.writers.report.document import thumbnail

        files[THUMBNAIL] = thumbnail(result)
        if not result.supplied and (mask := files.get(names.current) or _mask_file(result)):
            files[names.spare] = mask
    record = json.loads(encoded(describe(result, identify=identify)))
    if result.supplied and (automatic := earlier.automatic):
        if mask := _automatic_mask(result, earlier):
            files[names.automatic] = mask
        record["automatic"] = automatic | {"file": names.automatic if mask else None}
    if before := result.unreviewed:
        findings = [asdict(finding) for finding in before.findings]
        record["unreviewed"] = {
            "status": before.status,
            "findings": findings,
            "factors": before.volume_factors,
        }
    options, trails = stored_options(result.options, folder.path) if result.options else ({}, {})
    options = {name: value for name, value in options.items() if name != "identify"}
    scan = result.scan.source.path
    record |= {
        "options": options | {"formats": list(formats)} | ({"identify": True} if identify else {}),
        "scan": identity_of(result.scan),
        "sequence": sequence_of(result.scan),
        "trails": trails | {"scan": trails_to(scan, folder.path) if scan else []},
    }
    carried = ("context", "listed_mask") if result.supplied else ("context",)  # a batch's own notes
    record |= {key: earlier.record[key] for key in carried if key in earlier.record}
    if not result.supplied and not folder.home and result.liver.voxel_count:
        record["automatic_voxels"] = packed(result.liver, result.scan)  # the file may be edited in place
    return Draft(files, record, tuple(kept))


def _automatic_mask(result: Result, earlier: Contents) -> bytes | None:
    """From the folder; or, where the only copy was edited, from its `result.json`."""
    names, record = mask_names(result.scan), earlier.record
    copies = (names.automatic, names.spare, *[names.current] * (not record["mask_supplied"]))
    if name := next(filter(earlier.is_ours, copies), None):
        return (earlier.path / name).read_bytes()
    if (mask := unpacked(record.get("automatic_voxels", {}), result.scan)) is None:
        return None
    liver = replace(result.liver, labels=LabelMap(mask, result.scan.affine), values=(1,))
    return _mask_file(replace(result, regions={"liver": liver}))


def _mask_file(result: Result) -> bytes | None:
    return render_files(result, ["nifti"]).get(mask_names(result.scan).current)


def _look_for(scan: Volume, folder: ResultFolder, *, supplied: bool) -> Contents:
    """The folder's contents, if it can be written and may take a result of this scan."""
    directory = folder.path
    with writing(directory):
        there = next(p for p in (directory, *directory.absolute().parents) if p.is_symlink() or p.exists())
        if not there.is_dir():
            raise OutputError(f"{directory}: cannot be written: {there} is not a folder")
        if not os.access(there, os.W_OK | os.X_OK):
            raise OutputError(f"{directory}: cannot be written: no permission to write in {there}")
        contents = folder.look()
        if (
            contents.record
            and (supplied or folder.home or contents.holds_users_work)
            and not contents.is_of(scan)
        ):
            stack = contents.record["stack"]["id"]
            raise OutputError(
                f"{directory}: holds the result of another scan{f' (stack {stack})' if stack else ''}, "
                "which is not overwritten; choose another output folder"
            )
    return contents


def _kept(contents: Contents, supplied: Path | None) -> dict[str, Path]:
    """The names under which the supplied mask itself lies in the folder."""
    if not supplied or not supplied.exists():
        return {}
    paths = {name: contents.path / name for name in (*contents.names, *contents.lookalikes)}
    return {name: supplied for name, path in paths.items() if path.exists() and supplied.samefile(path)}
