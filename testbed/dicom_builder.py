"""MR and CT DICOM made from an array and an affine, for tests.

`array[i, j, k]` becomes column i and row j of frame k, and `affine` leads to RAS+ millimetres. Keyword
arguments are DICOM attributes to set; None removes one.

    write_series(tmp_path / "scan", array, affine, SeriesDescription="vibe")
    write_enhanced(tmp_path / "scan.dcm", array, affine)
"""

import copy
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import (
    CTImageStorage,
    EnhancedMRImageStorage,
    ExplicitVRLittleEndian,
    MRImageStorage,
    generate_uid,
)
from pydicom.valuerep import format_number_as_ds


def item(**attributes):
    return set_attributes(Dataset(), attributes)


def set_attributes(dataset, attributes):
    for keyword, value in attributes.items():
        if value is not None:
            setattr(dataset, keyword, value)
        elif keyword in dataset:
            delattr(dataset, keyword)
    return dataset


def classic_series(array, affine, **attributes):
    """One MR Image dataset for each slice. Series of one PatientID share a study, unless told otherwise."""
    common = _common(array, attributes) | _plane(affine) | _pixel_measures(affine)
    common |= {
        "SOPClassUID": MRImageStorage,
        "ImageType": ["ORIGINAL", "PRIMARY", "M", "ND"],
        "ScanningSequence": "GR",
        "SequenceVariant": "SP",
        "ScanOptions": "",
        "RepetitionTime": 4.5,
        "EchoTime": 2.0,
        "EchoTrainLength": 1,
    }
    return [
        _instance(common | _position(affine, k) | {"InstanceNumber": k + 1} | attributes, array[:, :, k])
        for k in range(array.shape[2])
    ]


def ct_series(hounsfield, affine, **attributes):
    """One CT Image dataset for each slice."""
    of_mr = "ScanningSequence SequenceVariant ScanOptions RepetitionTime EchoTime EchoTrainLength"
    ct = dict.fromkeys([*of_mr.split(), "MagneticFieldStrength", "MRAcquisitionType"])
    ct |= {"SOPClassUID": CTImageStorage, "Modality": "CT", "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"]}
    ct |= {"RescaleSlope": 1, "RescaleIntercept": -1024, "KVP": 120, "AcquisitionNumber": 1} | attributes
    return classic_series((hounsfield - float(ct["RescaleIntercept"])) / ct["RescaleSlope"], affine, **ct)


def enhanced_image(array, affine, **attributes):
    """One Enhanced MR Image dataset. A 4D array gives one echo for each volume, interleaved by position."""
    volumes = array.reshape(*array.shape[:3], -1)
    frames = [(k, echo) for k in range(volumes.shape[2]) for echo in range(volumes.shape[3])]
    organisation = generate_uid()
    kind = {
        "PixelPresentation": "MONOCHROME",
        "VolumetricProperties": "VOLUME",
        "VolumeBasedCalculationTechnique": "NONE",
        "ComplexImageComponent": "MAGNITUDE",
        "AcquisitionContrast": "T1",
    }
    image_type = ["DERIVED", "PRIMARY", "VOLUME", "NONE"]
    anatomy = item(CodeValue="818981001", CodingSchemeDesignator="SCT", CodeMeaning="Abdomen")
    shared = item(
        PixelMeasuresSequence=[item(**_pixel_measures(affine))],
        PlaneOrientationSequence=[item(**_plane(affine))],
        FrameAnatomySequence=[item(AnatomicRegionSequence=[anatomy], FrameLaterality="U")],
    )
    per_frame = [
        item(
            FrameContentSequence=[
                item(StackID="1", InStackPositionNumber=k + 1, DimensionIndexValues=[k + 1, echo + 1])
            ],
            PlanePositionSequence=[item(**_position(affine, k))],
            MREchoSequence=[item(EffectiveEchoTime=2.0 * (echo + 1))],
            MRImageFrameTypeSequence=[item(FrameType=image_type, **kind)],
            PixelValueTransformationSequence=[item(RescaleIntercept=0, RescaleSlope=1, RescaleType="US")],
        )
        for k, echo in frames
    ]
    enhanced = {
        "SOPClassUID": EnhancedMRImageStorage,
        "ImageType": image_type,
        "InstanceNumber": 1,
        "NumberOfFrames": len(frames),
        "ManufacturerModelName": "Builder",
        "DeviceSerialNumber": "1",
        "SoftwareVersions": "1",
        "ContentQualification": "RESEARCH",
        "ResonantNucleus": "1H",
        "ApplicableSafetyStandardAgency": "IEC",
        "BurnedInAnnotation": "NO",
        "LossyImageCompression": "00",
        "PresentationLUTShape": "IDENTITY",
        "AcquisitionContextSequence": [],
        "MRAcquisitionType": None,
        "DimensionOrganizationSequence": [item(DimensionOrganizationUID=organisation)],
        "DimensionIndexSequence": [
            item(
                DimensionOrganizationUID=organisation,
                DimensionIndexPointer=pointer,
                FunctionalGroupPointer=group,
            )
            for pointer, group in [(0x00209057, 0x00209111), (0x00189082, 0x00189114)]
        ],
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": per_frame,
    }
    pixels = np.stack([volumes[:, :, k, echo] for k, echo in frames], axis=2)
    return _instance(_common(array, attributes) | kind | enhanced | attributes, pixels)


