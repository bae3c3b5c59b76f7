"""Seeded damage to the input of every reader: each must give a result or a one-line refusal.

    python -m tests.mutations [--count 100] [--first 0] [GROUP or NAME ...]

A traceback, a hang, a huge allocation or anything printed is a failure. So is a changed result from a file
that was only cut short.
"""

import argparse
import faulthandler
import io
import itertools
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

from liverflow import LiverflowError
from liverflow.modelfile import ModelFile, shipped_model_path
from tests.mutations import targets
from tests.mutations.changes import CHANGES, cut_short
from tests.mutations.histories import histories
from tests.mutations.other_programs import other_programs

GROUPS = targets.GROUPS | {"histories": histories, "other_programs": other_programs}
MEMORY_CAP_BYTES = 2 * 1024**3
TIME_CAP_SECONDS = 60


class Hang(BaseException):
    """No reader may take it for a parser's error."""


def hang(*_):
    raise Hang


def attempt(use, folder, expected):
    printed = io.StringIO()
    signal.alarm(TIME_CAP_SECONDS)
    try:
        with redirect_stdout(printed), redirect_stderr(printed), warnings.catch_warnings():
            arrays = use(folder)
        if expected:
            np.testing.assert_equal(arrays, expected)
        return "read"
    except LiverflowError as error:
        assert len(str(error).splitlines()) == 1 and len(str(error)) < 1000, error
        assert "not enough memory" not in str(error), error
        return "refused"
    finally:
        signal.alarm(0)
        assert not printed.getvalue(), printed.getvalue()


def outcomes_of(name, target, valid, seeds):
    folder = valid.with_name("damaged")

    def restore():
        shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(valid, folder)

    expected = None
    for use in target.uses:
        expected = use(restore())
    for seed in seeds:
        chance = random.Random(f"{name} {seed}")
        restore()
        change, use = chance.choice(CHANGES), chance.choice(target.uses)
        files = sorted(path for path in folder.glob(target.pattern) if path.is_file() and path.stat().st_size)
        # The same change to every file gets past the checks that compare slices.
        files = files if chance.random() < 0.3 and target.is_exact else [chance.choice(files)]
        for path in files:
            change(path, random.Random(f"{name} {seed} change"))
        try:
            yield attempt(use, folder, expected if change is cut_short and target.is_exact else None)
        except (Exception, Hang):
            print(f"{name}, seed {seed}, {change.__name__} of {files[0].name}\n{traceback.format_exc(-4)}")
            yield "failed"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("only", nargs="*", help=f"of {', '.join(GROUPS)}; or as in masks:seg")
    parser.add_argument("--count", type=int, default=100, help="for each kind of input")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments, outcomes = parser.parse_args(), Counter()
    seeds = range(arguments.first, arguments.first + arguments.count)
    faulthandler.enable()
    signal.signal(signal.SIGALRM, hang)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    uids = (f"2.25.{10**38 + number}" for number in itertools.count())  # so that a seed gives the same bytes
    load, loaded = ModelFile.load, cache(ModelFile.load)
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch("testbed.dicom_builder.generate_uid", lambda **_: next(uids)),
        mock.patch("liverflow.methods.network.method.Network", targets.StandIn),
        mock.patch.object(
            ModelFile, "load", lambda path: (loaded if path == shipped_model_path("network") else load)(path)
        ),
        mock.patch("os.fsync"),
    ):

        def place(name):
            shutil.rmtree(Path(scratch, name), ignore_errors=True)
            Path(scratch, name).mkdir()
            return Path(scratch, name)

        for group, _, only in (word.partition(":") for word in arguments.only or GROUPS):
            for name, target in dict(GROUPS[group](place)).items():
                if only in ("", name):
                    outcomes.update(outcomes_of(name, target, Path(scratch, name), seeds))
    print(", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("read", "refused", "failed")))
    return bool(outcomes["failed"])


if __name__ == "__main__":
    sys.exit(main())
