import os
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.waterflow.drop_by_drop import drop_by_drop, shower
from liverflow.methods.waterflow.flow import showers, water_amount


def landscape(seed, relief):
    random = np.random.default_rng(seed)
    shape = (*random.integers(1, 24, 2), 3)
    return random.integers(0, relief, shape, np.int32), random.integers(0, 120, shape, np.int32)


@pytest.mark.parametrize("relief", [1, 3, 256])
@pytest.mark.parametrize("seed", range(5))
def test_the_papers_rain_lands_exactly_as_in_the_oracle(seed, relief):
    terrain, rain = landscape(seed, relief)
    assert np.array_equal(water_amount(terrain, rain, "drops"), drop_by_drop(terrain, rain))


@pytest.mark.parametrize("relief", [1, 3, 256])
@pytest.mark.parametrize("seed", range(5))
def test_graded_drops_land_exactly_where_the_whole_walk_would_take_them(seed, relief):
    terrain, rain = landscape(seed, relief)
    height = terrain[..., 0].copy()
    for turn, (drops, size) in enumerate(showers(rain[..., 0], "graded")):
        shower(height, drops, size, turn)
    assert np.array_equal(water_amount(terrain, rain, "graded")[..., 0], height - terrain[..., 0])


@pytest.mark.parametrize("rule", ["graded", "drops"])
def test_each_slice_keeps_its_rain(rule):
    terrain, rain = landscape(1, 256)
    water = water_amount(terrain, rain, rule)
    assert water.min() >= 0
    assert np.array_equal(water.sum(axis=(0, 1)), rain.sum(axis=(0, 1)))


@pytest.mark.parametrize("rule", ["graded", "drops"])
def test_water_runs_into_the_valley(rule):
    terrain = 40 * np.abs(np.arange(15, dtype=np.int32) - 7)[:, None, None] + np.zeros((15, 9, 1), np.int32)
    water = water_amount(terrain, np.full_like(terrain, 2), rule)
    assert water[7].sum() == 2 * terrain.size


def test_threads_do_not_change_the_result():
    terrain, rain = (np.tile(array, 4) for array in landscape(2, 256))
    one, many = (water_amount(terrain, rain, "graded", threads=threads) for threads in (1, 5))
    assert np.array_equal(one, many)


def test_the_kernel_compiles_where_no_cache_can_be_written():
    # Leaves numba only the locator that needs NUMBA_CACHE_DIR, and gives it a path that cannot be a folder.
    environment = {
        **os.environ,
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": os.path.join(os.devnull, "cache"),  # noqa: PTH118
    }
    program = (
        "import numpy as np; from liverflow.methods.waterflow import flow; ones = np.ones((2, 2, 1), int);"
        "print(flow.water_amount(ones, ones, 'graded').sum(), flow.pour.stats.cache_path)"
    )
    run = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert run.stdout.split() == ["4", "None"], run.stderr
