"""The command as users run it."""

import json
import random
import subprocess
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import psutil

from benchmarks.reliability.kills import kill_nodes
from testbed.unattended import LOOPBACK, free_port, has_ended, node, running, wait_until


def test_kills_at_random_moments_lose_nothing(images, tmp_path):
    quick = ("--method", "waterflow", "--format", "nifti")
    assert kill_nodes(images, tmp_path, *quick, kills=2, chance=random.Random(0)) == 3 * len(images)


def test_orthanc_sends_a_study_and_gets_back_a_seg_and_an_sr(data, program, tmp_path):
    http_port, dicom_port = free_port(), free_port()

    def orthanc(path, body=None):
        with build_opener(ProxyHandler({})).open(f"http://{LOOPBACK}:{http_port}/{path}", body) as reply:
            return json.load(reply)

    def is_up():
        with suppress(OSError):
            return orthanc("system")

    options = ("--allow", "ORTHANC", "--send-to", f"ORTHANC@{LOOPBACK}:{dicom_port}", "--quiet-seconds", 5)
    with node(tmp_path / "node", *options, stderr=subprocess.PIPE) as (process, port):
        assert {link.laddr.ip for link in process.net_connections() if link.status == psutil.CONN_LISTEN} == {
            LOOPBACK
        }
        configuration = {
            "StorageDirectory": str(tmp_path / "orthanc"),
            "HttpPort": http_port,
            "DicomPort": dicom_port,
            "RemoteAccessAllowed": False,
            "DicomAlwaysAllowEcho": False,
            "DicomAlwaysAllowStore": False,
            "DicomCheckModalityHost": True,
            "DicomScuTimeout": 120,
            "DicomModalities": {"liverflow": ["LIVERFLOW", LOOPBACK, port]},
        }
        (tmp_path / "orthanc.json").write_text(json.dumps(configuration))
        with running(program("Orthanc"), tmp_path / "orthanc.json", cwd=tmp_path):
            wait_until(is_up)
            for path in (data / "dicom" / "siemens-vibe").iterdir():
                study = orthanc("instances", path.read_bytes())["ParentStudy"]
            assert orthanc("modalities/liverflow/store", study.encode())["FailedInstancesCount"] == 0
            assert "run-1 is ok" in process.stderr.readline()
            assert "sent run-1" in process.stderr.readline()
            series = orthanc(f"studies/{study}/series")
            assert sorted(each["MainDicomTags"]["Modality"] for each in series) == ["MR", "SEG", "SR"]

        workers = process.children()
        process.terminate()
        assert process.wait() == 0 and workers and all(map(has_ended, workers))
