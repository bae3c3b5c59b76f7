"""What each finding means, and what to do about it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from liverflow.segmentation.findings import Finding

if TYPE_CHECKING:
    from liverflow.results.result import Result

_CORRECT = "correct it in `liverflow review`"
_VOUCH = "accept it in `liverflow review` or with --reviewed-by"
_FROM_DICOM = "Run the original DICOM instead, or convert it again."
_OTHER_SERIES = "another series of the study (`liverflow inspect` lists them)"

ADVICE = {
    # Coverage
    "no_liver": f"If the pictures show one, try {_OTHER_SERIES}, or pour it in `liverflow review`.",
    "not_found": "If the pictures show it, it may be cut off or too faint in this sequence.",
    "cut_off": f"No correction of the mask can make up for that. Use {_OTHER_SERIES} that covers it.",
    "touches_edge": "Look at the last slices on that side: the volume is low by whatever lies beyond.",
    # The network's evidence
    "uncertainty": f"Much of the border is faint. Scroll through it, and {_CORRECT}.",
    "tissue_left_out": f"Go to that place. If it is a tumour of the liver or a lobe, {_CORRECT}.",
    "part_missing": f"Go to that place. If no operation explains it, {_CORRECT}.",
    "tissue_taken_in": f"Go to that place. If it is fat, bowel or fluid, {_CORRECT}.",
    "instability": f"Two passes drew different outlines. Look for a leak or a missing lobe, and {_CORRECT}.",
    "roughness": "The outline jumps between slices, as when the patient breathed. If the coronal plane shows "
    f"steps in the liver itself, use {_OTHER_SERIES}; otherwise {_CORRECT}.",
    "unevenness": "The signal inside varies widely, as from a large lesion, a void near metal, or a leak. "
    "If all that is outlined is liver, accept it in `liverflow review`.",
    "ghosting": f"Motion has laid copies of the body over the image. Prefer {_OTHER_SERIES}.",
    "mirror_preference": "The anatomy looks mirrored from front to back. Check that the spine lies at P.",
    "liver_doubtful": "Check the liver's outline first, then this one.",
    # The header
    "header_contradicts_anatomy": f"Check the letters and the scale bar against the body. {_FROM_DICOM}",
    "upside_down": f"Check that the dome lies at S in the coronal plane. {_FROM_DICOM}",
    "voxel_size_conflict": f"Every volume depends on which is right. {_FROM_DICOM}",
    "forms_disagree": "Other programs may show this file mirrored. Check that the liver lies at R.",
    "projection": "Use the series that it was made from.",
    "derived_image": "Look at the outline closely, or use the series that it was made from.",
    "no_distortion_correction": "Export the corrected copy of the series, if the scanner made one.",
    "thick_slices": f"Use {_OTHER_SERIES} with thinner slices.",
    "no_texture": "Give the scan itself, not a mask of it.",
    # A supplied mask
    "misplaced": "Check that the mask is this scan's, and choose the liver's label with --label.",
    "part_left_out": f"Add what is missing. If it is no liver, {_VOUCH}.",
    "other_organ": f"Remove it, or give its label a --role. If it is liver, {_VOUCH}.",
    "too_large": f"Look for a border that runs outside the liver. If it is right, {_VOUCH}.",
    "too_thin": f"Use a series and a mask that cover the whole liver. If these do, {_VOUCH}.",
    "stops_short": f"Look at the first and last slices. If they hold no liver, {_VOUCH}.",
    "uncorrected": f"Check every slice, and {_CORRECT}. If it is right as it is, {_VOUCH}.",
    "unchanged": "If you meant to give a corrected mask, check which file you saved it to.",
    "unclear_label": "Vessels inside the liver count as liver; those outside it do not.",
    "labels_left_out": "If any of them is liver, add it with --role.",
    "missing_voxels": "The volume counts them. Check that the outline is right where they lie.",
    # The outline
    "implausible_size": f"Hold the scale bar against the body. If that fits, the outline is off: {_CORRECT}.",
    "implausible_shape": "If the body looks squashed or stretched from the front, the spacing is wrong. "
    f"Otherwise look at the surface, and {_CORRECT}.",
    "unconfirmed": "Nothing vouches for this mask. Check every slice, and accept it in `liverflow review`.",
    "disagreement": "Run it again with `--method network`, which is more accurate, or pour and drain this "
    "mask in `liverflow review`.",
    # Segments and operations
    "looks_resected": "If liver lies there, correct the outline. If not, draw the remnant or the segments "
    "yourself, and give them to `liverflow measure`.",
    "liver_not_whole": f"Use {_OTHER_SERIES} that covers the whole liver.",
    "resection_supplied": "To use --resect instead, give that label the role `liver`.",
    "segments_incomplete": "Give those labels the role `liver` to have all eight estimated.",
    "no_graft": "The ratio needs to know which part of the liver is given.",
    # Maps
    "map_not_aligned": "Look at the outline on the map below. Segment an image of the map's own breath-hold, "
    "such as its water image.",
    "map_by_position": "Check that the map and the scan come from the same breath-hold.",
    "map_outside": "Check that the map belongs to this visit, and that its header places it.",
    "map_not_measured": f"Accept the outline, or {_CORRECT}; the map is then measured.",
    "map_units": "Compare one region with the value on the scanner's console.",
    "map_unreadable": "Export that series again.",
    "iron_unknown": "Give the map as DICOM, or with the JSON file that dcm2niix writes beside it.",
    # Segments and further figures
    "lesion_in_remnant": "Look at where the lesion lies against the hatched part.",
    "body_size_incomplete": "Give --height and --weight.",
    "body_size_implausible": "Give --height in cm and --weight in kg.",
    "fat_other_acquisition": "Check on the map below that the outline holds only liver.",
    "image_moved": "Put it back and run the command again, or name it anew.",
    # The reviewer
    "rejected": "Correct and accept it in `liverflow review`, or leave the scan out.",
}


def findings_of(result: Result) -> list[tuple[str | None, Finding]]:
    """The liver's findings, then each other region's with its title. One that regions share comes once."""
    titles: dict[Finding, str | None] = {}
    for region in result.regions.values():
        for finding in region.findings:
            titles.setdefault(finding, None if region is result.liver else region.structure.title)
    return [(title, finding) for finding, title in titles.items()]