def save(datasets, folder, name="{:04}.dcm"):
    """Write the datasets into `folder`, numbered from 0; return their paths."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [Path(folder) / name.format(index) for index in range(len(datasets))]
    for dataset, path in zip(datasets, paths, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


def write_series(folder, array, affine, **attributes):
    """Write a classic series; return `folder`."""
    save(classic_series(array, affine, **attributes), folder)
    return Path(folder)


def write_enhanced(path, array, affine, **attributes):
    """Write one enhanced file; return `path`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    enhanced_image(array, affine, **attributes).save_as(path, enforce_file_format=True)
    return Path(path)


def write_parametric_map(path, array, affine, slope):
    """By highdicom, in 1/s; return `path`."""
    import highdicom
    from pydicom.sr.coding import Code

    mapping = highdicom.pm.RealWorldValueMapping(
        "R2*", "R2*", Code("/s", "UCUM", "/s"), tuple(array.dtype.type([0, 999]).tolist()), slope, 0
    )
    highdicom.pm.ParametricMap(
        classic_series(array, affine),
        array.T,
        *(generate_uid(), 2, generate_uid(), 1, "maker", "model", "1", "1"),
        contains_recognizable_visual_features=False,
        real_world_value_mappings=[mapping],
        voi_lut_transformations=[highdicom.VOILUTTransformation(window_center=500, window_width=1000)],
    ).save_as(path)
    return path


def another_instance(dataset, **attributes):
    """A copy with its own SOP Instance UID."""
    return set_attributes(copy.deepcopy(dataset), {"SOPInstanceUID": generate_uid()} | attributes)


def _common(array, attributes):
    patient = attributes.get("PatientID") or "PATIENT-1"
    return {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": "Doe^Jane",
        "PatientID": patient,
        "PatientBirthDate": "19700101",
        "PatientSex": "F",
        "StudyInstanceUID": generate_uid(entropy_srcs=["study", patient]),
        "StudyDate": "20240102",
        "StudyTime": "101500",
        "ContentDate": "20240102",
        "ContentTime": "102000",
        "StudyID": "1",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "Modality": "MR",
        "SeriesInstanceUID": generate_uid(),
        "SeriesNumber": 1,
        "SeriesDescription": "abdomen",
        "BodyPartExamined": "ABDOMEN",
        "PatientPosition": "HFS",
        "FrameOfReferenceUID": generate_uid(entropy_srcs=["frame", patient]),
        "PositionReferenceIndicator": "",
        "Manufacturer": "Tests",
        "MagneticFieldStrength": 1.5,
        "MRAcquisitionType": "3D",
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "Rows": array.shape[1],
        "Columns": array.shape[0],
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": int(array.min() < 0),
    }


def _instance(attributes, pixels):
    dataset = item(**({"SOPInstanceUID": generate_uid()} | attributes))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    stored = np.rint(pixels).astype("<i2" if attributes["PixelRepresentation"] else "<u2")
    dataset.add_new("PixelData", "OW", stored.T.tobytes())
    return dataset


def _lps(affine):
    return np.diag([-1.0, -1.0, 1.0, 1.0]) @ affine


def _decimals(values):
    return [format_number_as_ds(float(value)) for value in values]


def _plane(affine):
    axes = _lps(affine)[:3, :2]
    return {"ImageOrientationPatient": _decimals((axes / np.linalg.norm(axes, axis=0)).T.ravel())}


def _pixel_measures(affine):
    column_mm, row_mm, slice_mm = _decimals(np.linalg.norm(np.asarray(affine)[:3, :3], axis=0))
    return {"PixelSpacing": [row_mm, column_mm], "SliceThickness": slice_mm}


def _position(affine, k):
    return {"ImagePositionPatient": _decimals((_lps(affine) @ [0, 0, k, 1])[:3])}
