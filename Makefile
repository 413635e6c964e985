PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check benchmark

demo: .venv/installed
	@$(BIN)/queuewhy demo

# The tests start many processes. Where Python may write no bytecode, each would compile the sources anew.
# Many wait for a server, so four workers suit two cores too. A file stays with one, and starts its servers once.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q cli events explain projector rules service
	$(BIN)/pytest -q --numprocesses 4 --dist loadfile

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

benchmark: .venv/installed-dev
	$(BIN)/python benchmarks/run.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
