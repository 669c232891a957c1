"""The slow work that follows teaching: weighing the recognizers again, and consolidating.

It works on a snapshot and holds no lock meanwhile, so teaching goes on.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from action_recognition.base.progress import Progress, silent
from action_recognition.learning.calibration import calibrate
from action_recognition.learning.examples import encode_examples
from action_recognition.learning.parts import with_examples, with_long_term
from action_recognition.learning.training import train_model
from action_recognition.model.manifest import Manifest
from action_recognition.model.model import Model
from action_recognition.model.store import Stored, load_stored, open_store

_MIN_CHANGES = 10
_MIN_PER_CLASS = 3
# Waiting for a share of the model to change keeps the work for each demonstration constant.
_SHARE_TO_CONSOLIDATE = 0.2
_SHARE_TO_CALIBRATE = 0.1


def is_consolidation_due(manifest: Manifest) -> bool:
    counts = manifest.counts.values()
    wanted = max(_MIN_CHANGES, _SHARE_TO_CONSOLIDATE * sum(counts))
    has_enough = sum(count >= _MIN_PER_CLASS for count in counts) >= 2
    return has_enough and manifest.changes - manifest.consolidated_at >= wanted


def is_due(manifest: Manifest) -> bool:
    counts = manifest.counts.values()
    wanted = max(1, _SHARE_TO_CALIBRATE * sum(counts))
    can_calibrate = len(counts) > 1 and max(counts) > 1
    is_stale = can_calibrate and manifest.changes - manifest.calibrated_at >= wanted
    return is_stale or is_consolidation_due(manifest)


def keep_up(path: Path, progress: Progress = silent) -> str:
    """Weigh the recognizers and, if that is due, consolidate. Says what came of it."""
    snapshot = load_stored(path)
    manifest, demonstrations = snapshot.model.manifest, snapshot.demonstrations
    examples = encode_examples(demonstrations, manifest.settings, progress)
    model, accuracy = calibrate(snapshot.model, examples, progress)
    outcome = "Weighed the recognizers again."
    if is_consolidation_due(manifest):
        candidate = train_model(demonstrations, manifest.choices, progress=progress)
        if candidate.accuracy < accuracy:  # the new settings may be to blame
            candidate = calibrate(with_long_term(model, examples, progress), examples, progress)
        scores = (
            f"{candidate.accuracy:.0%} right on held-back demonstrations, against {accuracy:.0%}"
        )
        if candidate.accuracy >= accuracy:
            model, outcome = candidate.model, f"Consolidated: {scores}."
        else:
            outcome = f"Kept the model as it was: a retrained one had {scores}."
        model = Model(replace(model.manifest, consolidated_at=manifest.changes), model.parts)
    return outcome if _commit(path, snapshot, model) else "The model changed during its upkeep."


def derive_again(path: Path, progress: Progress = silent) -> None:
    """Fit the settings to all the demonstrations. A long-term memory is trained again."""
    snapshot = load_stored(path)
    choices = snapshot.model.manifest.choices
    model = train_model(
        snapshot.demonstrations,
        choices,
        long_term=bool(snapshot.model.manifest.long_term),
        progress=progress,
    ).model
    consolidated_at = snapshot.model.manifest.consolidated_at
    _commit(
        path, snapshot, Model(replace(model.manifest, consolidated_at=consolidated_at), model.parts)
    )


def _commit(path: Path, snapshot: Stored, model: Model) -> bool:
    """Store `model` with whatever was taught since the snapshot, unless more than that changed."""
    before = snapshot.model.manifest
    with open_store(path, write=True) as store:
        now = store.manifest()
        added: Collection[int] = store.labels().keys() - snapshot.demonstrations.keys()
        is_same = (now.choices, now.settings, now.long_term) == (
            before.choices,
            before.settings,
            before.long_term,
        )
        if not is_same or now.changes != before.changes + len(added):
            return False
        examples = encode_examples(store.demonstrations(added), model.manifest.settings)
        model = with_examples(model, examples)
        manifest = replace(model.manifest, changes=now.changes, calibrated_at=before.changes)
        store.write(Model(manifest, model.parts))
    return True
