"""The files that bags are made of. Only `parts` and `folders` import without rosbags."""
