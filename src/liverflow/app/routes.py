"""The requests that the app's page makes beyond the review page's."""

from __future__ import annotations

import gzip
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from liverflow.app import choices, downloads
from liverflow.app.background_batch import BackgroundBatch
from liverflow.app.drops import MOST_BYTES, Drops
from liverflow.app.uploads import receive_files
from liverflow.cohort.inputs import Input
from liverflow.errors import InputError
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.results.record import converted
from liverflow.review.case import Case
from liverflow.review.reviewed_folder import ReviewedFolder
from liverflow.review.routes import Sent, application, posted, text_in
from liverflow.system.paths import plain

UPLOAD_PATH = "/file"
_TEMPLATES = Path(__file__).parent / "templates"


class Requests:
    """Each method in `application` answers the path of its name."""

    def __init__(
        self, batch: BackgroundBatch, reviewed: ReviewedFolder, stop_server: Callable[[], None]
    ) -> None:
        self._batch, self._reviewed, self._stop_server = batch, reviewed, stop_server
        self._drops = Drops(batch.workspace)

    def application(self) -> Starlette:
        answers = (
            *(self.status, self.run, self.cancel, self.quit),
            *(self.begin_drop, self.finish_drop, self.cancel_drop, self.demo),
            *(self.options, self.choose, self.remove, self.downloads, self.download),
        )
        return application(
            self._reviewed,
            [
                Route(UPLOAD_PATH, partial(receive_files, self._drops), methods=["PUT"]),
                *(posted(answer.__name__, answer) for answer in answers),
            ],
            _TEMPLATES / "app.html",
            workspace=plain(self._batch.workspace.directory),
            most_gigabytes=MOST_BYTES // 10**9,
        )

    def status(self, _: Sent) -> dict[str, Any]:
        return self._batch.status()

    def run(self, _: Sent) -> None:
        self._batch.wake()

    def cancel(self, _: Sent) -> None:
        self._batch.cancel()

    def quit(self, _: Sent) -> None:
        self._stop_server()

    def begin_drop(self, sent: Sent) -> str:
        files, size_bytes = sent.get("files"), sent.get("bytes")
        if not (isinstance(files, int) and isinstance(size_bytes, int) and size_bytes < 2**63):
            raise InputError("The request lacks its files or its bytes.")
        return self._drops.begin(files, size_bytes)

    def finish_drop(self, sent: Sent) -> str:
        name = self._drops.finish(text_in(sent, "drop"))
        self._batch.wake()
        return name

    def cancel_drop(self, sent: Sent) -> None:
        self._drops.cancel(text_in(sent, "drop"))

    def demo(self, _: Sent) -> str:
        from nibabel.nifti1 import Nifti1Image

        scan, _liver = synthetic_abdomen()
        image = Nifti1Image(scan.array, scan.affine)
        name = self._drops.add("synthetic-demo.nii.gz", gzip.compress(image.to_bytes(), 1))
        self._batch.wake()
        return name

    def options(self, sent: Sent) -> dict[str, Any]:
        return choices.shown(self._batch, self._scan(sent), self._case(sent))

    def choose(self, sent: Sent) -> None:
        if (answers := converted(sent.get("answers"), choices.Answers)) is None:
            raise InputError("The request lacks its answers.")
        scan, case = self._scan(sent), self._case(sent)
        with case.current() if case else nullcontext():
            choices.take(self._batch, scan, case, answers, self._reviewed.reviewer)

    def remove(self, sent: Sent) -> None:
        batch = self._batch
        with batch.paused():
            if (scan := self._scan(sent)) is None:
                raise InputError("The request lacks its name.")
            batch.workspace.remove(scan, batch.inputs)
            batch.inputs = [each for each in batch.inputs if each is not scan]
            self._reviewed.forget(sent.get("id") or "")

    def downloads(self, sent: Sent) -> dict[str, Any]:
        case = self._case(sent)
        return {
            "formats": downloads.formats_of(case) if case else {},
            "tables": downloads.tables_in(self._batch.workspace.directory),
        }

    def download(self, sent: Sent) -> Response:
        if "table" in sent:
            name, content = downloads.table_file(self._batch.workspace.directory, text_in(sent, "table"))
        else:
            name, content = downloads.result_file(
                self._reviewed.case(text_in(sent, "id")), text_in(sent, "format")
            )
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
        return Response(content, headers=headers, media_type="application/octet-stream")

    def _case(self, sent: Sent) -> Case | None:
        return self._reviewed.case(text_in(sent, "id")) if sent.get("hasResult") else None

    def _scan(self, sent: Sent) -> Input | None:
        if sent.get("name") is None:
            return None
        folder = text_in(sent, "id") if sent.get("id") else None
        return self._batch.scan_of(folder, text_in(sent, "name"))
