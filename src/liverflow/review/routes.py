"""The review page's requests. No file is served: every answer is made from an open case."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from liverflow.errors import ChangedError, InputError, LiverflowError, ScanMovedError
from liverflow.review import display, lesion_display, series_display
from liverflow.review.case import Case
from liverflow.review.history import Patch
from liverflow.review.open_tables import table_warning
from liverflow.review.reviewed_folder import ReviewedFolder, UnknownCaseError
from liverflow.review.strokes import MOST_POINTS, MOST_RADIUS_MM, MOST_SLICES, Stroke
from liverflow.system.paths import plain
from liverflow.writers.report.pages import render_page

MOST_NOTE_CHARACTERS = 2000
Sent = Mapping[str, Any]
_STATUS_CODES = {UnknownCaseError: 404, ChangedError: 409, ScanMovedError: 410, InputError: 400}
_STEPS: dict[str, Callable[[Case], Sequence[Patch]]] = {
    "undo": Case.undo,
    "redo": Case.redo,
    "discard": Case.discard,
    "restore": Case.restore_automatic,
    "estimate": Case.estimate_segments,
}


def application(
    reviewed: ReviewedFolder,
    more: Sequence[Route] = (),
    template: Path = display.TEMPLATES / "review.html",
    **values: object,
) -> Starlette:
    """A `template` that extends the review page's may be given `values`, and use `more` routes."""

    def page(_: Request) -> Response:
        limits = {
            "points": MOST_POINTS,
            "radius_mm": MOST_RADIUS_MM,
            "slices": MOST_SLICES,
            "note": MOST_NOTE_CHARACTERS,
        }
        folders = display.TEMPLATES, template.parent
        return HTMLResponse(
            render_page(template.name, *folders, reviewer=reviewed.reviewer, most=limits, **values)
        )

    def queue(_: Request) -> Response:
        return _json(reviewed.queue())

    answers = (
        _open,
        _greys,
        _series,
        _surfaces,
        _prepare,
        _preview,
        _edit,
        _step,
        _lesion,
        _earlier,
        _save,
        _verdict,
        _note,
        _restore,
    )
    routes = [Route("/", page), Route("/queue", queue), *more]
    routes += [posted(answer.__name__.lstrip("_"), partial(answer, reviewed)) for answer in answers]
    return Starlette(routes=routes, exception_handlers={LiverflowError: partial(_refusal, reviewed)})


