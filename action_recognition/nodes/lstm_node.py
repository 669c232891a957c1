"""The node of the LSTM, the long-term memory."""

import sys
from functools import partial

from action_recognition.nodes.hosting import run_node
from action_recognition.nodes.recognizer_node import RecognizerNode


def main() -> int:
    return run_node(partial(RecognizerNode, "lstm"))


if __name__ == "__main__":
    sys.exit(main())
