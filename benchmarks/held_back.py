"""The patients that the validation model did not train on, and how to score it on them."""

import argparse
import tempfile
from pathlib import Path

import liverflow
from liverflow.modelfile import ModelFile

HELD_BACK = ("02", "10", "13", "34")
SEQUENCES = ("t2", "t1", "t1-opposed")
VALIDATION_MODEL = Path(__file__).parents[1] / "recipes/validation.npz"


def is_wrong(dice, volume_error):
    return dice < 0.85 or abs(volume_error) > 0.1


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path, nargs="?", default=VALIDATION_MODEL)
    return parser


def segmenters(model_path):
    """One for each patient, with the limits and the interval that were calibrated on the other three."""
    model = ModelFile.load(model_path)
    by_patient = {}
    with tempfile.TemporaryDirectory() as folder:
        for patient in HELD_BACK:
            path = Path(folder, "model.npz")
            model.with_settings(**model.settings.get("without", {}).get(patient, {})).save(path)
            by_patient[patient] = liverflow.Segmenter(model=path)
    return by_patient


def holds(result, reference_ml):
    """Whether the interval holds the reference, and its half-width over the volume."""
    low, high = result.volume_interval_ml
    return low <= reference_ml <= high, (high - low) / 2 / result.volume_ml
