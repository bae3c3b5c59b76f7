"""CT, and masks as other programs write them."""

import numpy as np

import liverflow
from liverflow import readers
from testbed.dicom_builder import classic_series, ct_series, save
from tests.mutations.targets import COARSE, LIVER, Target
from tests.pipeline.test_dicom_masks import rtstruct, square
from tests.pipeline.test_label_names import earlier_mitk, mitk, mitk_groups, mitk_type, with_caret_table
from tests.pipeline.test_masks import write_seg
from tests.readers.scans import body, write_nifti


def other_programs(place):
    save(ct_series(body(organs=1050, wall=900)[:, :, :4] - 1000, COARSE, PixelPaddingValue=0), place("CT"))
    yield "CT", Target("*", [lambda folder: readers.read(folder).array], is_exact=True)

    save(images := classic_series(body(), COARSE), folder := place("drawn on"))
    scan, labels = readers.read(folder), LIVER * np.uint8(1)
    labels[12:15, 12:15, 3:5] = 2

    def target(path, pattern=None):
        def measure(folder):
            result = liverflow.measure(scan, folder / path.name, reviewed_by="A")
            result.save(folder / "result", formats=("nifti", "segnrrd"))

        return path.parent.name, Target(pattern or path.name, [measure])

    layers = [LIVER, labels * (labels == 2)]
    groups = mitk_groups({"name": "Liver"}, {"name": "B"} | mitk_type("4147007", "SCT", "Mass"))
    yield target(mitk(place("MITK") / "a.nrrd", COARSE, layers, groups))
    earlier = earlier_mitk(0, "Liver", 1) | earlier_mitk(1, "Tumor", 2)
    yield target(mitk(place("earlier MITK") / "a.nrrd", COARSE, layers, earlier))
    yield target(with_caret_table(place("named NIfTI") / "a.nii", scan, labels))
    (masks := place("folder of masks") / "masks").mkdir()
    for name, mask in (("liver", LIVER), ("liver_tumor", labels == 2)):
        write_nifti(masks / f"{name}.nii", mask.astype("u1"), COARSE)
    yield target(masks, "masks/*")
    for kind in ("FRACTIONAL", "LABELMAP"):
        yield target(write_seg(place(kind) / "a.dcm", images, labels, kind, ["Liver", "met 2"]))
    rois = {"Liver": [square(8.5, 21.5, k) for k in range(2, 6)], "GTV": [square(12, 14, 3)]}
    yield target(rtstruct(place("contours") / "a.dcm", scan, rois, preamble=True))

    result = liverflow.measure(scan, labels, roles={2: "lesion"}, reviewed_by="A")
    for output in ("labels", "seg", "segnrrd", "rtstruct"):
        yield target(result.save(place(f"own {output}"), formats=output)[0])
