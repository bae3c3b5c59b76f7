"""Reading a prediction and its reference from files, and comparing them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.evaluation.labels import Liver, liver_in
from liverflow.evaluation.metrics import Scores, score
from liverflow.imaging.grid import Orientation, bounding_box, crop, on_grid_of, to_ras
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.readers import is_image_file, read_image
from liverflow.results.record import SliceRecord
from liverflow.store.folder import ResultFolder
from liverflow.store.manifest import LabelMeanings
from liverflow.store.names import MASK_NAME
from liverflow.writers.formats import SLICE_MASK


@dataclass(frozen=True)
class Case:
    """One scored pair."""

    name: str
    status: str | None  # of a result folder; "edited" if its mask was changed afterwards
    scores: Scores
    prediction_ml: float | None  # None for a slice
    reference_ml: float | None
    # The axial slice with most disagreement, in RAS order: 1 prediction only, 2 reference only, 3 both.
    worst_slice: Volume = field(repr=False)
    notes: tuple[str, ...] = ()  # which labels were taken for the liver, where there was a choice

    def row(self) -> dict[str, object]:
        volumes = {"prediction_ml": self.prediction_ml, "reference_ml": self.reference_ml}
        return {"case": self.name, "status": self.status, **asdict(self.scores), **volumes}


def compare(
    prediction: Path,
    reference: Path,
    *,
    label: int | Sequence[int] | None = None,
    name: str = "",
    by_slice: bool = False,
) -> list[Case]:
    """Score one pair, or each axial slice on which either has a mask. Each is a file or a result folder."""
    chosen = (label,) if isinstance(label, int) else label and tuple(label)
    sides: dict[bool, Liver] = {}
    status = None
    # A DICOM mask has no grid of its own, so the other side is read first.
    for is_reference, path in sorted([(False, prediction), (True, reference)], key=_needs_grid):
        if path.is_dir():
            mask, found = _read_result(path)
            sides[is_reference], status = Liver(mask), status if is_reference else found
        else:
            other = next((side.mask for side in sides.values()), None)
            sides[is_reference] = liver_in(path, chosen, other, is_reference=is_reference)
    predicted, true = sides[False].mask, sides[True].mask
    notes = tuple(note for side in (sides[False], sides[True]) for note in side.notes)
    grid = true or predicted or Volume(np.zeros((1, 1, 1), bool), np.eye(4))
    if predicted and predicted.source.qform is not None:  # only it knows both places of the reference
        grid = predicted
    refusal = f"{prediction}: on another grid than {reference}"
    predicted_mask, true_mask = (
        on_grid_of(grid, mask, refusal=refusal) if mask else np.zeros(grid.shape, bool)
        for mask in (predicted, true)
    )
    if not by_slice or grid.is_slice:
        return [replace(_case(name, status, predicted_mask, true_mask, grid), notes=notes)]
    axis, cases = Orientation.of(grid.affine).axes[2], []
    for index in range(grid.shape[axis]):
        box = tuple(slice(index, index + 1) if each == axis else slice(0, None) for each in range(3))
        if predicted_mask[box].any() or true_mask[box].any():
            slice_name = f"{name}, slice {index + 1}"
            cases.append(_case(slice_name, status, predicted_mask[box], true_mask[box], crop(grid, box)))
    return [replace(case, notes=notes) for case in cases]


def _needs_grid(side: tuple[bool, Path]) -> bool:
    return not is_image_file(side[1]) and not side[1].is_dir()


def _case(name: str, status: str | None, predicted: Mask, true: Mask, grid: Volume) -> Case:
    scores = score(predicted, true, grid.affine[:3, :3])
    if grid.source.is_picture:
        scores = replace(scores, assd_mm=None, mssd_mm=None, hd95_mm=None)
    worst = _worst_slice(predicted, true, grid.affine)
    if grid.is_slice:
        return Case(name, status, replace(scores, chaos_score=None), None, None, worst)
    prediction_ml, reference_ml = (int(np.count_nonzero(mask)) * grid.voxel_ml for mask in (predicted, true))
    return Case(name, status, scores, prediction_ml, reference_ml, worst)


def _read_result(folder: Path) -> tuple[Volume | None, str]:
    contents = ResultFolder(folder).look()
    if (record := contents.record) is None or contents.fault:
        raise InputError(contents.fault or f"{folder}: holds no result")
    status = "edited" if contents.edited else record.status
    if status == "no_liver":
        return None, status
    name = SLICE_MASK.file if isinstance(record, SliceRecord) else MASK_NAME
    image = read_image(folder / name)
    name = next((edited for edited, group in contents.edited.items() if group == "liver"), name)
    if contents.is_ours(name):
        return image.with_array(image.array != 0), status
    from liverflow.pipeline.labels import supplied_regions
    from liverflow.pipeline.options import Options

    # The user's file may hold other organs too.
    reading = contents.manifest.kept.get(name, LabelMeanings())
    liver = supplied_regions(image, folder / name, Options(labels=reading.labels, roles=reading.roles))[0]
    return image.with_array(liver.mask), status


def _worst_slice(prediction: Mask, reference: Mask, affine: Array) -> Volume:
    box = bounding_box(prediction | reference, margin=2)
    if not prediction[box].size:
        return Volume(np.zeros((1, 1, 1), np.uint8), affine)
    combined = to_ras(Volume(prediction[box] + np.uint8(2) * reference[box], affine))
    wrong = np.count_nonzero((combined.array == 1) | (combined.array == 2), axis=(0, 1))
    worst = int(wrong.argmax()) if wrong.any() else combined.shape[2] // 2
    return combined.with_array(combined.array[:, :, worst : worst + 1].copy())
