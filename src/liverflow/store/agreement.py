"""Rule 6: a row that was made with other options than its table's is `pending`."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from liverflow.store.rows import Row

_OTHER_OPTIONS = (
    "It was made with other options than the table. Run the batch again, once it has no unsaved edits."
)
_OTHER_MODEL = (
    "It was made by another model than the table. Run the batch again, once it has no unsaved edits."
)


class TableModel(Struct, frozen=True):
    """The model of a batch's latest run."""

    method: str
    version: str
    is_default: bool

    def accepts(self, method: str | None, version: str | None, is_default: bool) -> bool:
        """An upgrade alone changes no volume: what an earlier release's default model found may stay."""
        return version == self.version or (is_default and self.is_default and method == self.method)


def disagreement(row: Row, model: TableModel | None) -> str | None:
    """Why its figures may not stand beside the others'. A row may have more than the table asks for."""
    if not row.measures:
        return None
    if not set(row.asked) <= set(row.made_with):
        return _OTHER_OPTIONS
    if model and not row.is_held and not model.accepts(row.method, row.model_version, row.is_default_model):
        return _OTHER_MODEL
    return None


def in_agreement(rows: Sequence[Row], model: TableModel | None) -> list[Row]:
    """The rows as the table shows them. Where it holds two models' masks, the other's rows say so."""
    rows = [row.waiting(cause) if (cause := disagreement(row, model)) else row for row in rows]
    versions = {row.model_version for row in rows if row.mask == "automatic" and row.measures}
    if model is None or len(versions) < 2:
        return rows
    return [
        _of_other_model(row)
        if row.mask == "automatic" and row.measures and row.model_version != model.version
        else row
        for row in rows
    ]


def _of_other_model(row: Row) -> Row:
    advice = (
        "It stays because a person has corrected or judged it."
        if row.is_held
        else "--redo segments it again."
    )
    message = f"It was segmented with a different model from the newest results. {advice}"
    return replace(row, findings=f"{row.findings} {message}".strip(), codes=[*row.codes, "other_model"])
