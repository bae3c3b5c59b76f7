"""How far two scans of one liver differ in volume: each CHAOS patient's T1 scan against their T2 scan.

python -m benchmarks.measurements.repeatability

It reads the cross-validation's runs. The coefficient is 1.96 times the root mean square of the differences,
each in percent of the pair's mean. Only pairs of `ok` results count, as only those get a change.
`liverflow.measurements.repeatability` holds the figure.
"""

import numpy as np

from benchmarks.network.out_of_fold import TABLE, judged_out_of_fold
from testbed.runs import read_runs
from testbed.scripts import print_head


def summary(pairs):
    first, second = np.array(list(pairs)).T
    percent = 200 * (second - first) / (first + second)
    sizes = np.sort(np.abs(percent))
    whole, trimmed = (1.96 * np.sqrt(np.mean(some**2)) for some in (sizes, sizes[:-1]))
    return f"{len(sizes)} | {percent.mean():+.1f} | {whole:.1f} | {sizes[-1]:.1f} | {trimmed:.1f}"


def main():
    passed = {
        (each.run.patient, each.run.sequence): each.run
        for each in judged_out_of_fold(read_runs(TABLE))
        if each.run.group == "clean" and each.status == "ok"
    }
    pairs = [
        (run, passed[patient, "t2"])
        for (patient, sequence), run in passed.items()
        if sequence == "t1" and (patient, "t2") in passed
    ]
    print_head("Masks", "Patients", "Mean T2 less T1, %", "Repeatability, %", "Largest, %", "Without that, %")
    print(f"| The network's | {summary((t1.volume_ml, t2.volume_ml) for t1, t2 in pairs)} |")
    print(f"| The CHAOS annotators' | {summary((t1.reference_ml, t2.reference_ml) for t1, t2 in pairs)} |")


if __name__ == "__main__":
    main()
