"""Calibrate the water flow's limits on held-back scans, clean and degraded, and test them.

python -m benchmarks.waterflow_checks DATA RUNS.jsonl

Runs are added to RUNS.jsonl as they end, and those already there are not repeated. The limits printed last
belong in `liverflow.training.waterflow.LIMITS`.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.degradations import MILD, SEVERE, degrade
from benchmarks.folds import folds
from liverflow.checks import judge
from liverflow.evaluation import dice
from liverflow.methods.waterflow import SHIPPED, WaterFlow
from liverflow.training.pairs import read_pairs
from liverflow.training.waterflow import fit_model, is_failure

MARGIN = 0.25  # below the least suspicious failure, in standard deviations of clean scans
# These tell fair results from good ones. The others only tell gross failures from the rest.
FINE_SIGNS = ("map_disagreement", "change_between_slices")


def cases_of(pair, t1_pairs):
    """(group, name, a function that makes the scan and its mask)."""
    yield "clean", "clean", lambda: (pair.scan, pair.mask)
    if t1 := t1_pairs.get(pair.name):
        yield "T1", "T1", lambda: (t1.scan, t1.mask)
    for group, degradations in (("mild", MILD), ("severe", SEVERE)):
        for spoil, amount in degradations:
            make = partial(degrade, pair.scan, pair.mask, spoil, amount, seed=pair.name)
            yield group, f"{spoil.__name__} {amount}", make


def collect_runs(data, log):
    log.touch()
    runs = [json.loads(line) for line in log.read_text().splitlines()]
    done = {(run["patient"], run["case"]) for run in runs}
    t1_pairs = {pair.name: pair for pair in read_pairs(data / "chaos-t1", label=1)}
    for training, held_back in folds(read_pairs(data / "chaos-t2", label=1)):
        method = None
        for pair in held_back:
            for group, case, make in cases_of(pair, t1_pairs):
                if (pair.name, case) in done:
                    continue
                method = method or WaterFlow(
                    fit_model(training, SHIPPED).to_file(training_data="", licence="")
                )
                scan, mask = make()
                prediction = method.predict(scan)
                run = {
                    "patient": pair.name,
                    "group": group,
                    "case": case,
                    "dice": dice(prediction.mask, mask),
                    "volume_error": prediction.mask.sum() / mask.sum() - 1,
                    "failed": bool(is_failure(prediction.mask, mask)),
                    "ok_without_limits": judge(scan, prediction, {}).status == "ok",
                    "evidence": prediction.evidence,
                }
                runs.append(run)
                with log.open("a") as file:
                    print(json.dumps(run), file=file)
    return runs


def fit_limits(runs):
    """Limits just wide of every clean scan; the fine ones are then lowered until no failure passes."""
    names = list(runs[0]["evidence"])
    clean, failed = (
        np.array([[run["evidence"][name] for name in names] for run in runs if wanted(run)])
        for wanted in (
            lambda run: run["group"] == "clean",
            lambda run: run["failed"] and run["ok_without_limits"],
        )
    )
    median, deviation, fine = np.median(clean, axis=0), clean.std(axis=0), np.isin(names, FINE_SIGNS)
    widest = clean.max(axis=0) + deviation
    suspicion = ((failed - median) / deviation)[(failed <= widest).all(axis=1)][:, fine].max(axis=1)
    limits = np.minimum(median + (suspicion.min(initial=np.inf) - MARGIN) * deviation, widest)
    return dict(zip(names, np.where(fine, limits, widest).round(4).tolist(), strict=True))


def main(data, log):
    runs = collect_runs(Path(data), Path(log))
    for patient in {run["patient"] for run in runs}:
        limits = fit_limits([run for run in runs if run["patient"] != patient])
        for run in (run for run in runs if run["patient"] == patient):
            run["ok"] = run["ok_without_limits"] and all(run["evidence"][n] <= limits[n] for n in limits)
    print(
        "| Scans | Runs | Mean Dice | Failures | Failures called `ok` | Others called `ok` |\n"
        + "|---" * 6
        + "|"
    )
    for group in ("clean", "mild", "severe", "T1"):
        overlap, failed, ok = (
            np.array([run[key] for run in runs if run["group"] == group]) for key in ("dice", "failed", "ok")
        )
        counts = f"{failed.sum()} | {(ok & failed).sum()} | {(ok & ~failed).sum()} of {(~failed).sum()}"
        print(f"| {group} | {len(ok)} | {overlap.mean():.3f} | {counts} |")
    for run in runs:
        if run["ok"] and run["failed"]:
            print("Missed: {patient}, {case}: Dice {dice:.3f}, volume {volume_error:+.1%}".format(**run))
    print("LIMITS =", json.dumps(fit_limits(runs), indent=4))


if __name__ == "__main__":
    main(*sys.argv[1:])
