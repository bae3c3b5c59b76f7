"""Rebuild the shipped network from the public data. Run it again after an interruption, and it resumes.

    python -m recipes.network DATA FOLDER

FOLDER receives `validation.npz`, which has not seen the held-back patients, and `network.npz`, which goes on
from it with all of them. The first step downloads the encoder's ImageNet weights.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.accuracy import HELD_BACK, calibrate, degraded_runs
from liverflow.cli.common import progress_bar
from liverflow.modelfile import ModelFile
from liverflow.training.network.architecture import imagenet_weights
from liverflow.training.network.building import build_model
from liverflow.training.network.export import stored_weights
from liverflow.training.network.fitting import FULL_TRAINING_RATE, Schedule
from recipes.public_data import btcv_subjects, chaos_subjects

VALIDATION = Schedule(steps=19_000, learning_rate=FULL_TRAINING_RATE)
FINAL = Schedule(steps=4_000, learning_rate=5e-4, seed=1)
MR_WEIGHT = 1.7  # a real MR scan is drawn this much more often than a CT
LICENCE = "CC BY-NC-SA 4.0 (non-commercial, share-alike), from CHAOS"
TRAINING_DATA = (
    "{} T2 and {} T1 scans of CHAOS (Kavur et al. 2021, doi 10.5281/zenodo.3431873, CC BY-NC-SA 4.0); "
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
    t2, t1 = (
        {
            name: replace(subject, weight=MR_WEIGHT)
            for name, subject in chaos_subjects(data / folder, labelled)
        }
        for folder, labelled in (("chaos-t2", ("liver", "kidney", "spleen")), ("chaos-t1", ("liver",)))
    )
    with progress_bar("Training") as progress:
        build = partial(build_model, licence=LICENCE, progress=progress)
        if not path.exists():
            seen = [subject for name, subject in t2.items() if name not in HELD_BACK]
            description = TRAINING_DATA.format(len(seen), "no")
            build(ct + seen, VALIDATION, path, start=imagenet_weights(), limits={}, training_data=description)
        validation = ModelFile.load(path)
        if not validation.settings["limits"]:
            limits = calibrate(list(degraded_runs(data, validation)))
            validation = replace(validation, settings={"limits": limits})
            validation.save(path)
        build(
            [*ct, *t2.values(), *t1.values()],
            FINAL,
            arguments.folder / "network.npz",
            start=stored_weights(validation),
            limits=validation.settings["limits"],
            training_data=TRAINING_DATA.format(len(t2), len(t1)),
        )


if __name__ == "__main__":
    main()
