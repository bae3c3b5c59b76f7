"""What a result is made from, and what its history stores: the masks, as the checks assessed them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from liverflow.imaging.volume import Array
from liverflow.results.exam import OutlinedSeries
from liverflow.segmentation.regions import Region


def group_of(region: Region) -> str:
    """Regions come and go by group, as the segments do. A user's own label is a group by itself."""
    return region.structure.group or region.structure.name


def grouped(regions: Iterable[Region]) -> dict[str, list[Region]]:
    groups: dict[str, list[Region]] = {}
    for region in regions:
        groups.setdefault(group_of(region), []).append(region)
    return groups


@dataclass(frozen=True, eq=False)
class Outlines:
    """Figures, an operation's remnant and the effect of a verdict are not here: they follow from these."""

    regions: tuple[Region, ...]  # the liver first
    erased: frozenset[str] = frozenset()  # groups that a person has emptied, and no program may bring back
    unsure_mm2: Array | None = field(default=None, repr=False)  # as in `Prediction`
    lesions_checked: bool | None = None  # whether every lesion is marked, if a person has said
    series: tuple[OutlinedSeries, ...] = field(default=(), repr=False)  # where several were asked for

    @property
    def liver(self) -> Region:
        return self.regions[0]

    @property
    def groups(self) -> dict[str, list[Region]]:
        return grouped(self.regions)

    @property
    def are_lesions_checked(self) -> bool:
        """By a person's word, or as they supplied them. Never while a candidate is open."""
        lesions = self.groups.get("lesion", [])
        if any(lesion.standing == "candidate" for lesion in lesions):
            return False
        if self.lesions_checked is not None:
            return self.lesions_checked
        return any(lesion.origin.kind == "supplied" for lesion in lesions)

    def lacks(self, group: str) -> bool:
        """Whether a program may add this group."""
        return group not in self.groups and group not in self.erased

    def with_groups(self, groups: Mapping[str, Iterable[Region]]) -> Outlines:
        """With these in place of the groups of their names."""
        merged = {**self.groups, **groups}
        return replace(self, regions=tuple(region for regions in merged.values() for region in regions))
