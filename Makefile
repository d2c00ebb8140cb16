# The package runs on Python 3.14 and later. Its tests need 3.14, because colour-science has no later build.
# Set PYTHON to use a specific interpreter.
CANDIDATES := $(or $(PYTHON),python3.14 python3 python3.15 python)

# The first of the interpreters $(2) whose version satisfies the comparison $(1). The second attempt is from /,
# where pyenv does not apply .python-version.
find_python = $(shell for directory in . /; do for python in $(2); do \
	(cd $$directory && $$python -c 'import sys; assert sys.version_info[:2] $(1); print(sys.executable)') \
	2>/dev/null && exit; done; done)

# $(1) is the directory, $(2) the version comparison, and $(3) its description.
define create_venv
	$(if $(call find_python,$(2),$(CANDIDATES)),,$(error $(3) was not found: install it, or set PYTHON to its path))
	"$(call find_python,$(2),$(CANDIDATES))" -m venv $(1)
endef

# An existing .venv with an unsuitable version is left alone, and .venv-3.14 is used instead.
select_venv = $(if $(wildcard .venv/bin/python),$(if $(call find_python,$(1),.venv/bin/python),.venv,.venv-3.14),.venv)
VENV := $(call select_venv,>= (3, 14))
DEV_VENV := $(call select_venv,== (3, 14))
BIN := $(VENV)/bin
DEV_BIN := $(DEV_VENV)/bin

.PHONY: demo install test lint benchmark docs weights

demo: install
	$(BIN)/gmlut demo

install: $(VENV)/installed

# Each test process gets one thread, because idle OpenMP and BLAS threads spin and slow the other process.
test: $(DEV_VENV)/installed-dev
	OMP_NUM_THREADS=1 $(DEV_BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(DEV_VENV)/installed-dev
	$(DEV_BIN)/ruff check .
	$(DEV_BIN)/ruff format --check .
	$(DEV_BIN)/mypy

benchmark: $(DEV_VENV)/installed-dev
	$(DEV_BIN)/python benchmarks/run.py

docs: install
	$(BIN)/python docs/generate_api.py > docs/api.md

# Retrains the shipped weights. docs/model-card.md describes the content of SOURCES.
# Training uses one thread, so that the weights do not depend on the number of CPUs.
SOURCES ?= sources
WORK ?= build/weights
BUILD_PAIRS := $(BIN)/gmdata build --long-side 512 --out "$(WORK)/pairs"
BUILD_MIXED_PAIRS := $(BIN)/gmdata build --long-side 256 --page-percent 6 --out "$(WORK)/mixed-pairs"
TRAIN := OMP_NUM_THREADS=1 $(BIN)/gmlut train
weights: install
	$(BUILD_PAIRS) "$(SOURCES)/scenes" --groups "$(SOURCES)/scenes/SOURCES.csv" --variants 20
	$(BUILD_PAIRS) "$(SOURCES)/graded" --split train --variants 32
	$(BUILD_PAIRS) "$(SOURCES)/phones" --split train --variants 13
	$(TRAIN) "$(WORK)/pairs" --out "$(WORK)/run" --model gmlut-plus --steps 700 --batch 32 --seed 2
	$(BUILD_MIXED_PAIRS) "$(SOURCES)/scenes" --groups "$(SOURCES)/scenes/SOURCES.csv" --variants 10 --phone-percent 35
	$(BUILD_MIXED_PAIRS) "$(SOURCES)/graded" --split train --variants 16 --phone-percent 10 --portrait-percent 30
	$(BUILD_MIXED_PAIRS) "$(SOURCES)/phones" "$(SOURCES)/more-phones" --split train --variants 5 --phone-percent 35
	$(BIN)/python recipes/add_conditioning.py "$(WORK)/run" "$(WORK)/initial.safetensors"
	$(TRAIN) "$(WORK)/mixed-pairs" --out "$(WORK)/conditioned-run" \
		--weights "$(WORK)/initial.safetensors" --config recipes/conditioned.toml
	cp "$(WORK)/conditioned-run/weights.safetensors" gmlut/gmlut-plus.safetensors

$(VENV)/installed: setup.cfg
	$(if $(wildcard $(BIN)/python),,$(call create_venv,$(VENV),>= (3, 14),Python 3.14 or later))
	$(BIN)/pip install --quiet --editable .
	touch $@

$(DEV_VENV)/installed-dev: setup.cfg
	$(if $(wildcard $(DEV_BIN)/python),,$(call create_venv,$(DEV_VENV),== (3, 14),Python 3.14))
	$(DEV_BIN)/pip install --quiet --editable ".[dev]"
	touch $@ $(DEV_VENV)/installed
