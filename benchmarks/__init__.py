"""Every figure in the manual is measured here. Each sub-package is named for what it measures."""
