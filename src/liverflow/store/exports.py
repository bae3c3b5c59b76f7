"""From a result and its history to the bytes of its folder."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import UNSET, structs

from liverflow.results.privacy import withheld
from liverflow.results.record import Automatic
from liverflow.results.result import Result
from liverflow.results.revisions import MasksChange
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.history import History
from liverflow.store.manifest import LabelMeanings
from liverflow.store.names import THUMBNAIL, automatic_name, mask_name
from liverflow.store.objects import stored_outlines, unpacked
from liverflow.writers.formats import check_formats, render_files
from liverflow.writers.record import describe


def draft_of(
    result: Result,
    history: History,
    folder: ResultFolder,
    *,
    formats: tuple[str, ...],
    basis: str,
    kept: Mapping[str, LabelMeanings],
) -> Draft:
    """`kept` are the user's own masks in the folder that agree with the result, and stand in for exports."""
    assert history.options and history.scan
    identify = history.options.identify
    result = withheld(result, identify)
    kinds = {region.origin.kind for region in result.found}
    if "edited" in kinds or (folder.home and "supplied" in kinds):  # a correction is never without its file
        formats = check_formats([*formats, "nifti"])
    files = render_files(
        result,
        formats,
        identify=identify,
        kept={name: folder.path / name for name in kept},
        index_href="../index.html" if folder.is_in_batch else None,
    )
    if result.exam:
        from liverflow.writers.exam import exam_files

        files.update(exam_files(result.exam, formats, identify=identify))
    if folder.home:
        from liverflow.writers.report.document import thumbnail

        files[THUMBNAIL] = thumbnail(result)
    automatic, its_files = _automatic(result, history)
    run = run_behind(history)
    record = structs.replace(
        describe(result, identify=identify),
        revision=len(history.revisions),
        scan=history.scan,
        options=history.options,
        automatic=automatic or UNSET,
        shipped_model=run.is_default_model if run else UNSET,
    )
    return Draft(history, files | its_files, record, basis, kept)


def run_behind(history: History) -> MasksChange | None:
    """The latest run of the model that found the current liver; for a person's liver, of any model."""
    regions = stored_outlines(history, history.current).regions
    model = regions[0].origin.model if regions else None
    runs = (run for run in history.model_runs if model is None or run.model == model)
    return next(runs, None)


def _automatic(result: Result, history: History) -> tuple[Automatic | None, dict[str, bytes]]:
    """The latest automatic liver and its file, if another liver counts in its place."""
    if not history.model_runs or not (automatic := (run := history.model_runs[0]).automatic):
        return None, {}
    regions = stored_outlines(history, run.brought).regions
    if regions and regions[0].mask == result.liver.checksum and not result.supplied:
        return None, {}
    if result.liver.is_rejected:
        automatic = structs.replace(automatic, volume_ml=None, imaged_volume_ml=None, area_pixels=UNSET)
    if run.brought is None or automatic.status == "no_liver":
        return automatic, {}
    scan = result.scan
    alone = Result(scan, {"liver": unpacked(history, run.brought, scan).liver})
    name = automatic_name(scan)
    return structs.replace(automatic, file=name), {name: render_files(alone, ["nifti"])[mask_name(scan)]}
