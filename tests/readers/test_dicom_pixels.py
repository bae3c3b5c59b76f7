import subprocess

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from liverflow.readers import read
from liverflow.readers.dicom import decoding
from testbed.dicom_builder import classic_series, enhanced_image, save, write_enhanced, write_series
from tests.readers.compressors import compress
from tests.readers.scans import AXIAL, numbered, refusal

ARRAY = numbered((36, 32, 3))


def compressed_series(folder, syntax, array=ARRAY):
    for path in write_series(folder, array, AXIAL).iterdir():
        compress(path, syntax)
    return folder


@pytest.mark.parametrize(
    "syntax", [uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.JPEGLosslessSV1, uid.RLELossless]
)
def test_compressed_classic_and_enhanced_files_side_by_side(syntax, tmp_path):
    """One stack of both kinds, which spares a second decoder process."""
    whole = numbered((36, 32, 4))
    save(classic_series(whole, AXIAL, SeriesInstanceUID="1.2")[3:], tmp_path)
    write_enhanced(tmp_path / "rest.dcm", whole[:, :, :3], AXIAL, SeriesInstanceUID="1.2")
    for path in tmp_path.iterdir():
        compress(path, syntax)
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID == syntax
    np.testing.assert_array_equal(read(tmp_path).array, whole)


@pytest.mark.parametrize(
    "command",
    [("dcmconv", "+ti"), ("dcmconv", "+tb"), ("dcmconv", "+td"), ("dcmcjpeg", "+el"), ("dcmcjpls",)],
)
def test_signed_pixels_as_dcmtk_encodes_them(command, program, tmp_path):
    (tmp_path / "encoded").mkdir()
    for path in write_series(tmp_path / "plain", ARRAY - 100, AXIAL).iterdir():
        subprocess.run(
            [program(command[0]), *command[1:], path, tmp_path / "encoded" / path.name], check=True
        )
    np.testing.assert_array_equal(read(tmp_path / "encoded").array, ARRAY - 100)


def test_lossy_jpeg_of_8_bits_reads_as_dcmtk_decodes_it_and_of_12_is_refused(program, tmp_path):
    smooth = np.indices((36, 32, 3)).sum(axis=0) * 20
    for name, *command, source in (
        ("8", "dcmcjpeg", "+eb", write_series(tmp_path / "plain", smooth, AXIAL)),
        ("12", "dcmcjpeg", "+ee", tmp_path / "plain"),
        ("decoded", "dcmdjpeg", tmp_path / "8"),
    ):
        (tmp_path / name).mkdir()
        for path in source.iterdir():
            subprocess.run([program(command[0]), *command[1:], path, tmp_path / name / path.name], check=True)
    np.testing.assert_allclose(read(tmp_path / "8").array, read(tmp_path / "decoded").array, atol=1)
    assert "JPEG Extended" in refusal(tmp_path / "12")


def test_decoding_shared_between_processes_keeps_the_order(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "_PIXELS_PER_PROCESS", 1000)
    np.testing.assert_array_equal(read(compressed_series(tmp_path, uid.RLELossless)).array, ARRAY)


@pytest.mark.parametrize("syntax", [uid.MPEG2MPML, uid.HTJ2KLossless, uid.UID("1.2.3.4")])
def test_a_syntax_with_no_decoder_is_refused_by_name(syntax, tmp_path):
    for path in compressed_series(tmp_path, uid.RLELossless).iterdir():
        dataset = pydicom.dcmread(path)
        dataset.file_meta.TransferSyntaxUID = syntax
        pydicom.dcmwrite(path, dataset, implicit_vr=False, little_endian=True, force_encoding=True)
    assert f"no decoder for its transfer syntax, {syntax.name}" in refusal(tmp_path)


def test_a_garbled_transfer_syntax_is_refused_without_a_warning(tmp_path, recwarn):
    for path in compressed_series(tmp_path, uid.RLELossless).iterdir():
        path.write_bytes(path.read_bytes().replace(b"10008.1.2.5", b"10008.d.2.5"))
    assert "no decoder" in refusal(tmp_path)
    assert not recwarn.list


def test_a_truncated_compressed_file_is_named(tmp_path):
    path = compressed_series(tmp_path, uid.JPEGLSLossless) / "0002.dcm"
    path.write_bytes(path.read_bytes()[:-20])
    assert "0002.dcm: is cut short" in refusal(tmp_path)


@pytest.mark.parametrize("damage", [b"\xff\xc3\0\x0b\x63", b"\xff\xff\0\0\0"])
def test_a_frame_that_breaks_its_decoder_is_named_and_nothing_is_printed(damage, tmp_path, capfd):
    path = compressed_series(tmp_path, uid.JPEGLosslessSV1) / "0001.dcm"
    dataset = pydicom.dcmread(path)
    stream = next(generate_frames(dataset.PixelData))
    dataset.PixelData = encapsulate([stream.replace(b"\xff\xc3\0\x0b\x10", damage)])
    dataset.save_as(path)
    assert "0001.dcm: its JPEG Lossless" in refusal(tmp_path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("syntax", [None, uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.JPEGLosslessSV1])
def test_pixels_of_another_size_than_the_header_says_are_not_cropped_to_fit(syntax, tmp_path):
    folder = compressed_series(tmp_path, syntax) if syntax else write_series(tmp_path, ARRAY, AXIAL)
    for path in folder.iterdir():
        dataset = pydicom.dcmread(path)
        dataset.Rows = 20
        dataset.save_as(path)
    assert "not of the size that Rows and Columns give" in refusal(folder)


def test_each_slice_has_its_own_rescale(tmp_path):
    slices, image = classic_series(ARRAY, AXIAL), enhanced_image(ARRAY, AXIAL)
    for k, groups in enumerate(image.PerFrameFunctionalGroupsSequence):
        for holder in (slices[k], groups.PixelValueTransformationSequence[0]):
            holder.RescaleSlope, holder.RescaleIntercept = 1 + k / 2, -k
    for name, datasets in (("classic", slices), ("enhanced", [image])):
        save(datasets, tmp_path / name)
        np.testing.assert_array_equal(read(tmp_path / name).array, ARRAY * [1, 1.5, 2] - [0, 1, 2])


def test_monochrome1_is_turned_over(tmp_path):
    write_series(tmp_path, 4095 - ARRAY, AXIAL, PhotometricInterpretation="MONOCHROME1")
    np.testing.assert_array_equal(read(tmp_path).array, ARRAY)


def test_bits_above_those_stored_are_ignored(tmp_path):
    write_series(tmp_path, ARRAY + 0x4000, AXIAL, BitsStored=12, HighBit=11)
    np.testing.assert_array_equal(read(tmp_path).array, ARRAY)
