# `make test` and `make demo` do their own set-up. Options:
#   ROS=system|wheels|none   where ROS 2 comes from; by default the first that is available
#   PYTHON=python3.12        the interpreter for a new environment
#   PYTEST_ARGS="test/qtc"   narrows the tests

SHELL := bash
ENV := source scripts/env.sh &&

# ROS traffic stays on this machine. The tests reserve a domain below 102; the demo takes one
# from the other range that is clear of Linux's ephemeral ports.
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
unexport ROS_STATIC_PEERS ROS_DISCOVERY_SERVER

.PHONY: test lint pytest demo setup benchmark check-pip check-colcon check-kilted
.NOTPARALLEL:

test: lint pytest

lint: setup
	$(ENV) ruff check .
	$(ENV) ruff format --check .
	$(ENV) lint-imports --no-cache --no-logo
	$(ENV) mypy action_recognition $(wildcard launch/*.py)

pytest: setup
	$(ENV) python -m pytest -rsfE --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

demo: setup
	$(ENV) ROS_DOMAIN_ID=$$((215 + RANDOM % 18)) action-recognition demo

setup:
	@scripts/setup.sh

# Hours in all. One part: make benchmark PARTS="speed.py steps"
PARTS ?= all
BENCHMARK := $(ENV) ROS_DOMAIN_ID=$$((215 + RANDOM % 18)) OPENBLAS_NUM_THREADS=1 \
	PYTHONPATH=test:$$PYTHONPATH python

benchmark: setup
ifeq ($(PARTS),all)
	for part in continuous accuracy peers words papers speed bags live; do \
		$(MAKE) --no-print-directory benchmark PARTS=$$part.py || exit; done
else ifeq ($(PARTS),peers.py)
	$(or $(PYTHON),python3) -m venv .venv-peers && touch .venv-peers/COLCON_IGNORE
	.venv-peers/bin/pip install --quiet -r benchmarks/peers.txt
	PYTHONPATH=. .venv-peers/bin/python benchmarks/peers.py
else
	$(BENCHMARK) benchmarks/$(PARTS)
endif

check-pip:
	scripts/check_pip.sh

check-colcon: setup
	scripts/check_colcon.sh

check-kilted:
	scripts/check_colcon.sh kilted