def posted(name: str, answer: Callable[[Sent], Any]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            sent = dict(await request.json())
        except (ValueError, TypeError, RecursionError, ClientDisconnect):
            raise InputError("The request is not a JSON object.") from None
        answered = await run_in_threadpool(answer, sent)
        return answered if isinstance(answered, Response) else _json(answered)

    return Route(f"/{name}", endpoint, methods=["POST"])


def _json(value: object, status_code: int = 200) -> Response:
    return Response(json.dumps(value), status_code, media_type="application/json")  # escapes any file name


def _refusal(reviewed: ReviewedFolder, _: Request, error: Exception) -> Response:
    status_code = next((code for kind, code in _STATUS_CODES.items() if isinstance(error, kind)), 507)
    return _json({"error": reviewed.reword(plain(error))}, status_code)


def text_in(sent: Sent, key: str) -> str:
    if not isinstance(value := sent.get(key), str):
        raise InputError(f"The request lacks its {key}.")
    return value


def _case(reviewed: ReviewedFolder, sent: Sent) -> Case:
    return reviewed.case(text_in(sent, "id"))


def _state(reviewed: ReviewedFolder, sent: Sent, case: Case) -> dict[str, Any]:
    return {
        **display.state(case, reviewed.reword),
        "entry": reviewed.entry(sent["id"]),
        "tableWarning": table_warning(reviewed.collection),
    }


def _open(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    case = _case(reviewed, sent)
    try:
        with case.current():
            return {"scene": display.scene(case), "state": _state(reviewed, sent, case)}
    except LiverflowError:
        reviewed.forget(sent["id"])
        raise


def _greys(reviewed: ReviewedFolder, sent: Sent) -> Response:
    return StreamingResponse(_case(reviewed, sent).greys(), media_type="application/octet-stream")


def _series(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    return series_display.image(_case(reviewed, sent), text_in(sent, "series"))


def _surfaces(reviewed: ReviewedFolder, sent: Sent) -> list[dict[str, Any]]:
    return display.surfaces(_case(reviewed, sent))


def _prepare(reviewed: ReviewedFolder, sent: Sent) -> None:
    next_name = text_in(sent, "next") if sent.get("next") else None
    reviewed.prepare(text_in(sent, "id"), next_name, for_water=bool(sent.get("forWater")))


def _preview(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    case = _case(reviewed, sent)
    with case.current(text_in(sent, "revision")):
        proposal = case.propose(Stroke.of(sent, case.view.image.shape))
        lesion = proposal.lesion if sent["target"] == "lesion" else None
        pin = proposal.edit.pin
        return {
            "patches": case.history.patches_of(proposal.edit),
            "lesion": lesion_display.listed(case, lesion) if lesion else None,
            "moreRange": proposal.more_range,
            "movesWholeOutline": proposal.moves_whole_outline,
            "boundary": pin.boundary if pin else None,
            "operations": display.operations_after(case, proposal.edit.patches) if pin else None,
            "liverMl": display.liver_ml_after(case, proposal.edit.patches),
        }


def _edit(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    case = _case(reviewed, sent)
    with case.current(text_in(sent, "revision")):
        proposal = case.propose(Stroke.of(sent, case.view.image.shape))
        lesion = proposal.lesion if sent["target"] == "lesion" else None
        patches = case.add(proposal.edit)
        return {
            "patches": patches,
            "state": _state(reviewed, sent, case),
            "selected": lesion.number if lesion else None,
        }


def _lesion(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    case = _case(reviewed, sent)
    with case.current(text_in(sent, "revision")):
        return {"patches": case.decide(sent), "state": _state(reviewed, sent, case)}


def _earlier(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any] | None:
    collection = reviewed.collection
    return lesion_display.visit_before(
        collection.directory, collection.as_tabled(collection.all_rows()), text_in(sent, "id")
    )


def _step(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    if text_in(sent, "step") not in _STEPS:
        raise InputError(f"The step is none of {', '.join(_STEPS)}.")
    case = _case(reviewed, sent)
    with case.current(text_in(sent, "revision")):
        return {"patches": _STEPS[sent["step"]](case), "state": _state(reviewed, sent, case)}


def _save(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    case = _case(reviewed, sent)
    with case.current(text_in(sent, "revision")):
        case.save(reviewed.reviewer, _resect(sent))
        return {"scene": display.scene(case), "state": _state(reviewed, sent, case)}


def _verdict(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    """`verdict` is null to withdraw one."""
    note, case = _note_in(sent), _case(reviewed, sent)
    with case.current(text_in(sent, "revision")):
        case.judge(sent.get("verdict"), reviewed.reviewer, note, _resect(sent))
        return {"scene": display.scene(case), "state": _state(reviewed, sent, case)}


def _note(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    """A note or a skip supersedes nothing, so it is taken from a page that has not seen the result."""
    note = _note_in(sent)
    if note and sent.get("id") is None:
        return {"entry": reviewed.note_without_result(text_in(sent, "key"), note)}
    case = _case(reviewed, sent)
    with case.current():
        if sent.get("skips"):
            case.judge("skipped", reviewed.reviewer, note)
        elif note:
            case.add_note(reviewed.reviewer, note)
        return {"entry": reviewed.entry(sent["id"])}


def _restore(reviewed: ReviewedFolder, sent: Sent) -> dict[str, Any]:
    if not isinstance(number := sent.get("number"), int):
        raise InputError("The request lacks its number.")
    case = _case(reviewed, sent)
    with case.current(text_in(sent, "revision")):
        case.bring_back(number, reviewed.reviewer)
        return {"scene": display.scene(case), "state": _state(reviewed, sent, case)}


def _note_in(sent: Sent) -> str | None:
    note = text_in(sent, "note").strip() if sent.get("note") else ""
    if len(note) > MOST_NOTE_CHARACTERS:
        raise InputError(f"A note has at most {MOST_NOTE_CHARACTERS} characters.")
    return note or None


def _resect(sent: Sent) -> list[int] | None:
    """The segments that the chosen operation removes; none for no operation; None if nothing was chosen."""
    removes = sent.get("resect")
    return [number for number in range(1, 9) if number in removes] if isinstance(removes, list) else None
