"""The command as users run it, with real workers."""

import random
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client

from benchmarks.reliability.kills import kill_batches
from liverflow import errors
from liverflow.cli import main
from liverflow.cohort import cluster
from liverflow.cohort.runners import LocalRunner
from liverflow.jobs.job import Failure
from liverflow.store.folder import ResultFolder
from testbed.unattended import LOOPBACK, free_port, has_ended, liverflow, read_rows, running, wait_until

QUICK = ("--format", "nifti")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def cohort(root, add_scan):
    for number in range(6):
        add_scan(f"{number}.nii.gz", seed=number % 2)
    return root


def results(out):
    return sorted(out.glob("*/result.json"))


def masks(out):
    return {path.parent.name: path.read_bytes() for path in out.glob("*/liver.nii.gz")}


def test_a_task_that_kills_its_worker_costs_that_task_alone():
    outcomes = dict(LocalRunner(1).run(enumerate([abs, sys.exit, abs]), count=3))
    assert outcomes[0] == outcomes[2] >= 1
    assert isinstance(outcomes[1], Failure) and outcomes[1].worker_lost


def test_ctrl_c_leaves_no_worker_and_a_killed_worker_loses_nothing(cohort, out):
    with liverflow("batch", cohort, "-o", out, "--jobs", 1, *QUICK, **PIPES) as process:
        wait_until(lambda: results(out), interval_s=0.01)
        workers = process.children()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == "stopped; the same command continues from here\n"
        assert process.returncode == 130 and workers and all(map(has_ended, workers))
    assert {row["status"] for row in read_rows(out)} == {"ok", "pending"}

    with liverflow("batch", cohort, "-o", out, "--jobs", 1, *QUICK, **PIPES) as process:
        wait_until(process.children)[0].kill()
        assert process.communicate()[0].startswith("6 ok (")
        assert process.returncode == 0


def test_ctrl_c_just_after_a_result_is_stored_leaves_it_in_the_table(cohort, out, monkeypatch):
    commit = ResultFolder.commit

    def interrupted(*arguments, **keywords):
        commit(*arguments, **keywords)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(ResultFolder, "commit", interrupted)
    assert main(["batch", str(cohort), "-o", str(out), "--jobs", "1", *QUICK]) == 130
    assert [row["status"] for row in read_rows(out)].count("ok") == len(results(out)) == 1


def test_kills_at_random_moments_lose_nothing(cohort, tmp_path):
    kill_batches(cohort, tmp_path, "--jobs", 1, *QUICK, kills=2, chance=random.Random(0))


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cohort, out, tmp_path, batch):
    port = free_port()
    address = f"tcp://{LOOPBACK}:{port}"
    private = ("--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0")
    dask = (sys.executable, "-m", "dask")
    with ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", "--port", port, *private, cwd=tmp_path))
        client = stack.enter_context(Client(address, timeout=300, set_as_default=False))
        worker = (*dask, "worker", address, "--nthreads", 1, "--no-nanny", *private)
        workers = {name: stack.enter_context(running(*worker, "--name", name, cwd=tmp_path)) for name in "ab"}
        client.wait_for_workers(2, timeout=300)
        process = stack.enter_context(liverflow("batch", cohort, "-o", out, "--scheduler", address, *QUICK))
        wait_until(lambda: results(out), interval_s=0.01)
        busy = wait_until(lambda: [worker for worker, keys in client.processing().items() if keys])[0]
        workers[client.scheduler_info()["workers"][busy]["name"]].kill()
        assert len(results(out)) < 6
        assert process.wait() == 0

    batch(out=tmp_path / "local")
    assert read_rows(out) == read_rows(tmp_path / "local")
    assert masks(out) == masks(tmp_path / "local") and len(masks(out)) == 6


def test_a_scheduler_that_does_not_answer_is_named(cohort, batch, monkeypatch):
    monkeypatch.setattr(cluster, "_TIME_LIMIT_S", 0.2)
    with socket.socket() as silent, pytest.raises(errors.InputError, match="no Dask scheduler"):
        silent.bind((LOOPBACK, 0))
        batch(on=cluster.ClusterRunner(f"tcp://{LOOPBACK}:{silent.getsockname()[1]}"))


def test_the_missing_extra_is_named(root, out, monkeypatch, capsys):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    assert main(["batch", str(root), "-o", str(out), "--scheduler", "inproc://unused"]) == 2
    assert 'pip install ".[cluster]"' in capsys.readouterr().err
