"""How well three clicks mend a wrong mask: `python -m benchmarks.editing.corrections DATA [--model FILE]`.

A mask is wrong with a Dice under 0.9 or a volume error over 10 %, and mended with a Dice of 0.93 or more and
an error under 5 %. Where a part is cut off or joined on, the network's probability is made to agree with the
fault, so that it cannot give the answer away.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

import liverflow
from benchmarks.editing.simulated_user import RegionGrowing, Water, corrected
from liverflow.imaging.grid import Orientation, to_ras
from liverflow.readers import read_image
from testbed.cases import abdomens, altered
from testbed.painter import diseases
from testbed.scripts import data_parser, print_head

PATIENTS = (
    "22",
    "31",
    "32",
    "33",
    "34",
    "36",
    "37",
    "38",
)  # the tools' constants were set on the other eight
PAINTED = (diseases.other_lobe, diseases.water_fat_swap)
USERS = {
    "Water, clicks alone": (Water, {}),
    "Water, dragged": (Water, {"drags": True, "tides": True}),
    "The same, off centre": (Water, {"drags": True, "tides": True, "random": np.random.default_rng(0)}),
    "Region growing, clicks alone": (RegionGrowing, {}),
    "Region growing, dragged": (RegionGrowing, {"drags": True}),
}


@dataclass(frozen=True, eq=False)
class Case:
    """With axes towards right, anterior and superior."""

    kind: str
    scan: liverflow.Volume
    reference: np.ndarray
    mask: np.ndarray
    probability: np.ndarray

    @classmethod
    def of(cls, kind, scan, *arrays):
        return cls(kind, to_ras(scan), *map(Orientation.of(scan.affine).apply, arrays))

    def scores(self, mask):
        found, true = np.count_nonzero(mask), np.count_nonzero(self.reference)
        return 2 * np.count_nonzero(mask & self.reference) / (found + true), abs(found / true - 1)

    def is_mended(self, mask):
        dice, volume_error = self.scores(mask)
        return dice >= 0.93 and volume_error < 0.05


def spoiled(kind, result, reference, mask):
    probability = np.where(mask == result.mask, result.probability(), mask)
    return Case.of(kind, result.scan, reference, mask, probability)


def lobe_of(result, random):
    """13 to 35 % of the mask, beyond a plane that mostly faces right or left."""
    normal = random.normal(size=3) * [2, 1, 1]
    depths = sum(
        map(np.multiply, np.indices(result.mask.shape, sparse=True), normal @ result.scan.affine[:3, :3])
    )
    return result.mask & (depths > np.quantile(depths[result.mask], random.uniform(0.65, 0.87)))


def candidates(data, model, patients):
    network, water_flow = liverflow.Segmenter(model=model), liverflow.Segmenter(method="waterflow")
    random = np.random.default_rng(0)
    for patient, abdomen in abdomens(data, patients):
        scan, liver = abdomen.scan, abdomen.liver
        plain = network.outline(scan)
        yield Case.of("The network's own", scan, liver, plain.mask, plain.probability())
        yield Case.of("The water flow's own", scan, liver, water_flow.outline(scan).mask, plain.probability())
        for _ in range(2):
            yield spoiled("A lobe cut off", plain, liver, plain.mask & ~lobe_of(plain, random))

        organs = random.choice([(2, 3), (2, 4)])  # the right kidney, with the left one or the spleen
        leaked = plain.mask | np.isin(abdomen.labels, organs)
        leaked |= ndimage.binary_closing(leaked, np.ones((7, 7, 1)))
        yield spoiled("A leak into two organs", plain, liver, leaked)

        for kind in PAINTED:
            painted = altered(patient, abdomen, kind, "corrections")
            result = network.outline(painted.scan)
            arrays = painted.reference, result.mask, result.probability()
            yield Case.of("The network's own", painted.scan, *arrays)

        array, reference, outside_mm = diseases.bulge(abdomen, random.uniform(40, 65), random)
        result = network.outline(scan.with_array(array))
        own = Case.of("The network's own", result.scan, reference, result.mask, result.probability())
        left_out = spoiled("A tumour left out", result, reference, result.mask & (outside_mm > 0))
        yield own if is_wrong(own) else left_out
    for path in sorted((data / "lits-ct/images").iterdir()):
        result, labels = (
            network.outline(liverflow.read(path)),
            read_image(data / "lits-ct/labels" / path.name).array,
        )
        yield spoiled("A tumour left out", result, labels > 0, result.mask & (labels != 2))


def is_wrong(case):
    dice, volume_error = case.scores(case.mask)
    return dice < 0.9 or volume_error > 0.1


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--patients", nargs="+", default=PATIENTS)
    parser.add_argument("--user", action="append", choices=USERS, help="default: all")
    arguments = parser.parse_args()
    users, rows = {name: USERS[name] for name in arguments.user or USERS}, defaultdict(list)
    for case in filter(is_wrong, candidates(arguments.data, arguments.model, arguments.patients)):
        tools = {tool: tool(case) for tool, _ in users.values()}
        masks = [case.mask, *(corrected(case, tools[tool], **habits) for tool, habits in users.values())]
        rows[case.kind].append([(case.is_mended(mask), case.scores(mask)[0]) for mask in masks])
    rows["All"] = [row for own in rows.values() for row in own]
    print("Masks mended, and the mean Dice:")
    print_head("Fault", "Masks", "Dice before", *users)
    for kind, own in rows.items():
        (_, *mended), (before, *dice) = np.sum(own, axis=0)[:, 0], np.mean(own, axis=0)[:, 1]
        cells = (f"{count:.0f} ({mean:.3f})" for count, mean in zip(mended, dice, strict=True))
        print(f"| {kind} | {len(own)} | {before:.3f} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
