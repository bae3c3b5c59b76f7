"""`liverflow inspect`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from liverflow.cli.common import add_json_argument, print_json, progress_bar
from liverflow.errors import InputError
from liverflow.system.paths import long_path, plain

if TYPE_CHECKING:
    from liverflow.readers import Stack

FORMAT_VERSION = 1


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path", type=long_path, metavar="PATH", help="an image file, or a DICOM folder or zip"
    )
    add_json_argument(parser)
    parser.add_argument("--identify", action="store_true", help="add the patient ID and study date")


def run(arguments: Namespace) -> int:
    from liverflow.readers import choose, list_stacks

    with progress_bar("Reading headers") as progress:
        stacks = list_stacks(arguments.path, progress=progress)
    try:
        best = choose(stacks)
        taken, refusal = (None, best.refusal) if best.refusal else (best, None)
    except InputError as error:
        taken, refusal = None, plain(error)
    # Numbered, so that JSON tells studies apart without naming a patient.
    visits = sorted({(stack.patient_key, stack.study_uid) for stack in stacks}, key=str)
    numbers = {visit: number for number, visit in enumerate(visits, 1)}
    if arguments.json:
        listed = [
            _as_json(stack, stack is taken, numbers[stack.patient_key, stack.study_uid], arguments.identify)
            for stack in stacks
        ]
        print_json(arguments, {"format_version": FORMAT_VERSION, "stacks": listed})
    else:
        _print_table(stacks, taken, identify=arguments.identify or len(visits) > 1)
        print("* the series that `liverflow segment` takes" if taken else f"No series can be used: {refusal}")
    return 0


def _as_json(stack: Stack, taken: bool, study: int, identify: bool) -> dict[str, object]:
    source = stack.source
    identity = {"patient_id": source.patient.patient_id, "study_date": source.patient.study_date}
    return {
        "stack_id": source.stack_id,
        "taken": taken,
        "study": study,
        "series_number": source.series_number,
        "series_uid": source.series_uid,
        "description": source.description,
        "modality": stack.modality,
        "shape": stack.shape,
        "spacing_mm": [round(step, 4) for step in stack.spacing_mm],
        "plane": stack.plane,
        "traits": stack.traits,
        **asdict(source.acquisition),
        "derivation": source.derivation,
        "quantity": source.quantity,
        "units": source.units,
        "uncorrected": source.uncorrected,
        "refusal": stack.refusal,
        **(identity if identify else {}),
    }


def _notes(stack: Stack) -> list[str]:
    source = stack.source
    notes = [
        *stack.traits,
        source.quantity,
        source.uncorrected and "no distortion correction",
        stack.refusal and f"refused: {stack.refusal}",
    ]
    return [note for note in notes if isinstance(note, str)]


def _print_table(stacks: list[Stack], taken: Stack | None, *, identify: bool) -> None:
    """One line a stack and never wrapped, so that it can be searched."""
    from liverflow.readers.refusals import printable

    rows = [["", "Series", "Description", "Size", "Voxel (mm)", "Plane", "Patient", "Date", "Notes"]]
    rows += [
        [
            "*" if stack is taken else "",
            stack.source.stack_id or "-",
            printable(stack.source.description or "-"),
            " x ".join(map(str, stack.shape)),
            " x ".join(f"{step:.3g}" for step in stack.spacing_mm),
            stack.plane,
            printable(stack.patient_key or "-"),
            printable(stack.source.patient.study_date or "-"),
            ", ".join(_notes(stack)),
        ]
        for stack in stacks
    ]
    shown = [column for column in zip(*rows, strict=True) if identify or column[0] not in ("Patient", "Date")]
    widths = [max(map(len, column)) for column in shown]
    for row in zip(*shown, strict=True):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
