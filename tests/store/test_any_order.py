"""Seeded sequences of what users do to a batch. Whatever the order, and wherever a command is killed:

- no mask of the user's is lost, unless they overwrite it themselves;
- no table shows a volume that is not its mask's, or that is another scan's.
"""

import os
import random
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from itertools import count
from pathlib import Path

import nibabel
import numpy as np
import pytest

import liverflow
from benchmarks.unattended import read_rows
from liverflow.errors import OutputError
from liverflow.pipeline import Options, Segmenter, measure_to_folder, segment_to_folder, segmenter
from liverflow.pipeline.stored import give_verdict, save_correction
from liverflow.store.collection import Collection
from liverflow.store.folder import ResultFolder
from tests.batches import volume_of

STEPS = 40
COMMANDS = ("segment", "measure", "measure_in_place", "batch", "batch", "batch", "correct", "judge")
CHORES = ("edit", "edit", "copy_mask_in", "copy_scans", "copy_results", "move_scan", "touch", "replace_scan")


@pytest.fixture(scope="module")
def automatic(phantoms):
    """Each phantom's result. The network runs once for each, which also makes it safe to fork."""
    real, predictions = segmenter.method_for, {}

    class Remembering:
        def __init__(self, file, threads):
            self.file, self.structures = file, ()

        def predict(self, scan, structures=()):
            if (key := scan.array.tobytes()) not in predictions:
                predictions[key] = real(self.file, threads=1).predict(scan, ())
            return predictions[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segmenter, "method_for", Remembering)
        patch.setattr(segmenter.ModelFile, "load", cache(segmenter.ModelFile.load))
        patch.setattr(os, "fsync", lambda _: None)
        yield [liverflow.segment(path) for path in phantoms]


def voxel_count(path):
    return int(np.count_nonzero(nibabel.load(path).dataobj))


