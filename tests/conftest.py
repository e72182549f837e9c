import os
from pathlib import Path

import pytest
from hypothesis import settings

from evrt.device import open_device
from stand_in import BoxMethod

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", choices=["cpu", "cuda"], help="where the `device` tests run")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--device") == "cuda":
        items[:] = [item for item in items if "device" in item.fixturenames]


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["EVRT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def recordings():
    folder = Path(os.environ.get("EVRT_TEST_DATA", Path(__file__).parents[2] / "shared" / "recordings"))
    if not folder.is_dir():
        pytest.skip(f"no recordings in {folder}: set EVRT_TEST_DATA")
    return folder


@pytest.fixture
def device(request):
    device = open_device(request.config.getoption("--device"), precision="fp32")
    with device.active():
        yield device


@pytest.fixture
def fake_cuda(tmp_path, monkeypatch):
    """Stand-ins for PyCUDA, TensorRT and the CUDA library, and an empty engine cache."""
    from fake_cuda import installed

    monkeypatch.setenv("EVRT_ENGINES", str(tmp_path / "engines"))
    with installed() as fakes:
        yield fakes


@pytest.fixture
def box_method(monkeypatch):
    """Segmenters run the stand-in method, for tests of what lies around a method."""
    monkeypatch.setattr("evrt.segmenter.create_method", BoxMethod)
