"""The stages, wired without ROS."""
