"""Kill `liverflow batch` and `liverflow listen` at random moments, and check that nothing is lost.

python -m benchmarks.reliability.kills DATA [options for both commands, such as --model FILE]
"""

import copy
import hashlib
import json
import random
import subprocess
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
from pydicom import dcmread
from pydicom.uid import generate_uid

from testbed.scripts import data_parser
from testbed.unattended import Pacs, has_ended, liverflow, node, read_rows, store, wait_until


def kill(process):
    """SIGKILL for the main process alone: its workers have to notice. Say whether it was still running."""
    workers = []
    with suppress(psutil.NoSuchProcess):
        workers = process.children(recursive=True)
        process.kill()
    code = process.wait()
    wait_until(lambda: all(map(has_ended, workers)))
    return code < 0


def finished_results(directory, pattern, *, including):
    """When each result was written. Each must be whole, and no earlier one may have changed."""
    found = {}
    for path in directory.glob(pattern):
        if not path.relative_to(directory).parts[0].startswith("."):
            for name, checksum in json.loads(path.read_bytes())["files"].items():
                assert hashlib.sha256(path.with_name(name).read_bytes()).hexdigest() == checksum, path
            found[path] = path.stat().st_mtime_ns
    assert including.items() <= found.items(), "a finished result was lost or redone"
    return found


def kill_batches(root, work, *arguments, kills, chance):
    """Resume one batch after each kill, starting a new one whenever it gets to its end."""

    def batch(directory):
        return liverflow("batch", root, "-o", directory, *arguments, stdout=subprocess.DEVNULL)

    def finish(directory, earlier):
        with batch(directory) as process:
            assert process.wait() in (0, 3)
        results = finished_results(directory, "*/result.json", including=earlier)
        assert not list(directory.rglob("*.part")) and not (directory / ".liverflow-scratch").exists()
        masks = {path.parent.name: json.loads(path.read_bytes())["files"]["liver.nii.gz"] for path in results}
        return [row | {"checksum": masks.get(row["folder"])} for row in read_rows(directory)]

    started = time.monotonic()
    expected = finish(work / "undisturbed", {})
    whole_s = time.monotonic() - started
    assert not any(row["cause"] for row in expected), expected
    directory, finished = work / "first", {}
    while kills:
        with batch(directory) as process:
            if chance.random() < 0.25:  # while it starts
                time.sleep(chance.uniform(0, whole_s / 4))
            else:
                wait_until(
                    lambda: has_ended(process) or len(list(directory.glob("*/result.json"))) > len(finished)  # noqa: B023
                )
                time.sleep(chance.uniform(0, whole_s / len(expected)))
            kills -= kill(process)
        finished = finished_results(directory, "*/result.json", including=finished)
        if len(finished) == len(expected) or not kills:
            for row, wanted in zip(finish(directory, finished), expected, strict=True):
                assert row == wanted, f"{row} differs from the undisturbed {wanted}"
            directory, finished = Path(tempfile.mkdtemp(dir=work)), {}


def kill_nodes(images, work, *arguments, kills, chance):
    """Send a new study before each kill, after whatever was not acknowledged before the last."""
    directory, unacknowledged, acknowledged, studies, finished = work / "node", [], [], [], {}
    released = []

    def new_study():
        studies.append(generate_uid())
        for image in copy.deepcopy(images):
            image.StudyInstanceUID, image.SOPInstanceUID = studies[-1], generate_uid()
            unacknowledged.append(image)

    def send(port):
        """As a PACS does, it goes on from the last image that a broken transfer got through."""
        unacknowledged[:0] = acknowledged[-1:] if not released else []
        released.clear()
        for status in store(port, list(unacknowledged), on_release=lambda: released.append(True)):
            assert status == 0
            acknowledged.append(unacknowledged.pop(0))

    def delivered_run(study_uid):
        for receipt in directory.glob(f"{study_uid}/run-*/sent.json"):
            if json.loads(receipt.with_name("result.json").read_bytes())["stack"]["shape"][2] == len(images):
                return receipt.parent

    with closing(Pacs()) as pacs:
        options = ("--send-to", pacs.address, "--quiet-seconds", 0.5, "--retry-seconds", 0.2, *arguments)
        with node(directory, *options) as (process, port):  # undisturbed, to learn how long each phase takes
            new_study()
            started = time.monotonic()
            send(port)
            receiving_s = time.monotonic() - started
            wait_until(lambda: delivered_run(studies[0]))
            working_s = time.monotonic() - started - receiving_s
        for turn in range(kills):
            pacs.status = 0xA700 if turn % 3 == 2 else 0  # so that some kills find results still unsent
            with node(directory, *options) as (process, port):
                new_study()
                sender = threading.Thread(target=send, args=(port,))
                sender.start()
                if turn % 3:
                    sender.join()
                time.sleep(chance.uniform(0, 1.5 * working_s if turn % 3 else receiving_s))
                assert kill(process)
                sender.join()
            for image in acknowledged:
                path = directory / image.StudyInstanceUID / "images" / f"{image.SOPInstanceUID}.dcm"
                assert dcmread(path).PixelData == image.PixelData, "an acknowledged image was lost"
            finished = finished_results(directory, "*/run-*/result.json", including=finished)
        pacs.status = 0
        with node(directory, *options) as (process, port):
            if not released:
                send(port)
            runs = [wait_until(lambda uid=uid: delivered_run(uid)) for uid in studies]
    finished_results(directory, "*/run-*/result.json", including=finished)
    assert len({(run / "liver.nii.gz").read_bytes() for run in runs}) == 1, "the masks differ"
    made = {dcmread(path).SOPInstanceUID for run in runs for path in run.glob("*.dcm")}
    assert len(made) == 2 * len(studies) and made <= {item.SOPInstanceUID for item in pacs.received}
    return len({image.SOPInstanceUID for image in acknowledged})


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--batch-kills", type=int, default=20)
    parser.add_argument("--node-kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments, options = parser.parse_known_args()
    chance = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as work:
        if arguments.batch_kills:
            root = arguments.data / "chaos-t2" / "images"
            kill_batches(root, Path(work), *options, kills=arguments.batch_kills, chance=chance)
            print(f"batch: {arguments.batch_kills} kills, no result lost, the same table and masks")
        if arguments.node_kills:
            images = [dcmread(path) for path in sorted((arguments.data / "dicom" / "siemens-vibe").iterdir())]
            count = kill_nodes(images, Path(work), *options, kills=arguments.node_kills, chance=chance)
            print(f"node: {arguments.node_kills} kills, all {count} images kept, every study delivered")


if __name__ == "__main__":
    main()
