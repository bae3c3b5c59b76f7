"""What a result folder holds: whose scan, and whose each file is."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from liverflow.anatomy.structures import STRUCTURES
from liverflow.errors import OutputError
from liverflow.imaging.volume import Volume
from liverflow.readers import is_image_file, is_picture
from liverflow.results.record import RESULT_NAME
from liverflow.store import version1
from liverflow.store.aliases import group_named
from liverflow.store.choices import content_of
from liverflow.store.identity import identity_of, is_same
from liverflow.system.files import checksum, digest, file_checksum, read_json
from liverflow.writers.formats import FILE_NAMES, SLICE_MASK, is_output
from liverflow.writers.record import FORMAT_VERSION

THUMBNAIL = "thumbnail.jpg"
MASK_NAME = FILE_NAMES["nifti"]
EARLIER = "earlier"  # a folder for the user's files that later work of theirs has replaced
UNSAVED = ".liverflow-unsaved"
_LIVER_MASKS = (MASK_NAME, SLICE_MASK.file, FILE_NAMES["segnrrd"], FILE_NAMES["seg"])  # the best first
_ADVICE = "move it, or choose another output folder"


class MaskNames(NamedTuple):
    current: str
    automatic: str  # the model's mask, beside a correction
    spare: str  # the same, laid by in a batch or node, where masks get edited in place


VOLUME_MASKS = MaskNames(MASK_NAME, "automatic.nii.gz", ".automatic.nii.gz")
SLICE_MASKS = MaskNames(SLICE_MASK.file, "automatic.png", ".automatic.png")
_COPIES = (*VOLUME_MASKS[1:], *SLICE_MASKS[1:])


def mask_names(scan: Volume) -> MaskNames:
    return SLICE_MASKS if scan.is_slice else VOLUME_MASKS


def is_result_file(name: str) -> bool:
    return name in (THUMBNAIL, *_COPIES) or is_output(name)


def mask_files() -> dict[str, str]:
    """The names of the outputs that can be edited and read back, each with its group of structures."""
    groups = {row.group for row in STRUCTURES.values() if row.group}
    return dict.fromkeys(_LIVER_MASKS, "liver") | {f"{group}.nii.gz": group for group in sorted(groups)}


def users_groups(record: Mapping[str, Any]) -> set[str]:
    """The groups of structures whose masks came from the user."""
    drawn = (
        name
        for name, region in record.get("structures", {}).items()
        if region["origin"]["kind"] != "model" and "resected_segments" not in region
    )
    rows = (STRUCTURES[name] for name in (*["liver"] * record["mask_supplied"], *drawn) if name in STRUCTURES)
    return {row.group for row in rows if row.group}


@dataclass(frozen=True)
class Contents:
    """A look at a folder. Each file is read when it first matters."""

    path: Path
    record: Mapping[str, Any]  # empty if there is no result
    fault: str | None = None  # why a `result.json` cannot be read
    is_listed: bool = False  # whether it is part of a batch or node
    _checksums: dict[str, str | None] = field(default_factory=dict, repr=False)

    def checksum(self, name: str) -> str | None:
        if name not in self._checksums:
            path = self.path / name
            is_header = path.suffix.lower() in (".mhd", ".nhdr") and path.is_file()
            self._checksums[name] = checksum(content_of(path).encode()) if is_header else file_checksum(path)
        return self._checksums[name]

    @cached_property
    def _entries(self) -> list[str]:
        return sorted(os.listdir(self.path)) if self.path.is_dir() else []  # noqa: PTH208 - quicker

    @cached_property
    def names(self) -> list[str]:
        """Whatever lies under an output's name, and the corrections under other names."""
        folders = [name for name in self._entries if "." not in name and (self.path / name).is_dir()]
        inner = [f"{name}/{path.name}" for name in folders for path in (self.path / name).glob("*.*")]
        return [name for name in (*self._entries, *inner) if is_result_file(name) or name in self._aliases]

    @cached_property
    def lookalikes(self) -> dict[str, str]:
        """The files that are named like a correction, each with its group."""
        is_slice = "area_pixels" in self.record
        others = (name for name in self._entries if is_image_file(name) and not is_result_file(name))
        return {name: group for name in others if (group := group_named(name, is_slice=is_slice))}

    @cached_property
    def _aliases(self) -> dict[str, str]:
        """Less mere copies of an output, and what lay there before the result was made."""
        record = self.record
        if not record or not self.lookalikes:
            return {}
        known = {*record["files"].values(), *record.get("other_files", {}).values()}
        # Earlier releases noted no other files. The scan or the supplied mask may well lie there.
        given = [] if "other_files" in record else [record["input"], record["supplied_mask"]]
        return {
            name: group
            for name, group in self.lookalikes.items()
            if name in record["measured_files"]
            or (self.checksum(name) not in known and name not in [Path(each or "").name for each in given])
        }

    @property
    def has_unknown_images(self) -> bool:
        """Whether it holds an image that might be a correction, though its name does not say so."""
        known = (*self.lookalikes, Path(self.record["supplied_mask"] or "").name)
        images = (name for name in self._entries if is_image_file(name) and not is_picture(name))
        others = [name for name in images if name not in known and not is_result_file(name)]
        return any(self.checksum(name) not in self.record["files"].values() for name in others)

    def is_ours(self, name: str) -> bool:
        """Whether the file is as liverflow wrote it."""
        if (self.path / name).is_symlink() or (found := self.checksum(name)) is None:
            return False
        if name == THUMBNAIL and self.is_listed:
            return True
        if self.record:
            return bool(found == self.record["files"].get(name))
        spare = found in (self.checksum(VOLUME_MASKS.spare), self.checksum(SLICE_MASKS.spare))
        return spare or version1.is_sealed((self.path / name).read_bytes())

    @cached_property
    def _mask_names(self) -> dict[str, str]:
        return {
            name: group
            for name, group in (mask_files() | self._aliases).items()
            if name in self._entries and self.checksum(name) not in (None, checksum(b""))
        }

    @cached_property
    def edited(self) -> list[str]:
        """The masks that have not been measured as they are now."""
        if not self.record:  # nothing says what the other files once were
            plain = (VOLUME_MASKS.current, SLICE_MASKS.current)
            return [name for name in plain if name in self._mask_names and not self.is_ours(name)]
        known = self.record["files"] | self.record["measured_files"]
        return [name for name in self._mask_names if self.checksum(name) != known.get(name)]

    @property
    def masks(self) -> dict[str, Path]:
        """The file that counts for each group: an edited one, or else the one that was measured."""
        first = (
            *self.edited,
            Path(self.record.get("supplied_mask") or "").name,
            *self.record.get("files", ()),
        )
        names = [name for name in (*first, *self._mask_names) if name in self._mask_names]
        return {self._mask_names[name]: self.path / name for name in reversed(names)}

    @property
    def mask_checksum(self) -> str:
        """Changes when any mask does."""
        return digest([(name, self.checksum(name)) for name in self._mask_names])

    @property
    def state(self) -> str:
        return digest([self.mask_checksum, self.record])

    @property
    def is_whole(self) -> bool:
        """Whether it has a result, none of whose files is gone or empty."""
        names = (*self.record["files"], *self.record["measured_files"]) if self.record else [RESULT_NAME]
        paths = [self.path / name for name in names if name not in _COPIES]
        return bool(self.record) and all(path.is_file() and path.stat().st_size for path in paths)

    @cached_property
    def users_groups(self) -> set[str]:
        return users_groups(self.record) if self.record else set()

    def group_of(self, name: str) -> str | None:
        return self._mask_names.get(name)

    @property
    def is_corrected(self) -> bool:
        """Whether it holds a mask of the user's. Deleting that mask withdraws it."""
        if "liver" in self.users_groups and "liver" not in self.masks:
            return bool(self.edited) or self.is_whole
        return bool(self.edited or self.users_groups & self.masks.keys())

    @property
    def automatic(self) -> dict[str, Any] | None:
        """What the model found, before any correction or verdict."""
        record = {**self.record, **self.record.get("unreviewed", {})}
        if not record or record["mask_supplied"]:
            return record.get("automatic")
        found = {
            key: record[key]
            for key in ("status", "imaged_volume_ml", "area_pixels", "model")
            if key in record
        }
        return found | {"volume_ml": record["imaged_volume_ml"] if record["status"] == "ok" else None}

    @property
    def has_other_edits(self) -> bool:
        """Whether an output that cannot be read back, such as the report, is the user's."""
        masks = mask_files() | self._aliases
        others = (name for name in self.names if name not in masks and not self.is_ours(name))
        return any(self.checksum(name) != checksum(b"") for name in others)

    @property
    def is_of_newer_release(self) -> bool:
        version = read_json(self.path / RESULT_NAME).get("format_version") if self.fault else None
        return isinstance(version, int) and version > FORMAT_VERSION

    @property
    def has_unsaved(self) -> bool:
        return UNSAVED in self._entries

    @property
    def verdict(self) -> str | None:
        return None if self.edited else (self.record.get("review") or {}).get("verdict")

    @property
    def holds_users_work(self) -> bool:
        return self.is_corrected or self.has_unsaved or self.verdict == "accepted"

    @property
    def follows_its_scan(self) -> bool:
        """Whether a batch must find it again after a rename. A rejected mask would come back as `ok`."""
        return self.holds_users_work or self.verdict == "rejected"

    def is_of(self, scan: Volume) -> bool:
        if self.record.get("scan"):
            return is_same(self.record["scan"], identity_of(scan))
        return bool(self.record) and version1.may_be_of(scan, dict(self.record), self.path)

    def check(self, wanted: Collection[str], *, supplied: bool, kept: Collection[str] = ()) -> None:
        """Refuse to write files of these names, if that would cost any of the user's work."""
        if self.fault:
            raise OutputError(f"{self.fault}; {_ADVICE}")
        if self.has_unsaved:
            raise OutputError(f"{self.path}: has unsaved edits; save or discard them in `liverflow review`")
        if not supplied and self.is_corrected and not self.masks:
            raise OutputError(
                f"{self.path}: made from a mask of your own, so it is not overwritten; {_ADVICE}"
            )
        for name in self.names:
            if name in wanted and name not in kept and not self.may_replace(name, supplied=supplied):
                cause = "a file of your own"
                if name in self.record.get("files", ()):
                    cause = "your own mask" if self.is_ours(name) else "edited since liverflow wrote it"
                raise OutputError(f"{self.path / name}: {cause}, so it is not overwritten; {_ADVICE}")

    def may_replace(self, name: str, *, supplied: bool) -> bool:
        """A mask that liverflow wrote from the user's gives way only to another of theirs."""
        return self.is_ours(name) and (supplied or not self.is_users_mask(name))

    def is_users_mask(self, name: str) -> bool:
        """Of the files that liverflow wrote."""
        return self.group_of(name) in self.users_groups
