"""What a label means, by its type and its name, in the files of other programs."""

import json

import highdicom
import nibabel
import nrrd
import numpy as np
import pytest
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

import liverflow
from liverflow import InputError, Volume
from liverflow.anatomy.label_names import meaning_of
from liverflow.evaluation.cases import compare
from testbed.dicom_builder import classic_series
from tests.pipeline.test_masks import write_slicer

NAMES = {
    "liver": "Liver|liver_final_JS|Leber|Hígado|Liver without tumour|Liver-GTV|non-tumor liver|Liver 2",
    "lesion": "Tumor_S7|met 2|HCC|LiverTumor|liver_lesion_03|Läsion 1|GTVp|Cyst seg IV|Non-target lesion 9mm",
    "segment_4": "IVa|4b|Segment IVb|seg 4a|S4|Couinaud 4|liver_segment_4|Segment IV (estimated from shape)",
    "segment_1": "Caudate lobe|I",
    "segment_8": "VIII|SegmentVIII|Lebersegment 8",
    "right_lobe": "Right lobe|liver_right|Rt lobe",
    "remnant": "FLR|Future liver remnant",
    "spleen": "Spleen|spleen_auto",
    "unnamed": "Segment_1|Segment 4|Label 12|ROI-1|Segment_1_2|Tissue|3|",
    "vessel": "Portal vein|liver_vessels|MHV|bile ducts",
    "other_organ": "kidney_right|Kidney tumor|Gall bladder|liver and spleen|BODY|lymph node met",
    "unknown": "Right|PTV|Tumor margin|ablation zone|L1|Liver+5mm|Liver_PRV|肝臓|Foo",
}
LIVER, TISSUE = ("10200004", "SCT", "Liver"), ("85756007", "SCT", "Tissue")


def said(name, code=None):
    meaning = meaning_of(name, code)
    return meaning.structure.name if meaning.structure else meaning.sense


@pytest.mark.parametrize("expected", NAMES)
def test_names_as_people_spell_them(expected):
    names = NAMES[expected].split("|")
    assert {name: said(name) for name in names} == dict.fromkeys(names, expected)


def test_a_lesions_number_is_not_its_segment_or_its_size():
    names = ["met 2", "Lesion_007", "Tumor_S7", "HCC 3 cm", "Lesion 12 (candidate)"]
    assert [meaning_of(name).number for name in names] == [2, 7, None, None, 12]


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        ("Liver", ("108369006", "SCT", "Neoplasm"), "lesion"),
        ("Segment_2", ("M-8FFFF", "SRT", "Neoplasm"), "lesion"),
        ("Foo", ("277961009", "SCT", "whatever"), "segment_7"),
        ("Liver", ("64033007", "SCT", "Kidney"), "other_organ"),
        ("Liver", ("79654002", "SCT", "Edema"), "unknown"),
        ("Foo", LIVER, "liver"),
        ("IVa", LIVER, "segment_4"),
        ("met 1", TISSUE, "lesion"),
        ("Liver", ("1", "99LOCAL", "Study ROI"), "liver"),
        ("Liver", ("M-03000", "SRT", "Mass"), "liver"),  # what MITK gives any label without a type
    ],
)
def test_the_coded_type_decides_before_the_name(name, code, expected):
    assert said(name, code) == expected


@pytest.fixture
def scan(voxels, affine):
    return Volume(voxels, affine)


@pytest.fixture
def tumour(liver):
    return liver & (np.linalg.norm(np.indices(liver.shape).T - (18, 19, 12), axis=-1).T < 6)


def measure(scan, mask, **options):
    return liverflow.measure(scan, mask, reviewed_by="x", **options)


def lesion_voxels(result):
    return sum(region.voxel_count for region in result.found if region.structure.role == "lesion")


