"""Each output read by code that shares nothing with its writer, and laid on a given grid."""

import highdicom
import nibabel
import numpy as np
import pydicom
import SimpleITK
from skimage.measure import points_in_poly

TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def indices_of(points_lps, scan):
    return nibabel.affines.apply_affine(np.linalg.inv(TO_LPS @ scan.affine), points_lps)


def mask_of(points_lps, scan):
    """The voxels of `scan` at these points, each of which must be a voxel's centre."""
    indices = indices_of(points_lps, scan)
    np.testing.assert_allclose(indices, indices.round(), atol=0.01)
    assert indices.round().min() >= 0
    mask = np.zeros(scan.shape, bool)
    mask[tuple(indices.round().astype(int).T)] = True
    return mask


def nifti_mask(path, scan):
    image = nibabel.load(path)
    return mask_of(nibabel.affines.apply_affine(TO_LPS @ image.affine, np.argwhere(image.dataobj)), scan)


def itk_mask(path, scan):
    image = SimpleITK.ReadImage(str(path))
    axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return mask_of(np.argwhere(SimpleITK.GetArrayFromImage(image).T) @ axes.T + image.GetOrigin(), scan)


def seg_mask(path, scan):
    """By each frame's position."""
    seg = pydicom.dcmread(path)
    shared = seg.SharedFunctionalGroupsSequence[0]
    along_row, along_column = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    steps = np.array([along_column, along_row]) * np.reshape(
        shared.PixelMeasuresSequence[0].PixelSpacing, (2, 1)
    )
    origins = [f.PlanePositionSequence[0].ImagePositionPatient for f in seg.PerFrameFunctionalGroupsSequence]
    where = np.argwhere(seg.pixel_array)
    return mask_of(np.array(origins, float)[where[:, 0]] + where[:, 1:] @ steps, scan)


def seg_mask_by_references(path, scan):
    """By the image that each frame refers to, as OHIF does."""
    seg, frames = highdicom.seg.segread(path), scan.source.dicom_frames
    uids, numbers = [f.header.SOPInstanceUID for f in frames], [f.frame_number for f in frames]
    if numbers[0] is None:
        return seg.get_pixels_by_source_instance(uids)[..., 0].T.astype(bool)
    return seg.get_pixels_by_source_frame(uids[0], numbers)[..., 0].T.astype(bool)


def rtstruct_mask(path, scan, combine=np.logical_or, index=0):
    mask = np.zeros(scan.shape, bool)
    centres = np.argwhere(np.ones(scan.shape[:2]))
    for contour in pydicom.dcmread(path).ROIContourSequence[index].ContourSequence:
        points = indices_of(np.array(contour.ContourData, float).reshape(-1, 3), scan)
        k = round(points[0, 2])
        frame, image = scan.source.dicom_frames[k], contour.ContourImageSequence[0]
        assert len(points) == contour.NumberOfContourPoints >= 3
        assert np.abs(points[:, 2] - k).max() < 1e-3
        assert image.ReferencedSOPInstanceUID == frame.header.SOPInstanceUID
        assert image.get("ReferencedFrameNumber") == frame.frame_number
        mask[..., k] = combine(mask[..., k], points_in_poly(centres, points[:, :2]).reshape(scan.shape[:2]))
    return mask
