"""Whether `ok` holds on diseased and cut livers, on the patients that a network did not train on.

    python -m benchmarks.disease DATA [MODEL]

MODEL is a validation model. The diseases are painted onto real scans, so the runs find faults and prove no
accuracy. A run is wrong with a Dice under 0.85 or a volume error over 10 %.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import liverflow
from benchmarks.abdomen import SIGNALS, Abdomen
from benchmarks.cuts import CUTS
from benchmarks.diseases import DISEASES, UNSEEN
from benchmarks.held_back import HELD_BACK, argument_parser, holds, is_wrong, segmenters
from liverflow.readers import read_image

SEED = "benchmark"  # calibrate on any other


@dataclass(frozen=True, eq=False)
class Case:
    patient: str
    sequence: str
    kind: str
    is_cut: bool
    scan: liverflow.Volume
    reference: np.ndarray  # on the scan's grid
    whole_ml: float  # with the part that a crop left off the grid

    def scores(self, mask):
        """Dice and the signed volume error, against the whole liver."""
        found_ml, shared_ml = (
            np.count_nonzero(each) * self.scan.voxel_ml for each in (mask, mask & self.reference)
        )
        return 2 * shared_ml / (found_ml + self.whole_ml), found_ml / self.whole_ml - 1


@dataclass(frozen=True)
class Run:
    name: str
    kind: str
    is_cut: bool
    dice: float
    volume_error: float
    status: str
    interval: tuple[bool, float] | None  # whether it holds the reference, and its half-width

    @property
    def wrong(self):
        return is_wrong(self.dice, self.volume_error)


def abdomens(data, patients=HELD_BACK):
    for patient in patients:
        for sequence in SIGNALS:
            image, labels = (
                Path(data, f"chaos-{sequence}", p, f"{patient}.nii.gz") for p in ("images", "labels")
            )
            yield patient, Abdomen(liverflow.read(image), read_image(labels).array, sequence)


def altered(patient, abdomen, kind, seed):
    random = np.random.default_rng(
        zlib.crc32(f"{seed} {patient} {abdomen.sequence} {kind.__name__}".encode())
    )
    if kind in CUTS:
        scan, box = kind(abdomen, random)
        reference, whole = abdomen.liver[box], abdomen.liver
    else:
        array, whole = kind(abdomen, random)
        scan, reference = abdomen.scan.with_array(array), whole
    scan = scan.with_array(np.rint(scan.array).astype(np.int16))  # as scanners store it
    whole_ml = np.count_nonzero(whole) * scan.voxel_ml
    return Case(patient, abdomen.sequence, kind.__name__, kind in CUTS, scan, reference, whole_ml)


def cases(data, *, seed, kinds=(*DISEASES, *CUTS), patients=HELD_BACK):
    """One case for each patient, sequence and entry of `kinds`. `seed` is any text."""
    for patient, abdomen in abdomens(data, patients):
        for n, kind in enumerate(kinds):
            yield altered(patient, abdomen, kind, f"{seed} {kinds[:n].count(kind)}")


def runs_of(by_patient, altered_cases):
    for case in altered_cases:
        result = by_patient[case.patient].segment(case.scan)
        name = f"{case.sequence} {case.patient}"
        interval = result.volume_interval_ml and holds(result, case.whole_ml)
        yield Run(name, case.kind, case.is_cut, *case.scores(result.mask), result.status, interval)


def print_figures(runs):
    print(
        "| Kind | Runs | Mean Dice | Right, `ok` | Right, not `ok` | Wrong, not `ok` | Wrong, `ok` "
        "| `partial` |"
    )
    print("|---" * 8 + "|")
    for kind in dict.fromkeys(run.kind for run in runs):
        own = [run for run in runs if run.kind == kind]
        outcomes = [(run.wrong, run.status == "ok") for run in own]
        counts = [
            outcomes.count(each) for each in ((False, True), (False, False), (True, False), (True, True))
        ]
        counts.append(sum(run.status == "partial" for run in own))
        dice = np.mean([run.dice for run in own])
        print(f"| {kind.replace('_', ' ')} | {len(own)} | {dice:.3f} |", " | ".join(map(str, counts)), "|")
    print()
    for run in runs:
        if run.wrong and run.status == "ok":
            print(
                f"wrong but ok: {run.name}, {run.kind}, Dice {run.dice:.3f}, volume {run.volume_error:+.1%}"
            )
    for title, passes in {
        "Wrong, yet ok": [run.wrong and run.status == "ok" for run in runs],
        "Diseased, right and ok": [not run.wrong and run.status == "ok" for run in runs if not run.is_cut],
        "Cut and partial": [run.status == "partial" for run in runs if run.is_cut],
        "Inside the interval": [run.interval[0] for run in runs if run.interval],
    }.items():
        if passes:
            print(f"{title}: {sum(passes)} of {len(passes)} ({np.mean(passes):.0%})")
    if widths := [run.interval[1] for run in runs if run.interval]:
        print(f"Median half-width: {np.median(widths):.1%}")


def main():
    kinds = (*DISEASES, *UNSEEN * 2, *CUTS * 2)
    parser = argument_parser(__doc__)
    parser.add_argument("--kind", action="append", choices=dict.fromkeys(kind.__name__ for kind in kinds))
    arguments = parser.parse_args()
    chosen = [kind for kind in kinds if not arguments.kind or kind.__name__ in arguments.kind]
    by_patient = segmenters(arguments.model)
    print_figures(list(runs_of(by_patient, cases(arguments.data, seed=SEED, kinds=chosen))))


if __name__ == "__main__":
    main()