def seg(path, scan, labels, names):
    described = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Organ, codes.SCT.Liver, "MANUAL")
        for number, name in enumerate(names, 1)
    ]
    identity = (generate_uid(), 2, generate_uid(), 1, "Tests", "Tests", "1", "1")
    images = classic_series(scan.array, scan.affine)
    highdicom.seg.Segmentation(images, labels.T.astype("u1"), "BINARY", described, *identity).save_as(path)
    return path


@pytest.mark.parametrize("names", ["I II III IVa IVb V VI VII VIII", "1 2 3 4a 4b 5 6 7 8"])
def test_segment_four_in_halves(tmp_path, scan, liver, names):
    slabs = liver * np.clip(np.indices(liver.shape)[0] // 4, 1, 9)
    path = seg(tmp_path / "a.dcm", scan, slabs, [f"Segment {name}" for name in names.split()])
    regions = measure(scan, path).regions
    assert np.array_equal(regions["segment_4"].mask, np.isin(slabs, (4, 5)))
    assert np.array_equal(regions["segment_8"].mask, slabs == 9)


def test_liver_that_is_left_over_beside_seven_segments_is_not_shared_out(tmp_path, scan, liver):
    slabs = liver * np.clip(np.indices(liver.shape)[0] // 4, 1, 8)
    path = seg(tmp_path / "a.dcm", scan, slabs, ["I", "II", "III", "middle", "V", "VI", "VII", "VIII"])
    with pytest.raises(InputError, match="has no segment IV"):
        measure(scan, path)
    assert measure(scan, path, roles={4: "segment_4"}).regions["segment_4"].voxel_count == (slabs == 4).sum()


def test_a_name_that_contradicts_the_type_is_doubted(tmp_path, scan, liver, tumour):
    path = seg(tmp_path / "a.dcm", scan, liver * (1 + tumour), ["Liver", "Gallbladder"])
    assert "unclear_label" in [finding.code for finding in measure(scan, path).findings]


def test_an_unknown_name_is_never_silently_liver(tmp_path, scan, liver, tumour):
    segments = [{"Name": name, "Layer": 0, "LabelValue": n} for n, name in enumerate(["Liver", "Zone A"], 1)]
    path = write_slicer(tmp_path / "a.seg.nrrd", [liver * (1 + tumour)], scan.affine, segments)
    with pytest.raises(InputError, match=r"label 2 \(Zone A\).*--role"):
        measure(scan, path)
    assert np.array_equal(measure(scan, path, roles={2: "lesion"}).mask, liver)


def mitk(path, affine, layers, fields):
    lps = np.diag([-1, -1, 1, 1]) @ affine
    header = {
        "space": "left-posterior-superior",
        "kinds": ["vector", "domain", "domain", "domain"],
        "space directions": np.vstack([np.full(3, np.nan), lps[:3, :3].T]),
        "space origin": lps[:3, 3],
    }
    nrrd.write(str(path), np.stack(layers).astype("u2"), header | fields)
    return path


def mitk_groups(*labels):
    groups = [{"labels": [label | {"value": value}]} for value, label in enumerate(labels, 1)]
    return {"org.mitk.multilabel.segmentation.labelgroups": json.dumps([*groups, {"labels": None}])}


def mitk_type(*code):
    def wrapped(text):
        return {
            "type": "TemporoSpatialStringProperty",
            "value": {"values": [{"t": 0, "z": 0, "value": text}]},
        }

    keys = (f"DICOM.0062.0002.0062.000F.0008.{element}" for element in ("0100", "0102", "0104"))
    return dict(zip(keys, map(wrapped, code), strict=True))


def earlier_mitk(layer, name, value):
    properties = f'<property key="name" type="StringProperty">\\n <string value="{name}"/>\\n</property>'
    properties += f'<property key="value" type="UShortProperty"><unsigned value="{value}"/></property>'
    return {f"org.mitk.label_{layer:03}_{value:05}": f'<?xml version="1.0"?><Label>{properties}</Label>'}


def with_caret_table(path, scan, labels):
    image = nibabel.Nifti1Image(labels.astype("u1"), scan.affine)
    table = "".join(
        f'<Label Key="{n}" Red="1"><![CDATA[{name}]]></Label>'
        for n, name in ((1, "liver"), (2, "liver_tumor"))
    )
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, table.encode()))
    image.to_filename(path)
    return path


