from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from scipy import ndimage

import liverflow
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.imaging.volume import Patient, Source, Volume
from liverflow.modelfile import Provenance
from liverflow.writers.report.document import render_report
from tests.results import result_of

MODEL = Provenance("network", "0badc0de", "made-up scans", "CC0")
SOURCE = Source(
    Path("exams/one"),
    stack_id="7",
    series_uid="1.2.3",
    description="t1 vibe",
    patient=Patient("ID-4711", "20240102"),
)


@pytest.fixture(scope="session")
def segmented():
    """A body of 300 x 240 x 200 mm, with a ball 100 mm wide towards its right, front and top."""

    def make(status="ok", source=SOURCE, reorder=None, **fields):
        affine = np.array([[3, 0, 0, -148.5], [0, 2, 0, -119], [0, 0, 5, -97.5], [0, 0, 0, 1]])
        right, front, top = np.ogrid[-148.5:150:3, -119:120:2, -97.5:100:5]
        mask = (right - 70) ** 2 + (front - 40) ** 2 + (top - 30) ** 2 <= 50**2
        voxels = np.where(mask, 600, 200 + 0 * top).astype(np.int16)
        voxels[:3] = voxels[-3:] = voxels[:, :3] = voxels[:, -3:] = 0
        if reorder:
            order, flips = reorder
            for axis in flips:
                affine[:, 3] += affine[:, axis] * (mask.shape[axis] - 1)
                affine[:, axis] *= -1
            voxels, mask = (np.flip(array, flips).transpose(order) for array in (voxels, mask))
            affine = affine[:, [*order, 3]]
        return result_of(Volume(voxels, affine, source), mask, status, **{"model": MODEL} | fields)

    return make


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Open a result's report. Every test also fails on a request, a logged message or an error."""
    path, events, pages = tmp_path / "r.html", [], []

    def open_report(result, *, identify=False, **options):
        page = browser.new_page(viewport={"width": 1366, "height": 720}, **options)
        pages.append(page)
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(str(what)))
        path.write_bytes(render_report(result, identify=identify))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True) and not result.scan.is_slice:
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    for page in pages:
        page.close()
    assert [event for event in events if not event.startswith("data:")] == []


@pytest.fixture(scope="session")
def planned():
    """An accepted liver with a right hepatectomy, a lesion on either side of the cut, maps and body sizes."""
    scan, liver = synthetic_abdomen(spacing_mm=(3, 3, 6))
    places_mm = np.tensordot(scan.affine[:3, :3], np.indices(scan.shape), axes=1)
    depth_mm = ndimage.distance_transform_edt(liver, sampling=scan.spacing_mm)
    labels = liver.astype(np.uint8)
    for radius_mm, side in ((20, 1), (9, -1)):
        centre = np.unravel_index(
            np.where(depth_mm > radius_mm, side * places_mm[0], -np.inf).argmax(), scan.shape
        )
        labels[np.linalg.norm(places_mm - places_mm[:, *centre, None, None, None], axis=0) <= radius_mm] = 2
    water, fat = Volume(scan.array + 1.0, scan.affine), Volume(scan.array / 9, scan.affine)
    return liverflow.measure(
        Volume(scan.array, scan.affine, SOURCE),
        labels * liver,
        roles={1: "liver", 2: "lesion"},
        reviewed_by="Dr Who",
        resect="right-hepatectomy",
        height_cm=180,
        weight_kg=80,
        recipient_weight_kg=60,
        fat_fraction={"water": water, "fat": fat},
        maps={"t1": Volume(np.full(scan.shape, 600.0), scan.affine)},
    )
