"""Makes a model that knows more, or less, than a given one."""

import logging
from collections import ChainMap, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from action_recognition.base.arrays import NamedArrays
from action_recognition.base.errors import InputError, MissingLibraryError
from action_recognition.base.labels import MAX_LABELS
from action_recognition.base.progress import Progress, silent
from action_recognition.learning.calibration import assign_folds
from action_recognition.learning.examples import Example
from action_recognition.model.manifest import FORMAT_VERSION, ClassEntry, LongTermEntry, digest_of
from action_recognition.model.model import Model, pack, unpack
from action_recognition.qtc.norms import Norms
from action_recognition.recognizers.registry import LONG_TERM, SHORT_TERM

_NORMS = "norms"  # the name of the part with a row of `Norms` for each demonstration

logger = logging.getLogger(__name__)


def with_examples(model: Model, examples: Sequence[Example], progress: Progress = silent) -> Model:
    """Add to the short-term memories. Only the examples' own classes are read or changed."""
    by_label = defaultdict(list)
    for example in examples:
        by_label[example.label].append(example)
    classes = dict(model.manifest.classes)
    check_label_count(classes.keys() | by_label.keys())
    options = model.manifest.options
    added: dict[str, bytes] = {}
    for label, own in progress(by_label.items(), "Learning each action"):
        parts = classes[label].parts if label in classes else {}
        known = {name: unpack(model.parts[digest]) for name, digest in parts.items()}
        learned = {
            name: member.learn(known.get(name), [example.seen for example in own], options)
            for name, member in SHORT_TERM.items()
        }
        rows = np.vstack([*known.get(_NORMS, {}).values(), [example.norms for example in own]])
        learned[_NORMS] = {"rows": rows}
        digests = {name: _put(added, arrays) for name, arrays in learned.items()}
        subjects = {example.subject for example in own}
        subjects.update(classes[label].subjects if label in classes else ())
        classes[label] = ClassEntry(len(rows), sorted(subjects), Norms.of_class(rows), digests)
    return Model(replace(model.manifest, classes=classes), ChainMap(added, model.parts))  # type: ignore[arg-type]


def with_classes_relearned(
    model: Model, labels: Collection[str], examples: Sequence[Example]
) -> Model:
    """Learn `labels` from `examples` alone. A label with none is forgotten by every memory."""
    others = {
        label: entry for label, entry in model.manifest.classes.items() if label not in labels
    }
    model = with_examples(Model(replace(model.manifest, classes=others), model.parts), examples)
    long_term = {
        name: entry._replace(labels=tuple(x if x in model.labels else None for x in entry.labels))
        for name, entry in model.manifest.long_term.items()
    }
    return Model(replace(model.manifest, long_term=long_term), model.parts)


def with_long_term(model: Model, examples: Sequence[Example], progress: Progress = silent) -> Model:
    """Train the long-term memories afresh."""
    targets = np.array([model.labels.index(example.label) for example in examples])
    sequences, folds = [example.seen for example in examples], assign_folds(examples)
    added: dict[str, bytes] = {}
    entries = dict(model.manifest.long_term)
    for name, member in LONG_TERM.items():
        try:
            arrays = member.learn(sequences, targets, folds, model.manifest.options, progress)
        except MissingLibraryError as error:
            logger.warning("Only the other recognizers are trained. %s", error)
            continue
        arrays["demonstrations"] = np.array([example.number for example in examples])
        entries[name] = LongTermEntry(_put(added, arrays), model.labels)
    manifest = replace(model.manifest, long_term=entries, format=FORMAT_VERSION)
    return Model(manifest, {**model.parts, **added})


def check_label_count(labels: Collection[str]) -> None:
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"There are {len(labels)} labels, and a model holds up to {MAX_LABELS}. "
            "Check that the labels name actions, not trials."
        )


def _put(parts: dict[str, bytes], arrays: NamedArrays) -> str:
    content = pack(arrays)
    parts[digest := digest_of(content)] = content
    return digest
