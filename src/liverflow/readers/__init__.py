"""From files, folders, zips and other libraries' images to a `Volume`."""

from liverflow.readers.images.formats import image_stem, is_image_file, is_picture
from liverflow.readers.scans import find_studies, list_stacks, read, read_ahead, read_image
from liverflow.readers.stack import Stack, Study, choose

__all__ = [
    "Stack",
    "Study",
    "choose",
    "find_studies",
    "image_stem",
    "is_image_file",
    "is_picture",
    "list_stacks",
    "read",
    "read_ahead",
    "read_image",
]
