"""What a BIDS file name says, and which sidecars apply to it."""

import re
from functools import lru_cache
from pathlib import Path

from liverflow.readers.images.formats import image_stem

# A label has no separators, so words that say something of the series are cut out of it.
_WORDS_IN_LABELS = (
    r"dixon|vibe|lava|flex|water|fat(?!s|frac)|(?:in|opp(?:osed)?|out(?:of)?)phase|arterial|portal|venous"
    r"|delayed|subtr(?:action|acted)?|locali[sz]er|scout|survey|liver|abdomen|pelvis|chest|thorax|thigh|brain"
)


def entities_of(name: str) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)(?=_)", name))


def suffix_of(path: Path) -> str | None:
    """Such as T1w or R2starmap; None if the name is not of BIDS."""
    return image_stem(path).rpartition("_")[2] if "sub" in entities_of(path.name) else None


def labels_of(path: Path) -> tuple[str, ...]:
    """The free text in a BIDS name, as a series description would have it: acq-dixonW gives _dixon_w."""
    entities = entities_of(path.name) if suffix_of(path) else {}
    labels = []
    for label in filter(None, map(entities.get, ("acq", "ce", "rec", "desc"))):
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])(?!Sat|Sup)", " ", label).lower()
        labels.append("_" + "_".join(re.sub(rf"({_WORDS_IN_LABELS})", r" \1 ", spaced).split()))
    return tuple(labels)


def inherited_sidecars(image: Path) -> list[Path]:
    """Those with the image's suffix and no entity that it lacks, from the top of the data set down to it."""
    entities, suffix = entities_of(image.name), suffix_of(image)
    if not suffix:
        return []
    above = image.absolute().parents[:4]  # the data type, the session, the subject, the data set
    subject = next((n for n, folder in enumerate(above) if folder.name == f"sub-{entities['sub']}"), -1)
    found = []
    for folder in reversed(above[: subject + 2]):
        names = [name for name in _json_names(folder) if name[: -len(".json")].rpartition("_")[2] == suffix]
        fitting = [name for name in names if entities_of(name).items() <= entities.items()]
        found += [folder / name for name in sorted(fitting, key=lambda name: len(entities_of(name)))]
    return found


def _json_names(folder: Path) -> list[str]:
    try:
        return _listed(folder, folder.stat().st_mtime_ns)
    except OSError:
        return []


@lru_cache(maxsize=16)
def _listed(folder: Path, _changed_ns: int) -> list[str]:
    """Remembered, as the top folder has an entry for each subject and is asked for each image."""
    return sorted(path.name for path in folder.glob("[!.]*.json"))
