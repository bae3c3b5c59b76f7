"""Rebuild the lesion network from the public data. Run it again after an interruption, and it resumes.

    python -m recipes.lesions DATA FOLDER

FOLDER receives `lesions.npz`. It starts from the validation model of the liver, and like that model it never
sees the held-back patients. It sees no labelled lesion at all.
"""

import argparse
from pathlib import Path

import numpy as np

from liverflow.cli.common import progress_bar
from liverflow.modelfile import ModelFile
from liverflow.readers import image_stem
from liverflow.training.lesions.building import lesion_graph, starting_weights
from liverflow.training.lesions.loss import lesion_loss
from liverflow.training.lesions.samples import draw_batch
from liverflow.training.network.export import stored_weights
from liverflow.training.network.fitting import Schedule, fit
from recipes.lesion_subjects import ct_subjects, mr_subjects
from recipes.network import LICENCE
from testbed.folds import HELD_BACK

CYCLES = (
    Schedule(steps=2_400, learning_rate=1.2e-3, normalising=0.3),
    Schedule(steps=4_900, learning_rate=1e-3, seed=1, normalising=0.3),
)
# `python -m benchmarks.measurements.lesions DATA --painted` compares other values.
# see docs/evidence/lesions.md.
THRESHOLDS = {"edge_logit": 1.0, "sure_logit": 2.0, "sure_ml": 0.05}
TRAINING_DATA = (
    "Lesions painted into T2 and T1 scans of 12 patients of CHAOS "
    "(Kavur et al. 2021, doi 10.5281/zenodo.3431873, CC BY-NC-SA 4.0) and "
    "30 CT scans of BTCV (Landman et al. 2015, CC BY 4.0); started from the liver's validation model"
)


def training_subjects(data):
    patients = sorted(image_stem(image) for image in (data / "chaos-t2/images").iterdir())
    seen = [patient for patient in patients if patient not in HELD_BACK]
    return [
        *ct_subjects(data / "btcv-ct"),
        *(each for patient in seen for each in mr_subjects(data, patient)),
    ]


def model_file(graph):
    arrays = {"graph": np.frombuffer(graph, np.uint8)}
    return ModelFile.create("lesions", THRESHOLDS, arrays, training_data=TRAINING_DATA, licence=LICENCE)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    subjects = training_subjects(arguments.data)
    weights = starting_weights(stored_weights(ModelFile.load(Path(__file__).with_name("validation.npz"))))
    for number, schedule in enumerate(CYCLES, start=1):
        with progress_bar(f"Training, cycle {number} of {len(CYCLES)}") as progress:
            checkpoint = arguments.folder / f"lesions-{number}.checkpoint"
            lesson = {"draw": draw_batch, "loss": lesion_loss}
            network = fit(
                subjects, schedule, start=weights, checkpoint=checkpoint, progress=progress, **lesson
            )
        weights = network.state_dict()
    model_file(lesion_graph(network, subjects, seed=99)).save(arguments.folder / "lesions.npz")


if __name__ == "__main__":
    main()
