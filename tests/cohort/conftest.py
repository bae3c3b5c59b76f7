from tests.batches import add_scan, batch, out, phantoms, root, runner  # noqa: F401
