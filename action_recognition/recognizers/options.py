"""What a recognizer is told about how to learn."""

from typing import NamedTuple

from action_recognition.qtc.calculus import Calculus
from action_recognition.tracking.plane import Plane

PRESETS = ("default", "paper")


class LearningOptions(NamedTuple):
    calculus: Calculus = Calculus()
    preset: str = "default"
    seed: int = 0
    epochs: int | None = None  # of the LSTM; by default as the preset has it
    plane: Plane = Plane()
