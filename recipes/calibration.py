"""The limits on a network's evidence and the width of its interval, from patients that it has not seen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from benchmarks.accuracy import held_back_scans
from benchmarks.degradations import MILD, degrade
from benchmarks.disease import cases
from benchmarks.diseases import DISEASES
from benchmarks.held_back import HELD_BACK, is_wrong
from liverflow.evaluation import dice
from liverflow.methods.network.evidence import volume_spread
from liverflow.methods.network.method import Network
from liverflow.segmentation.prediction import over_limit

# These tell a fair mask from a good one. Each limit passes this share of the right masks of diseased livers.
_PASSING_SHARES = {
    "uncertainty": 0.88,
    "tissue_left_out": 0.96,
    "tissue_taken_in": 0.96,
    "part_missing": 0.97,
}
_CLEAN_MARGIN = 1.25  # and is at least this multiple of the worst healthy scan's value
_LEAST_LIMIT = 0.03  # a smaller share of the volume makes no result wrong
# These catch gross faults. Each limit is this multiple of the worst value among the runs that pass those.
_MARGINS = {"instability": 1.3, "roughness": 1.8, "ghosting": 1.2}
_MIRROR_PREFERENCE = 1.55


@dataclass(frozen=True)
class Run:
    patient: str
    group: str  # clean, degraded or diseased
    dice: float
    volume_error: float
    evidence: Mapping[str, float]


def calibration_runs(data, model):
    network = Network(model.with_settings(limits={}))

    def run(patient, group, scan, reference):
        found = network.predict(scan)
        error = found.mask.sum() / reference.sum() - 1
        return Run(patient, group, dice(found.mask, reference), error, found.evidence)

    for patient, sequence, scan, labels in held_back_scans(data):
        yield run(patient, "clean", scan, labels == 1)
        for each in MILD:
            yield run(patient, "degraded", *degrade(scan, labels == 1, *each, seed=f"calibration {sequence}"))
    for case in cases(data, seed="calibration", kinds=DISEASES):
        yield run(case.patient, "diseased", case.scan, case.reference)


def _trusted(runs, limits):
    return [run for run in runs if not over_limit(run.evidence, limits)]


def _limits(runs):
    def values(name, group):
        return [r.evidence[name] for r in runs if r.group == group and not is_wrong(r.dice, r.volume_error)]

    limits = {
        name: max(
            np.quantile(values(name, "diseased"), share),
            _CLEAN_MARGIN * max(values(name, "clean")),
            _LEAST_LIMIT,
        )
        for name, share in _PASSING_SHARES.items()
    }
    trusted = _trusted(runs, limits)
    limits |= {name: by * max(run.evidence[name] for run in trusted) for name, by in _MARGINS.items()}
    return {name: round(float(limit), 4) for name, limit in limits.items()} | {
        "mirror_preference": _MIRROR_PREFERENCE
    }


def _interval(runs, limits):
    """One patient's runs share a reference and its error, so Student's t counts the patients."""
    trusted = _trusted(runs, limits)
    errors = [np.log1p(run.volume_error) / volume_spread(run.evidence["uncertainty"]) for run in trusted]
    patients = len({run.patient for run in trusted})
    return round(float(stats.t.ppf(0.95, patients) * np.sqrt(np.mean(np.square(errors)))), 4)


def calibrate(runs):
    """A model's settings."""
    limits = _limits(runs)
    return {"limits": limits, "interval": _interval(runs, limits)}


def calibrate_without_each(runs):
    """For the benchmarks, which judge no patient by their own runs."""
    return {patient: calibrate([run for run in runs if run.patient != patient]) for patient in HELD_BACK}
