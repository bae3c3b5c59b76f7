"""The switch between series, in Chromium."""

import pytest

import liverflow
from tests.report.conftest import browser  # noqa: F401
from tests.report.layout import layout_faults
from tests.review.conftest import serve  # noqa: F401

# The liver's mean grey over that of all the rest, and the place that is shown.
LOOK = """(viewer) => {
  const sums = [[0, 0], [0, 0]];
  viewer.greys.forEach((grey, at) => {
    const sum = sums[viewer.layers.liver[at]];
    if (grey) [sum[0], sum[1]] = [sum[0] + grey ** 2, sum[1] + 1];
  });
  return [sums[1][0] / sums[1][1] / (sums[0][0] / sums[0][1]), viewer.point];
}"""


@pytest.fixture(scope="module")
def folder(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("pages")
    liverflow.segment(study, series="all").save(out)
    return out


@pytest.mark.parametrize("is_report", [True, False], ids=["report", "review"])
def test_one_key_goes_through_the_series_at_the_same_place(folder, browser, serve, is_report):  # noqa: F811
    page, faults = browser.new_page(viewport={"width": 1366, "height": 720}), []
    page.on("pageerror", faults.append)
    page.goto((folder / "report.html").as_uri() if is_report else serve(folder).server.address())
    page.wait_for_selector("body[data-ready]")
    viewer, looks = page.evaluate_handle("viewer" if is_report else "page.viewer"), []
    for key, series in (("q", "1"), ("q", "2"), ("q", "3"), ("Shift+Q", "2")):
        page.keyboard.press(key)
        page.wait_for_selector(f".viewer[data-series^='{series} ']")
        looks.append(page.evaluate(LOOK, viewer))
    (before, arterial, _, again), places = zip(*looks, strict=True)
    assert (arterial / before, again) == (pytest.approx(1.2, abs=0.06), arterial)
    assert len(set(map(tuple, places))) == 1
    assert "Doe" not in page.inner_text("#series")
    assert faults + (layout_faults(page) if is_report else []) == []
    page.close()
