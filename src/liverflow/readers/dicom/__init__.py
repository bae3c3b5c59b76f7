"""DICOM: files -> headers -> frames -> stacks -> voxels. Import this package before pydicom."""

import sys
from contextlib import suppress
from importlib import import_module

# pydicom imports gdcm, which tries Python 2's `dl` and `DLFCN` modules and fails on any folder of either
# name on the module path. A None in `sys.modules` makes such an import fail in the way that gdcm expects.
_absent = ("dl", "DLFCN")
_hidden = {name: sys.modules[name] for name in _absent if name in sys.modules}
sys.modules.update(dict.fromkeys(_absent))  # type: ignore[arg-type]
try:
    with suppress(ImportError):
        import_module("gdcm")
finally:
    for _name in _absent:
        del sys.modules[_name]
    sys.modules.update(_hidden)
