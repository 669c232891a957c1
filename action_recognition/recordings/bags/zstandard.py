"""rosbag2's compression, of whole files and of single messages."""

import logging
import sys
from pathlib import Path

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["MAGIC", "expand_file", "zstd"]

MAGIC = b"\x28\xb5\x2f\xfd"

logger = logging.getLogger(__name__)


def expand_file(path: Path, target: Path) -> Path:
    with zstd.ZstdFile(path) as compressed, target.open("wb") as expanded:
        try:
            while block := compressed.read1(2**20):
                expanded.write(block)
        except (EOFError, zstd.ZstdError) as error:
            logger.warning("%s is cut short or damaged (%s). Using its start.", path, error)
    return target
