import pytest
from launcher import Launcher


@pytest.fixture(scope="session")
def launcher():
    started = Launcher()
    yield started
    started.close()


@pytest.fixture
def launch(launcher):
    """Starts `train/train.py` as a process, which does not outlive the test."""
    yield launcher
    launcher.kill_all()
