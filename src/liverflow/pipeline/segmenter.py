"""From a scan to a result, by a model."""

from __future__ import annotations

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.anatomy.structures import STRUCTURES, finder_of
from liverflow.checks.imaged_field import imaged_field
from liverflow.checks.second_opinion import with_second_opinion
from liverflow.checks.slice_step import step_doubts
from liverflow.checks.status import judge, judge_organ
from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.methods.loading import method_for
from liverflow.modelfile import METHODS, ModelFile, model_path, shipped_model_path
from liverflow.pipeline.completion import complete
from liverflow.pipeline.options import Options
from liverflow.pipeline.series import SeriesOnOffer, best_outlined, outlined_exam
from liverflow.pipeline.slices import check_options, outline_slice
from liverflow.readers import Study
from liverflow.readers.exam import names_several
from liverflow.results.result import Result
from liverflow.segmentation.findings import TRUSTED_STATUSES, Assessment
from liverflow.segmentation.prediction import Prediction
from liverflow.segmentation.regions import LabelMap, Origin, Region
from liverflow.system.cores import usable_cores
from liverflow.system.threads import in_background


class Segmenter:
    """A loaded model. `public.py` adds the method that a user's program calls."""

    def __init__(
        self,
        *,
        method: str | None = None,
        model: str | PathLike[str] | None = None,
        threads: int | None = None,
        settings: str | None = None,
    ) -> None:
        if method not in (None, *METHODS):
            raise InputError(f"unknown method {method!r}: choose {' or '.join(METHODS)}")
        self.model_path = None if model is None else model_path(model)
        if settings is None:
            file = ModelFile.load(self.model_path or shipped_model_path(method or "network"))
        elif method == "network":
            raise InputError("--settings applies only to the water flow")
        else:
            from liverflow.methods.waterflow.model import model_with

            file = model_with(settings, self.model_path)
        if method not in (None, file.provenance.method):
            raise InputError(f"{model}: a {file.provenance.method} model, but the method is {method}")
        self.model = file.provenance
        self._is_default = model is None and settings is None
        self._limits = file.settings["limits"]
        self._threads = threads or usable_cores()
        self._method = method_for(file, threads=threads)
        self._second_opinion = Segmenter(threads=threads) if self.model.method == "waterflow" else None
        self._kept: dict[tuple[Volume, frozenset[str], float | None], Result] | None = None

    def remembering(self) -> Segmenter:
        """A copy that shares the model and keeps its outlines, for a scan that is measured repeatedly."""
        twin = copy(self)
        twin._kept = {}
        return twin

    @property
    def network(self) -> Segmenter:
        """What a supplied mask is compared with."""
        return self._second_opinion or self

    def run(
        self, scan: Volume | SeriesOnOffer, options: Options, *, study: Path | Study | None = None
    ) -> Result:
        """The whole result of a scan that `read` has returned, or of the best series on offer."""
        offer = scan if isinstance(scan, SeriesOnOffer) else SeriesOnOffer(scan)
        check_options(offer.scan, options)
        self.check_formats(options.formats)
        is_exam = names_several(options.series) and bool(offer.stacks) and not offer.scan.is_slice
        # Enhancement is measured against the spleen.
        for_exam = {"spleen"}.intersection(self._method.structures if is_exam else ()).difference(
            options.structures
        )
        structures = (*options.structures, *for_exam)
        first = self.outline(offer.scan, structures, pixel_mm=options.pixel_mm)
        outline = partial(self._outline, structures=structures, pixel_mm=None)
        if not is_exam:
            return complete(best_outlined(first, offer, options, outline), options, study, self._threads)
        best, series = outlined_exam(first, offer, options, outline, self._threads)
        best = replace(
            best, regions={name: each for name, each in best.regions.items() if name not in for_exam}
        )
        return complete(best, options, study, self._threads, series)

    def check_formats(self, formats: Collection[str]) -> None:
        if "stages" in formats and self.model.method != "waterflow":
            raise InputError("the format stages needs --method waterflow")
        if "probability" in formats and self.model.method != "network":
            raise InputError("the water flow has no probability: only the network gives one")

    def organs_among(self, structures: Collection[str]) -> list[str]:
        """Those that no finder derives from the liver. Refuses any that this model does not know."""
        organs = [name for name in structures if not finder_of(name)]
        if lacking := [name for name in organs if name not in self._method.structures]:
            raise InputError(
                f"the {self.model.method} model {self.model.version} cannot find the {lacking[0]}"
            )
        return organs

    def outline(
        self, scan: Volume, structures: Collection[str] = (), *, pixel_mm: float | None = None
    ) -> Result:
        """The model's own regions, judged but not yet measured."""
        kept, key = {} if self._kept is None else self._kept, (scan, frozenset(structures), pixel_mm)
        if key not in kept:
            kept[key] = self._outline(scan, structures, pixel_mm)
        return kept[key]

    def _outline(self, scan: Volume, structures: Collection[str], pixel_mm: float | None) -> Result:
        field = None
        if scan.is_slice:
            prediction, assessment = outline_slice(self._method, scan, self._limits, pixel_mm)
        else:
            # The checks' look at the image needs no mask, and the network's first pass leaves a core free.
            await_field = in_background(partial(imaged_field, scan), self._threads)
            prediction = self._method.predict(scan, self.organs_among(structures))
            field = await_field() if prediction.mask.any() else None
            assessment = judge(scan, prediction, self._limits, field)
            # A reviewer may accept a flat liver, so that doubt must not end the checks.
            is_flat = any(finding.code == "implausible_shape" for finding in assessment.findings)
            if (assessment.status == "ok" or is_flat) and self.model.method == "network":
                assessment = assessment.doubted(*step_doubts(scan, prediction, self._method.predict))
        if self._second_opinion and assessment.status in TRUSTED_STATUSES:
            other = self._second_opinion.outline(scan, pixel_mm=pixel_mm)
            if scan.is_slice and other.status == "no_liver":  # the flow finds a lake in any slice
                assessment = Assessment(other.status, other.findings)
            else:
                assessment = with_second_opinion(
                    assessment, prediction.mask, Assessment(other.status), other.liver.mask
                )
        regions = {"liver": self._region("liver", scan, prediction, assessment)}
        for name, organ in prediction.structures.items():
            if assessment.status != "no_liver":
                judged = judge_organ(scan, organ, name, assessment, field)
                regions[name] = self._region(name, scan, organ, judged)
        return Result(
            scan,
            regions,
            is_default_model=self._is_default,
            unsure_mm2=prediction.unsure_mm2,
            stages=prediction.stages,
            find_probability=prediction.probability,
        )

    def _region(self, name: str, scan: Volume, prediction: Prediction, assessment: Assessment) -> Region:
        found = assessment.status not in ("no_liver", "not_found")
        return Region(
            STRUCTURES[name],
            LabelMap(prediction.mask if found else np.zeros(scan.shape, bool), scan.affine),
            assessment.status,
            Origin("model", self.model),
            findings=assessment.findings,
            volume_factors=prediction.volume_factors,
        )
