"""What a batch or a node asks of every scan."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from liverflow.errors import LiverflowError
from liverflow.pipeline.options import Options
from liverflow.pipeline.segmenter import Segmenter
from liverflow.results.revisions import MasksChange
from liverflow.store.agreement import TableModel

_loading = threading.Lock()  # a cluster's worker may run jobs in several threads


@dataclass(frozen=True)
class JobSettings:
    """Everything but the scan that decides a result."""

    method: str
    model: Path | None  # None for the default one
    model_version: str
    options: Options
    redo: bool = False  # whether a result of an earlier release's default model is out of date

    @classmethod
    def checked(
        cls, *, method: str | None, model: Path | None, options: Options, redo: bool = False
    ) -> "JobSettings":
        """Refuse a bad model once, here, rather than for every scan."""
        segmenter = Segmenter(method=method, model=model, threads=1)
        segmenter.organs_among(options.structures)
        segmenter.check_formats(options.formats)
        path = segmenter.model_path and segmenter.model_path.absolute()
        return cls(segmenter.model.method, path, segmenter.model.version, options, redo)

    @property
    def table_model(self) -> TableModel:
        return TableModel(self.method, self.model_version, is_default=self.model is None)

    def accepts(self, run: MasksChange | None) -> bool:
        """Whether that run's model will do."""
        if run is None or run.model is None:
            return False
        return self.table_model.accepts(
            run.model.method, run.model.version, run.is_default_model and not self.redo
        )

    def segmenter(self, threads: int) -> Segmenter:
        with _loading:
            return _load_segmenter(self.method, self.model, self.model_version, threads)


@lru_cache(maxsize=1)
def _load_segmenter(method: str, model: Path | None, version: str, threads: int) -> Segmenter:
    segmenter = Segmenter(method=method, model=model, threads=threads)
    if segmenter.model.version != version:
        raise LiverflowError(
            f"the worker has model {segmenter.model.version}, but the run began with {version}"
        )
    return segmenter
