"""Whether the paper's ideas improve the network, on the patients that neither method trained on.

python -m benchmarks.hybrids DATA MODEL
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.accuracy import held_back_scans, held_back_water_flow
from liverflow.evaluation import dice
from liverflow.methods.network.passes import outline, scout
from liverflow.methods.network.runtime import Runtime
from liverflow.methods.network.slicing import Slicer
from liverflow.methods.waterflow import SHIPPED
from liverflow.methods.waterflow.boundary import smooth_boundary
from liverflow.methods.waterflow.candidates import candidate_segments, flooded, number_regions
from liverflow.methods.waterflow.features import segment_features
from liverflow.methods.waterflow.flow import water_amount
from liverflow.methods.waterflow.resampling import resample, to_scan_grid
from liverflow.modelfile import ModelFile


def masks(scan, runtime, flow):
    slicer = Slicer(scan)
    fine = outline(runtime, slicer, scout(runtime, slicer))
    logits = np.full(scan.shape, -6.0)
    slicer.paste(fine.cleaned_logits(), fine.lattice, logits)
    yield "The network alone", logits > 0

    trace = flow.trace(scan)
    grid = trace.original
    probability = resample(scan.with_array(1 / (1 + np.exp(-logits))), grid.shape, grid.affine)
    water = water_amount((255 * (1 - probability)).astype(trace.terrain.dtype), trace.rain, SHIPPED.flow)
    lakes = candidate_segments(flooded(water, trace.liver_map, SHIPPED), SHIPPED) > 0
    shore = grid.with_array(smooth_boundary(lakes, SHIPPED))
    yield "Its probability as the terrain", to_scan_grid(shore, trace.outline_level, scan)

    segments = number_regions(probability > 0.2)
    features = segment_features(segments, grid.array, trace.water, SHIPPED.pixel_mm)
    rejected = np.append(False, trace.contrast.classifier.probability(features) < 0.5)[segments]
    kept = ~to_scan_grid(grid.with_array(rejected.astype(np.float32)), 0.5, scan)
    yield "Its segments through the paper's classifier", (logits > 0) & kept
    yield "The water flow as a vote", logits + np.where(flow.predict(scan).mask, 1, -1) > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    arguments = parser.parse_args()
    flow = held_back_water_flow(arguments.data)
    runtime = Runtime(ModelFile.load(arguments.model).arrays["graph"].tobytes(), threads=1)
    scores = {}
    for _, sequence, scan, reference in held_back_scans(arguments.data):
        for name, mask in masks(scan, runtime, flow):
            scores.setdefault(name, {"t2": [], "t1": []})[sequence].append(dice(mask, reference))
    print("| Variant | T2 | T1 |\n|---|---|---|")
    for name, by_sequence in scores.items():
        print(f"| {name} | {np.mean(by_sequence['t2']):.3f} | {np.mean(by_sequence['t1']):.3f} |")


if __name__ == "__main__":
    main()
