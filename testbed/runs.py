"""A network's runs on labelled cases, as a table from which any limits can be tried without the network."""

import csv
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

import numpy as np

from liverflow.checks.slice_step import step_doubts
from liverflow.checks.status import judge, partial_limits
from liverflow.evaluation import dice, score
from liverflow.segmentation.prediction import over_limit
from testbed.folds import is_wrong


@dataclass(frozen=True)
class Run:
    patient: str
    sequence: str
    group: str
    kind: str
    reference_ml: float
    volume_ml: float
    dice: float
    assd_mm: float  # this and the spleen's Dice are only for scans as they were taken
    spleen_dice: float
    plain_status: str  # with no limits on the evidence
    evidence: Mapping[str, float]

    @property
    def volume_error(self):
        return self.volume_ml / self.reference_ml - 1

    @property
    def is_wrong(self):
        return is_wrong(self.dice, self.volume_error)

    def status(self, limits):
        if self.plain_status == "no_liver":
            return self.plain_status
        if self.plain_status == "partial":
            limits = partial_limits(limits)
        failed = over_limit(self.evidence, limits)
        return "doubtful" if failed else self.plain_status


def run_case(network, group, case, spleen):
    """`network` has no limits. `spleen` is the reference for a case of the group "clean"."""
    is_clean = group == "clean"
    found = network.predict(case.scan, ["spleen"] if is_clean else [])
    assessment = judge(case.scan, found, {})
    if assessment.status == "ok":
        assessment = assessment.doubted(*step_doubts(case.scan, found, network.predict))
    return Run(
        case.patient,
        case.sequence,
        group,
        case.kind,
        reference_ml=case.whole_ml,
        volume_ml=np.count_nonzero(found.mask) * case.scan.voxel_ml,
        dice=case.scores(found.mask)[0],
        assd_mm=score(found.mask, case.reference, case.scan.spacing_mm).assd_mm if is_clean else np.nan,
        spleen_dice=dice(found.structures["spleen"].mask, spleen) if found.structures else np.nan,
        plain_status=assessment.status,
        evidence=found.evidence,
    )


def write_runs(path, runs):
    columns = [field.name for field in fields(Run) if field.name != "evidence"]
    columns += sorted({name for run in runs for name in run.evidence})
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, columns, lineterminator="\n")
        table.writeheader()
        for run in runs:
            row = asdict(run)
            row |= row.pop("evidence")
            table.writerow(
                {name: each if isinstance(each, str) else f"{each:.4g}" for name, each in row.items()}
            )


def read_runs(path):
    runs = []
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            own = {
                field.name: field.type(row.pop(field.name))
                for field in fields(Run)
                if field.name != "evidence"
            }
            runs.append(Run(**own, evidence={name: float(value) for name, value in row.items() if value}))
    return runs
