"""What to do about each finding, for the kind of input that it was found in."""

from liverflow.imaging.volume import Volume

# `advice_for` fills these in.
_CORRECT, _VOUCH, _IN_REVIEW = "correct it{in_review}", "accept it{in_review_or_by_option}", "{in_review}"
_FROM_DICOM, _OTHER_SERIES = "{get_it_again}", "{other_series}"
_IF_LIVER = f"If that is liver, or a tumour of it, {_CORRECT}."

ADVICE = {
    # Coverage
    "no_liver": f"If the pictures show a liver, try {_OTHER_SERIES}, or add it with Pour{_IN_REVIEW}.",
    "not_found": "If the pictures show it, it may be cut off or too faint in this sequence.",
    "cut_off": f"Correcting the mask cannot help. For the whole organ, use {_OTHER_SERIES}.",
    "touches_edge": "Look at the last slices on that side: the volume is low by whatever lies beyond.",
    # The network's evidence
    "uncertainty": f"Scroll through the liver, and where the outline is wrong, {_CORRECT}.",
    "tissue_left_out": _IF_LIVER,
    "part_missing": _IF_LIVER,
    "tissue_taken_in": f"If it is fat, bowel or fluid, {_CORRECT}.",
    "mass_outside": f"If the mass is the liver's own, accept the outline{_IN_REVIEW}; if not, remove it.",
    "instability": f"Look for a missing lobe or an included neighbour, and {_CORRECT}.",
    "roughness": "If the coronal plane shows steps in the liver itself, the patient breathed, so use "
    f"{_OTHER_SERIES}. Otherwise the outline is wrong, so {_CORRECT}.",
    "unevenness": "The cause may be a large lesion, a void near metal, or an included neighbour. "
    f"If all that is outlined is liver, accept it{_IN_REVIEW}.",
    "ghosting": f"Motion may have blurred the liver's border. Prefer {_OTHER_SERIES}.",
    "mirror_preference": "Check that the spine lies on the side marked P, for posterior.",
    "liver_doubtful": "Check the liver's outline first, then this one.",
    # The header
    "header_contradicts_anatomy": f"Check the orientation letters and the scale bar. {_FROM_DICOM}",
    "upside_down": f"Check that the dome lies on the side marked S, for superior. {_FROM_DICOM}",
    "voxel_size_conflict": f"Every volume depends on which is right. {_FROM_DICOM}",
    "forms_disagree": "Other programs may show it mirrored. Check that the liver is on the side marked R.",
    "projection": "Use the series that it was made from.",
    "derived_image": "Look at the outline closely, or use the series that it was made from.",
    "no_distortion_correction": "Export the corrected copy of the series, if the scanner made one.",
    "thick_slices": f"For thinner slices, use {_OTHER_SERIES}.",
    "no_texture": "Give the scan itself, not a mask of it.",
    # A supplied mask
    "misplaced": "Check that the mask is this scan's, and choose the liver's label with --label.",
    "part_left_out": f"Add what is missing. If the mask is right, {_VOUCH}.",
    "other_organ": f"Remove it, or give its label a --role. If it is liver, {_VOUCH}.",
    "too_large": f"Look for a border that runs outside the liver. If it is right, {_VOUCH}.",
    "too_thin": f"Use a scan and a mask that cover the whole liver. If these do, {_VOUCH}.",
    "stops_short": f"Look at the first and last slices. If they hold no liver, {_VOUCH}.",
    "uncorrected": f"Check every slice, and {_CORRECT}. If it is right as it is, {_VOUCH}.",
    "unchanged": "If you meant to give a corrected mask, check which file you saved it to.",
    "unclear_label": "Vessels inside the liver count as liver; those outside it do not.",
    "labels_left_out": "If any of them is liver, add it with --role.",
    "missing_voxels": "The volume counts them. Check that the outline is right where they lie.",
    # The outline
    "implausible_size": f"Compare the body with the scale bar. If its size is right, the outline is wrong, "
    f"so {_CORRECT}.",
    "implausible_shape": "If the body looks squashed or stretched from the front, the spacing is wrong. "
    f"Otherwise look at the surface, and {_CORRECT}.",
    "unconfirmed": f"Check every slice yourself. If the mask is right, accept it{_IN_REVIEW}.",
    "disagreement": "Run it again with `--method network`, which is more accurate, or correct this "
    f"mask{_IN_REVIEW}.",
    # Segments and operations
    "looks_resected": "If liver lies there, correct the outline. If not, draw the remnant or the segments "
    "yourself, and give them to `liverflow measure`.",
    "liver_not_whole": f"To cover the whole liver, use {_OTHER_SERIES}.",
    "resection_supplied": "To use --resect instead, give that label the role `liver`.",
    "segments_incomplete": "Give those labels the role `liver` to have all eight estimated.",
    "no_graft": "The ratio needs to know which part of the liver is donated.",
    # Maps
    "map_not_aligned": "Look at the outline on the map in the report. Segment an image of the map's own "
    "breath-hold, such as its water image.",
    "map_by_position": "Check that the map and the scan come from the same breath-hold.",
    "map_outside": "Check that the map belongs to this visit, and that its position is right.",
    "map_not_measured": f"Accept the outline, or {_CORRECT}; the map is then measured.",
    "map_units": "Compare one region with the value on the scanner's console.",
    "map_unreadable": "Export that series again.",
    "iron_unknown": "Iron needs R2* in 1/s, and a field strength of 1.5 or 3 T in the DICOM header or in the "
    "JSON file beside the map.",
    # Segments and further figures
    "lesion_in_remnant": "Look at where the lesion lies against the hatched part.",
    "lesion_cut_off": f"To cover it, use {_OTHER_SERIES}.",
    "body_size_incomplete": "Give --height and --weight.",
    "body_size_implausible": "Give --height in cm and --weight in kg.",
    "fat_other_acquisition": "Check on the map in the report that the outline holds only liver.",
    "image_moved": "Put the file back and run the command again, or give its new path.",
    # The reviewer
    "rejected": f"Correct and accept it{_IN_REVIEW}, or leave the scan out.",
}


