"""Seeded sequences of what users do to a batch and a node, each held against a small model of the rules.

Whatever the order, and wherever a command is killed, every result and every row is what the model says.
"""

import os
import random
import shutil
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow.errors import ChangedError
from liverflow.jobs.settings import JobSettings
from liverflow.jobs.worker import Worker
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.node import service
from liverflow.node.settings import Destination, Settings
from liverflow.pipeline import Options, measure_to_folder
from liverflow.pipeline.decisions import restored
from liverflow.pipeline.stored import commit
from liverflow.store.archive import Archive
from liverflow.store.collection import Collection
from liverflow.store.rules import Verdict
from liverflow.store.workspace import claim
from liverflow.writers import load_result
from testbed.dicom_builder import classic_series, save
from testbed.unattended import LOOPBACK, read_rows
from tests.reviewers import correct, judge, layers_of, opened

STEPS = 30
WORK = (
    "stroke",
    "lesion",
    "spleen",
    "boundary",
    "labels",
    "edit_in_place",
    "restore",
    "verdict",
    "verdict",
    "race",
)
CHORES = ("rerun", "segment", "copy_folder", "rename_folder", "zip_all", "delete_export", "move_scan")
STRUCTURES = ("spleen", "segments")
STUDY = "1.2.3"


@dataclass(frozen=True, eq=False)
class Masks:
    """Every edit gives new voxels, so the same ones return only when this very value is brought back."""

    liver: int  # voxels
    spleen: int
    lesion: int = 0
    has_labels: bool = False
    has_moved_boundary: bool = False


@dataclass
class Model:
    """What the rules say of one scan."""

    masks: Masks
    earlier: dict[int, Masks] = field(default_factory=dict)  # by revision
    accepted: list[tuple[Masks, str]] = field(default_factory=list)
    rejected_by: str | None = None
    notes: list[str] = field(default_factory=list)

    def judge(self, verdict, by, note):
        self.notes += [note] if note else []
        if verdict == "accepted":
            self.accepted.append((self.masks, by))
            self.rejected_by = None
        elif verdict != "skipped":
            self.accepted, self.rejected_by = [], by if verdict == "rejected" else None

    @property
    def verdict(self):
        if self.rejected_by:
            return "rejected", self.rejected_by
        return next((("accepted", by) for masks, by in reversed(self.accepted) if masks is self.masks), None)


