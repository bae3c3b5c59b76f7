"""How well three clicks mend a wrong mask: `python -m benchmarks.editing.corrections DATA [--model FILE]`.

A mask is wrong with a Dice under 0.9 or a volume error over 10 %, and mended with a Dice of 0.93 or more and
an error under 5 %. Where a part is cut off or joined on, the network's probability is made to agree with the
fault, so that it cannot give the answer away.

A second table says what single clicks did: those of the user who only clicks, undone or not, and one Drain
click in the largest leak of each mask that a model made, however good.
"""

from collections import defaultdict
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

import liverflow
from benchmarks.editing.simulated_user import RegionGrowing, Water, corrected, drain_in_largest_leak
from liverflow.imaging.grid import Orientation, to_ras
from liverflow.readers import read_image
from testbed.cases import abdomens, altered
from testbed.painter import diseases
from testbed.scripts import data_parser, print_head

# The tools' constants were set on the other eight.
PATIENTS = ("22", "31", "32", "33", "34", "36", "37", "38")
PAINTED = (diseases.other_lobe, diseases.water_fat_swap)
MODELS_OWN = ("The network's own", "The water flow's own")
CLICKS_ALONE = "Water, clicks alone"
USERS = {
    CLICKS_ALONE: (Water, {}),
    "Water, dragged": (Water, {"drags": True, "shifts": True}),
    "The same, off centre": (Water, {"drags": True, "shifts": True, "random": np.random.default_rng(0)}),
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


def print_masks(rows, users):
    rows["All"] = [row for own in rows.values() for row in own]
    print("Masks mended, and the mean Dice:")
    print_head("Fault", "Masks", "Dice before", *users)
    for kind, own in rows.items():
        (_, *mended), (before, *dice) = np.sum(own, axis=0)[:, 0], np.mean(own, axis=0)[:, 1]
        cells = (f"{count:.0f} ({mean:.3f})" for count, mean in zip(mended, dice, strict=True))
        print(f"| {kind} | {len(own)} | {before:.3f} |", " | ".join(cells), "|")


def print_clicks(groups):
    print_head("Clicks", "Count", "Spoil more than they mend", "Worst net loss", "Mended", "Spoiled", "Reach")
    for title, clicks in groups.items():
        mended_ml, spoiled_ml, reach_mm = np.array([astuple(click)[1:] for click in clicks]).reshape(-1, 3).T
        if clicks:
            print(
                f"| {title} | {len(clicks)} | {np.count_nonzero(spoiled_ml > mended_ml)} "
                f"| {(spoiled_ml - mended_ml).max(initial=0):.1f} mL | {mended_ml.mean():.1f} mL "
                f"| {spoiled_ml.mean():.1f} mL | {np.median(reach_mm):.0f} mm, at most {reach_mm.max():.0f} |"
            )


def score(cases, users):
    rows, clicks, leak_clicks = defaultdict(list), [], []
    for case in cases:
        if case.kind in MODELS_OWN:
            leak_clicks.append(drain_in_largest_leak(case, Water(case)))
        if not is_wrong(case):
            continue
        tools, masks = {tool: tool(case) for tool in {tool for tool, _ in users.values()}}, [case.mask]
        for name, (tool, habits) in users.items():
            masks.append(
                corrected(case, tools[tool], **habits, tries=clicks if name == CLICKS_ALONE else None)
            )
        rows[case.kind].append([(case.is_mended(mask), case.scores(mask)[0]) for mask in masks])
    print_masks(rows, users)
    print_clicks(
        {
            "Pour": [click for click in clicks if click.adds],
            "Drain": [click for click in clicks if not click.adds],
            "Drain, in a model's own mask": leak_clicks,
        }
    )


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--patients", nargs="+", default=PATIENTS)
    parser.add_argument("--user", action="append", choices=USERS, help="default: all")
    arguments = parser.parse_args()
    users = {name: USERS[name] for name in arguments.user or USERS}
    score(candidates(arguments.data, arguments.model, arguments.patients), users)


if __name__ == "__main__":
    main()
