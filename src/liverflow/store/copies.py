"""Rule 5: a history belongs to its scan, and not to its folder's name.

Two folders for one scan are compared by what persons have done in them, as a program's work can be redone.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from liverflow.errors import DamagedError
from liverflow.results.revisions import UNKNOWN_PERSON, IgnoredFilesChange, MasksChange, NoteChange
from liverflow.store.history import History

Deeds = frozenset[str]  # a short digest for each thing that a person has done
_DIGITS = 16


@dataclass(frozen=True)
class Copy:
    """One of the folders for a scan."""

    path: Path
    deeds: Deeds
    has_row: bool = False  # whether it is another row's own folder
    is_damaged: bool = False
    series_uid: str | None = None  # of its scan


def deeds_in(history: History, edited_files: Iterable[str] = ()) -> Deeds:
    """`edited_files` are the checksums of masks that were edited in place, and are no revisions yet."""
    deeds = set(edited_files)
    for revision, digest in zip(history.revisions, history.digests, strict=True):
        change = revision.change
        if isinstance(change, MasksChange) and change.source == "listed":
            continue  # the list can give it again
        if isinstance(change, NoteChange) and not revision.note:
            continue
        # An edit in place is the same deed whenever it is taken in, and is known by its file alone.
        is_edit_in_place = (
            revision.author == UNKNOWN_PERSON and isinstance(change, MasksChange) and change.files
        )
        if revision.is_person and not is_edit_in_place:
            deeds.add(revision.stands_for or digest)
        if isinstance(change, MasksChange | IgnoredFilesChange) and not revision.stands_for:
            deeds.update(change.files)
    return frozenset(deed[:_DIGITS] for deed in deeds)


def counting_for(own: Copy, others: Sequence[Copy]) -> Path:
    """The folder whose history extends all the others'; of equals, a row's `own`. Refuses a fork.

    Where a cohort holds one scan twice, each row may be judged by itself. So those rows never fork.
    """
    rivals = [own, *(copy for copy in others if not copy.has_row)]
    best = max(rivals, key=lambda copy: len(copy.deeds))
    for rival in rivals:
        if not rival.deeds <= best.deeds:
            raise DamagedError(
                f"{best.path} and {rival.path} hold different work on one scan: "
                "move away the one that should not count"
            )
    twins = (copy for copy in others if copy.has_row and copy.deeds > best.deeds)
    return max(twins, key=lambda copy: len(copy.deeds), default=best).path


def is_outdone(own: Copy, others: Sequence[Copy]) -> bool:
    """Whether a row cannot stand as it is."""
    try:
        return any(copy.is_damaged for copy in others) or counting_for(own, others) != own.path
    except DamagedError:
        return True
