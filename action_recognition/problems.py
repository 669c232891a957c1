"""What is wrong with a running input."""

import logging

logger = logging.getLogger(__name__)


class Problems:
    """Warns of each problem once, and remembers which of them still hold."""

    def __init__(self) -> None:
        self.current: dict[str, str] = {}
        self._logged: set[str] = set()

    def report(self, key: str, message: str) -> None:
        """An empty message says that the problem `key` is over."""
        if not message:
            self.current.pop(key, None)
            return
        self.current[key] = message
        if key not in self._logged:
            self._logged.add(key)
            logger.warning("%s", message)
