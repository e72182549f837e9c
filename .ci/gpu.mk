# GPU and Jetson checks, and those too long for `make test`. The Makefile includes this file, and sets PYTHON and TEST_ENV.
.PHONY: test-gpu test-fake-cuda check-cuda check-jetson check-precision check-variants check-adapt

ON_CUDA = $(PYTHON) -m pytest --device cuda
SANITIZE = compute-sanitizer --error-exitcode 1 --target-processes all

# Needs a GPU: the CPU's test bodies on CUDA, and again under compute-sanitizer.
test-gpu: $(TEST_ENV)
	$(PYTHON) -m evrt build-engine --sensor 346x260 --precision fp32
	$(ON_CUDA)
	$(SANITIZE) --tool memcheck $(ON_CUDA)
	$(SANITIZE) --tool synccheck $(ON_CUDA)

# The same bodies on the stand-ins in tests/fake_cuda, and then the tests of failures. Together they must run
# every line of the CUDA device's Python. This is not a GPU run.
COVERAGE = COVERAGE_FILE=build/coverage $(PYTHON) -m coverage
COVER = $(COVERAGE) run --include 'runtime/evrt/device/cuda/*,runtime/evrt/device/__init__.py,runtime/evrt/deploy/*'
test-fake-cuda: $(TEST_ENV)
	mkdir -p build
	$(COVER) -m pytest -q --device cuda -p fake_cuda
	$(COVER) --append -m pytest -q tests/device/test_cuda.py tests/deploy
	$(COVERAGE) report --show-missing --fail-under 100 --precision 2

# $(call compile-cuda,FOLDER,ARCHITECTURES) fails unless nvcc compiles and links the kernels for each of them,
# and the library passes the checks that need no driver.
define compile-cuda
	EVRT_CUDA_ARCHITECTURES="$(2)" cmake -S . -B $(1) -DEVRT_CUDA=ON | grep "CUDA library: .* for $(2)$$"
	cmake --build $(1) --target evrt_ops_cuda --parallel $$(nproc)
	EVRT_CUDA_LIBRARY=$(1)/libevrt_ops_cuda.so $(PYTHON) -m pytest -q tests/device/check_library.py
endef

check-cuda: $(TEST_ENV)
	$(call compile-cuda,build/cuda,75 87 89 90 110 120)

# JetPack 6 without a Jetson: its nvcc, and its Python on aarch64. Needs micromamba, and Debian's or Ubuntu's
# qemu-user and g++-aarch64-linux-gnu.
JETSON = $(CURDIR)/build/jetson
JETSON_TESTS = tests/test_ops.py tests/test_cmax.py tests/io/test_words.py tests/methods/test_ownership.py \
  tests/device/test_seam.py tests/device/test_cuda.py
CONDA = micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

$(JETSON)/cuda:
	$(CONDA) $@ cuda-nvcc-impl=12.6 cuda-cudart-static=12.6 cuda-version=12.6

$(JETSON)/python:
	$(CONDA) $@ --platform linux-aarch64 python=3.10

check-jetson: export CUDACXX = $(JETSON)/cuda/bin/nvcc
check-jetson: $(TEST_ENV) $(JETSON)/cuda $(JETSON)/python
	$(call compile-cuda,$(JETSON)/kernels,87)
	rm -rf $(JETSON)/wheel $(JETSON)/site
	CXX=aarch64-linux-gnu-g++ EVRT_CUDA=OFF _PYTHON_HOST_PLATFORM=linux-aarch64 CMAKE_GENERATOR="Unix Makefiles" \
	  $(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(JETSON)/wheel -Cbuild-dir=$(JETSON)/cpu \
	  -Ccmake.define.CMAKE_SYSTEM_NAME=Linux -Ccmake.define.CMAKE_SYSTEM_PROCESSOR=aarch64 .
	$(PYTHON) -m uv pip install --quiet --python $(PYTHON) --target $(JETSON)/site --python-version 3.10 \
	  --python-platform aarch64-manylinux_2_35 --only-binary :all: $(JETSON)/wheel/*.whl hypothesis pytest scipy
	PYTHONPATH=$(JETSON)/site qemu-aarch64 -cpu cortex-a76 -L /usr/aarch64-linux-gnu \
	  $(JETSON)/python/bin/python -m pytest -q $(JETSON_TESTS)

# What FP16 and INT8 cost the shipped model, and whether they drift over 5,000 windows, in ONNX Runtime.
check-precision: $(TEST_ENV)
	$(PYTHON) -m pytest -q -s tests/deploy/check_precision.py

# Every network of the family is exported, run and built with TensorRT-RTX; the paper's in all precisions.
check-variants: $(TEST_ENV)
	EVRT_ALL_VARIANTS=1 $(PYTHON) -m pytest -q tests/export/test_ownership_export.py -k variant

# What `evrt adapt` on one DOMEL recording gains on the other, with its labels and without.
check-adapt: $(TEST_ENV)
	$(PYTHON) -m pytest -q -s tests/export/check_adaptation.py
