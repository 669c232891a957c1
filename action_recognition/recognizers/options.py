"""What a recognizer is told about how to learn."""

from typing import NamedTuple

from action_recognition.qtc.calculus import Calculus

PRESETS = ("default", "paper")


class LearningOptions(NamedTuple):
    calculus: Calculus = Calculus()
    preset: str = "default"
    seed: int = 0
