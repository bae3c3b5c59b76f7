"""What each stage did, in words, under the settings and on the input that were used."""

from __future__ import annotations

from liverflow.methods.waterflow.settings import Settings
from liverflow.segmentation.prediction import Explanation

_VESSELS = {
    "cap": "A pixel that is brighter than both neighbouring slices is lowered to the brighter of them, "
    "so that vessels make no hills in the liver.",
    "median": "Each pixel becomes the median of itself and the two neighbouring slices, to remove vessels.",
    "min": "Each pixel becomes the darkest of itself and the two neighbouring slices, which removes bright "
    "vessels.",
    "max": "Each pixel becomes the brightest of itself and the two neighbouring slices, which removes dark "
    "vessels.",
}
_TRANSFER = {
    "curves": "What is likely to be liver becomes low ground, and all else high ground. That is judged from "
    "the grey level and the place, the depth below the body wall, and the edges on the way from the liver's "
    "middle.",
    "local": "Grey levels that are likelier in the liver than in its neighbours at that place become low "
    "ground, and all others high ground.",
    "global": "Grey levels that are common in the training livers become low ground, and all others high "
    "ground.",
}
_RAIN = {
    "map": "It follows the liver map alone.",
    "map_likeness": "It is the liver map, times how common the pixel's grey level is in livers.",
    "map_grey": "It is the liver map, times the pixel's brightness.",
    "uniform": "Every pixel gets the same.",
}
_FLOW = {
    "graded": "Large drops fall first, and ever smaller ones level the surface.",
    "drops": "The drops fall one at a time.",
}


def explanations(settings: Settings, *, is_slice: bool) -> dict[str, Explanation]:
    """By the stages' titles."""
    links_slices = settings.link_slices and not is_slice
    return {
        "Original": _original(settings),
        "Vessels removed": _vessels(settings, is_slice),
        "After the transfer function": _transfer(settings),
        "Smoothed terrain": Explanation(
            f"The ground on which the water runs, blurred by {settings.blur_mm:g} mm."
            if settings.blur_mm
            else "The ground on which the water runs. It was not blurred, as blur_mm is 0."
        ),
        "Statistical liver map": Explanation(
            "Where the training livers lay, "
            + (
                "fitted to this image and kept out of its body wall."
                if settings.adapt_to_scan
                else "at a fixed place in the field of view."
            )
        ),
        "Stopping of rainfall": Explanation(f"How much rain each pixel gets. {_RAIN[settings.rain]}"),
        "Water amount": Explanation(f"The water's depth once it has run downhill. {_FLOW[settings.flow]}"),
        "Candidate segments": _candidates(settings, is_slice),
        "Classified as liver": Explanation(
            "The pools that a classifier takes for liver"
            + (", and those that continue them on the next slice" if links_slices else "")
            + (", if they lie on the liver map" if settings.link_slices and is_slice else "")
            + "."
        ),
        "Final boundary": _boundary(settings),
    }


def _original(settings: Settings) -> Explanation:
    greys = (
        "its shading evened out"
        if settings.adapt_to_scan
        else "its grey levels scaled by its brightest tissue"
    )
    return Explanation(f"The slice in pixels of {settings.pixel_mm:g} mm, with {greys}.")


def _vessels(settings: Settings, is_slice: bool) -> Explanation:
    if settings.vessels == "none":
        return Explanation("No vessels were removed, as the setting vessels is none.", ran=False)
    if is_slice:
        return Explanation("No vessels were removed, as that needs the neighbouring slices.", ran=False)
    return Explanation(_VESSELS[settings.vessels])


def _transfer(settings: Settings) -> Explanation:
    if settings.transfer == "none":
        return Explanation("The grey levels were not changed, as the setting transfer is none.", ran=False)
    is_narrowed = settings.own_spreads and settings.transfer != "curves"
    narrowed = " Those far from this liver's own are raised too." if is_narrowed else ""
    return Explanation(_TRANSFER[settings.transfer] + narrowed)


def _candidates(settings: Settings, is_slice: bool) -> Explanation:
    scope = "this slice" if settings.otsu_per_slice or is_slice else "the whole scan"
    text = f"The pools that are deeper than Otsu's threshold for {scope}."
    if settings.opening_mm >= settings.pixel_mm:  # a disk under one pixel in radius changes nothing
        text += f" An opening of {settings.opening_mm:g} mm cuts the channels between them."
    return Explanation(text)


def _boundary(settings: Settings) -> Explanation:
    closed = f"closed with a disk of {settings.closing_mm:g} mm and " * (
        settings.closing_mm >= settings.pixel_mm
    )
    text = f"Those pools, {closed}with their holes filled."
    if settings.averaging_mm >= 2 * settings.pixel_mm:
        text += f" The outline is smoothed over {settings.averaging_mm:g} mm."
    return Explanation(text)
