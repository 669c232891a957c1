"""One subject's run of prompted trials."""

import random
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from action_recognition.base.errors import InputError
from action_recognition.base.labels import MAX_LABELS, UNKNOWN, clean_label
from action_recognition.base.trials import Trial
from action_recognition.studio.table import TrialTable
from action_recognition.studio.views import View

MAX_REPETITIONS = 100
_MAX_SUBJECT = 100


class Experiment:
    """Prompts come in shuffled rounds of every action, so a run that ends early is balanced too.

    `mode` is that of each trial's capture.
    """

    def __init__(
        self, table: TrialTable, subject: str, actions: Sequence[str], repetitions: int, mode: str
    ) -> None:
        self.subject, self.mode = subject.strip(), mode
        if not 0 < len(self.subject) <= _MAX_SUBJECT or not self.subject.isprintable():
            raise InputError(f"Give a subject id of 1 to {_MAX_SUBJECT} printable characters.")
        labels = list(dict.fromkeys(clean_label(action) for action in actions if action.strip()))
        if not 0 < len(labels) <= MAX_LABELS:
            raise InputError(f"List 1 to {MAX_LABELS} actions to prompt for, one on each line.")
        if UNKNOWN in labels:
            raise InputError(f"“{UNKNOWN}” stands for no action, so it cannot be prompted for.")
        self.earlier_trials = sum(trial.subject == self.subject for trial in table.check())
        self._table = table
        self._prompts = [x for _ in range(repetitions) for x in random.sample(labels, len(labels))]
        self._saved: list[bytes] = []

    @property
    def prompt(self) -> str:
        """Empty once all are done."""
        return self._prompts[len(self._saved)] if len(self._saved) < len(self._prompts) else ""

    def save(self, trial: Trial) -> None:
        # The time makes the name unique in any table, and records the order.
        name = datetime.now().strftime("%Y%m%dT%H%M%S.%f")
        named = replace(trial, name=name, subject=self.subject, label=self.prompt)
        self._saved.append(self._table.add(named))

    def redo(self) -> None:
        """Take the last trial out of the table, and prompt for it again."""
        if not self._saved:
            raise InputError("No trial has been saved yet, so there is none to redo.")
        self._table.take_back(self._saved[-1])
        self._saved.pop()

    def view(self) -> View:
        return {
            "subject": self.subject,
            "prompt": self.prompt,
            "done": len(self._saved),
            "total": len(self._prompts),
        }
