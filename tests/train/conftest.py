import jax
import pytest
from launcher import Launcher


@pytest.fixture(scope="module", autouse=True)
def keep_quick_programs_too():
    """Each run makes new functions, so only the cache on disk can tell that a program is known."""
    before = jax.config.jax_persistent_cache_min_compile_time_secs
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    yield
    jax.config.update("jax_persistent_cache_min_compile_time_secs", before)


@pytest.fixture
def small_models(monkeypatch):
    from small_models import RESNETS, VITS, resnet, vit

    for layouts, small in ((resnet.LAYOUTS, RESNETS), (vit.LAYOUTS, VITS)):
        for name, layout in small.items():
            monkeypatch.setitem(layouts, name, layout)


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
