"""From what trackers publish to the fixes of each pair of objects, in one frame."""
