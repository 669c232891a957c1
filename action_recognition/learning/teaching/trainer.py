"""Keeps the model of a running system: teaches it, and has it consolidated in the background."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from action_recognition.base.errors import InputError
from action_recognition.base.labels import clean_label
from action_recognition.base.readings import SECOND
from action_recognition.learning.settings import derive_settings
from action_recognition.learning.teaching import edits
from action_recognition.learning.teaching.consolidation import is_due
from action_recognition.learning.teaching.cuts import Cut
from action_recognition.learning.teaching.history import History
from action_recognition.learning.teaching.reopening import open_model_apart
from action_recognition.learning.teaching.worker import Worker
from action_recognition.model.choices import Choices
from action_recognition.model.manifest import Manifest
from action_recognition.model.model import Model
from action_recognition.model.revisions import Revisions
from action_recognition.model.store import open_store
from action_recognition.recordings.origins import with_subject

logger = logging.getLogger(__name__)


class Trainer:
    """`announce` hears of each revision, and of the stamp before which open episodes should end.

    `choices` apply only if the model does not exist yet.
    """

    def __init__(
        self, path: Path, choices: Choices, announce: Callable[[Model, int], None]
    ) -> None:
        self.path = path
        self.history = History()
        self.revisions = Revisions()
        self.problem = ""  # with the file or the latest consolidation
        self._announce = announce
        self._worker: Worker | None = None
        self._attempted = ""  # the revision that the latest consolidation began with
        self._file_state = self._stat()
        if path.exists():
            self.revisions.keep(open_model_apart(path))
        else:
            self.revisions.keep(
                Model(Manifest(choices=choices, settings=derive_settings([], choices)))
            )
        manifest = self.model.manifest
        self._blank = Manifest(choices=manifest.choices, settings=manifest.settings)
        announce(self.model, 0)

    @property
    def model(self) -> Model:
        return self.revisions.latest

    @property
    def is_working(self) -> bool:
        return self._worker is not None

    def teach(self, cut: Cut, label: str, subject: str = "") -> int:
        """Returns the demonstration's number, once it is on disk."""
        trial = replace(self.history.in_surroundings(cut), label=clean_label(label))
        [number] = edits.teach(self.path, with_subject([trial], subject), self._blank)
        self._refresh(renew_before=cut.end)
        return number

    def forget_label(self, label: str) -> int:
        count = edits.forget_label(self.path, label)
        self._refresh(self._start_of_any_action)
        return count

    def forget_demonstration(self, number: int | None = None) -> str:
        label = edits.forget_demonstration(self.path, number)
        self._refresh(self._start_of_any_action)
        return label

    def relabel(self, number: int, label: str) -> None:
        edits.relabel(self.path, number, label)
        self._refresh(self._start_of_any_action)

    def poll(self) -> None:
        """Call this regularly. It takes up other writers' changes, and starts consolidation."""
        if self._worker and (outcome := self._worker.outcome()):
            self._worker = None
            succeeded, said = outcome
            self.problem = "" if succeeded else f"The model's consolidation failed: {said}"
            logger.log(logging.INFO if succeeded else logging.ERROR, "%s", self.problem or said)
        if self._stat() not in (None, self._file_state):
            try:
                self._refresh(0)
            except InputError as error:
                self.problem = f"Carrying on with the model as it was. {error}"
                logger.error("%s", self.problem)
        manifest = self.model.manifest
        if not self._worker and manifest.revision != self._attempted and is_due(manifest):
            self._attempted = manifest.revision
            self._worker = Worker(self.path)

    def close(self) -> None:
        if self._worker:
            self._worker.stop()

    @property
    def _start_of_any_action(self) -> int:
        """An episode that is older is unbroken motion, which would keep the old model for ever."""
        return self.history.latest_stamp - round(2 * self.model.manifest.norms.longest * SECOND)

    def _refresh(self, renew_before: int) -> None:
        self._file_state = self._stat()
        with open_store(self.path) as store:
            manifest = store.manifest()
            # An earlier release's file is learned again only when it is opened.
            if manifest.revision == self.model.manifest.revision or not manifest.is_complete:
                return
            self.revisions.put(manifest, store)
        self.problem = ""
        self._announce(self.model, renew_before)

    def _stat(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
