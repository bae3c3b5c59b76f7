"""Rebuild the shipped network from the public data. Run it again after an interruption, and it resumes.

    python -m recipes.network DATA FOLDER

FOLDER receives `validation.npz`, which has not seen the held-back patients, and `network.npz`, which goes on
from it with all of them. The first step downloads the encoder's ImageNet weights, and is left out if FOLDER
already holds a `validation.npz`.
"""

import argparse
from pathlib import Path

from benchmarks.held_back import HELD_BACK
from liverflow.cli.common import progress_bar
from liverflow.modelfile import ModelFile
from liverflow.readers import image_stem
from liverflow.training.network.architecture import imagenet_weights
from liverflow.training.network.building import build_model
from liverflow.training.network.export import stored_weights
from liverflow.training.network.fitting import FULL_NORMALISING, FULL_TRAINING_RATE, Schedule
from recipes.calibration import calibrate, calibrate_without_each, calibration_runs
from recipes.public_data import btcv_subjects, chaos_subjects

FIRST_CYCLE = Schedule(steps=20_000, learning_rate=FULL_TRAINING_RATE, normalising=FULL_NORMALISING)
SECOND_CYCLE = Schedule(steps=24_000, learning_rate=1e-3, seed=2)
FINAL = Schedule(steps=2_500, learning_rate=3e-4, seed=1)
LICENCE = "CC BY-NC-SA 4.0 (non-commercial, share-alike), from CHAOS"
TRAINING_DATA = (
    "T2 and T1 scans of {} patients of CHAOS "
    "(Kavur et al. 2021, doi 10.5281/zenodo.3431873, CC BY-NC-SA 4.0); "
    "30 CT scans of BTCV (Landman et al. 2015, CC BY 4.0) painted as MR; "
    "encoder started from timm/resnet18.a1_in1k (Apache-2.0)"
)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    data, path = arguments.data, arguments.folder / "validation.npz"

    ct = list(btcv_subjects(data / "btcv-ct"))
    patients = sorted(image_stem(image) for image in (data / "chaos-t2/images").iterdir())
    mr = {patient: list(chaos_subjects(data, patient)) for patient in patients}

    def train(seen, schedule, output, **origin):
        subjects = [*ct, *(subject for patient in seen for subject in mr[patient])]
        with progress_bar(f"Training {output.name}") as progress:
            terms = {"training_data": TRAINING_DATA.format(len(seen)), "licence": LICENCE}
            build_model(subjects, schedule, output, progress=progress, **terms, **origin)

    if not path.exists():
        seen = [patient for patient in patients if patient not in HELD_BACK]
        first = path.with_name("first.npz")
        if not first.exists():
            train(seen, FIRST_CYCLE, first, start=imagenet_weights(), settings={"limits": {}})
        train(seen, SECOND_CYCLE, path, start=stored_weights(ModelFile.load(first)), settings={"limits": {}})
    validation = ModelFile.load(path)
    if not validation.settings["limits"]:
        runs = list(calibration_runs(data, validation))
        validation = validation.with_settings(**calibrate(runs), without=calibrate_without_each(runs))
        validation.save(path)
    settings = {name: validation.settings[name] for name in ("limits", "interval")}
    train(
        patients, FINAL, arguments.folder / "network.npz", start=stored_weights(validation), settings=settings
    )


if __name__ == "__main__":
    main()
