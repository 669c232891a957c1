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

.PHONY: test lint pytest demo setup
.NOTPARALLEL:

test: lint pytest

lint: setup
	$(ENV) ruff check .
	$(ENV) ruff format --check .
	$(ENV) mypy action_recognition $(wildcard launch/*.py)

pytest: setup
	$(ENV) python -m pytest -rsfE $(PYTEST_ARGS)

demo: setup
	$(ENV) ROS_DOMAIN_ID=$$((215 + RANDOM % 18)) action-recognition demo

setup:
	@scripts/setup.sh
