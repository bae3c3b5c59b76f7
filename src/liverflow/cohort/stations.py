"""Which of a session's images holds the liver, where they cover different parts of the body.

No header says so, and so the network looks. Its answers are remembered for the next run.
"""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from liverflow.cohort.inputs import stamp_of
from liverflow.cohort.runners import Runner
from liverflow.errors import InputError
from liverflow.store.workspace import Workspace
from liverflow.system.files import digest, read_json

_CACHE_NAME = ".liverflow-stations.json"


def images_with_liver(sessions: Sequence[Sequence[Path]], workspace: Workspace, runner: Runner) -> list[Path]:
    """One image of each session. They are given best first, and without a liver the first is taken."""
    keys = [digest([[path.name, stamp_of(path)] for path in images]) for images in sessions]
    cache = workspace.directory / _CACHE_NAME
    stored = read_json(cache)
    names = {key: stored[key] for key in keys if key in stored}
    if unseen := [number for number, key in enumerate(keys) if key not in names]:
        tasks = ((number, partial(_look, sessions[number])) for number in unseen)
        try:
            with closing(runner.run(tasks, count=len(unseen))) as outcomes:
                for number, name in outcomes:
                    if isinstance(name, str):
                        names[keys[number]] = name
        finally:
            workspace.write_json(cache, names)
    return [
        next((path for path in images if path.name == names.get(key)), images[0])
        for images, key in zip(sessions, keys, strict=True)
    ]


def _look(images: Sequence[Path], threads: int) -> str:
    """The name of the first with a whole liver, or else of the one that shows most of it."""
    from liverflow.pipeline import Segmenter
    from liverflow.readers import read

    segmenter, volumes_ml = Segmenter(threads=threads), dict.fromkeys(images, 0.0)
    for path in images:
        with suppress(InputError):
            result = segmenter.outline(read(path))
            if result.status == "ok":
                return path.name
            volumes_ml[path] = result.imaged_volume_ml or 0.0
    return max(images, key=volumes_ml.__getitem__).name
