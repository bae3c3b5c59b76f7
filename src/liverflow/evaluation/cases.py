"""Reading a prediction and its reference from files, and comparing them."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.evaluation.metrics import Scores, score
from liverflow.imaging.grid import Orientation, bounding_box, crop, on_grid_of, to_ras
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.readers import read_image
from liverflow.store.contents import MASK_NAME
from liverflow.store.folder import ResultFolder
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

    def row(self) -> dict[str, object]:
        volumes = {"prediction_ml": self.prediction_ml, "reference_ml": self.reference_ml}
        return {"case": self.name, "status": self.status, **asdict(self.scores), **volumes}


def compare(
    prediction: Path, reference: Path, *, label: int = 1, name: str = "", by_slice: bool = False
) -> list[Case]:
    """Score one pair, or each axial slice on which either has a mask. Each is a file or a result folder."""
    predicted, status = (
        _read_result(prediction) if prediction.is_dir() else (_predicted(prediction, label), None)
    )
    true = _read_result(reference)[0] if reference.is_dir() else _true(reference, label)
    grid = true or predicted or Volume(np.zeros((1, 1, 1), bool), np.eye(4))
    if predicted and predicted.source.qform is not None:  # only it knows both places of the reference
        grid = predicted
    refusal = f"{prediction}: on another grid than {reference}"
    predicted_mask, true_mask = (
        on_grid_of(grid, mask, refusal=refusal) if mask else np.zeros(grid.shape, bool)
        for mask in (predicted, true)
    )
    if not by_slice or grid.is_slice:
        return [_case(name, status, predicted_mask, true_mask, grid)]
    axis, cases = Orientation.of(grid.affine).axes[2], []
    for index in range(grid.shape[axis]):
        box = tuple(slice(index, index + 1) if each == axis else slice(0, None) for each in range(3))
        if predicted_mask[box].any() or true_mask[box].any():
            slice_name = f"{name}, slice {index + 1}"
            cases.append(_case(slice_name, status, predicted_mask[box], true_mask[box], crop(grid, box)))
    return cases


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
    if not contents.record:
        raise InputError(contents.fault or f"{folder}: holds no result")
    status = "edited" if contents.edited else contents.record["status"]
    if status == "no_liver":
        return None, status
    name = SLICE_MASK.file if "area_pixels" in contents.record else MASK_NAME
    image = read_image(folder / name)
    if contents.is_ours(name) and not contents.edited:
        return image.with_array(image.array != 0), status
    from liverflow.pipeline.stored import read_masks

    # The user's file may hold other organs, or be another than this one.
    return image.with_array(read_masks(ResultFolder(folder), image)["liver"] != 0), status


def _read_labels(path: Path) -> tuple[Volume, Array]:
    image = read_image(path)
    values = np.unique(image.array[bounding_box(image.array != 0)])
    if not np.all(np.isfinite(values) & (values == np.round(values))):
        raise InputError(f"{path}: not a mask: its values are not whole numbers")
    return image, values[values != 0]


def _predicted(path: Path, label: int) -> Volume:
    """A prediction with one label is a plain mask, whatever that label's value."""
    image, labels = _read_labels(path)
    return image.with_array(image.array == (labels[0] if len(labels) == 1 else label))


def _true(path: Path, label: int) -> Volume:
    image, labels = _read_labels(path)
    if image.source.is_picture and label == 1 and len(labels) == 1:  # a plain mask is usually white
        label = labels[0]
    if len(labels) and label not in labels and not (image.is_slice and label > 1):
        found = ", ".join(f"{value:g}" for value in labels[:12]) + (", ..." if len(labels) > 12 else "")
        raise InputError(f"{path}: no voxel has label {label} (found {found}); choose one with --label")
    return image.with_array(image.array == label)


def _worst_slice(prediction: Mask, reference: Mask, affine: Array) -> Volume:
    box = bounding_box(prediction | reference, margin=2)
    if not prediction[box].size:
        return Volume(np.zeros((1, 1, 1), np.uint8), affine)
    both = to_ras(Volume(prediction[box] + np.uint8(2) * reference[box], affine))
    wrong = np.count_nonzero((both.array == 1) | (both.array == 2), axis=(0, 1))
    worst = int(wrong.argmax()) if wrong.any() else both.shape[2] // 2
    return both.with_array(both.array[:, :, worst : worst + 1].copy())
