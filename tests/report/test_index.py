"""A batch's index, in headless Chromium."""

from playwright.sync_api import sync_playwright

from liverflow.store import summary
from liverflow.store.rows import Row
from liverflow.store.workspace import Workspace

LONG = "a_folder_with_a_long_name_" * 8


def test_the_search_covers_every_page_and_like_names_can_be_told_apart(program, tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "PAGE_SIZE", 3)
    rows = [
        Row("all.zip", "doubtful", folder="all-zip-1", series_number=3, codes=["ghosting"]),
        Row("all.zip", "doubtful", folder="all-zip-2", series_number=3),
        Row(f"{LONG}1.nii", "ok", 1500.0, folder="a-1", subject="S7", visit="baseline"),
        Row("</script><b>2.nii", "ok", 1600.0, folder="b #2", subject="S7", visit="later"),
    ]
    summary.write_summary(Workspace(tmp_path), rows, {"identify": True})
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu"]
        ).new_page()
        page.goto((tmp_path / "index.html").as_uri())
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
