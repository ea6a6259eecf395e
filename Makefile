PYTHON ?= python3
VENV ?= .venv

.PHONY: check test

check: $(VENV)/.installed
	$(VENV)/bin/python -m jaxops check

test: $(VENV)/.installed
	$(VENV)/bin/python -m pytest -q -n 2 --dist worksteal

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q -e ".[test]"
	touch $@
