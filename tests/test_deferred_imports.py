"""What a command defers stays unloaded by scipy and nibabel, and still works for whoever needs it."""

import subprocess
import sys

PROGRAM = """
import sys
from liverflow import imports
imports.run_as_command()
imports.defer_unused()
imports.load_nibabel()
import numpy, scipy.ndimage
assert not {"numpy.f2py.crackfortran", "numpy.testing._private", "ssl"} & set(sys.modules)
numpy.testing.assert_equal(1, 1)
from urllib.request import pathname2url
assert pathname2url("a b") == "a%20b"
"""


def test_deferred_modules_load_only_on_first_use():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
