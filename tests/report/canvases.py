"""What the viewer has drawn."""

from urllib.request import urlopen

import numpy as np
from PIL import Image

YELLOW, RED, PURPLE = (255, 201, 51), (255, 69, 69), (157, 108, 255)


def pixels(page, pane):
    url = page.locator(f"#{pane} canvas").evaluate("canvas => (viewer.draw(), canvas.toDataURL())")
    return np.asarray(Image.open(urlopen(url)).convert("RGBA")).astype(int)


def find(page, pane, kind):
    """The corners, as x and y, of the pixels of a colour, or of the grey ones above a level."""
    red, green, blue, alpha = np.moveaxis(pixels(page, pane), 2, 0)
    if isinstance(kind, int):
        found = (red == blue) & (red > kind)
    else:
        found = np.abs(np.stack([red, green, blue], axis=2) - kind).max(axis=2) < 30
    places = np.argwhere(found & (alpha > 200))[:, ::-1]
    return np.array([places.min(axis=0), places.max(axis=0) + 1]) if len(places) else None


def slice_of(page, pane):
    page.evaluate("viewer.draw()")
    return int(page.locator(f"#{pane} output").inner_text().split()[1])


def labels_on(page, pane):
    owner = (
        "viewer.surface"
        if pane == "surface"
        else f"viewer.panes.find((pane) => pane.element.id === {pane!r}).painter"
    )
    return page.evaluate(f"(viewer.draw(), {owner}.labels.map(({{ text }}) => text))")
