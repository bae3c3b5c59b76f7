import pytest

from liverflow import InputError
from liverflow.imaging.volume import Patient
from liverflow.measurements.standard import BodySize, find_body_size, standard_volume


def test_each_formula_takes_its_own_body_surface_area():
    found = standard_volume(1500, BodySize(180, 80))
    assert (found.urata.body_surface_m2, found.vauthey.body_surface_m2) == pytest.approx((1.996, 2), abs=1e-3)
    assert (found.urata.volume_ml, found.vauthey.volume_ml) == pytest.approx((1412.3, 1740.6), abs=0.1)
    assert (found.urata.ratio, found.vauthey.ratio) == pytest.approx((1.062, 0.862), abs=1e-3)


def test_a_child_gets_urata_alone():
    found = standard_volume(450, BodySize(95, 14))
    assert found.vauthey is None
    assert found.urata.volume_ml == pytest.approx(425, abs=1)


@pytest.mark.parametrize(
    ("height", "weight"),
    [(1.75, 70), (1750, 70), (175, 70000), (70, 175), (69, 70), (0, 70), (float("nan"), 70)],
)
def test_implausible_options_are_refused(height, weight):
    with pytest.raises(InputError, match="not plausible"):
        find_body_size(Patient(), height, weight)


def test_options_complete_and_override_the_header():
    assert find_body_size(Patient(height_cm=150, weight_kg=80), 180, None) == (BodySize(180, 80), ())
    assert find_body_size(Patient(weight_kg=80), None, None) == (None, ())


@pytest.mark.parametrize(
    ("header", "height", "code"),
    [(Patient(height_cm=17500, weight_kg=80), None, "implausible"), (Patient(), 175, "incomplete")],
)
def test_a_bad_or_silent_header_gives_a_finding(header, height, code):
    body, findings = find_body_size(header, height, None)
    assert body is None
    assert [finding.code for finding in findings] == [f"body_size_{code}"]
