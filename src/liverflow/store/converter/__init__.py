"""The one place that knows the folders of releases 0.1.0 and 0.2.0, which have no history.

Such a folder is converted in memory when it is opened, so it may be read-only. Its first commit writes the
converted history along with the new revisions, all or none.
"""

from liverflow.store.converter.conversion import converted_history
from liverflow.store.converter.earlier import EarlierResult, leftover_files
from liverflow.store.converter.first_release import is_sealed
from liverflow.store.converter.trails import earlier_roots

__all__ = ["EarlierResult", "converted_history", "earlier_roots", "is_sealed", "leftover_files"]