def test_a_liver_and_its_tumour_in_each_programs_file(tmp_path, nifti, scan, liver, tumour):
    labels, groups = (liver * (1 + tumour)).astype("u1"), [liver, 2 * tumour, 0 * liver]
    coded = "TerminologyEntry:Some list~SCT^49755003^Altered~SCT^4147007^Mass~^^~Anatomic codes~^^~^^|"
    (tmp_path / "a_dseg.tsv").write_text("index\tname\n1\tLiver\n2\tHCC\n")
    (tmp_path / "folder").mkdir()
    for name, mask in {"liver": liver & ~tumour, "liver_tumor": tumour, "aorta": ~liver}.items():
        nifti(f"folder/{name}.nii.gz", mask)
    typed = {"name": "Label 2"} | mitk_type("108369006", "SCT", "Neoplasm")
    earlier = earlier_mitk(0, "Exterior", 0) | earlier_mitk(0, "Liver", 1) | earlier_mitk(1, "Tumor", 1)
    for path in (
        write_slicer(
            tmp_path / "a.seg.nrrd", [liver, tumour], scan.affine, [{}, {"Name": "B", "Tags": coded}]
        ),
        mitk(tmp_path / "b.nrrd", scan.affine, groups, mitk_groups({"name": "Liver"}, {"name": "Läsion"})),
        mitk(tmp_path / "c.nrrd", scan.affine, groups, mitk_groups({"name": "Label 1"}, typed)),
        mitk(tmp_path / "d.nrrd", scan.affine, [liver, tumour], earlier),
        seg(tmp_path / "e.dcm", scan, labels, ["Liver", "Tumor_S7"]),
        with_caret_table(tmp_path / "f.nii.gz", scan, labels),
        nifti("a_dseg.nii.gz", labels),
        tmp_path / "folder",
    ):
        result = measure(scan, path)
        assert (np.array_equal(result.mask, liver), lesion_voxels(result)) == (True, tumour.sum()), path.name
        if path.is_file():
            assert compare(nifti("whole.nii", liver), path)[0].scores.dice == 1


def test_a_lesion_that_the_list_of_labels_leaves_out_is_mentioned(tmp_path, scan, liver, tumour):
    path = seg(tmp_path / "a.dcm", scan, liver * (1 + tumour), ["Liver", "met"])
    assert "labels_left_out" in [finding.code for finding in measure(scan, path, labels=[1]).findings]


@pytest.mark.parametrize(
    ("reference", "note"),
    [
        ("lits-ct/labels/lits_016.nii.gz", "is labels 1, 2."),
        ("chaos-t2/labels/10.nii.gz", "is label 1, without labels 2, 3, 4."),
    ],
)
def test_evaluate_counts_a_tumour_but_no_kidney_and_says_so(tmp_path, data, reference, note):
    image = nibabel.load(data / reference)
    liver = np.isin(image.dataobj, (1, 2) if "lits" in reference else 1)
    nibabel.Nifti1Image(liver.astype("u1"), image.affine).to_filename(tmp_path / "a.nii")
    (case,) = compare(tmp_path / "a.nii", data / reference)
    assert (case.scores.dice, case.notes) == (1, (f"The reference's liver {note}",))


def test_two_livers_in_a_folder_are_not_joined(tmp_path, nifti, scan, liver, tumour):
    nifti("liver.nii.gz", liver)
    nifti("liver-edited.nii.gz", liver & ~tumour)
    with pytest.raises(InputError, match="are both the liver"):
        measure(scan, tmp_path)
