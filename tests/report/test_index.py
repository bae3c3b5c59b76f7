"""A batch's index, in headless Chromium."""

import pytest

from liverflow.store import index
from liverflow.store.rows import Row
from liverflow.store.summary import write_summary
from liverflow.store.workspace import Workspace
from liverflow.writers.report.document import render_report
from tests.report.layout import layout_faults

LONG = "a_folder_with_a_long_name_" * 8


@pytest.fixture
def open_index(browser, tmp_path):
    page, errors = browser.new_page(viewport={"width": 1024, "height": 600}), []
    page.on("pageerror", errors.append)

    def opened(rows):
        write_summary(Workspace(tmp_path), rows, {"identify": True})
        page.goto((tmp_path / "index.html").as_uri())
        return page

    yield opened
    page.close()
    assert errors == []


def visit(subject, name, volume_ml, status="ok", **measures):
    measures = {"liver": {"volume_ml": volume_ml}, **measures}
    folder = f"{subject}-{name}"
    return Row(
        f"{folder}.nii", status, volume_ml, folder=folder, subject=subject, visit=name, measures=measures
    )


def test_the_search_covers_every_page_and_like_names_can_be_told_apart(open_index, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "PAGE_SIZE", 3)
    page = open_index(
        [
            Row("all.zip", "doubtful", folder="all-zip-1", series_number=3, codes=["ghosting"]),
            Row("all.zip", "doubtful", folder="all-zip-2", series_number=3),
            Row(f"{LONG}1.nii", "ok", 1500.0, folder="a-1", subject="S7", visit="baseline"),
            Row("</script><b>2.nii", "ok", 1600.0, folder="b #2", subject="S7", visit="later"),
        ]
    )
    cards = page.locator("article:visible")
    assert len(set(cards.all_inner_texts())) == 3 and f"{LONG}1.nii" in cards.last.inner_text()
    assert cards.last.evaluate("card => card.scrollWidth <= card.clientWidth")
    page.get_by_label("Search").fill("GHOST")
    assert (cards.count(), page.is_visible("h2#ok")) == (1, False)

    page.goto((tmp_path / "index-2.html").as_uri())
    page.get_by_label("Search").fill("s7 nii")
    page.keyboard.press("Enter")
    page.get_by_text("2 found").wait_for()
    link = page.locator("#elsewhere a")
    assert (cards.count(), link.inner_text()) == (1, "</script><b>2.nii · S7 · later")
    assert link.get_attribute("href") == "b%20%232/report.html"


@pytest.mark.parametrize("opened", ["scan-41", "scan-95"], ids=["first page", "second page"])
def test_the_search_the_filter_and_the_place_survive_a_visit(
    open_index, segmented, tmp_path, monkeypatch, opened
):
    monkeypatch.setattr(index, "PAGE_SIZE", 80)
    verdicts = ["accepted", None, "rejected", "skipped"]
    rows = [
        Row(f"scan-{n}.nii", "ok", 1500.0, folder=f"scan-{n}", verdict=verdicts[n % 4]) for n in range(100)
    ]
    (tmp_path / opened).mkdir()
    (tmp_path / opened / "report.html").write_bytes(render_report(segmented(), index_href="../index.html"))
    page = open_index([*rows, Row("other.nii", "ok", 900.0, folder="other"), Row("scan-x.nii", "failed")])
    page.click("text=51 not yet reviewed")
    page.get_by_label("Search").fill("scan")
    for way_back in (page.go_back, page.get_by_text("All scans").click):
        page.click(f"text={opened}.nii")
        page.wait_for_selector("body[data-ready]")
        way_back()
        page.get_by_text("50 found").wait_for()
        assert page.get_by_label("Search").input_value() == "scan" and "show=unreviewed" in page.url
        assert (
            page.evaluate("scrollY") > 200 and 0 < page.get_by_text(f"{opened}.nii").bounding_box()["y"] < 600
        )


def test_a_report_in_a_batch_names_its_subject_and_visit(open_index, segmented, tmp_path):
    folder = tmp_path / "P10-month-3-0123456789ab"
    folder.mkdir()
    (folder / "report.html").write_bytes(render_report(segmented(), index_href="../index.html"))
    page = open_index([Row("one", "ok", 1500.0, folder=folder.name)])
    page.click("article a")
    page.wait_for_selector("body[data-ready]")
    page.emulate_media(media="print")
    assert "P10-month-3 · one" in page.inner_text(".banner")


def test_those_who_changed_come_first_and_nobody_is_left_out_unsaid(open_index):
    volumes_ml = {f"S{n}": (1500.0, 1500.0 + 9 * n) for n in range(15)} | {
        "S10": (1500.0, 2400.0),
        "S12": (1500.0, 1100.0),
    }
    rows = [
        visit(name, when, ml)
        for name, pair in volumes_ml.items()
        for when, ml in zip("ab", pair, strict=True)
    ]
    rows += [
        visit("grew", when, 1500.0, remnant={"share_percent": percent})
        for when, percent in (("2026-01-01", 22.0), ("2026-01-29", 34.0))
    ]
    rows += [visit("cut", "a", 1500.0), visit("cut", "b", None, "partial"), visit("once", "a", 1500.0)]
    page = open_index([*rows, Row("x.nii", "failed", cause="is cut short")])
    assert page.locator("figure:visible figcaption").all_inner_texts() == ["S10", "S12", "grew"]
    assert page.locator("#changed figure").first.bounding_box()["y"] < 350
    assert page.locator("#changed a").nth(1).get_attribute("href") == "S10-b/report.html"
    assert "22 to 34 %, +3.0 points a week" in " ".join(page.inner_text("#with-figures").split())
    assert "13 subjects" in page.inner_text("#steady")
    reasons = page.locator("#uncompared li").all_inner_texts()
    assert [reason.split(".")[0] for reason in reasons] == [
        "cut: Visit b has the status partial",
        "once: There is only one visit",
    ]
    assert "x.nii: is cut short" in page.inner_text("article >> nth=0")
    assert layout_faults(page) == []
    page.get_by_label("Search").fill("s7")
    assert page.locator("figure:visible figcaption").all_inner_texts() == ["S7"]
