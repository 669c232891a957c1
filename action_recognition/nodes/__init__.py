"""The ROS 2 shell around the stages: the only place that imports rclpy."""

import os

# NumPy reads these as it loads. A node's matrices are small, and it shares the robot's cores.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")
