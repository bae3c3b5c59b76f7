"""The typed record, and the kinds of region that it describes."""

import json
from dataclasses import replace

import numpy as np

from liverflow.anatomy.structures import STRUCTURES
from liverflow.results.schema import SCHEMA_PATH, schema
from liverflow.segmentation.regions import LabelMap, Origin, Region, by_group, paint
from tests.writers.shapes import SHAPE, plain_scan, segmented


def test_the_shipped_schema_is_the_records():
    assert json.loads(SCHEMA_PATH.read_text()) == json.loads(json.dumps(schema())), (
        "run python -m liverflow.results.schema"
    )


def test_numbered_regions_of_one_structure_stay_apart():
    result = segmented(scan := plain_scan())

    def lesion(number, start, standing):
        box = (slice(start, start + 2),) * 3
        labels = LabelMap.of_box(np.ones((2, 2, 2), bool), box, SHAPE, scan.affine)
        return Region(STRUCTURES["lesion"], labels, "ok", Origin("edited"), number=number, standing=standing)

    result = result.with_regions(
        lesion(300, 1, "candidate"), lesion(2, 4, "confirmed"), lesion(3, 6, "dismissed")
    )
    assert [region.name for region in result.numbered("lesion")] == ["lesion_2", "lesion_300"]
    assert np.unique(paint(by_group(result.found)["lesion"], SHAPE)).tolist() == [0, 2, 300]
    region = result.regions["lesion_2"]
    assert region.within((slice(5, 9),) * 3).sum() == 1
    assert region.checksum == replace(region, labels=LabelMap(region.mask, scan.affine)).checksum
