"""The manifest: which revision a folder's visible files were made from, and the checksum of each."""

from msgspec import Struct

from liverflow.results.record import FileName


class LabelMeanings(Struct, frozen=True, omit_defaults=True):
    """What the labels of a user's file mean, as `--label` and `--role` say it."""

    labels: tuple[int, ...] | None = None
    roles: dict[int, str] | None = None


class Manifest(Struct, frozen=True):
    revision: str | None = None  # its digest
    files: dict[FileName, str] = {}  # the exports, in the order of writing
    kept: dict[
        FileName, LabelMeanings
    ] = {}  # those of the exports that are the user's own files, left in place
    foreign: dict[str, str | None] = {}  # files of the user's that merely have an output's name
    context: str | None = None  # a batch's digest of what else went into the exports, such as other series
    change: str = ""  # the checksum of what a batch has written into the report on the change between visits
