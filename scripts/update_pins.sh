#!/usr/bin/env bash
# Resolves requirements/pins.txt for Python 3.10 and later. Needs uv; takes its --upgrade flags.
set -euo pipefail
cd "$(dirname "$0")/.."

uv --config-file requirements/uv.toml pip compile --quiet --universal --python-version 3.10 \
    --no-annotate --custom-compile-command scripts/update_pins.sh \
    setup.py requirements/dev.txt requirements/ros-wheels.txt -o requirements/pins.txt "$@"
