"""How often liverflow's own processes look for garbage. A user's program keeps its own setting."""

import gc


def collect_garbage_rarely() -> None:
    """Imports and DICOM headers make hundreds of thousands of objects, and next to no cycles."""
    gc.set_threshold(50_000)
