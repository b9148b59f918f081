PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench stacks

demo: .venv/.ready
	$(BIN)/stackmend build examples/demo/requirements.txt --env build/demo/env --lock build/demo/stackmend.lock --upgrade

test: .venv/.ready
	$(BIN)/pytest -n 2

lint: .venv/.ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable . --group dev
	$(BIN)/python -m compileall -q src
	touch $@
