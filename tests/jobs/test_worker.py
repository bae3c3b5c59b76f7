import os
import subprocess
import sys
import time
from contextlib import closing

import pytest

from liverflow.jobs.worker import Worker, WorkerLostError
from testbed.unattended import has_ended, running, wait_until


def test_one_process_serves_many_calls_within_its_share_of_threads():
    with closing(Worker(threads=3)) as worker:
        assert worker.call(os.getpid) == worker.call(os.getpid) != os.getpid()
        assert worker.call(os.getenv, "OPENBLAS_NUM_THREADS") == "3"


def test_printing_does_not_disturb_the_reply():
    with closing(Worker(threads=1)) as worker:
        assert worker.call(os.write, 1, b"noise\n") == 6


@pytest.mark.parametrize("call", [(os._exit, 9), (int, "not a number")])
def test_a_death_costs_one_call(call):
    with closing(Worker(threads=1)) as worker:
        with pytest.raises(WorkerLostError):
            worker.call(*call)
        assert worker.call(abs, -2) == 2


def test_a_call_without_end_is_cut_off():
    with (
        closing(Worker(threads=1, time_limit_s=0.2)) as worker,
        pytest.raises(WorkerLostError, match="took over"),
    ):
        worker.call(time.sleep, 3600)


def test_a_busy_worker_ends_with_its_killed_parent():
    script = (
        "import os, time; from liverflow.jobs.worker import Worker; worker = Worker(threads=1); "
        "print(worker.call(os.getpid), flush=True); worker.call(time.sleep, 3600)"
    )
    with running(sys.executable, "-c", script, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (child,) = parent.children()
        time.sleep(0.2)
        parent.kill()
        assert wait_until(lambda: has_ended(child))
