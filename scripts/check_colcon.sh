#!/usr/bin/env bash
# Builds the last commit in a colcon workspace, tests it, and runs it from the install space.
# It uses what `make setup` made or, given a distribution's name, that one's wheels.
set -eo pipefail
source "$(dirname "$0")/layout.sh"
workspace=$(mktemp -d)
trap 'rm -rf "$workspace"' EXIT
cd "$workspace"

if [[ -n ${1:-} ]]; then
    _ar_ros=wheels _ar_venv=$workspace/environment
    unset PYTHONPATH AMENT_PREFIX_PATH CMAKE_PREFIX_PATH
    "$_ar_python" -m venv "$_ar_venv"
    touch "$_ar_venv/COLCON_IGNORE"
fi
_ar_activate
git clone --quiet "$_ar_root" src/action_recognition
if [[ -n ${1:-} ]]; then
    # After Jazzy, the generators need ament_cmake_ros_core and no python_cmake_module.
    sed "s/python-cmake-module/ament-cmake-ros-core/; s/jazzy/$1/" \
        "$_ar_root/requirements/ros-wheels.txt" >wheels.txt
    echo ros-domain-coordinator >>wheels.txt  # for the tests; only Jazzy brings it along
    pip install --quiet -r wheels.txt -r "$_ar_root/requirements/dev.txt" "git+file://$_ar_root"
    pip uninstall --quiet --yes action_recognition  # only its dependencies are wanted
    python "$_ar_root/scripts/relocate_wheels.py"
fi

python -m colcon build --event-handlers desktop_notification- \
    --cmake-args -DPython3_EXECUTABLE="$(command -v python)"
source install/local_setup.bash
python -c 'import action_recognition.nodes as n, os; assert n.__file__.startswith(os.getcwd())'
ROS_DOMAIN_ID=$((215 + RANDOM % 18)) action-recognition demo --speed 0 2>&1 | tee demo.log | tail -n 1
grep -q 'on six ROS nodes' demo.log && grep -q 'Recognized 4 of 4' demo.log || exit 1
python -m colcon test --event-handlers desktop_notification- console_cohesion+ --return-code-on-test-failure
