PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

ifneq ($(shell $(PYTHON) -c 'import sys; print(sys.version_info >= (3, 11))' 2>/dev/null),True)
$(error kernelgate needs Python 3.11 or newer and '$(PYTHON)' is not one; name one with PYTHON=python3.11)
endif
ifeq ($(shell command -v git),)
$(error kernelgate needs git, and there is none on PATH)
endif
ifneq ($(filter demo test,$(or $(MAKECMDGOALS),demo)),)
ifeq ($(shell command -v $(firstword $(CXX))),)
$(error The example plugin needs a C++ compiler and there is no '$(CXX)'; install g++ or name one with CXX=clang++)
endif
endif

# The tests start many interpreters, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench

demo: $(VENV)/.demo-installed
	@cd examples && exec "$(abspath $(BIN))/python" -m demo $(ARGS)

test: $(VENV)/.dev-installed
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(VENV)/.dev-installed
	@PYTHONPATH=examples $(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo-installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing kernelgate and Paddle into $(VENV)"
	@$(INSTALL) --editable '.[paddle]'
	@touch $@

$(VENV)/.dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing kernelgate, the four frameworks and the test tools into $(VENV)"
	@$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.demo-installed
