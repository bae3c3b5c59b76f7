import re
import subprocess
import sys


def test_a_sample_of_mutations_gives_only_results_and_refusals(pytestconfig):
    command = [sys.executable, "-m", "tests.mutations", "--count", "4"]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False)
    assert re.fullmatch(r"[1-9]\d* read, [1-9]\d* refused, 0 failed\n", run.stdout), run.stdout + run.stderr
