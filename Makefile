PYTHON ?= python3
BIN := .venv/bin
# Put before each command that starts Ray, MLflow or a browser, such as a network sandbox.
SANDBOX ?=

.PHONY: setup demo test test-gpu-path test-cluster lint

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[body,s3,dev]"
	touch $@

demo: setup
	$(SANDBOX) $(BIN)/casa run demo

test: setup
	$(SANDBOX) $(BIN)/pytest

test-gpu-path: setup
	$(BIN)/pytest tests/gpu_path --ignore tests/gpu_path/test_interpreted.py
	TRITON_INTERPRET=1 $(BIN)/pytest tests/gpu_path/test_interpreted.py

test-cluster: setup
	$(SANDBOX) $(BIN)/pytest tests/cluster

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
