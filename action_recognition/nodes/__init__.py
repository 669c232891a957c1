"""The ROS 2 shell. Nothing outside this folder imports rclpy."""
