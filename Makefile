# Each target makes the virtual environment first, if it is missing or out of date.
PYTHON ?= python3
VENV ?= .venv
TESTS ?= tests
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist worksteal
export NO_GCE_CHECK := true

.PHONY: quickstart test test-all colab fuzz lint docs parity parity-record benchmark compilers

quickstart: $(VENV)/installed
	$(BIN)/python train/train.py --config configs/quickstart.yaml --workdir runs/quickstart

test: $(VENV)/installed
	$(PYTEST) -m 'not slow' $(TESTS)

test-all: $(VENV)/installed
	$(PYTEST) $(TESTS)

fuzz: $(VENV)/installed
	JAX_PLATFORMS=cpu $(BIN)/python tests/fuzzing.py $(FUZZ)

# Each of Colab's runtimes gets a new environment, with Colab's Python: make PYTHON=python3.13
colab: colab-gpu colab-tpu

colab-%:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info[:2] == (3, 13) else "Colab has Python 3.13: try make PYTHON=python3.13")'
	$(PYTHON) -m venv --clear $(VENV)-$@
	$(VENV)-$@/bin/python -m pip install --quiet -r scripts/colab/$*.txt
	PYTHONPATH=scripts $(VENV)-$@/bin/python scripts/colab/run.py

# mypy knows nothing of setuptools' package-dir, so it gets a copy in the wheel's layout.
lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R jaxaug build/typed/ && cp -R train build/typed/jaxaug/
	cd build/typed && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache jaxaug

docs: $(VENV)/installed
	$(BIN)/python -m mkdocs build --strict

parity: $(VENV)/peers
	PYTHONPATH=tests/parity $(BIN)/python -m pytest -q -n 2 tests/parity/test_*.py

parity-record: $(VENV)/peers
	PYTHONPATH=tests $(BIN)/python tests/parity/record.py
	PYTHONPATH=tests $(BIN)/python tests/parity/record_recipes.py
	PYTHONPATH=tests $(BIN)/python tests/parity/record_vit.py

benchmark: $(VENV)/installed
	$(BIN)/python benchmarks/report.py

# Each compiler has an environment of its own, which needs Python 3.12: make PYTHON=python3.12
compilers: compilers-h100 compilers-v5e

compilers-%: $(VENV)-%/installed
	$(VENV)-$*/bin/python benchmarks/compilers.py $*

.PRECIOUS: $(VENV)-%/installed
$(VENV)-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -e . 'jax[$(if $(filter v5e,$*),tpu,cuda13)]==0.12.1'
	touch $@

$(VENV)/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "jaxaug needs Python 3.11 or newer: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e '.[dev]'
	touch $@

$(VENV)/peers: $(VENV)/installed
	$(INSTALL) -e '.[dev,peers]'
	touch $@
