"""A page at each width that it is read at, and on paper."""

from pathlib import Path

SCRIPT = Path(__file__).with_suffix(".js").read_text()
A4_TEXT_WIDTH = 710  # in the page's pixels
FORMS = (("screen", 390), ("screen", 1024), ("screen", 1440), ("print", A4_TEXT_WIDTH))


def layout_faults(page):
    faults = []
    for media, width in FORMS:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        faults += [f"{media} at {width}, {fault}" for fault in page.evaluate(SCRIPT)]
    page.emulate_media(media="null")
    return faults
