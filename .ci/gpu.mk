# GPU and Jetson checks. The Makefile includes this file, and sets PYTHON and TEST_ENV.
.PHONY: test-gpu test-fake-cuda check-cuda check-jetson check-precision

ON_CUDA = $(PYTHON) -m pytest --device cuda
SANITIZE = compute-sanitizer --error-exitcode 1 --target-processes all

# Needs a GPU: the CPU's test bodies on CUDA, and again under compute-sanitizer.
test-gpu: $(TEST_ENV)
	$(PYTHON) -m evrt build-engine --sensor 346x260 --precision fp32
	$(ON_CUDA)
	$(SANITIZE) --tool memcheck $(ON_CUDA)
	$(SANITIZE) --tool synccheck $(ON_CUDA)

# The same bodies on the stand-ins in tests/fake_cuda. This is not a GPU run.
test-fake-cuda: $(TEST_ENV)
	$(ON_CUDA) -p fake_cuda

# $(call compile-cuda,FOLDER,ARCHITECTURES) fails unless nvcc compiles and links the kernels for each of them.
define compile-cuda
	EVRT_CUDA_ARCHITECTURES="$(2)" cmake -S . -B $(1) -DEVRT_CUDA=ON | grep "CUDA library: .* for $(2)$$"
	cmake --build $(1) --target evrt_ops_cuda --parallel $$(nproc)
endef

check-cuda:
	$(call compile-cuda,build/cuda,75 87 89 90 110 120)

# JetPack 6 without a Jetson: its nvcc, and its Python on aarch64. Needs micromamba, and Debian's or Ubuntu's
# qemu-user and g++-aarch64-linux-gnu.
JETSON = $(CURDIR)/build/jetson
JETSON_TESTS = tests/test_ops.py tests/test_cmax.py tests/io tests/methods/test_ownership.py tests/device
CONDA = micromamba create --yes --quiet --channel conda-forge --prefix

$(JETSON)/cuda:
	$(CONDA) $@ cuda-nvcc-impl=12.6 cuda-cudart-static=12.6 cuda-version=12.6

$(JETSON)/python:
	$(CONDA) $@ --platform linux-aarch64 python=3.10

check-jetson: export CUDACXX = $(JETSON)/cuda/bin/nvcc
check-jetson: $(TEST_ENV) $(JETSON)/cuda $(JETSON)/python
	$(call compile-cuda,$(JETSON)/kernels,87)
	rm -rf $(JETSON)/wheel $(JETSON)/site
	CXX=aarch64-linux-gnu-g++ EVRT_CUDA=OFF _PYTHON_HOST_PLATFORM=linux-aarch64 \
	  $(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(JETSON)/wheel -Cbuild-dir=$(JETSON)/cpu \
	  -Ccmake.define.CMAKE_SYSTEM_NAME=Linux -Ccmake.define.CMAKE_SYSTEM_PROCESSOR=aarch64 .
	$(PYTHON) -m pip install --quiet --no-compile --target $(JETSON)/site --python-version 3.10 --only-binary :all: \
	  $(foreach tag,linux manylinux2014 manylinux_2_27 manylinux_2_28,--platform $(tag)_aarch64) \
	  $(JETSON)/wheel/*.whl exceptiongroup hypothesis pytest scipy tomli
	PYTHONPATH=$(JETSON)/site qemu-aarch64 -cpu cortex-a76 -L /usr/aarch64-linux-gnu \
	  $(JETSON)/python/bin/python -m pytest -q $(JETSON_TESTS)

# What FP16 and INT8 cost the shipped model, and whether they drift over 5,000 windows, in ONNX Runtime.
check-precision: $(TEST_ENV)
	EVRT_DRIFT_WINDOWS=5000 $(PYTHON) -m pytest -q -s tests/deploy/test_accuracy.py
