"""Encoding a dataset's pixels in each compressed transfer syntax."""

from io import BytesIO

import gdcm
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate


def compress(path, syntax):
    """Rewrite a file in `syntax`."""
    dataset = pydicom.dcmread(path)
    if syntax == uid.JPEGLosslessSV1:
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        del writer  # closes the file
        # gdcm also rewrites the geometry, so only its pixels are kept.
        _set_fragments(dataset, pydicom.dcmread(path).PixelData, syntax)
    elif syntax == uid.JPEG2000Lossless:
        frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
        _set_fragments(dataset, encapsulate([_jpeg_2000(frame) for frame in frames]), syntax)
    else:
        dataset.compress(syntax, generate_instance_uid=False)
    dataset.save_as(path)


def _jpeg_2000(frame):
    Image.fromarray(frame).save(stream := BytesIO(), "JPEG2000", no_jp2=True)
    return stream.getvalue()


def _set_fragments(dataset, fragments, syntax):
    dataset.add_new("PixelData", "OB", fragments)
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = syntax
