"""From a history to the result that it stands for. Only here is a stored result put together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import UNSET

from liverflow.errors import InputError
from liverflow.imaging.grid import Orientation
from liverflow.imaging.volume import Array, Volume
from liverflow.pipeline.options import Options
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.verdicts import completed_with_verdict
from liverflow.readers import Study
from liverflow.results.outlines import Outlines
from liverflow.results.record import Automatic
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.prediction import Stages
from liverflow.segmentation.regions import Region
from liverflow.store.exports import run_behind
from liverflow.store.history import History
from liverflow.store.objects import packed_arrays, unpacked_arrays
from liverflow.store.rules import ModelRun, standing_review

_STAGE_PICTURES = "stage pictures"  # the stages of one slice, which are all that the report needs


def model_run(result: Result, outlines: Outlines, formats: tuple[str, ...]) -> ModelRun:
    """With the by-products that the formats need, as the model may be gone when those are made again."""
    by_products = {}
    if "probability" in formats and result.find_probability:
        by_products["probability"] = packed_arrays(
            Orientation.of(result.scan.affine).apply(result.probability())
        )
    if "stages" in formats and result.stages:
        by_products["stages"] = packed_arrays(result.stages())
    elif "report" in formats and result.stages:
        by_products[_STAGE_PICTURES] = packed_arrays(replace(result.stages(), arrays={}))
    area_pixels = outlines.liver.voxel_count if result.scan.is_slice else UNSET
    automatic = Automatic(result.status, result.volume_ml, result.imaged_volume_ml, result.model, area_pixels)
    return ModelRun(outlines, automatic, result.is_default_model, by_products)


def result_of(
    history: History,
    outlines: Outlines,
    scan: Volume,
    options: Options,
    study: Path | Study | None,
    network: Callable[[], Segmenter],
) -> Result:
    """`outlines` are the history's current ones."""
    result = Result.of(scan, outlines)
    result = result.with_regions(*(_with_overhang(region, outlines.liver) for region in outlines.regions))
    stages = by_product(history, "stages") or by_product(history, _STAGE_PICTURES)
    result = replace(
        result,
        review=standing_review(history),
        stages=partial(_stages, history, stages) if stages and not result.supplied else None,
        find_probability=partial(_probability, history, scan, network),
    )
    return completed_with_verdict(result, options, study)


def _with_overhang(region: Region, liver: Region) -> Region:
    if region.structure.role != "lesion":
        return region
    if not (outside := int(np.count_nonzero(region.cropped & ~liver.within(region.box)))):
        return region
    message = f"{outside * region.labels.voxel_ml:.2g} mL of the lesion lie outside the liver's outline."
    return replace(region, findings=(*region.findings, Finding("lesion_outside_liver", message)))


def by_product(history: History, name: str) -> str | None:
    """Its digest, from any run of the model that is behind the current liver."""
    behind = run_behind(history)
    runs = (run for run in history.model_runs if behind and run.model == behind.model)
    return next((run.by_products[name] for run in runs if name in run.by_products), None)


def possible_formats(
    history: History, formats: tuple[str, ...], network: Callable[[], Segmenter]
) -> tuple[str, ...]:
    """Less the by-products that no run of the right model has left. Another model's would mislead."""
    lacking = [
        name for name in ("probability", "stages") if name in formats and not by_product(history, name)
    ]
    if "probability" in lacking and _may_run_again(history, network):
        lacking.remove("probability")
    return tuple(name for name in formats if name not in lacking)


def _may_run_again(history: History, network: Callable[[], Segmenter]) -> bool:
    behind = run_behind(history)
    return behind is None or behind.model == network().network.model


def _stages(history: History, digest: str) -> Stages:
    return unpacked_arrays(history.object(digest), Stages)


def _probability(history: History, scan: Volume, network: Callable[[], Segmenter]) -> Array:
    if digest := by_product(history, "probability"):
        return Orientation.of(scan.affine).undo(unpacked_arrays(history.object(digest), np.ndarray))
    if not _may_run_again(history, network):
        raise InputError("this result has no probability: segment it again with its model and that format")
    return network().network.outline(scan).probability()
