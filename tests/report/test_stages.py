"""The water flow's stages tell of what ran."""

import numpy as np
import pytest

import liverflow
from liverflow.methods.waterflow.explanations import explanations
from liverflow.methods.waterflow.settings import PAPER, SHIPPED, changed
from tests.report.layout import layout_faults


def told(settings, *, is_slice=False):
    return " ".join(each.text for each in explanations(settings, is_slice=is_slice).values() if each.ran)


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("shading", "paper"),
        ("fitted", "adapt_to_scan=false"),
        ("vessels", "vessels=none"),
        ("low ground", "transfer=none"),
        ("opening", "opening_mm=0"),
        ("next slice", "link_slices=false"),
        ("whole scan", "otsu_per_slice=true"),
        ("closed", "closing_mm=0"),
        ("smoothed", "averaging_mm=0"),
    ],
)
def test_a_step_that_a_setting_turns_off_is_not_told(words, changes):
    assert words in told(SHIPPED) and words not in told(changed(SHIPPED, changes))


def test_a_single_slice_has_no_neighbours_to_tell_of():
    for settings in (SHIPPED, PAPER):
        assert not {"neighbouring", "next", "whole"} & set(told(settings, is_slice=True).split())


def test_the_stages_have_their_files_numbers_and_can_be_enlarged(data, show, tmp_path):
    result = liverflow.segment(data / "chaos-t2/images/01.nii.gz", method="waterflow")
    files = sorted(
        path.stem for path in result.save(tmp_path / "out", formats="stages") if path.suffix == ".png"
    )
    page = show(result, java_script_enabled=False)
    titles = [title.split(". ") for title in page.locator(".stages b").all_inner_texts() if ". " in title]
    assert [f"{int(number):02}-{title.lower().replace(' ', '-')}" for number, title in titles] == files
    fullest = np.count_nonzero(result.mask, axis=(0, 1)).argmax() + 1
    assert abs(int(page.inner_text(".stages h2").split()[-1]) - fullest) <= 1
    page.click("#stage-7 img")
    assert page.locator("#stage-7 img").bounding_box()["width"] > 500
    page.keyboard.press("Escape")
    assert layout_faults(page) == []
