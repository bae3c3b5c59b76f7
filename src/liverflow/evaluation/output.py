"""An evaluation as a table of text, a CSV file and a page."""

from __future__ import annotations

import base64
import io
import os
from pathlib import Path

from liverflow.errors import OutputError
from liverflow.evaluation.cases import Case
from liverflow.evaluation.charts import bland_altman, dice_spread
from liverflow.evaluation.folders import Evaluation
from liverflow.store.converter import is_sealed
from liverflow.system.files import checksum, write_atomically
from liverflow.writers.tables import csv_bytes

PAGE_NAME, TABLE_NAME = "evaluation.html", "scores.csv"
# Each figure's heading and decimal places.
COLUMNS = {
    "dice": ("Dice", 3),
    "precision": ("Precision", 3),
    "accuracy": ("Accuracy", 4),
    "ravd_percent": ("RAVD %", 3),
    "assd_mm": ("ASSD mm", 3),
    "mssd_mm": ("MSSD mm", 1),
    "hd95_mm": ("HD95 mm", 1),
    "chaos_score": ("CHAOS score", 1),
    "prediction_ml": ("Prediction mL", 0),
    "reference_ml": ("Reference mL", 0),
}
HEADINGS = [heading for heading, _ in COLUMNS.values()]
_VOUCHER = b"\n<!-- sha256 "
_PICTURED_CASES = 6
_PALETTE = bytes.fromhex("17202a f0a030 4fa3ff 8b96a3")  # by the values of `Case.worst_slice`


def cells(row: dict[str, object]) -> list[str]:
    """The figures of a row as text; a dash where one is undefined."""
    return [_cell(row[name], places) if name in row else "" for name, (_, places) in COLUMNS.items()]


def _cell(figure: object, places: int) -> str:
    return "-" if figure is None else f"{figure:.{places}f}"


def summary_rows(evaluation: Evaluation) -> dict[str, list[str]]:
    summary = evaluation.summary()
    rows = {
        title: cells({name: getattr(spread, title.lower()) for name, spread in summary.items()})
        for title in ("Mean", "SD", "Median")
    }
    return rows | {"Cases": [str(summary[name].count) if name in summary else "" for name in COLUMNS]}


def check_output(directory: Path) -> None:
    """Refuse a page or table that liverflow did not write, or that was changed since."""
    page_path, table_path = directory / PAGE_NAME, directory / TABLE_NAME
    try:
        page = page_path.read_bytes() if os.path.lexists(page_path) else None
        body, _, vouched = (page or b"").rpartition(_VOUCHER)
        if (
            page is not None
            and not (vouched.startswith(checksum(body).encode()) and vouched.endswith(b" -->\n"))
            and not is_sealed(page)
        ):
            foreign = page_path
        elif os.path.lexists(table_path) and checksum(table_path.read_bytes()).encode() not in (page or b""):
            foreign = table_path
        else:
            return
    except OSError as error:
        raise OutputError(f"{error.filename}: cannot be written: {error.strerror}") from error
    raise OutputError(
        f"{foreign}: edited, or a file of your own, so it is not overwritten; "
        "move it, or choose another output folder"
    )


def save_evaluation(evaluation: Evaluation, directory: Path) -> None:
    check_output(directory)
    rows = [case.row() for case in evaluation.cases]
    table = csv_bytes(list(rows[0]), rows)
    # The page vouches for itself, the table, and the one that this replaces in case the run stops in between.
    page = render_evaluation(evaluation)
    vouched = [page, table, *(path.read_bytes() for path in directory.glob(TABLE_NAME))]
    write_atomically(
        directory / PAGE_NAME, page + _VOUCHER + " ".join(map(checksum, vouched)).encode() + b" -->\n"
    )
    write_atomically(directory / TABLE_NAME, table)


def render_evaluation(evaluation: Evaluation) -> bytes:
    from liverflow.writers.report.pages import render_page

    return render_page(
        "evaluation.html",
        evaluation=evaluation,
        dice=evaluation.summary()["dice"],
        volume_error=evaluation.volume_error_ml(),
        dice_chart=dice_spread(evaluation),
        volume_chart=bland_altman(evaluation) if evaluation.volumes_ml() else None,
        headings=HEADINGS,
        summary_rows=summary_rows(evaluation),
        case_rows=[(case, cells(case.row())) for case in evaluation.cases],
        pictures=[(case, _picture(case)) for case in evaluation.cases[:_PICTURED_CASES]],
    )


def _picture(case: Case) -> str:
    """The worst slice as a PNG in base64: true proportions, the patient's right on the left."""
    from PIL import Image

    image = Image.fromarray(case.worst_slice.array[::-1, ::-1, 0].T.copy())
    image.putpalette(_PALETTE)
    size_mm = case.worst_slice.spacing_mm[:2] * image.size
    width, height = (max(round(360 * side / size_mm.max()), 1) for side in size_mm)
    file = io.BytesIO()
    image.resize((width, height), Image.Resampling.NEAREST).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
