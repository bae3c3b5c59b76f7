from tests.batches import _predictions, add_scan, batch, network_runs_once, out, phantoms, root, runner  # noqa: F401
