"""`liverflow evaluate`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from liverflow.cli.common import add_json_argument, label_list, print_json, progress_bar
from liverflow.errors import InputError

if TYPE_CHECKING:
    from liverflow.evaluation.folders import Evaluation


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "prediction",
        type=Path,
        metavar="PREDICTION",
        help="a mask file or result folder, or a folder of them",
    )
    parser.add_argument(
        "reference",
        type=Path,
        metavar="REFERENCE",
        help="the reference mask, or a folder of them with matching names",
    )
    parser.add_argument(
        "--label",
        type=label_list,
        action="extend",
        metavar="LIST",
        help="the labels that make up the liver (default: by their names, or 1 and those inside it)",
    )
    parser.add_argument(
        "--by-slice", action="store_true", help="score each axial slice that either mask marks"
    )
    add_json_argument(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="write scores.csv and evaluation.html"
    )


def run(arguments: Namespace) -> int:
    from liverflow.evaluation.cases import compare
    from liverflow.evaluation.folders import Evaluation, compare_folders, is_collection
    from liverflow.evaluation.output import HEADINGS, cells, check_output, save_evaluation

    prediction, reference, label = arguments.prediction, arguments.reference, arguments.label
    for path in (prediction, reference):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    many, by_slice = is_collection(prediction), arguments.by_slice
    if many != is_collection(reference):
        folder, other = (prediction, reference) if many else (reference, prediction)
        raise InputError(f"{other}: not a folder of cases, as {folder} is; give two masks or two folders")
    if arguments.output:
        check_output(arguments.output)
    if many:
        with progress_bar("Scoring") as progress:
            evaluation = compare_folders(
                prediction, reference, label=label, by_slice=by_slice, progress=progress
            )
    else:
        cases = compare(prediction, reference, label=label, name=prediction.name, by_slice=by_slice)
        evaluation = Evaluation(tuple(sorted(cases, key=lambda case: case.scores.dice)))
    if not evaluation.cases:
        raise InputError(f"{prediction} and {reference}: no slice holds a mask")
    many |= by_slice
    if arguments.output:
        save_evaluation(evaluation, arguments.output)

    if arguments.json:
        _print_notes(evaluation)
        print_json(arguments, _as_json(evaluation) if many else asdict(evaluation.cases[0].scores))
        return 0
    if many:
        _print_cases(evaluation)
    else:
        _print_table(list(map(list, zip(HEADINGS, cells(evaluation.cases[0].row()), strict=True))))
    _print_notes(evaluation)
    if arguments.output:
        print(_printable(f"saved in {arguments.output}"))
    return 0


def _as_json(evaluation: Evaluation) -> dict[str, object]:
    return {
        "summary": {name: asdict(spread) for name, spread in evaluation.summary().items()},
        "cases": [case.row() for case in evaluation.cases],
        "without_prediction": evaluation.without_prediction,
        "without_reference": evaluation.without_reference,
    }


def _print_cases(evaluation: Evaluation) -> None:
    from liverflow.evaluation.output import HEADINGS, cells, summary_rows

    rows = [["Case", *HEADINGS]]
    for case in evaluation.cases:
        name = case.name if case.status in (None, "ok") else f"{case.name} ({case.status})"
        rows.append([_printable(name), *cells(case.row())])
    rows.append([""] * len(rows[0]))
    rows += [[title, *figures] for title, figures in summary_rows(evaluation).items()]
    _print_table(rows)


def _print_notes(evaluation: Evaluation) -> None:
    for note in evaluation.notes():
        print(_printable(note))


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for title, *figures in rows:
        print("  ".join([title.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip())


def _printable(text: str) -> str:
    """File names may hold control characters, or bytes that are not text."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
