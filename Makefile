# `make demo` and `make test` set up all that they need in $(VENV), from Python 3.10+ and a C++17 compiler.
.PHONY: demo test lint
VENV ?= .venv
PYTHON = $(VENV)/bin/python
INSTALL = $(PYTHON) -m uv pip install --quiet --python $(PYTHON) --reinstall-package evrt --editable
BUILT_FROM = pyproject.toml CMakeLists.txt $(shell find kernels -type f)
RUN_ENV = $(VENV)/run-ready
TEST_ENV = $(VENV)/test-ready
# TensorRT-RTX builds engines without a GPU, and exists only for x86-64.
TEST_EXTRAS = export,io,test$(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),$(comma)rtx)
comma = ,

demo: $(RUN_ENV)
	$(PYTHON) -m evrt demo

test: $(TEST_ENV)
	$(PYTHON) -m pytest -q $(TESTS)

lint: $(TEST_ENV)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

$(VENV)/installer-ready:
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet uv
	touch $@

$(RUN_ENV): $(VENV)/installer-ready $(BUILT_FROM)
	$(INSTALL) .
	touch $@

$(TEST_ENV): $(VENV)/installer-ready $(BUILT_FROM)
	$(INSTALL) '.[$(TEST_EXTRAS)]'
	touch $@ $(RUN_ENV)

include .ci/gpu.mk
