"""Points the ROS wheels' CMake files at this Python, in place of the one that built them."""

import re
import sys
import sysconfig
from pathlib import Path

import numpy as np

BUILDER = r"/opt/python/cp\d+-cp\d+"
INCLUDE_FOLDERS = {
    rf"{BUILDER}/include/python[\d.]+": sysconfig.get_path("include"),
    rf"{BUILDER}/lib/python[\d.]+/site-packages/numpy/_?core/include": np.get_include(),
}

for path in Path(sys.prefix, "share").rglob("*.cmake"):
    text = original = path.read_text(encoding="utf-8")
    for theirs, ours in INCLUDE_FOLDERS.items():
        text = re.sub(theirs, ours, text)
    if text != original:
        path.write_text(text, encoding="utf-8")
