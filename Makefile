PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: serve test test-postgresql lint familiarity pins

serve: $(VENV)/.runtime
	@exec $(BIN)/medalboard serve $(if $(PORT),--port $(PORT))

test: $(VENV)/.dev
	$(BIN)/pytest $(ARGS)

# The site's tests again, on a server that this starts. The rest need no database, start their own
# PostgreSQL, or assume SQLite: installing, upgrading, the defaults and the doctor's fixtures.
ON_POSTGRESQL := tests/webapp tests/browser tests/medalboard/client tests/deploy/test_https.py \
	$(patsubst %,tests/medalboard/test_%.py,commands prepare upstream_commands) \
	$(patsubst %,tests/system/test_%.py,monitoring quotas serve workers) tests/test_site_databases.py

test-postgresql: $(VENV)/.dev
	$(BIN)/python -m tests.on_postgresql $(or $(ARGS),$(ON_POSTGRESQL))

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

# Not part of `make test`, since torch is large.
familiarity: $(VENV)/.familiarity

# Needs uv. Existing pins stay unless pyproject.toml rules them out.
pins:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra cluster -c requirements.txt pyproject.toml -o requirements-cluster.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --extra kaggle --extra cluster -c requirements-cluster.txt pyproject.toml \
		-o requirements-dev.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra familiarity -c requirements-dev.txt pyproject.toml -o requirements-familiarity.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Medalboard needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: requirements.txt pyproject.toml | $(BIN)/pip
	@echo "Installing Medalboard into $(VENV), which takes a minute or two..."
	@$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.txt -e .
	@touch $@

$(VENV)/.dev: requirements-dev.txt $(VENV)/.runtime
	@echo "Installing the test tools into $(VENV)..."
	@$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	@touch $@

# As constraints, the pins bring CUDA's libraries only with a build of torch that needs them.
$(VENV)/.familiarity: requirements-familiarity.txt $(VENV)/.runtime
	@echo "Installing torch and transformers into $(VENV)..."
	@$(BIN)/pip install --quiet --disable-pip-version-check -c $< -e '.[familiarity]'
	@touch $@
