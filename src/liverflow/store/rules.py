"""What a change does to a history, and which verdict then stands. Nothing here writes a file.

The rules are numbered as in docs/reference/folders.md. Rule 4 is in `pipeline/verdicts.py`,
rule 5 in `copies.py`, rule 6 in `agreement.py`, and rule 7 in `results/privacy.py`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from liverflow.imaging.volume import Volume
from liverflow.results.outlines import Outlines
from liverflow.results.record import Automatic, Review
from liverflow.results.revisions import (
    IgnoredFilesChange,
    MasksChange,
    NoteChange,
    OptionsChange,
    Revision,
    Source,
    VerdictChange,
)
from liverflow.store.history import History
from liverflow.store.objects import StoredOutlines, packed, stored_outlines, unpacked
from liverflow.system.files import checksum
from liverflow.version import __version__

PROGRAM = f"liverflow {__version__}"


@dataclass(frozen=True)
class ModelRun:
    """What a model has found in the scan."""

    outlines: Outlines
    automatic: Automatic
    is_default_model: bool = False
    by_products: Mapping[str, bytes] = field(default_factory=dict)  # such as its probability, by name


@dataclass(frozen=True)
class NewMasks:
    """The outlines as a person has left them, or as a program has added structures to them."""

    outlines: Outlines
    source: Source
    files: tuple[str, ...] = ()
    restores: int | None = None


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["accepted", "rejected", "withdrawn"]


Proposal = ModelRun | NewMasks | Verdict | NoteChange | OptionsChange | IgnoredFilesChange


def apply(
    history: History, change: Proposal, scan: Volume, *, by: str | None = None, note: str | None = None
) -> History:
    """The history with one more revision, or the same one if the change would change nothing.

    `by` is the person who makes it, and None for a program.
    """
    author, is_person = by or PROGRAM, by is not None
    match change:
        case ModelRun():
            return _with_model_run(history, change, scan)
        case NewMasks():
            new = packed(change.outlines, scan)
            if new.digest == history.current and not change.files and not note:
                return history
            structures = _changed_groups(history, change.outlines)
            masks = MasksChange(
                change.source, new.digest, new.digest, structures, change.files, change.restores
            )
            if masks.files and _repeats(masks, history):
                return history
            return history.added(masks, author, is_person=is_person, note=note, objects=new.objects)
        case Verdict():
            assert is_person, "only a person gives a verdict"
            seen = VerdictChange(change.verdict, stored_outlines(history, history.current).checksums)
            last = history.revisions[-1]
            if (last.change, last.author) == (seen, author) and not note:
                return history
            return history.added(seen, author, is_person=True, note=note)
        case OptionsChange() if change.options == history.options:
            return history
        case _:
            return history.added(change, author, is_person=is_person, note=note)


def _repeats(change: MasksChange, history: History) -> bool:
    """Whether the same files have just given the same masks."""
    last = history.changes(MasksChange)[:1]
    return [(each.source, each.current, each.files) for each in last] == [
        (change.source, change.current, change.files)
    ]


def _changed_groups(history: History, outlines: Outlines) -> tuple[str, ...]:
    before = {
        each.name: (each.mask, each.standing, each.follows)
        for each in stored_outlines(history, history.current).regions
    }
    changed = [
        group
        for group, regions in outlines.groups.items()
        if any(
            before.get(r.name) != (r.checksum, r.standing, r.follows)
            for r in regions
            if not r.structure.is_union
        )
    ]
    was_checked = stored_outlines(history, history.current).lesions_checked
    if outlines.lesions_checked != was_checked and "lesion" not in changed:
        changed.append("lesion")
    # What a program has estimated anew for a person's liver is not their work.
    changed = [group for group in changed if any(r.is_persons for r in outlines.groups[group])] or changed
    newly_erased = outlines.erased.difference(stored_outlines(history, history.current).erased)
    return (*changed, *sorted(newly_erased))


def is_held(history: History) -> bool:
    """Whether a person has corrected or judged the result."""
    current, review = stored_outlines(history, history.current), standing_review(history)
    is_judged = review is not None and review.verdict != "skipped"
    is_corrected = bool(current.erased or current.lesions_checked) or any(
        r.is_persons for r in current.regions
    )
    return is_judged or is_corrected or _is_persons_choice(history)


def _is_persons_choice(history: History) -> bool:
    """Whether a person has chosen masks that a model once made; or has made some that were not kept."""
    counted = (each for each in history.changes(MasksChange) if each.brought == each.current)
    chosen = next((each for each in counted if each.source != "derived"), None)
    if chosen is None or chosen.source == "model":
        return False
    if chosen.current is None:
        return True
    latest_automatic = [run.brought for run in history.model_runs[:1]]
    return chosen.source != "edited" and [chosen.current] != latest_automatic


def _with_model_run(history: History, run: ModelRun, scan: Volume) -> History:
    """Rule 1: only a person supersedes a person. Their result gains no more than the organs that it lacks."""
    brought = current = packed(run.outlines, scan)
    digest: str | None = brought.digest
    if is_held(history):
        digest = history.current
        if digest is not None:
            held = unpacked(history, digest, scan)
            organs = {
                group: regions
                for group, regions in run.outlines.groups.items()
                if held.lacks(group) and not regions[0].structure.is_inside_liver
            }
            if organs or held.series or run.outlines.series:
                current = packed(replace(held.with_groups(organs), series=run.outlines.series), scan)
                digest = current.digest
    change = MasksChange(
        "model",
        brought.digest,
        digest,
        automatic=run.automatic,
        is_default_model=run.is_default_model,
        by_products={name: checksum(content) for name, content in run.by_products.items()},
    )
    if history.model_runs[:1] == [change] and history.current == digest:
        return history
    model = run.automatic.model
    author = f"{model.method} {model.version}" if model else PROGRAM
    objects = [*brought.objects, *current.objects, *run.by_products.values()]
    return history.added(change, author, is_person=False, objects=objects)


def standing_review(history: History) -> Review | None:
    """Rule 3: a rejection stands until a person accepts or withdraws it. Skipping is no verdict."""
    current = stored_outlines(history, history.current)
    skip, is_latest_verdict = None, True
    for revision in reversed(history.revisions):
        change = revision.change
        if isinstance(change, NoteChange) and change.is_skip and is_latest_verdict:
            skip = skip or revision
        if not isinstance(change, VerdictChange):
            continue
        if change.verdict == "rejected" and is_latest_verdict:
            return _review("rejected", revision, change.regions)
        if change.verdict != "accepted":
            break  # it has ended every acceptance before it
        if _holds(change, current):
            return _review("accepted", revision, change.regions)
        is_latest_verdict = False
    return _review("skipped", skip, current.checksums) if skip else None


def _holds(acceptance: VerdictChange, current: StoredOutlines) -> bool:
    """Rule 2: an acceptance holds whenever every region has the voxels that the person saw.

    A structure that a program has added since is not accepted, and takes nothing from the others.
    """
    later = [region for region in current.regions if region.name not in acceptance.regions]
    is_unchanged = acceptance.regions.items() <= current.checksums.items()
    return bool(current.regions) and is_unchanged and all(region.origin.kind == "model" for region in later)


def _review(
    verdict: Literal["accepted", "rejected", "skipped"], revision: Revision, checksums: Mapping[str, str]
) -> Review:
    return Review(verdict, revision.author, revision.time, checksums.get("liver", ""), revision.note)