class User:
    def __init__(self, seed, place, phantoms, automatic, batch):
        self.chance, self.place, self.phantoms, self.automatic = (
            random.Random(seed),
            place,
            phantoms,
            automatic,
        )
        self.run_batch, self.numbers, self.done = batch, count(1), Counter()
        self.root, self.out = place / "root", place / "out"
        self.scans = {"a.nii.gz": 0, "b.nii.gz": 1}  # which phantom each is
        # Every mask has a voxel count of its own, which tells whose scan it is of.
        self.phantom_of = {int(result.mask.sum()): number for number, result in enumerate(automatic)}
        self.precious = set()
        for name, number in self.scans.items():
            shutil.copy(phantoms[number], self.root / name)
        self.batch()()

    def step(self):
        action = self.chance.choice(COMMANDS + CHORES)
        self.name = self.chance.choice(sorted(self.scans))
        folders = sorted(path.parent for path in self.out.glob("*/result.json"))
        if not folders:
            action = "batch"
        self.folder = self.chance.choice(folders) if folders else None
        self.delivers = None
        if command := getattr(self, action)():
            if self.chance.random() < 0.3:
                self.done["killed"] += killed_at(self.chance.randint(1, 10), command)
            else:
                with suppress(OutputError):
                    command()
                    self.precious |= {self.delivers} - {None}
                    self.done[action] += 1
        self.check_masks()
        if self.chance.random() < 0.5:  # not always, as looking recovers from a kill
            self.check_rows(map(asdict, Collection(self.out).rows()))

    def check_masks(self):
        assert self.precious <= {voxel_count(path) for path in self.out.glob("[!.]*/**/*liver.nii.gz")}

    def check_rows(self, rows, *, of_these_scans=False):
        for row in rows:
            if row["imaged_volume_ml"]:
                folder = self.out / row["folder"]
                mask = next(p for p in (folder / "liver.nii.gz", folder / ".automatic.nii.gz") if p.exists())
                assert float(row["imaged_volume_ml"]) == volume_of(mask)
                assert row["volume_ml"] in (row["imaged_volume_ml"], "", None)
                assert not of_these_scans or self.phantom_of[voxel_count(mask)] == self.scans[row["input"]]

    def formats(self):
        return self.chance.choice([("nifti",), ("nifti",), (), ("nifti", "stl")])

    def new_mask(self, number):
        mask = self.automatic[number].mask.copy()
        while mask.sum() in self.phantom_of:
            mask[tuple(self.chance.choice(np.argwhere(mask)))] = False
        self.phantom_of[int(mask.sum())] = number
        return mask

    def write_mask(self, number, path):
        mask = self.new_mask(number)
        nibabel.Nifti1Image(mask.astype(np.uint8), self.automatic[number].scan.affine).to_filename(path)
        return int(mask.sum())

    def folders_phantom(self):
        contents = ResultFolder(self.folder).look()
        return next(number for number, result in enumerate(self.automatic) if contents.is_of(result.scan))

    def segment(self):
        options = Options(self.formats())
        return lambda: segment_to_folder(Segmenter(), self.root / self.name, self.folder, options)

    def measure(self):
        self.delivers, options = (
            self.write_mask(self.scans[self.name], self.place / "m.nii"),
            Options(self.formats()),
        )
        return lambda: measure_to_folder(self.root / self.name, self.place / "m.nii", self.folder, options)

    def measure_in_place(self):
        self.edit()
        mask = self.folder / "liver.nii.gz"
        return lambda: measure_to_folder(self.root / self.name, mask, self.folder, Options(("nifti",)))

    def batch(self):
        formats = self.formats()

        def command():
            rows = self.run_batch(root=self.root, out=self.out, formats=formats)
            assert all(
                row.status == "ok" or row.verdict or "your own work" in row.cause for row in rows.values()
            )
            self.check_rows(read_rows(self.out), of_these_scans=True)

        return command

    def correct(self):
        folder, number = ResultFolder(self.folder), self.folders_phantom()
        mask, expected = self.new_mask(number), folder.look().mask_checksum
        self.delivers = int(mask.sum())
        return lambda: save_correction(
            folder, self.automatic[number].scan, {"liver": mask}, expected=expected
        )

    def judge(self):
        folder, scan = ResultFolder(self.folder), self.automatic[self.folders_phantom()].scan
        verdict, expected = self.chance.choice(["accepted", "rejected", None]), folder.look().mask_checksum
        return lambda: give_verdict(folder, verdict, reviewer="Ann", expected=expected, scan=scan)

    def edit(self):
        self.write_mask(self.folders_phantom(), self.place / "m.nii.gz")
        self.overwrite_with(self.place / "m.nii.gz")

    def copy_mask_in(self):
        number, elsewhere = self.folders_phantom(), self.place / f"elsewhere-{next(self.numbers)}"
        liverflow.measure(self.automatic[number].scan, self.new_mask(number)).save(elsewhere, formats="nifti")
        self.overwrite_with(elsewhere / "liver.nii.gz")

    def overwrite_with(self, path):
        if (mask := self.folder / "liver.nii.gz").exists():
            self.precious.discard(voxel_count(mask))
        self.precious.add(voxel_count(shutil.copy(path, mask)))

    def copy_scans(self):
        old, self.root = self.root, self.place / f"root-{next(self.numbers)}"
        shutil.copytree(old, self.root, copy_function=shutil.copy)

    def copy_results(self):
        self.out = shutil.copytree(
            self.out, self.place / f"out-{next(self.numbers)}", copy_function=shutil.copy
        )

    def move_scan(self):
        name = f"{next(self.numbers)}.nii.gz"
        (self.root / self.name).rename(self.root / name)
        self.scans[name] = self.scans.pop(self.name)

    def touch(self):
        for path in [self.root / self.name, *self.folder.iterdir()]:
            os.utime(path, (1e9, 1e9))

    def replace_scan(self):
        self.scans[self.name] ^= 1
        shutil.copy(self.phantoms[self.scans[self.name]], self.root / self.name)


def killed_at(rename_number, command):
    """Run `command` in a child that dies, with no clearing up, just before that rename. Say if it did."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, 9), "the command failed"
        return code == 9
    renames, code = count(1), 1

    def dying(rename):
        return lambda *paths: os._exit(9) if next(renames) == rename_number else rename(*paths)

    try:
        Path.rename, Path.replace = dying(Path.rename), dying(Path.replace)
        with suppress(OutputError):
            command()
        code = 0
    finally:
        os._exit(code)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("seed", range(int(os.environ.get("LIVERFLOW_SEEDS", 3))))
def test_no_mask_is_lost_and_no_table_is_wrong(seed, root, tmp_path, phantoms, automatic, batch):
    user = User(seed, tmp_path, phantoms, automatic, batch)
    for _ in range(STEPS):
        user.step()
    with suppress(OutputError):  # the scans may by now be another cohort
        user.batch()()
    user.check_masks()
    assert user.precious and user.done.total() >= 3
