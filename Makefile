PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEV_INSTALLED := .venv/.dev-installed
PEERS_INSTALLED := .venv-peers/.installed

.PHONY: train test lint pytest format stock picture bench

train: $(INSTALLED)
	$(BIN)/transformer-cli train

# mypy keeps only one core busy, so the tests do not wait for it.
test: $(DEV_INSTALLED)
	$(MAKE) --no-print-directory --jobs 2 --keep-going lint pytest

lint: $(DEV_INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

pytest: $(DEV_INSTALLED)
	$(BIN)/python -m compileall -q transformer_cli # many tests start a process of their own
	$(BIN)/pytest --numprocesses 2 --dist worksteal

format: $(DEV_INSTALLED)
	$(BIN)/ruff check --fix --exit-zero .
	$(BIN)/ruff format .

# Records the files of model/ as the released ones. Run it only for a change that is to be released.
stock: $(INSTALLED)
	$(BIN)/python -m transformer_cli.provenance.edits

picture: $(INSTALLED)
	$(BIN)/python scripts/make_picture.py docs/picture.svg

bench: $(DEV_INSTALLED) $(PEERS_INSTALLED)
	for name in multi30k g2p inflection scan; do $(BIN)/transformer-cli fetch $$name || exit; done
	$(BIN)/python benchmarks/run.py $(ONLY)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(DEV_INSTALLED): $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(PEERS_INSTALLED): pyproject.toml constraints.txt benchmarks/peers.txt benchmarks/peers-bare.txt
	test -x .venv-peers/bin/pip || $(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --constraint constraints.txt --editable . -r benchmarks/peers.txt
	.venv-peers/bin/pip install --quiet --no-deps --ignore-requires-python -r benchmarks/peers-bare.txt
	touch $@
