"""What the page's options show, and what becomes of the user's answers."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, structs

from liverflow.anatomy.structures import check_groups
from liverflow.app.background_batch import BackgroundBatch
from liverflow.cohort.inputs import Input
from liverflow.errors import InputError
from liverflow.pipeline.options import Options
from liverflow.readers import Stack, list_stacks
from liverflow.review.case import Case
from liverflow.review.display import offered_operations
from liverflow.writers.report.cuts import title_of


class Answers(Struct, rename="camel"):
    structures: tuple[str, ...] = ()
    series: str | None = None  # if it is to be another than the result's
    height_cm: float | None = None
    weight_kg: float | None = None
    resect: tuple[int, ...] | None = None


def shown(batch: BackgroundBatch, scan: Input | None, case: Case | None) -> dict[str, Any]:
    options, record = (case.options, case.contents.record) if case else (None, None)
    resect = options.resect if options else None
    return {
        "structures": batch.workspace.settings().structures,
        "allSeries": list(map(_series, _stacks(scan))) if scan else [],
        "series": record.stack.id if record else None,
        "operations": [
            {"removes": removes, "title": title_of(removes)} for removes in offered_operations(resect)
        ],
        "resect": resect,
        "heightCm": options.height_cm if options else None,
        "weightKg": options.weight_kg if options else None,
    }


def _stacks(scan: Input) -> list[Stack]:
    try:
        return list_stacks(scan.scan())
    except InputError:  # its row says why
        return []


def _series(stack: Stack) -> Mapping[str, Any]:
    source, size = stack.source, " x ".join(map(str, stack.shape))
    title = ", ".join(filter(None, (source.description, *stack.traits, stack.plane, size)))
    return {"id": source.stack_id, "title": f"{source.stack_id}: {title}", "refusal": stack.refusal}


def take(
    batch: BackgroundBatch, scan: Input | None, case: Case | None, answers: Answers, reviewer: str
) -> None:
    """Nothing changes if an answer is refused."""
    settings = batch.workspace.settings()
    changed = structs.replace(settings, structures=check_groups(answers.structures))
    if scan and answers.series:
        _check_series(scan, case, answers.series)
        changed = structs.replace(changed, series=settings.series | {scan.key: answers.series})
    if case:
        _set_own_options(case, answers, reviewer)
    if changed != settings:
        batch.workspace.keep(changed)
    batch.wake()


def _check_series(scan: Input, case: Case | None, series: str) -> None:
    if not any(stack.source.stack_id == series and not stack.refusal for stack in _stacks(scan)):
        raise InputError("The scan has no such series that can be used.")
    if case and (case.contents.is_corrected_or_accepted or case.history.done):
        raise InputError(
            "This series has your corrections or your acceptance, so it stays. "
            "To take another, first withdraw those; or remove the scan and add it again."
        )


def _set_own_options(case: Case, answers: Answers, reviewer: str) -> None:
    now = case.options
    checked = Options(
        structures=now.structures,
        height_cm=answers.height_cm,
        weight_kg=answers.weight_kg,
        resect=answers.resect,
    )
    own = {name: getattr(checked, name) for name in ("height_cm", "weight_kg", "resect")}
    if structs.replace(now, **own) != now:
        case.change_options(structs.replace(now, structures=checked.structures, **own), reviewer)
