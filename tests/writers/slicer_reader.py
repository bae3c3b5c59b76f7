"""Run by the Python that has slicer-core: reads a `.seg.nrrd` as 3D Slicer does, and saves it again.

It prints each segment's name, voxel count and centre in RAS millimetres, as JSON.
"""

import json
import sys

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

source, copy = sys.argv[1:]
scene = slicer.vtkMRMLScene()
node, storage = slicer.vtkMRMLSegmentationNode(), slicer.vtkMRMLSegmentationStorageNode()
scene.AddNode(node)
scene.AddNode(storage)
storage.SetFileName(source)
assert storage.ReadData(node)

segments, segmentation = [], node.GetSegmentation()
for segment in map(segmentation.GetNthSegment, range(segmentation.GetNumberOfSegments())):
    image, matrix = segment.GetRepresentation("Binary labelmap"), vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    values = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions(), order="F")
    indices = np.argwhere(values == segment.GetLabelValue()) + image.GetExtent()[::2]
    segments.append([segment.GetName(), len(indices), matrix.MultiplyPoint([*indices.mean(axis=0), 1])[:3]])
print(json.dumps(segments))

storage.SetFileName(copy)
assert storage.WriteData(node)
