"""The phases of a dynamic study from built headers, and the ratios that they allow."""

import numpy as np
import pydicom
import pytest

from liverflow.measurements.enhancement import Phase, enhancement
from liverflow.readers import list_stacks
from liverflow.readers.phases import TimedSeries, dynamic_study, phases_of
from liverflow.readers.timing import timing_of
from testbed.dicom_builder import write_series

PRE, ART, PV, LATE, HBP = "precontrast", "arterial", "portal", "delayed", "hepatobiliary"
AGENT = {"ContrastBolusAgent": "Dotarem"}


def at(seconds):
    seconds = (seconds + 86_340) % 86_400  # from a minute before midnight
    return f"{seconds // 3600:02d}{seconds // 60 % 60:02d}{seconds % 60:02d}.25"


def write(folder, series):
    for number, (description, seconds, more) in enumerate(series, 1):
        header = {"SeriesNumber": number, "SeriesDescription": description, **more}
        header["AcquisitionTime"] = None if seconds is None else at(seconds)
        write_series(folder / str(number), np.full((4, 4, 3), number), np.diag([2, 2, 3, 1.0]), **header)


def phases(folder, **hints):
    timed = [TimedSeries(stack, timing_of(stack, stack.load())) for stack in list_stacks(folder)]
    return phases_of(study, **hints) if (study := dynamic_study(timed)) else []


def given(agent, seconds=100):
    return {"ContrastBolusAgent": agent, "ContrastBolusStartTime": at(seconds)}


CASES = {
    "by name": (
        [
            (name, None, {})
            for name in ("t1 PRE", "t1_art", "T1 portal venous", "Post_5 MIN DELAYED", "t1 hbp")
        ],
        [PRE, ART, PV, LATE, HBP],
    ),
    "by the injection": (
        [("vibe", s, given("Gadovist")) for s in (0, 120, 165, 280, 1300)],
        [PRE, ART, PV, LATE, LATE],
    ),
    "by the agent": ([("vibe", s, given("Primovist")) for s in (0, 280, 1300)], [PRE, LATE, HBP]),
    "from a named one": ([("vibe", 0, {}), ("vibe art", 90, AGENT), ("vibe +C", 135, AGENT)], [PRE, ART, PV]),
    "by their spacing": (
        [("vibe pre", 0, {}), *(("vibe post", s, {}) for s in (90, 135, 260))],
        [PRE, ART, PV, LATE],
    ),
    "too far apart": ([("vibe pre", 0, {}), *(("vibe post", s, {}) for s in (200, 500))], [PRE, None, None]),
    "no times": ([("vibe pre", None, {}), *[("vibe post", None, {})] * 2], [PRE, None, None]),
    "stamped on all": ([("vibe", s, AGENT) for s in (0, 90, 135)], [None] * 3),
    "one start": (
        [("lava", 0, {}), *(("lava+C", 90, {"TriggerTime": ms}) for ms in (0, 45_000, 170_000))],
        [PRE, ART, PV, LATE],
    ),
    "several arterial": ([("triple arterial", s, AGENT) for s in (0, 8, 16)], [ART] * 3),
    "minutes in the name": (
        [("vibe pre", None, {}), ("vibe 20min", None, {"ContrastBolusAgent": "Eovist"})],
        [PRE, HBP],
    ),
    "no contrast": ([("vibe", 0, {}), ("vibe", 60, {})], []),
}


@pytest.mark.parametrize(("series", "expected"), CASES.values(), ids=CASES)
def test_phases_are_told_apart_or_left_unknown(tmp_path, series, expected):
    write(tmp_path, [*series, ("t2 haste post", 30, {"EchoTime": 90, "RepetitionTime": 1400, **AGENT})])
    found = phases(tmp_path)
    assert [(each.series, each.name) for each in found] == [
        (str(n), name) for n, name in enumerate(expected, 1)
    ]


def test_the_images_may_show_that_the_first_is_without_contrast(tmp_path):
    write(tmp_path, CASES["stamped on all"][0])
    found = phases(tmp_path, first_is_precontrast=True)
    assert [(each.name, each.time_s) for each in found] == [(PRE, 0), (ART, 90), (PV, 135)]


@pytest.mark.parametrize(
    ("change", "is_alike"),
    [
        ({}, True),
        ({"FlipAngle": 30}, False),
        ({"RescaleSlope": 2, "RescaleIntercept": 0}, False),
        (None, False),
    ],
)
def test_signals_compare_only_at_one_scale(tmp_path, change, is_alike):
    philips = {"Manufacturer": "Philips Medical Systems"}
    write(tmp_path, [("pre", 0, philips), ("portal", 90, philips | (change or {}))])
    for path in (tmp_path / "2").iterdir() if change is None else ():
        image = pydicom.dcmread(path)
        image.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(0x0E, "FL", 0.02)
        image.save_as(path)
    before, after = phases(tmp_path)
    assert (before.scale == after.scale) == is_alike


def test_a_ratio_needs_a_known_phase_and_the_scale_before_contrast():
    names_and_scales = [(PRE, 1), (PV, 1), (None, 1), (HBP, 2), (LATE, 1)]
    signals = [{"liver": 100, "spleen": 80}, *[{"liver": 180, "spleen": 200, "lesion_1": 9}] * 3, None]
    found = enhancement([Phase("1", name, None, None, (scale,)) for name, scale in names_and_scales], signals)
    assert [
        (each.relative_enhancement_percent, each.liver_to_spleen_ratio, each.obstacle) for each in found
    ] == [
        ({"liver": 0, "spleen": 0}, 1.25, None),
        ({"liver": pytest.approx(80), "spleen": 150}, 0.9, None),
        ({}, None, "phase_unknown"),
        ({}, None, "scaling_differs"),
        ({}, None, "not_aligned"),
    ]
    (alone,) = enhancement([Phase("1", HBP, None, None, ())], signals[:1])
    assert (alone.relative_enhancement_percent, alone.liver_to_spleen_ratio) == ({}, 1.25)
