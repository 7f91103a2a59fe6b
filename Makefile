PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-long lint setup gpu-check

run: setup
	$(BIN)/upturn run

# The tests start hundreds of processes, and where PYTHONDONTWRITEBYTECODE is set each would compile upturn again.
test test-long: setup
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m "$(if $(filter test,$@),not )long"

# Needs a GPU. It installs vLLM first, unless UPTURN_TEST_VLLM names a vllm program.
gpu-check: setup
	@$(BIN)/python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "PyTorch finds no GPU")'
	test -n "$$UPTURN_TEST_VLLM" || $(BIN)/upturn vllm install
	UPTURN_TEST_DEVICE=cuda UPTURN_TEST_VLLM="$${UPTURN_TEST_VLLM:-$${XDG_CACHE_HOME:-$$HOME/.cache}/upturn/vllm/bin/vllm}" \
		$(BIN)/python -m pytest -m gpu -k "not fake" --durations 0

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=. $(BIN)/lint-imports --no-cache

setup: .venv/installed
	@command -v git >/dev/null || { echo "git is missing; DVC needs it" >&2; exit 1; }
	@command -v cc >/dev/null || echo "cc (a C compiler) is missing; training on a CPU takes two to three times as long" >&2
	@command -v bwrap >/dev/null || echo "bwrap (bubblewrap) is missing; model-written code cannot be run" >&2
	@for program in chromium strace ip unshare pg_config; do \
		command -v $$program >/dev/null || echo "$$program is missing; the tests that need it are skipped" >&2; done

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("upturn needs Python 3.11 or later: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
