"""`liverflow segment`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from liverflow.cli.common import (
    add_json_argument,
    add_map_argument,
    add_model_arguments,
    add_output_arguments,
    add_pixel_argument,
    add_settings_argument,
    progress_bar,
)
from liverflow.cli.outcome import print_outcome
from liverflow.cli.resection import add_resection_arguments, resection_choices
from liverflow.errors import InputError
from liverflow.system.paths import long_path
from liverflow.writers.formats import DEFAULT_FORMATS

if TYPE_CHECKING:
    from liverflow.pipeline import Options
    from liverflow.results.result import Result

PAIR_IMAGES = ("in_phase", "opposed_phase", "water", "fat")


def add_arguments(parser: ArgumentParser) -> None:
    add_scan_arguments(parser)
    add_model_arguments(parser)
    add_settings_argument(parser)


def run(arguments: Namespace) -> int:
    from liverflow.readers import read_ahead

    scan = read_ahead(arguments.scan)
    from liverflow.pipeline import Segmenter, segment_to_folder
    from liverflow.pipeline.series import offer_of

    options = options_from(arguments)
    segmenter = Segmenter(method=arguments.method, model=arguments.model, settings=arguments.settings)
    is_alone = wants_mask_only(arguments)
    with progress_bar("Reading headers") as progress:
        offer = offer_of(scan, options.series, progress)
    if is_alone:
        return save_and_print_mask(segmenter.run(offer, options), arguments)
    result = segment_to_folder(segmenter, offer, arguments.output, options)
    is_held = any(region.is_persons for region in result.regions.values())
    if is_held or (result.review and result.review.verdict != "skipped"):
        return print_outcome(
            result,
            arguments,
            "a person has corrected or judged this result, so the new masks are only kept in its history",
        )
    return print_outcome(result, arguments)


def wants_mask_only(arguments: Namespace) -> bool:
    """Whether `-o` names a mask's file instead of a folder. Refuses one that cannot be written."""
    path, name = arguments.output, arguments.output.name.lower()
    if not name.endswith((".nii", ".nii.gz", ".nrrd", ".mha", ".dcm", ".stl", ".png")) or path.is_dir():
        return False
    if not name.endswith((".nii", ".nii.gz")) or arguments.formats not in (
        ",".join(DEFAULT_FORMATS),
        "nifti",
    ):
        raise InputError(f"{path}: a mask alone is NIfTI (.nii.gz or .nii); for other formats, name a folder")
    from liverflow.store.mask_file import check_mask_file

    check_mask_file(path)
    return True


def save_and_print_mask(result: Result, arguments: Namespace) -> int:
    from liverflow.store.mask_file import save_mask

    save_mask(result, arguments.output)
    return print_outcome(result, arguments, alone=True)


def add_scan_arguments(parser: ArgumentParser) -> None:
    """What `segment` and `measure` share."""
    parser.add_argument(
        "scan", type=long_path, metavar="SCAN", help="an image file or a picture, or a DICOM folder or zip"
    )
    parser.add_argument(
        "--series",
        metavar="ID",
        help="the series to use, as `liverflow inspect` lists it; segment also takes 5,7 or all",
    )
    add_output_arguments(parser, "the result folder; or a .nii.gz file, for the liver's mask alone")
    add_json_argument(parser)
    add_map_argument(parser)
    add_resection_arguments(parser)
    add_pixel_argument(parser)
    body = parser.add_argument_group("ratio to the standard liver volume (default: from the DICOM header)")
    body.add_argument("--height", type=float, metavar="CM", help="the patient's height in centimetres")
    body.add_argument("--weight", type=float, metavar="KG", help="the patient's weight in kilograms")
    fat = parser.add_argument_group("signal fat fraction (an IMAGE is a path, or the ID of a series in SCAN)")
    fat.add_argument(
        "--fat-fraction", action="store_true", help="find a dual-echo or Dixon pair in SCAN, and measure it"
    )
    for role in PAIR_IMAGES:
        name = role.replace("_", "-")
        fat.add_argument(f"--{name}", metavar="IMAGE", help=f"measure it with this {name} image")


def options_from(arguments: Namespace) -> Options:
    from liverflow.pipeline import Options

    named = {role: image for role in PAIR_IMAGES if (image := getattr(arguments, role))}
    return Options(
        formats=arguments.formats,
        series=arguments.series,
        identify=arguments.identify,
        structures=arguments.structures,
        **resection_choices(arguments),
        height_cm=arguments.height,
        weight_kg=arguments.weight,
        fat_fraction=named or arguments.fat_fraction,
        maps=arguments.maps,
        pixel_mm=arguments.pixel_mm,
    )
