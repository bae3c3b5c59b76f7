"""The folds of the CHAOS patients. The validation model did not train on the first, which is held back."""

import argparse
import tempfile
from pathlib import Path

import liverflow
from liverflow.modelfile import ModelFile

HELD_BACK = ("02", "10", "13", "34")
FOLDS = (HELD_BACK, ("01", "19", "31", "36"), ("03", "20", "32", "37"), ("08", "22", "33", "38"))
SEQUENCES = ("t2", "t1", "t1-opposed")
RECIPES = Path(__file__).parents[1] / "recipes"
VALIDATION_MODEL = RECIPES / "validation.npz"


def folds(items, count=4):
    """(training, held back) for each fold. In order of name, every `count`th patient is held back."""
    for fold in range(count):
        yield [item for n, item in enumerate(items) if n % count != fold], items[fold::count]


def is_wrong(dice, volume_error):
    return dice < 0.85 or abs(volume_error) > 0.1


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path, nargs="?", default=VALIDATION_MODEL)
    return parser


def segmenter_of(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.npz"))
        return liverflow.Segmenter(model=path)


def segmenters(model_path):
    """One for each patient, with the limits and the interval that were calibrated on the other three."""
    model = ModelFile.load(model_path)
    by_patient = model.settings.get("without", {})
    return {
        patient: segmenter_of(model.with_settings(**by_patient.get(patient, {}))) for patient in HELD_BACK
    }
