"""Adds demonstrations to a stored model, and takes them out."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from action_recognition.base.errors import InputError
from action_recognition.base.labels import clean_label
from action_recognition.base.trials import Trial
from action_recognition.learning.examples import Example, encode_examples
from action_recognition.learning.parts import with_classes_relearned, with_examples
from action_recognition.learning.settings import derive_settings
from action_recognition.model.manifest import Manifest
from action_recognition.model.model import Model
from action_recognition.model.store import (
    ModelExistsError,
    Store,
    Stored,
    create_model,
    open_store,
)
from action_recognition.qtc.encoding import encode_trial
from action_recognition.qtc.norms import Norms


def teach(path: Path, trials: Sequence[Trial], blank: Manifest) -> list[int]:
    """Returns the trials' numbers, once they are on disk. A new model starts from `blank`."""
    if not path.exists():
        demonstrations = dict(enumerate(trials, start=1))
        model = with_examples(Model(blank), _teachable(demonstrations, blank))
        with suppress(ModelExistsError):  # another writer was first, so add to its model
            create_model(path, Stored(_counted(model, len(trials)), demonstrations))
            return list(demonstrations)
    with open_store(path, write=True) as store:
        return _add(store, trials)


def forget_label(path: Path, label: str) -> int:
    """Returns how many demonstrations it had."""
    label = clean_label(label)
    with open_store(path, write=True) as store:
        labels = store.labels()
        numbers = {number for number in labels if labels[number] == label}
        if not numbers:
            known = ", ".join(map(repr, sorted(set(labels.values())))) or "none"
            raise InputError(f"{path} has no label {label!r}. Its labels: {known}.")
        _remove(store, numbers)
    return len(numbers)


def forget_demonstration(path: Path, number: int | None = None) -> str:
    """Forget the numbered demonstration, or the last one. Returns its label."""
    with open_store(path, write=True) as store:
        number = _existing(store, path, number)
        label = store.labels()[number]
        _remove(store, {number})
    return label


def relabel(path: Path, number: int, label: str) -> None:
    with open_store(path, write=True) as store:
        [trial] = store.demonstrations({_existing(store, path, number)}).values()
        _remove(store, {number})
        _add(store, [replace(trial, label=clean_label(label))])


def _existing(store: Store, path: Path, number: int | None) -> int:
    labels = store.labels()
    if number is None and labels:
        return max(labels)
    if number not in labels:
        raise InputError(f"{path} has no demonstration{'' if number is None else f' {number}'}.")
    return number


def _add(store: Store, trials: Sequence[Trial]) -> list[int]:
    manifest = store.manifest()
    added = {store.add(trial): trial for trial in trials}
    examples = _teachable(added, manifest)
    store.write(_counted(with_examples(Model(manifest, store), examples), len(trials)))
    return list(added)


def _remove(store: Store, numbers: set[int]) -> None:
    manifest, labels = store.manifest(), store.labels()
    changed = {labels[number] for number in numbers}
    store.remove(numbers)
    remaining: Collection[int] = {number for number in labels if labels[number] in changed}
    examples = encode_examples(store.demonstrations(remaining), manifest.settings)
    model = with_classes_relearned(Model(manifest, store), changed, examples)
    store.write(_counted(model, len(numbers)))


def _teachable(trials: dict[int, Trial], manifest: Manifest) -> list[Example]:
    """Motion that is too slow for the model's dead band is taken: retraining lowers that."""
    examples = encode_examples(trials, manifest.settings)
    if not any(example.moves for example in examples) and not _moves_at_all(trials, manifest):
        raise InputError(
            "Nothing was taught: neither object moves, beyond the tracker's noise and any minimum "
            "speed that was given."
        )
    norms = Norms.of_model(example.norms for example in examples)
    if manifest.norms.has_other_units_than(norms):
        raise InputError(
            f"Nothing was taught: the objects are up to {norms.distance:.3g} apart, and in the "
            f"model {manifest.norms.distance:.3g}. Give positions in the model's units."
        )
    return examples


def _moves_at_all(trials: dict[int, Trial], manifest: Manifest) -> bool:
    own_settings = derive_settings(list(trials.values()), manifest.choices)
    return any(encode_trial(trial, own_settings).moves for trial in trials.values())


def _counted(model: Model, changes: int) -> Model:
    return Model(replace(model.manifest, changes=model.manifest.changes + changes), model.parts)