class Users:
    """Scan 0 is in a batch, beside a scan that nobody touches. Scan 1 comes to a node."""

    def __init__(self, seed, place, scans, batch, node, sent):
        self.chance, self.numbers, self.done = random.Random(seed), count(1), Counter()
        self.place, self.root, self.out, self.name = place, place / "root", place / "out", "a.nii.gz"
        self.scans, self.run_batch, self.node, self.sent = scans, batch, node, sent
        model = ModelFile.load(shipped_model_path("network"))
        model.with_settings(another=True).save(place / "other.npz")
        self.models = []
        for self.number in range(2):
            self.rerun()()
            layers = layers_of(self.folder, self.scan)
            self.models.append(Model(Masks(int(layers["liver"].sum()), int(layers["spleen"].sum()))))
            self.note_revision()
        self.bystander = self.row_of("b.nii.gz")["volume_ml"]

    @property
    def scan(self):
        return self.scans[self.number]

    @property
    def model(self):
        return self.models[self.number]

    @property
    def folder(self):
        if self.number:
            return self.place / "node" / Collection(self.place / "node").rows()[0].folder
        return next(self.out.glob(self.row_of(self.name)["folder"] or self.own_folder))

    def row_of(self, name):
        return next(row for row in read_rows(self.out) if row["input"] == name)

    def note_revision(self):
        self.model.earlier[len(liverflow.history(self.folder))] = self.model.masks

    def step(self):
        self.number = self.chance.choice([0, 0, 1])
        action = self.chance.choice(WORK + (CHORES if self.number == 0 else ("rerun",) * 5))
        self.by, self.expect = self.chance.choice(["Ann", "Bo"]), lambda: None
        folder = self.folder
        before = len(liverflow.history(folder))
        command = getattr(self, action)()
        if self.number == 0 and action in WORK and self.chance.random() < 0.3:
            self.done["killed"] += killed_at(self.chance.randint(1, 16), command)
            if len(liverflow.history(folder)) > before or action == "edit_in_place":
                self.expect()
            self.rerun()()
        else:
            command()
            self.expect()
        self.done[action] += 1
        self.note_revision()
        self.check()

    def check(self):
        model, record = self.model, load_result(self.folder)
        result = liverflow.load(self.folder, scan=self.scan)
        counts = {name: region.voxel_count for name, region in result.regions.items()}
        assert (counts["liver"], counts.get("spleen", 0), counts.get("lesion", 0)) == (
            model.masks.liver,
            model.masks.spleen,
            model.masks.lesion,
        )
        assert ("label_2" in counts) == model.masks.has_labels
        assert sum(counts[f"segment_{number}"] for number in range(1, 9)) == counts["liver"]
        segment = result.regions["segment_4"]
        assert segment.origin.is_estimate and segment.is_persons == model.masks.has_moved_boundary

        review = record["review"] if record["review"] and record["review"]["verdict"] != "skipped" else None
        assert (review and (review["verdict"], review["reviewer"])) == model.verdict
        assert [note["text"] for note in record["notes"]] == model.notes
        volume_ml = (
            None if model.rejected_by else pytest.approx(model.masks.liver * self.scan.voxel_ml, abs=1e-3)
        )
        assert record["imaged_volume_ml"] == volume_ml
        assert not model.rejected_by or not any(
            each["imaged_volume_ml"] for each in record["structures"].values()
        )
        if self.number == 0:
            row = self.row_of(self.name)
            assert (float(row["imaged_volume_ml"]) if row["imaged_volume_ml"] else None) == volume_ml
            assert row["review_note"] == " | ".join(model.notes)
            assert self.row_of("b.nii.gz")["volume_ml"] == self.bystander

    def becomes(self, **changes):
        def expect():
            self.model.masks = replace(self.model.masks, **changes)

        self.expect = expect

    def smaller(self, labels):
        """Less a voxel that is in no lesion."""
        lesion = layers_of(self.folder, self.scan).get("lesion", np.zeros_like(labels))
        labels = labels.copy()
        labels[tuple(self.chance.choice(np.argwhere((labels != 0) & (lesion == 0))))] = 0
        return labels

    def correction(self, **layers):
        folder = self.folder
        return lambda: correct(folder, layers, self.scan, by=self.by)

    def stroke(self):
        self.becomes(liver=self.model.masks.liver - 1)
        return self.correction(liver=self.smaller(layers_of(self.folder, self.scan)["liver"]))

    def lesion(self):
        layers = layers_of(self.folder, self.scan)
        lesion = layers.get("lesion", layers["liver"] * 0) != 0
        self.becomes(lesion=self.model.masks.lesion + 1)
        return self.correction(lesion=lesion | (layers["liver"] != self.smaller(layers["liver"])))

    def spleen(self):
        spleen = layers_of(self.folder, self.scan).get("spleen")
        if spleen is None:
            return self.stroke()
        spleen = self.smaller(spleen) * (self.chance.random() < 0.6)
        self.becomes(spleen=int(spleen.sum()))
        return self.correction(spleen=spleen)

    def boundary(self):
        segments = layers_of(self.folder, self.scan)["segments"]
        segments[tuple(self.chance.choice(np.argwhere(segments == 8)))] = 4
        self.becomes(has_moved_boundary=True)
        return self.correction(segments=segments)

    def write_mask(self, labels, path):
        nibabel.Nifti1Image(labels.astype("u1"), self.scan.affine).to_filename(path)

    def labels(self):
        liver, folder = self.smaller(layers_of(self.folder, self.scan)["liver"]), self.folder
        is_left = np.indices(liver.shape)[0] > np.argwhere(liver)[:, 0].mean()
        self.write_mask(liver * (1 + is_left), self.place / "m.nii")
        self.becomes(liver=self.model.masks.liver - 1, has_labels=True)
        return lambda: measure_to_folder(self.scan, self.place / "m.nii", folder, Options(("nifti",)))

    def edit_in_place(self):
        self.write_mask(
            self.smaller(layers_of(self.folder, self.scan)["liver"]), self.folder / "liver.nii.gz"
        )
        self.becomes(liver=self.model.masks.liver - 1)
        folder = self.folder
        return lambda: judge(folder, "skipped", self.scan)

    def restore(self):
        folder, revisions = self.folder, liverflow.history(self.folder)
        # The revision of a model's run stands for that run's masks, and not for those that counted then.
        numbers = [n for n in self.model.earlier if n == 2 or "Segmented" not in revisions[n - 1].summary]
        number = self.chance.choice(numbers)
        self.expect = lambda: setattr(self.model, "masks", self.model.earlier[number])
        return lambda: commit(restored(opened(folder, self.scan), number, by=self.by))

    def verdict(self):
        verdict = self.chance.choice(["accepted", "accepted", "rejected", "rejected", "withdrawn", "skipped"])
        note, folder = self.chance.choice([None, f"note {next(self.numbers)}"]), self.folder
        self.expect = lambda: self.model.judge(verdict, self.by, note)
        return lambda: judge(folder, verdict, self.scan, by=self.by, note=note)

    def race(self):
        """One reviewer has opened the result, and another is quicker."""
        stale, quicker = opened(self.folder, self.scan), self.verdict()

        def command():
            quicker()
            with pytest.raises(ChangedError):
                commit(stale.apply(Verdict("accepted"), by="Cy"))

        return command

    def rerun(self):
        if self.number:
            return self.late_image
        options = {
            "formats": self.chance.choice([("nifti",), ("nifti", "segnrrd")]),
            "resect": self.chance.choice([None, "2,3", "5,6,7,8"]),
            "model": self.chance.choice([None, None, self.place / "other.npz"]),
        }

        def command():
            rows = self.run_batch(root=self.root, out=self.out, structures=STRUCTURES, **options)
            self.own_folder = rows[self.name].folder
            assert not {row.status for row in rows.values()} & {"pending", "failed"}
            assert not options["resect"] or len({row.operation for row in rows.values()}) == 1

        return command

    def late_image(self):
        """Of another series. The PACS may get only what is ok, and only the mask that counts."""
        series = 1 + next(self.numbers)
        image = classic_series(
            self.scan.array[..., :1], self.scan.affine, StudyInstanceUID=STUDY, SeriesNumber=series
        )
        save(image, self.place / "node" / STUDY / "images", name=f"{series}-{{}}.dcm")
        self.sent.clear()
        self.node._segment(STUDY)
        self.node._send(STUDY)
        for files in self.sent if len(self.models) > 1 else ():
            assert not self.model.rejected_by
            assert (
                np.count_nonzero(nibabel.load(files[0].with_name("liver.nii.gz")).dataobj)
                == self.model.masks.liver
            )

    def segment(self):
        result = liverflow.segment(self.scan, structures=STRUCTURES, model=self.place / "other.npz")
        result.save(self.folder, formats="nifti")
        return self.rerun()

    def copy_folder(self):
        shutil.copytree(self.folder, self.out / f"Copy {next(self.numbers)} of {self.folder.name}")
        return self.rerun()

    def rename_folder(self):
        self.folder.rename(self.out / f"renamed {next(self.numbers)}")
        return self.rerun()

    def zip_all(self):
        archive = shutil.make_archive(self.place / "results", "zip", self.out)
        self.out = self.place / f"out-{next(self.numbers)}"
        shutil.unpack_archive(archive, self.out)
        return lambda: None

    def delete_export(self):
        (self.folder / self.chance.choice(["result.json", "liver.nii.gz", "segments.nii.gz"])).unlink()
        return self.rerun()

    def move_scan(self):
        self.name = (self.root / self.name).rename(self.root / f"{next(self.numbers)}.nii.gz").name
        return self.rerun()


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
        command()
        code = 0
    finally:
        os._exit(code)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("seed", range(int(os.environ.get("LIVERFLOW_SEEDS", 1))))
