PYTHON ?= python3
VENV ?= .venv

.PHONY: benchmarks check docs generate headline test test-compat test-long test-pretrained

check: $(VENV)/.installed
	$(VENV)/bin/python -m jaxops check tan ceil isclose precision_compare ones_like

# The source is the whole repository: see docs/conf.py. A broken internal link is a warning.
docs: $(VENV)/.installed
	$(VENV)/bin/python -m pip install -q -e ".[docs]"
	$(VENV)/bin/python -m sphinx -q --fail-on-warning --fresh-env -c docs -d build/doctrees . build/docs
	@echo "The manual is at build/docs/index.html"

generate: $(VENV)/.installed
	$(VENV)/bin/python -m pip install -q -e ".[lint]"
	for script in fit exports manual catalogue; do $(VENV)/bin/python -m scripts.$$script || exit; done

# The newest JAX needs Python 3.12 or later, so this has an environment of its own.
NEWEST ?= $(shell PYENV_VERSION=$$(pyenv latest 3.12 2>/dev/null) python3.12 -c 'import sys; print(sys.executable)' 2>/dev/null || echo $(PYTHON))

headline: .venv-headline/.installed
	.venv-headline/bin/python -m benchmarks.suite headline unseen

.venv-headline/.installed: pyproject.toml
	$(NEWEST) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -e ".[benchmarks]"
	touch $@

RUN = $(VENV)/bin/python -m
AVX2 = XLA_FLAGS=--xla_cpu_max_isa=AVX2
SIZED = tan ceil isclose precision_compare ones_like

# The old figures go first, so that the manual never mixes two machines.
benchmarks: $(VENV)/.installed
	$(RUN) pip install -q -e ".[benchmarks,pretrained]"
	rm -f benchmarks/results.json
	$(RUN) benchmarks.suite headline unseen retired kernels --record
	for name in throughput axes linalg products random latency overheads compare; do $(RUN) benchmarks.$$name --record || exit; done
	$(RUN) benchmarks.faults held-out --record
	for power in 10 24; do $(RUN) benchmarks.throughput $(SIZED) --power $$power --rounds 3 --record || exit; done
ifneq ($(shell grep -sl avx512f /proc/cpuinfo),)
	$(AVX2) $(RUN) benchmarks.suite --record
	$(AVX2) $(RUN) benchmarks.throughput core --dtype float32 --dtype float64 --record
endif
	$(RUN) scripts.manual
	$(RUN) scripts.plot

PYTEST = $(RUN) pytest -q -n 2 --dist worksteal

test: $(VENV)/.installed
	$(PYTEST) -m "not long" --compiler=full
	$(PYTEST) -m "not long" --compiler=quick

test-long: $(VENV)/.installed
	$(PYTEST) -m long --compiler=full
	$(PYTEST) -m long --compiler=quick

# What reads jaxprs, defines primitives, follows jax.numpy or relies on how XLA compiles.
COMPAT = tests/core tests/jaxpr tests/precision tests/numpy tests/policy/test_targets.py \
	tests/kernels/fp tests/kernels/math/test_bounds.py \
	$(addprefix tests/ops/test_,composition.py lowering.py transformations.py values.py) \
	tests/tools --ignore tests/tools/compare --ignore tests/tools/golden

test-compat: $(VENV)/.installed
	$(PYTEST) -m "not long" $(COMPAT)

test-pretrained: $(VENV)/.installed
	$(VENV)/bin/python -m pip install -q -e ".[pretrained]"
	$(VENV)/bin/python -m pytest -q tests/pretrained

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q -e ".[test]"
	touch $@
