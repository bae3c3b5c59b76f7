"""The checks that set a result's status."""
