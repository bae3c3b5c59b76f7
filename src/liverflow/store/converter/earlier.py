"""A result of an earlier release, as its `result.json` describes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct, field, structs

from liverflow.imaging.volume import Volume
from liverflow.results.record import RESULT_NAME, Record, converted, record_of
from liverflow.segmentation.findings import Finding, Status
from liverflow.store.converter import first_release
from liverflow.store.converter.masks import PackedMask
from liverflow.store.converter.trails import follow
from liverflow.store.identity import image_checksum
from liverflow.store.manifest import LabelMeanings, Manifest
from liverflow.store.names import MASK_NAME, THUMBNAIL, mask_files
from liverflow.system.files import checksum, digest, file_checksum
from liverflow.writers.sequence import fingerprint

SPARE_NAMES = (".automatic.nii.gz", ".automatic.png")  # the model's mask, which a batch or node laid by


class Unreviewed(Struct, frozen=True):
    """The liver before a verdict changed it."""

    status: Status
    findings: tuple[Finding, ...]
    factors: tuple[float, float] | None = None


class EarlierKeys(Struct, frozen=True):
    """The keys of `result.json` that the history has replaced."""

    measured_files: dict[str, str | None] = field(default_factory=dict)
    other_files: dict[str, str | None] = field(default_factory=dict)
    trails: dict[str, list[str]] = field(default_factory=dict)
    automatic_voxels: PackedMask | None = None
    unreviewed: Unreviewed | None = None
    context: str | None = None
    listed_mask: str | None = None


@dataclass(frozen=True)
class EarlierResult:
    path: Path
    record: Record
    keys: EarlierKeys
    manifest: Manifest

    @classmethod
    def of(cls, path: Path, stored: dict[str, Any], *, is_listed: bool) -> EarlierResult | None:
        """`stored` is the content of its `result.json`. None if that is damaged."""
        record, keys = record_of(stored), converted(stored, EarlierKeys)
        if record is None or keys is None:
            return None
        files = dict(record.files)
        if record.options:
            reading = LabelMeanings(record.options.labels, record.options.roles)
            own = {
                name: found for name, found in keys.measured_files.items() if name in mask_files() and found
            }
            kept = dict.fromkeys(own, reading)
        else:
            own_reading = first_release.own_mask_reading(record, path)
            kept = {MASK_NAME: own_reading} if own_reading else {}
            own = {name: file_checksum(path / name) or "" for name in kept}
            files |= leftover_files(path, [THUMBNAIL], is_listed=is_listed).files
            record = structs.replace(
                record,
                options=first_release.options_of(record, path),
                scan=first_release.noted_scan(path) or UNSET,
                shipped_model=record.model is not None
                and record.model.version in first_release.SHIPPED_MODELS,
            )
        if description := record.sequence.name or record.stack.description:
            record = structs.replace(
                record, sequence=structs.replace(record.sequence, name=fingerprint(description))
            )
        files = own | files | {RESULT_NAME: file_checksum(path / RESULT_NAME) or ""}
        return cls(path, record, keys, Manifest(None, files, kept, context=keys.context))

    def is_intact(self, name: str) -> bool:
        """Whether the file is as it was written or measured."""
        found = image_checksum(self.path / name)
        return found is not None and found == (self.keys.measured_files | self.manifest.files).get(name)

    @property
    def known_files(self) -> list[str]:
        """The checksums of the user's images that were measured, or found to be no correction."""
        return list(filter(None, [*self.keys.measured_files.values(), *self.keys.other_files.values()]))

    @cached_property
    def correction_deed(self) -> str | None:
        """What tells this folder's correction from that in another. A list's mask is none."""
        record = self.record
        is_listed_mask = self.keys.listed_mask and record.origin and record.origin.kind == "supplied"
        drawn = [
            region
            for region in record.structures.values()
            if region.origin and region.origin.kind == "edited"
        ]
        if not record.is_corrected or (is_listed_mask and not drawn and not self.keys.measured_files):
            return None
        sizes = [record.imaged_volume_ml, *(region.imaged_volume_ml for region in record.structures.values())]
        return digest([sizes, self.manifest.files.get(MASK_NAME)])

    @cached_property
    def verdict_deed(self) -> str | None:
        review = self.record.review
        return (
            digest(structs.astuple(review))
            if review and (review.verdict != "skipped" or review.note)
            else None
        )

    @property
    def deeds(self) -> list[str]:
        return list(filter(None, (self.correction_deed, self.verdict_deed)))

    def masks_state(self, checksum_of: Callable[[str], str | None]) -> str:
        """As release 0.2.0 reckoned it, for its unsaved edits name the state that they began from."""
        names = dict.fromkeys([*mask_files(), *sorted(self.keys.measured_files)])
        found = [(name, checksum_of(name)) for name in names]
        return digest([pair for pair in found if pair[1] not in (None, checksum(b""))])

    def may_be_of(self, scan: Volume) -> bool:
        """Release 0.1.0 stored no digest of the scan."""
        mask = self.path / MASK_NAME if self.is_intact(MASK_NAME) else None
        labels = self.manifest.kept.get(MASK_NAME, LabelMeanings()).labels
        return first_release.may_be_of(scan, self.record, mask, labels)

    def places(self, key: str, scan: Path | None = None) -> Iterator[Path]:
        """Where the image with this digest, or the "scan", may lie. An image may have moved with the scan."""
        trails = self.keys.trails.get(key, [])
        yield from follow(trails, self.path)
        if scan and trails:
            for folder in (scan.parent, scan):
                yield from follow([Path(trails[-1]).name], folder)


def leftover_files(path: Path, names: Iterable[str], *, is_listed: bool) -> Manifest:
    """Those of the files that are an earlier release's own, though no `result.json` says so."""
    spares = {name: found for name in SPARE_NAMES if (found := file_checksum(path / name))}
    files = {}
    for name in names:
        if found := file_checksum(path / name):
            is_own = (name == THUMBNAIL and is_listed) or found in spares.values()
            if is_own or first_release.is_sealed((path / name).read_bytes()):
                files[name] = found
    return Manifest(files=files | spares)
