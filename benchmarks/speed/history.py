"""What a result's history costs: bytes for each saved edit, and time to load a long one.

python -m benchmarks.speed.history DATA
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import liverflow
from liverflow.pipeline.corrections import layer_of
from liverflow.pipeline.stored import commit, load
from liverflow.store.folder import ResultFolder
from liverflow.store.rules import Verdict
from testbed.scripts import data_parser

EDITS, REVISIONS, REPEATS = 5, 200, 9


def history_mb(folder):
    return sum(path.stat().st_size for path in (folder / "history").iterdir()) / 1e6


def with_stroke(stored, chance):
    """A small hole, somewhere in the liver."""
    liver = layer_of([stored.outlines.liver], stored.scan)
    i, j, k = chance.choice(np.argwhere(liver[::4, ::4, ::4])) * 4
    liver[i : i + 3, j : j + 3, k] = 0
    return stored.with_edits(stored.corrector.drawn({"liver": liver}), by="A")


def load_cpu_s(folder):
    times_s = []
    for _ in range(REPEATS):
        started = time.process_time()
        liverflow.load(folder)
        times_s.append(time.process_time() - started)
    return min(times_s)


def main():
    scan = data_parser(__doc__).parse_args().data / "dicom" / "siemens-vibe"
    chance, segmenter = np.random.default_rng(0), liverflow.Segmenter().remembering()
    with tempfile.TemporaryDirectory() as work:
        for structures in ("spleen,segments", ""):
            folder = Path(work, structures or "liver")
            liverflow.segment(scan, structures=structures).save(folder)
            first_mb, short_s = history_mb(folder), load_cpu_s(folder)
            stored = load(ResultFolder(folder), network=lambda: segmenter)
            for _ in range(EDITS):
                stored = with_stroke(stored, chance)
            commit(stored)
            edit_mb = (history_mb(folder) - first_mb) / EDITS
            print(f"{folder.name}: {first_mb:.2f} MB at first, and {edit_mb:.2f} MB for each saved edit")

        stored = load(ResultFolder(folder), network=lambda: segmenter)
        while len(stored.history.revisions) < REVISIONS:
            is_edit = len(stored.history.revisions) % 4 == 0
            stored = (
                with_stroke(stored, chance)
                if is_edit
                else stored.apply(Verdict("accepted"), by="A", note="Good.")
            )
        commit(stored)
        print(
            f"load: {short_s:.3f} s of CPU with 2 revisions, and {load_cpu_s(folder):.3f} s with {REVISIONS}"
        )


if __name__ == "__main__":
    main()
