"""The shipped flow against the compiled drop-by-drop simulation, on the terrains of real scans.

python -m benchmarks.waterflow.speed DATA
"""

import numpy as np

from benchmarks.waterflow.drop_by_drop import drop_by_drop
from liverflow.methods.waterflow import WaterFlow
from liverflow.methods.waterflow.flow import water_amount
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.readers import read
from testbed.scripts import data_parser, print_head, timed


def main():
    data = data_parser(__doc__).parse_args().data
    method = WaterFlow(ModelFile.load(shipped_model_path("waterflow")))
    seconds, moved = [], []
    for path in sorted((data / "chaos-t2/images").iterdir()):
        scan = read(path)
        trace = method.trace(scan)
        terrain, rain = trace.terrain, trace.rain
        moved.append(np.abs(trace.water - drop_by_drop(terrain, rain)).sum() / 2 / rain.sum())
        seconds.append(
            {
                "drop by drop, compiled, 1 thread": timed(drop_by_drop, terrain, rain),
                "graded flow, 1 thread": timed(water_amount, terrain, rain, "graded", threads=1),
                "graded flow, all cores": timed(water_amount, terrain, rain, "graded"),
                "whole method, all cores": timed(method.predict, scan),
            }
        )
    print(f"Mean of {len(seconds)} volumes; {np.mean(moved):.1%} of the water lies on another pixel.")
    print_head("Run", "Wall s", "Slowest wall s", "CPU s")
    for name in seconds[0]:
        wall, cpu = np.transpose([row[name] for row in seconds])
        print(f"| {name} | {wall.mean():.3f} | {wall.max():.3f} | {cpu.mean():.3f} |")


if __name__ == "__main__":
    main()
