"""Driving `liverflow batch` and `liverflow listen` from outside, for benchmarks and tests. Loopback only."""

import csv
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
from pydicom import uid
from pynetdicom import AE, evt

LOOPBACK = "127.0.0.1"
PATIENCE_S = 120


@contextmanager
def running(*command, **options):
    """A process that is killed at the end, with the children that it still has."""
    with psutil.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in (process, *process.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()


def liverflow(*arguments, **options):
    return running(sys.executable, "-m", "liverflow", *arguments, **options)


@contextmanager
def node(directory, *arguments, **options):
    """A listening node, and its port."""
    with liverflow(
        "listen", "-o", directory, "--port", 0, *arguments, stdout=subprocess.PIPE, **options
    ) as process:
        yield process, int(re.search(r":(\d+);", process.stdout.readline())[1])


def wait_until(condition, *, interval_s=0.05):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up after {PATIENCE_S} s")
        time.sleep(interval_s)
    return value


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def read_rows(directory):
    with (directory / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def store(port, images, *, title="SCANNER", on_release=lambda: None):
    """Send images one by one and give each status, until the association breaks."""
    entity = AE(title)
    for context in {(image.SOPClassUID, image.file_meta.TransferSyntaxUID) for image in images}:
        entity.add_requested_context(*context)
    association = entity.associate(LOOPBACK, port)
    try:
        for image in images:
            with suppress(RuntimeError):  # no longer established
                if "Status" in (reply := association.send_c_store(image)):
                    yield reply.Status
                    continue
            return
    finally:
        was_established = association.is_established
        association.release()
    if was_established and association.is_released:
        on_release()


class Pacs:
    """A destination that keeps what it is sent, while its `status` is success."""

    def __init__(self):
        self.received, self.refusals, self.status = [], 0, 0x0000
        self._entity = AE("PACS")
        for sop_class in (
            uid.SegmentationStorage,
            uid.ComprehensiveSRStorage,
            uid.SecondaryCaptureImageStorage,
        ):
            self._entity.add_supported_context(sop_class)
        handlers = [(evt.EVT_C_STORE, self._on_store)]
        server = self._entity.start_server((LOOPBACK, 0), block=False, evt_handlers=handlers)
        self.address = f"PACS@{LOOPBACK}:{server.server_address[1]}"

    def close(self):
        self._entity.shutdown()

    def _on_store(self, event):
        status = self.status
        if status:
            self.refusals += 1
        else:
            self.received.append(event.dataset)
        return status
