"""The node of the HMM, the short-term memory."""

import sys
from functools import partial

from action_recognition.nodes.hosting import run_node
from action_recognition.nodes.recognizer_node import RecognizerNode


def main() -> int:
    return run_node(partial(RecognizerNode, "hmm"))


if __name__ == "__main__":
    sys.exit(main())
