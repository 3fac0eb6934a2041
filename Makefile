# `make demo` and `make test` set up their own environment in .venv.
PYTHON ?= python3
BIN := .venv/bin
SHELL := bash
.SHELLFLAGS := -o pipefail -c
.DELETE_ON_ERROR:
.PHONY: demo test lint gpu generated

demo: .venv/.installed
	$(BIN)/python examples/demo_inputs.py demo
	$(BIN)/facetool detect demo/photos | $(BIN)/facetool draw -o demo/faces | $(BIN)/facetool align-aam \
	  | $(BIN)/facetool crop -o demo/crops | $(BIN)/facetool draw -o demo/landmarks > demo/faces.jsonl
	$(BIN)/facetool snake demo/faces.jsonl --init face | $(BIN)/facetool draw -o demo/contours > /dev/null
	$(BIN)/facetool matte demo/faces.jsonl -o demo/cutouts > /dev/null
	$(BIN)/facetool track demo/photos/collins.png -o demo/collins.npz --mesh demo/collins.glb \
	  | $(BIN)/facetool draw -o demo/3d > /dev/null
	$(BIN)/facetool reenact --source demo/talk.csv --target demo/photos/hopper.png -o demo/driver.mp4 > /dev/null
	$(BIN)/facetool reenact --source demo/driver.mp4 --target demo/collins.npz -o demo/reenacted.mp4 > /dev/null
	@echo "The results are in demo/."

test: .venv/.installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadgroup

generated: .venv/.installed
	rm -rf man
	$(BIN)/facetool man -o man
	$(BIN)/facetool completions bash > completions/facetool.bash
	$(BIN)/facetool completions zsh > completions/_facetool
	$(BIN)/facetool completions fish > completions/facetool.fish

# This uses the Python at hand, since a GPU machine may have no way to install anything.
gpu:
	PYTHONPATH=$(CURDIR) $(PYTHON) -m pytest -q -m gpu tests/test_gpu.py
	PYTHONPATH=$(CURDIR) $(PYTHON) benchmarks/gpu.py

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