_FOR_CT = {
    "not_found": "If the pictures show it, it may be cut off or too faint in this phase.",
    "unevenness": "The cause may be a large lesion, metal, or an included neighbour. "
    f"If all that is outlined is liver, accept it{_IN_REVIEW}.",
    "ghosting": f"Look for streaks or motion. If they hide the border, prefer {_OTHER_SERIES}.",
}
# A single slice has no other planes, no surface and no scale bar.
_FOR_ONE_SLICE = {
    "no_liver": "If it shows one, give an axial MR slice of the whole body, without text or drawings on it.",
    "cut_off": "Correcting the mask cannot help. Use a slice that shows the whole body.",
    "uncertainty": f"Look at the outline closely, and where it is wrong, {_CORRECT}.",
    "roughness": f"Look at the outline closely, and {_CORRECT}.",
    "header_contradicts_anatomy": "Check that the liver lies on the left, and the spine at the bottom.",
    "mirror_preference": "Check that the spine lies at the bottom. If not, turn the picture over.",
    "implausible_size": f"Give a slice that shows the whole body. If this one does, {_CORRECT}.",
    "unconfirmed": f"Check the mask yourself. If it is right, accept it{_IN_REVIEW}.",
    "uncorrected": f"Check the outline, and {_CORRECT}. If it is right as it is, {_VOUCH}.",
}


def advice_for(code: str, scan: Volume, *, in_review: bool = False) -> str:
    """Empty if there is none. Commands stand between backticks. `in_review` is for the review page itself."""
    advice = (ADVICE | (_FOR_CT if scan.is_ct else {}) | (_FOR_ONE_SLICE if scan.is_slice else {})).get(
        code, ""
    )
    if scan.source.dicom_frames:
        other_series = "another series of the study (`liverflow inspect` lists them)"
        get_it_again = "Export the series again, straight from the scanner or the PACS."
    else:
        other_series = "another scan of this patient"
        get_it_again = "Run the original DICOM instead, or convert it again."
    return advice.format(
        other_series="another slice" if scan.is_slice else other_series,
        get_it_again=get_it_again,
        in_review="" if in_review else " in `liverflow review`",
        in_review_or_by_option="" if in_review else " in `liverflow review` or with --reviewed-by",
    )
