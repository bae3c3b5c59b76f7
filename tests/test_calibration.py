"""The shipped limits and intervals are those that the committed tables of runs give."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.network.out_of_fold import TABLE, judged_out_of_fold
from liverflow.modelfile import ModelFile, shipped_model_path
from recipes.calibration import calibrate
from testbed.folds import FOLDS
from testbed.runs import read_runs


@pytest.mark.parametrize(("model", "table"), [("network", "folds.csv"), ("open", "open.csv")])
def test_a_model_has_the_settings_that_its_table_gives(model, table):
    settings = ModelFile.load(shipped_model_path(model)).settings
    assert calibrate(read_runs(TABLE.with_name(table))).items() <= settings.items()


def test_no_patient_sets_the_interval_by_which_they_are_judged():
    runs = read_runs(TABLE)
    spoilt = [replace(run, volume_ml=2 * run.volume_ml) if run.patient in FOLDS[0] else run for run in runs]
    before, after = (
        np.array([(each.run.patient in FOLDS[0], each.factor) for each in judged_out_of_fold(table)])
        for table in (runs, spoilt)
    )
    is_spoilt = before[:, 0] == 1
    assert np.array_equal(before[is_spoilt], after[is_spoilt])
    assert (after[~is_spoilt, 1] > before[~is_spoilt, 1]).all()
