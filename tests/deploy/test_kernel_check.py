"""The first-use check of the CUDA kernels, against stand-ins with a fault put in. Nothing runs on a GPU."""

import pytest

from evrt.device import CudaDevice, open_device
from evrt.errors import EvrtError, EvrtWarning, MissingError


def test_sound_kernels_are_checked_once_for_each_gpu(fake_cuda):
    fake_cuda.check_kernels = True
    device = open_device("cuda")
    launches = fake_cuda.kernels.launches
    assert launches > 10 and device.rehearsal is None and not fake_cuda.tensorrt.builds
    open_device("cuda")
    assert fake_cuda.kernels.launches == launches
    device.gpu.name = "Another sm_89"
    open_device("cuda")
    assert fake_cuda.kernels.launches == 2 * launches


@pytest.mark.parametrize(
    ("idle", "wrong"),
    [("fit_step", "their network inputs"), ("label_events", "their labels"), ("report", "")],
)
def test_a_kernel_that_silently_does_nothing_is_caught(fake_cuda, monkeypatch, idle, wrong):
    fake_cuda.check_kernels, kernel = True, CudaDevice.kernel
    monkeypatch.setattr(
        CudaDevice,
        "kernel",
        lambda self, name, *rest, **more: (
            (lambda: None) if name == idle else kernel(self, name, *rest, **more)
        ),
    )
    with pytest.raises(MissingError, match=f"kernels are wrong on the Stand-in sm_87: {wrong}"):
        open_device("cuda")
    with pytest.warns(EvrtWarning, match="Running on the CPU.*kernels are wrong"):
        assert open_device("auto").name == "cpu"


def test_a_kernel_that_fails_makes_the_gpu_unusable(fake_cuda, monkeypatch):
    def refuse(self, *arguments, **more):
        raise EvrtError("The kernel failed with CUDA error 700.\nRun `evrt doctor`.")

    fake_cuda.check_kernels = True
    monkeypatch.setattr(CudaDevice, "kernel", refuse)
    with pytest.raises(MissingError, match=r"wrong on the Stand-in sm_87: The kernel failed .* 700\.\nUse"):
        open_device("cuda")
