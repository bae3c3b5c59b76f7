"""A name that is planted in every text of every input is found in no output but DICOM."""

import gzip
import json

import nibabel
import nrrd
import numpy as np
import pytest

import liverflow
from liverflow.writers.formats import FORMATS
from testbed.dicom_builder import write_series

NAME = "Zebedee"
DICOM_TEXTS = (
    *("SeriesDescription", "StudyDescription", "ProtocolName", "ImageComments", "InstitutionName", "StudyID"),
    *(
        "ReferringPhysicianName",
        "OperatorsName",
        "AccessionNumber",
        "SequenceName",
        "StationName",
        "PatientID",
    ),
)
SIDECAR_TEXTS = ("PatientName", "SeriesDescription", "ProtocolName", "Units", "ImageComments", "BodyPart")


def write_image(path, array, affine, sidecar=None):
    image = nibabel.Nifti1Image(array, affine)
    for key in ("descrip", "aux_file", "intent_name", "db_name"):
        image.header[key] = NAME
    image.to_filename(path)
    if sidecar:
        path.with_name(path.name.replace(".nii.gz", ".json")).write_text(sidecar)


def write_mask(path, scan):
    liver = liverflow.segment(scan).mask
    labels = liver * (1 + (np.indices(liver.shape)[0] > np.argwhere(liver)[:, 0].mean()))
    header = {"space": "right-anterior-superior", "space directions": scan.affine[:3, :3].T}
    header |= {"space origin": scan.affine[:3, 3], "content": NAME}
    for place, side in enumerate(("right", "left")):
        own = {"Name": f"{side} liver of {NAME}", "ID": f"{NAME}{place}", "LabelValue": place + 1, "Layer": 0}
        header |= {f"Segment{place}_{key}": str(value) for key, value in own.items()}
    nrrd.write(str(path), labels.astype("u1"), header)


@pytest.fixture
def listed(root, phantoms):
    """DICOM and NIfTI, each whole and broken, with masks, maps and sidecars."""
    (folder := root / NAME).mkdir()
    sidecar = json.dumps(dict.fromkeys(SIDECAR_TEXTS, NAME))
    texts = dict.fromkeys(DICOM_TEXTS, NAME) | {"PatientName": f"{NAME}^Jane"}
    first, second = map(liverflow.read, phantoms)
    for name in ("study", "gap"):
        write_series(folder / f"{NAME} {name}", first.array, first.affine, **texts)
    sorted((folder / f"{NAME} gap").iterdir())[5].unlink()
    write_mask(folder / f"{NAME}.seg.nrrd", liverflow.read(folder / f"{NAME} study"))
    write_image(folder / f"{NAME}.nii.gz", second.array, second.affine, sidecar)
    write_image(
        folder / "plain.nii.gz", first.array + 1, first.affine, json.dumps({"SeriesDescription": NAME})
    )
    write_image(folder / f"{NAME}_map.nii.gz", np.full(second.shape, 40, "f4"), second.affine, sidecar)
    write_image(folder / f"{NAME}_r2.nii.gz", np.full(first.shape, 40, "f4"), first.affine, "{")
    (folder / f"{NAME}_bad.nii.gz").write_text(NAME)
    (folder / f"{NAME}_bad.json").write_text(sidecar)
    rows = [
        f"{NAME} study,{NAME}.seg.nrrd,",
        f"{NAME}.nii.gz,,{NAME}_map.nii.gz",
        f"plain.nii.gz,,{NAME}_r2.nii.gz",
        f"{NAME} gap,,",
        f"{NAME}_bad.nii.gz,,",
        f"plain.nii.gz,{NAME}_bad.nii.gz,",
        f"plain.nii.gz,,{NAME}_bad.nii.gz",
        f"plain.nii.gz,{NAME}_missing.nii.gz,",
        f"{NAME} missing,,",
    ]
    lines = [f"S{number},1,{row}" for number, row in enumerate(rows)]
    (folder / "list.csv").write_text("\n".join(["subject,visit,scan,mask,map_r2star", *lines]))
    return folder / "list.csv"


def naming_files(out):
    found = []
    for path in (path for path in out.rglob("*") if path.is_file() and path.suffix != ".dcm"):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if NAME.lower().encode() in (str(path.relative_to(out)).encode() + content).lower():
            found.append(path.relative_to(out).as_posix())
    return found


def test_it_is_in_no_output_unless_it_is_asked_for(listed, out, batch):
    formats = [name for name, each in FORMATS.items() if not each.needs_dicom and name != "stages"]
    batch(root=listed, formats=formats, labels=(1, 2))
    statuses = [line.split(",")[1] for line in (out / "results.csv").read_text().splitlines()[1:]]
    assert statuses == ["ok"] * 3 + ["failed"] * 6
    assert naming_files(out) == []
    for folder in out.glob("S[012]-*"):
        liverflow.accept(folder, by="Ann")
    assert naming_files(out) == []

    batch(root=listed, identify=True, labels=(1, 2))
    assert {"results.csv", "result.json"} <= {name.rpartition("/")[2] for name in naming_files(out)}
