"""A revision: one thing that a person or a program did to a result. These are stored: only add to them."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from liverflow.anatomy.operations import numerals
from liverflow.modelfile import Provenance
from liverflow.results.record import FORMAT_VERSION, Automatic, ScanIdentity, StoredOptions

Source = Literal["model", "derived", "edited", "supplied", "listed", "restored"]
UNKNOWN_PERSON = "unknown"  # the author of a mask that was edited in place, or named in a list


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class _Change(Struct, frozen=True, tag_field="kind", omit_defaults=True):
    pass


class MasksChange(_Change, frozen=True, tag="masks"):
    """New masks. Each digest names an object in the history's folder."""

    source: Source
    brought: str | None  # the outlines that it brought; None if an earlier release did not keep them
    current: str | None  # the outlines that count afterwards, which are others if a person's work stands
    structures: tuple[str, ...] = ()  # the groups whose voxels it changed
    files: tuple[str, ...] = ()  # the checksums of the user's files that it was read from
    restores: int | None = None  # the number of the revision that it brings back
    # Of a model's run.
    automatic: Automatic | None = None
    is_default_model: bool = False
    by_products: dict[str, str] = {}  # such as its probability, by name

    @property
    def model(self) -> Provenance | None:
        return self.automatic.model if self.automatic else None


class VerdictChange(_Change, frozen=True, tag="verdict"):
    verdict: Literal["accepted", "rejected", "withdrawn"]
    regions: dict[str, str] = {}  # the checksum of each region that the person saw


class NoteChange(_Change, frozen=True, tag="note"):
    """Nothing but the revision's note, or the word that a reviewer has passed the result over for now."""

    is_skip: bool = False


class OptionsChange(_Change, frozen=True, tag="options"):
    options: StoredOptions


class IgnoredFilesChange(_Change, frozen=True, tag="ignored"):
    files: tuple[str, ...]  # the checksums of images beside the result that are no corrections


Change = MasksChange | VerdictChange | NoteChange | OptionsChange | IgnoredFilesChange


class Revision(Struct, frozen=True):
    number: int  # from 1
    parent: str | None  # the digest of the revision before
    scan: ScanIdentity
    author: str  # a person, or a model and its version
    is_person: bool
    time: str  # ISO 8601
    change: Change
    note: str | None = None
    stands_for: str | None = None  # if it was converted, a digest of what an earlier release had stored
    format_version: int = FORMAT_VERSION

    @property
    def summary(self) -> str:
        """What was done, as a sentence."""
        match self.change:
            case MasksChange() as change:
                return _masks_summary(change)
            case VerdictChange(verdict="withdrawn"):
                return "Withdrew the verdict."
            case VerdictChange(verdict=verdict):
                return f"{verdict.capitalize()}."
            case NoteChange(is_skip=is_skip):
                return "Skipped." if is_skip else "Left a note."
            case OptionsChange(options=options) if self.is_person:  # they can change no other option
                removed = options.resect
                return f"Chose to remove segments {numerals(removed)}." if removed else "Chose no operation."
            case OptionsChange():
                return "Set the options."
            case IgnoredFilesChange():
                return "Noted that some files in the folder are not new corrections."


def _masks_summary(change: MasksChange) -> str:
    if change.source == "model" and change.brought != change.current:
        return "Segmented the scan, but did not replace the masks that a person had corrected or judged."
    if change.source == "restored":
        return f"Brought back the masks of revision {change.restores}."
    *others, last = change.structures or ("masks",)
    names = f"{', '.join(others)} and {last}" if others else last
    sentences = {
        "model": "Segmented the scan.",
        "derived": f"Added the {names}.",
        "edited": f"Edited the {names}.",
        "supplied": f"Supplied the {names}.",
        "listed": f"Supplied the {names}.",
    }
    return sentences[change.source]
