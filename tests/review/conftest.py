"""The real server on a free port of this machine, over batches of small phantoms."""

from contextlib import ExitStack
from threading import Thread

import numpy as np
import pytest
from scipy import ndimage

from liverflow.review.server import Server
from tests.batches import add_scan, batch, out, phantoms, root, runner  # noqa: F401
from tests.review.client import Client
from tests.review.pages import browser, cohort  # noqa: F401


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(directory, **options):
            server = Server.of(directory, 0)
            engine = stack.enter_context(server.engine(reviewer="Dr Who", **options))
            thread = Thread(target=engine.run, args=[[server.listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, engine, "should_exit", True)
            client = Client(server.listener.getsockname()[1], server.token)
            client.server = server
            return client

        yield start


@pytest.fixture
def deepest():
    """The voxel of a mask that lies furthest inside it."""

    def find(mask, spacing_mm):
        return np.array(
            np.unravel_index(ndimage.distance_transform_edt(mask, spacing_mm).argmax(), mask.shape)
        )

    return find
