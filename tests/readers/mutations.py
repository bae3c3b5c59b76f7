"""Seeded mutations of valid scans: each must give a result or a one-line refusal.

    python -m tests.readers.mutations [--count 2000] [--first 0] [--segment]

Each runs in a process of its own, under caps on memory and time. A traceback, a crash, a hang or
anything printed is a failure. So is a changed result from a file that was only cut short.
"""

import argparse
import itertools
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import pydicom
from pydicom import uid

from liverflow import InputError, readers
from tests.readers.compressors import compress
from tests.readers.scans import STORES, body, tilted, write_nifti

MEMORY_CAP_BYTES = 2 * 1024**3
TIME_CAP_SECONDS = 60
HEADER_BYTES = {".nii": 348, ".nrrd": 400, ".mha": 400, ".dcm": 1400}
EXTREMES = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\xc0\x7f", b"\xff\x7f", b"\0\x80"]
NUMBERS = ["0", "-1", "nan", "inf", "1e308", "1e-308", "99999999999", "", "x"]
REFUSED = 2


def valid_scans(folder):
    """Each kind of scan, by name."""
    array, affine = body()[:, :, :4].astype(np.int16), tilted()
    for name in (
        stores := ["nii", "nii.gz", "nrrd", "nrrd gzip", "mha", "mha zlib", "classic", "enhanced", "zip"]
    ):
        (folder / name).mkdir()
    scans = {name: STORES[name](folder / name, array, affine) for name in stores}
    scans["4D"] = write_nifti(folder / "4d.nii", np.stack([array, array // 2], 3).astype("f4"), affine)
    syntaxes = {"JPEG 2000": uid.JPEG2000Lossless, "JPEG-LS": uid.JPEGLSLossless}
    for name, syntax in (syntaxes | {"JPEG Lossless": uid.JPEGLosslessSV1, "RLE": uid.RLELossless}).items():
        scans[name] = STORES["classic"](folder / name, array, affine)
        for path in scans[name].iterdir():
            compress(path, syntax)
    return scans


def cut_short(path, chance):
    content = path.read_bytes()
    path.write_bytes(content[: _offset(path, content, chance)])


def change_bytes(path, chance):
    content = bytearray(path.read_bytes())
    for _ in range(chance.choice([1, 2, 8])):
        offset, new = (
            _offset(path, content, chance),
            chance.choice([chance.randbytes(1), chance.choice(EXTREMES)]),
        )
        content[offset : offset + len(new)] = new
    path.write_bytes(content)


def remove_tags(path, chance):
    if path.suffix == ".dcm":
        _edit_elements(path, chance, lambda dataset, element: dataset.pop(element.tag, None))
    elif path.suffix in (".nrrd", ".mha"):
        lines = path.read_bytes().split(b"\n")
        del lines[chance.randrange(min(len(lines), 13))]
        path.write_bytes(b"\n".join(lines))
    else:
        content = bytearray(path.read_bytes())
        offset = _offset(path, content, chance)
        content[offset : offset + 16] = bytes(16)
        path.write_bytes(content)


def change_numbers(path, chance):
    def change(dataset, element):
        number = chance.choice(NUMBERS)
        if element.VR == "US":
            element.value = chance.choice([0, 1, 7, 32, 65535])
        else:
            text = "\\".join([number] * max(element.VM, 1)).encode()
            text += b" " * (len(text) % 2)
            dataset[element.tag] = pydicom.dataelem.RawDataElement(
                element.tag, element.VR, len(text), text, 0, 0, 1
            )

    if path.suffix == ".dcm":
        _edit_elements(path, chance, change, ("US", "DS", "IS"))
    elif path.suffix in (".nrrd", ".mha"):
        content = path.read_bytes()
        start, end = chance.choice(list(re.finditer(rb"-?[0-9.]*[0-9]", content[:400]))).span()
        path.write_bytes(content[:start] + chance.choice(NUMBERS).encode() + content[end:])
    else:
        change_bytes(path, chance)


def _edit_elements(path, chance, edit, kinds=None):
    dataset, found = pydicom.dcmread(path), []
    dataset.walk(lambda holder, element: found.append((holder, element)))
    found = [(holder, element) for holder, element in found if not kinds or element.VR in kinds]
    with warnings.catch_warnings(action="ignore"):
        for holder, element in chance.sample(found, chance.choice([1, 2, 5])):
            edit(holder, element)
        dataset.save_as(path)


def _offset(path, content, chance):
    """Half of the time in the header, where a byte matters most."""
    return chance.randrange(
        min(len(content), chance.choice([HEADER_BYTES.get(path.suffix, 200), len(content)]))
    )


def attempt(scan, original, segment):
    """Run in the child; give its exit code."""
    try:
        volume = readers.read(scan)
        assert np.isfinite(volume.array).all()
        assert np.isfinite(volume.affine).all()
        if original:
            np.testing.assert_array_equal(volume.array, original.array)
            np.testing.assert_array_equal(volume.affine, original.affine)
        if segment:
            from liverflow import Segmenter

            Segmenter(threads=1).segment(volume).save(scan.parent / "result")
    except InputError as error:
        assert "\n" not in str(error), error
        assert str(scan) in str(error), error
        assert "not enough memory" not in str(error), error
        return REFUSED
    return 0


def capped(scan, original, segment):
    """The exit code of an attempt in a process of its own, and what it printed."""
    with tempfile.TemporaryFile() as printed:
        if not (child := os.fork()):
            code = 1
            try:
                os.dup2(printed.fileno(), 1)
                os.dup2(printed.fileno(), 2)
                resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
                signal.alarm(TIME_CAP_SECONDS)
                code = attempt(scan, original, segment)
            except BaseException:
                traceback.print_exc()
            finally:
                sys.stderr.flush()
                os._exit(code)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        printed.seek(0)
        return code, printed.read().decode(errors="replace")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--segment", action="store_true", help="also segment and save what was read")
    arguments, outcomes = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        # Counted UIDs, so that a seed gives the same bytes in every run.
        uids = (f"2.25.{10**38 + number}" for number in itertools.count())
        with mock.patch("tests.dicom_builder.generate_uid", lambda **_: next(uids)):
            scans = valid_scans(Path(scratch))
        originals = {name: readers.read(scan) for name, scan in scans.items()}
        for seed in range(arguments.first, arguments.first + arguments.count):
            chance, name = random.Random(seed), list(scans)[seed % len(scans)]
            shutil.rmtree(folder := Path(scratch, "mutated"), ignore_errors=True)
            folder.mkdir()
            scan = Path(
                (shutil.copytree if scans[name].is_dir() else shutil.copy)(
                    scans[name], folder / scans[name].name
                )
            )
            mutate = chance.choice([cut_short, change_bytes, change_bytes, remove_tags, change_numbers])
            files = sorted(scan.iterdir()) if scan.is_dir() else [scan]
            # The same change to every file gets past the checks that compare slices.
            for path in files if chance.random() < 0.3 else [chance.choice(files)]:
                mutate(path, random.Random(f"{seed} change"))
            code, printed = capped(scan, originals[name] if mutate is cut_short else None, arguments.segment)
            outcome = "failed" if printed else {0: "read", REFUSED: "refused"}.get(code, "failed")
            outcomes[outcome] += 1
            if outcome == "failed":
                print(f"seed {seed}, {name}, {mutate.__name__}: exit code {code}\n{printed}", flush=True)
    print(", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("read", "refused", "failed")))
    return bool(outcomes["failed"])


if __name__ == "__main__":
    sys.exit(main())
