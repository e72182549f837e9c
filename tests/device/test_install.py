"""Under EVRT_CUDA=AUTO a bad nvcc costs only the CUDA library. Under ON it stops the install."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
@pytest.mark.parametrize("mode", ["AUTO", "ON"])
@pytest.mark.parametrize(
    "script", ["exit 1", '[ "$1" = --list-gpu-code ] && echo sm_80 sm_87'], ids=["dead", "half"]
)
def test_a_broken_nvcc(tmp_path, mode, script):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text(f"#!/bin/sh\n{script}\n")
    nvcc.chmod(0o755)
    module = Path(__file__).parents[2] / "kernels" / "cuda" / "cuda.cmake"
    (tmp_path / "CMakeLists.txt").write_text(
        f'cmake_minimum_required(VERSION 3.22)\nproject(probe NONE)\ninclude("{module}")\n'
    )
    install = (
        f"cmake -B build -DEVRT_CUDA={mode} && cmake --build build && cmake --install build --prefix out"
    )
    environment = {**os.environ, "CUDACXX": str(nvcc)}
    result = subprocess.run(install, shell=True, cwd=tmp_path, env=environment, capture_output=True)
    assert (result.returncode == 0) == (mode == "AUTO"), result.stderr
    assert not list(tmp_path.rglob("*.so"))
