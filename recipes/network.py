"""Rebuild the two shipped networks from the public data. After an interruption, run it again to resume.

    python -m recipes.network DATA FOLDER

FOLDER receives `open.npz` and `network.npz`, which ship, and `folds.csv` and `open.csv`, the runs on which
their limits are set. A stage whose file is in FOLDER is left out. The encoder's ImageNet weights are
downloaded.
"""

import argparse
from pathlib import Path

from liverflow.cli.common import progress_bar
from liverflow.methods.network.method import Network
from liverflow.modelfile import ModelFile
from liverflow.training.network.architecture import imagenet_weights
from liverflow.training.network.building import build_model
from liverflow.training.network.export import stored_weights
from liverflow.training.network.fitting import FULL_NORMALISING, FULL_TRAINING_RATE, Schedule
from recipes.calibration import SECOND_LOOK, calibrate
from recipes.painted_scans import painted_cases
from recipes.public_data import btcv_subjects, chaos_subjects
from testbed.cases import abdomens, grouped_cases
from testbed.folds import FOLDS, HELD_BACK
from testbed.runs import read_runs, run_case, write_runs

OPEN_CYCLES = (
    Schedule(8_000, FULL_TRAINING_RATE, 0, FULL_NORMALISING),
    Schedule(2_000, 5e-4, seed=4),
    Schedule(9_000, 1e-3, seed=5),
)
VALIDATION_CYCLES = (
    Schedule(20_000, FULL_TRAINING_RATE, 0, FULL_NORMALISING),
    Schedule(24_000, 1e-3, seed=2),
)
# The first fold goes on from the validation model. To save hours, the others share a start: the open network,
# trained further on the first fold's patients, whom none of them is scored on.
SHARED_START = Schedule(3_600, 8e-4, seed=10)
FOLD_CYCLES = (Schedule(3_000, 6e-4, seed=3), *(Schedule(2_800, 7e-4, seed=seed) for seed in (11, 12, 13)))
FINAL_CYCLES = (Schedule(2_500, 3e-4, seed=1), Schedule(3_000, 5e-4, seed=2))
HELD_BACK_CT = range(3, 30, 8)  # by their place in the order of names

LICENCE = "CC BY-NC-SA 4.0 (non-commercial, share-alike), from CHAOS"
OPEN_LICENCE = "CC BY 4.0, from BTCV, whose terms are known only from a third party's copy"
_CT = (
    "{} CT scans of BTCV (Landman et al. 2015, CC BY 4.0) painted as MR; "
    "encoder started from timm/resnet18.a1_in1k (Apache-2.0)"
)
_MR = (
    "T2 and T1 scans of {} patients of CHAOS (Kavur et al. 2021, doi 10.5281/zenodo.3431873, CC BY-NC-SA 4.0)"
)


def terms(ct_count, patient_count):
    if not patient_count:
        return {"training_data": _CT.format(ct_count), "licence": OPEN_LICENCE}
    return {"training_data": f"{_MR.format(patient_count)}; {_CT.format(ct_count)}", "licence": LICENCE}


def trained(path, schedule, parent, ct, patients):
    """`patients` holds each CHAOS patient's subjects. With no `parent`, it starts from ImageNet."""
    if path.exists():
        return ModelFile.load(path)
    with progress_bar(f"Training {path.name}") as progress:
        return build_model(
            [*ct, *(subject for subjects in patients for subject in subjects)],
            schedule,
            path,
            start=stored_weights(parent) if parent else imagenet_weights(),
            settings={"limits": {}},
            progress=progress,
            **terms(len(ct), len(patients)),
        )


def without_limits(model):
    return Network(model.with_settings(limits={}, second_look=SECOND_LOOK))


def build_open(folder, ct):
    """It sees no CHAOS scan, in its training or in the setting of its limits."""
    seen = [subject for number, subject in enumerate(ct) if number not in HELD_BACK_CT]
    model = None
    for name, schedule in zip(("open-first", "open-second", "open"), OPEN_CYCLES, strict=True):
        model = trained(folder / f"{name}.npz", schedule, model, seen, [])
    table = folder / "open.csv"
    if not table.exists():
        network, cases = without_limits(model), painted_cases([ct[number] for number in HELD_BACK_CT])
        write_runs(table, [run_case(network, *each) for each in cases])
    model.with_settings(**calibrate(read_runs(table))).save(folder / "open.npz")
    return model


def out_of_fold_runs(data, models):
    networks = {
        patient: without_limits(model) for fold, model in zip(FOLDS, models, strict=True) for patient in fold
    }
    for turn, (patient, abdomen) in enumerate(abdomens(data, networks)):
        for group, case in grouped_cases(patient, abdomen, turn):
            yield run_case(networks[patient], group, case, abdomen.labels == 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    data, folder = arguments.data, arguments.folder
    ct = list(btcv_subjects(data / "btcv-ct"))
    mr = {patient: list(chaos_subjects(data, patient)) for patient in sorted(sum(FOLDS, ()))}

    def train(name, schedule, parent, left_out):
        return trained(folder / name, schedule, parent, ct, [mr[each] for each in mr if each not in left_out])

    open_model = build_open(folder, ct)
    is_validated = (folder / "validation.npz").exists()
    first = None if is_validated else train("first.npz", VALIDATION_CYCLES[0], None, HELD_BACK)
    validation = train("validation.npz", VALIDATION_CYCLES[1], first, HELD_BACK)
    shared = train("shared-start.npz", SHARED_START, open_model, sum(FOLDS[1:], ()))
    folds = [
        train(f"fold-{number}.npz", FOLD_CYCLES[number], shared if number else validation, fold)
        for number, fold in enumerate(FOLDS)
    ]
    table = folder / "folds.csv"
    if not table.exists():
        write_runs(table, list(out_of_fold_runs(data, folds)))
    final = folds[0]
    for name, schedule in zip(("network-first.npz", "network.npz"), FINAL_CYCLES, strict=True):
        final = train(name, schedule, final, left_out=())
    final.with_settings(**calibrate(read_runs(table))).save(folder / "network.npz")


if __name__ == "__main__":
    main()