def test_every_result_is_what_the_rules_say(seed, tmp_path, phantoms, add_scan, batch, monkeypatch):
    sent = []
    monkeypatch.setenv("LIVERFLOW_THREADS", "1")  # a child has none of its parent's threads
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(Worker, "call", lambda _, function, *arguments: function(*arguments))
    monkeypatch.setattr(service, "send", lambda files, *_, **__: sent.append(files))
    in_batch, other = liverflow.read(add_scan("a.nii.gz")), liverflow.read(add_scan("b.nii.gz", seed=1))
    images = tmp_path / "node" / STUDY / "images"
    save(classic_series(other.array, other.affine, StudyInstanceUID=STUDY), images)
    settings = Settings(
        LOOPBACK, 0, "LIVERFLOW", (), Destination.parse(f"PACS@{LOOPBACK}:1"), 1, 1, 10**9, None
    )
    job_settings = JobSettings.checked(
        method=None, model=None, options=Options(("nifti", "seg"), structures=STRUCTURES)
    )
    with claim(tmp_path / "node", "listen") as workspace:
        node = service._Node(Archive(workspace, settings.limit_bytes), settings, job_settings)
        users = Users(seed, tmp_path, [in_batch, liverflow.read(images)], batch, node, sent)
        for _ in range(STEPS):
            users.step()
    assert len(users.done) > 10
