"""The limits on a network's evidence and the width of its interval, from patients that it has not seen."""

import numpy as np

from liverflow.methods.network.evidence import volume_spread
from liverflow.segmentation.prediction import over_limit

SECOND_LOOK = 0.33  # an uncertainty that few healthy scans reach
FITTED_GROUPS = ("clean", "mild", "disease", "resection")
_UNCERTAINTY_OVER_USUAL = 1.4
# Volumes over the liver's. Any smaller share leaves the result within a tenth of the truth.
_SHARES = {"tissue_left_out": 0.03, "tissue_taken_in": 0.03, "part_missing": 0.03, "mass_outside": 0.06}
# These catch gross faults. Each limit is a multiple of a quantile among the right runs that pass the others.
_MARGINS = {"instability": (1.5, 0.97), "roughness": (1.8, 1), "ghosting": (1.2, 1)}
_MIRROR_PREFERENCE = 1.55
# The interval is called 90 %. It is fitted to hold more, as the patients are few and from one scanner.
_HELD_SHARE = 0.95


def _trusted(runs, limits):
    return [run for run in runs if run.plain_status == "ok" and not over_limit(run.evidence, limits)]


def _limits(runs):
    usual = np.median([run.evidence["uncertainty"] for run in runs if run.group == "clean"])
    limits = {"uncertainty": _UNCERTAINTY_OVER_USUAL * usual, **_SHARES}
    right = [run for run in _trusted(runs, limits) if not run.is_wrong]
    for name, (multiple, quantile) in _MARGINS.items():
        limits[name] = multiple * np.quantile([run.evidence[name] for run in right], quantile)
    limits["mirror_preference"] = _MIRROR_PREFERENCE
    return {name: round(float(limit), 4) for name, limit in limits.items()}


def _interval(runs, limits):
    errors = [
        abs(np.log1p(run.volume_error)) / volume_spread(run.evidence["uncertainty"])
        for run in _trusted(runs, limits)
    ]
    return round(float(np.quantile(errors, _HELD_SHARE)), 4)


def calibrate(runs):
    """A model's settings."""
    runs = [run for run in runs if run.group in FITTED_GROUPS]
    limits = _limits(runs)
    return {"limits": limits, "interval": _interval(runs, limits), "second_look": SECOND_LOOK}
