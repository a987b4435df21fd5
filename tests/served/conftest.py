import logging
from contextlib import ExitStack

import pytest
from served.world import Events, World


@pytest.fixture
def world(tmp_path):
    with ExitStack() as stack:
        yield World(tmp_path, stack)


@pytest.fixture
def events(caplog):
    caplog.set_level(logging.INFO, "colonnade")
    log = logging.getLogger("colonnade.serve")
    log.addHandler(heard := Events())
    yield heard
    log.removeHandler(heard)
