import re

from playwright.sync_api import sync_playwright

from liverflow.store.index import PAGE_SIZE
from liverflow.store.rows import Row
from liverflow.store.summary import write_summary
from liverflow.store.workspace import claim


def summarise(out, rows):
    with claim(out, "batch") as workspace:
        write_summary(workspace, rows, {})


def test_ten_thousand_scans_are_paged_with_the_doubtful_first(out):
    rows = [
        Row(f"{number}.nii", "ok", 1500.0, mask="automatic", folder=str(number)) for number in range(9999)
    ]
    summarise(out, [*rows, Row("last.nii", "doubtful", None, 900.0, mask="automatic", folder="last")])
    pages = {path.name: path.read_text() for path in out.glob("index*.html")}
    assert sum(page.count("<article ") for page in pages.values()) == 10_000
    shown = re.findall(r'<img loading="lazy" alt="" src="(\w+)/', pages["index.html"])
    assert shown[0] == "last" and len(shown) == PAGE_SIZE
    assert "900 mL" not in pages["index.html"]

    summarise(out, rows[:3])
    assert [path.name for path in out.glob("index*.html")] == ["index.html"]


def test_an_edited_table_and_a_page_of_the_users_are_never_lost(out):
    rows = [Row(f"{number}.nii", "failed") for number in range(PAGE_SIZE + 1)]
    summarise(out, rows[:1])
    (out / "index-2.html").write_text("my page")
    summarise(out, rows[:2])
    assert not list(out.glob("*edited*")) and (out / "index-2.html").read_text() == "my page"
    for text in ("my notes", "more notes"):
        (out / "results.csv").write_text(text)
        summarise(out, rows)
    assert {path.name: path.read_text() for path in out.glob("*edited*")} == {
        "index-2-edited-1.html": "my page",
        "results-edited-1.csv": "my notes",
        "results-edited-2.csv": "more notes",
    }
    assert "500.nii" in (out / "results.csv").read_text()


def test_a_browser_shows_thumbnails_and_keeps_names_as_text(out, add_scan, batch, program):
    name = "<img src=x onerror=document.title=1> é#?.nii.gz"
    add_scan(name)
    batch()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.goto((out / "index.html").as_uri())
        page.locator("article img").scroll_into_view_if_needed()
        assert (
            page.locator("article img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        )
        assert page.locator("article a").inner_text() == name
