"""Reading a scan, whatever its format.

Each format's module is imported when it is first needed: a NIfTI scan does not wait for pydicom.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.readers.images.formats import is_image_file, open_image
from liverflow.readers.images.image import Image
from liverflow.readers.refusals import check_exists
from liverflow.readers.sidecar import sidecar_of
from liverflow.readers.stack import Progress, Stack, Study, choose
from liverflow.readers.voxels import as_scan
from liverflow.system.cores import usable_cores
from liverflow.system.threads import in_background


def read(scan: object, *, series: str | None = None, progress: Progress | None = None) -> Volume:
    """The MRI or CT volume in a path, a `Study`, a `Volume`, or a nibabel or SimpleITK image.

    Of several stacks the best for the liver is taken, unless `series` names one. Its voxels are finite.
    """
    if isinstance(scan, Volume):
        if series not in (None, scan.source.stack_id):
            raise InputError(f"series {series!r} was asked for, but the scan is a single volume")
        return as_scan(scan)
    return choose(list_stacks(scan, progress=progress), series).load()


def read_ahead(scan: object, threads: int | None = None) -> object:
    """What to `read` later in place of `scan`. Until then, another core unpacks an image file's voxels."""
    if isinstance(scan, str | PathLike) and is_image_file(scan):
        with suppress(InputError, OSError):  # `read` raises it again when its turn comes
            if Path(scan).is_file() and (image := _open_scan(Path(scan))).volume_count == 1:
                (stack,) = image.stacks()
                return replace(stack, read_voxels=in_background(stack.read_voxels, threads or usable_cores()))
    return scan


def list_stacks(scan: object, *, progress: Progress | None = None) -> list[Stack]:
    """Every stack in a scan, the best for the liver first. `progress` is told (files done, files in all)."""
    if isinstance(scan, Stack):
        return [scan]
    if isinstance(scan, str | PathLike):
        scan = Path(fspath(scan))
        check_exists(scan)
        if is_image_file(scan) and not scan.is_dir():
            return _open_scan(scan).stacks()
    if isinstance(scan, Path | Study):
        from liverflow.readers.dicom.stacks import dicom_stacks

        return dicom_stacks(scan, progress)
    from liverflow.readers.images.memory import adopt_image

    return adopt_image(scan).stacks()


def _open_scan(path: Path) -> Image:
    image, modality = open_image(path), sidecar_of(path).modality
    return replace(image, modality=modality) if modality else image


def read_image(path: str | PathLike[str]) -> Volume:
    """Any 3D NIfTI, NRRD or MetaImage file, scaled as its header says but not checked as a scan is."""
    path = Path(path)
    check_exists(path)
    return open_image(path).only_volume()


def find_studies(root: str | PathLike[str], *, progress: Progress | None = None) -> list[Study]:
    """Every DICOM study under `root`, loose or zipped, from headers alone."""
    from liverflow.readers.dicom.studies import dicom_studies

    check_exists(Path(root))
    return dicom_studies(Path(root), progress)
