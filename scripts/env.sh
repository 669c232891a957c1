# After `make setup`, `source scripts/env.sh` in bash gives the commands, nodes and messages.

source "$(dirname "${BASH_SOURCE[0]}")/layout.sh" || return

if [[ ! -e $_ar_venv/install_requirements.stamp ]]; then
    echo "Nothing is set up in $_ar_venv yet: run 'make setup' in $_ar_root." >&2
    return 1
fi

_ar_activate
if [[ $_ar_ros == none ]]; then
    unset PYTHONPATH  # It may lead to a sourced ROS 2.
else
    source "$_ar_venv/colcon/install/local_setup.bash" || return
fi
export ACTION_RECOGNITION_ROS=$_ar_ros  # Tells the tests whether ROS has to work.

unset _ar_root _ar_python _ar_ros _ar_venv _ar_activate
