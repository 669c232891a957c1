"""One recognizer as a stage: blocks of steps in, its beliefs out."""

from collections.abc import Callable

import numpy as np

from action_recognition.arbiter.outputs import Beliefs
from action_recognition.base.arrays import Floats
from action_recognition.model.model import Model
from action_recognition.qtc.steps import Run, Steps
from action_recognition.recognizers.protocol import TENSES, Filter, run_filter
from action_recognition.scene.scene import MAX_STREAMS


class RecognizerStage:
    """`models` gives the model of a revision, or None if that is not at hand."""

    def __init__(self, name: str, models: Callable[[str], Model | None]) -> None:
        self.name = name
        self._models = models
        self._memories: dict[Run, Floats] = {}  # the least recently used first

    def push(self, steps: Steps) -> Beliefs:
        model = self._models(steps.revision)
        recognizer = model.recognizer(self.name) if model else None
        if not isinstance(recognizer, Filter):
            return Beliefs(steps.serial, self.name, (), np.ones((len(steps.owners), TENSES, 1)))
        blank = recognizer.blank_memory()
        memory = np.array([self._memories.pop(run, blank) for run in steps.runs])
        probabilities = run_filter(recognizer, memory, steps.owners, steps.seen)
        for run, own, ending in zip(steps.runs, memory, steps.endings, strict=True):
            if not ending:
                self._memories[run] = own
        while len(self._memories) > MAX_STREAMS:  # the ends of some runs were lost
            del self._memories[next(iter(self._memories))]
        return Beliefs(steps.serial, self.name, recognizer.labels, probabilities)
