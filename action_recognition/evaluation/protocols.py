"""Decides which trials each model learns from, and what it is tested on."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from action_recognition.base.errors import InputError
from action_recognition.evaluation.fingerprints import Register
from action_recognition.evaluation.loading import Continuous, Sample
from action_recognition.evaluation.taught import Demonstrations, without_taught
from action_recognition.evaluation.workers import Notes


@dataclass
class Split:
    name: str
    train: list[Sample]
    test: list[Sample]
    recordings: list[Continuous] = field(default_factory=list)


@dataclass
class Plan:
    protocol: str
    kept_whole: str  # subjects, recordings or trials: what is never on both sides of a split
    description: str
    splits: list[Split]
    shared_subjects: list[str] = field(default_factory=list)


def without_repeats(
    samples: Sequence[Sample], notes: Notes, trained_on: Sequence[Sample] = ()
) -> list[Sample]:
    """A trial that is given twice could be learned under one name and tested under the other."""
    learned: Register[Sample] = Register()
    earlier: Register[Sample] = Register()
    for sample in trained_on:
        learned.add(sample.fingerprint, sample)
    kept, leaks, repeats = [], [], []
    for sample in samples:
        if twin := _twin(sample, learned):
            leaks.append(f"{sample.title} is {twin.title}")
        elif twin := _twin(sample, earlier):
            repeats.append(f"{sample.title} is {twin.title}")
        else:
            earlier.add(sample.fingerprint, sample)
            kept.append(sample)
    if not kept:
        raise _nothing_to_test(leaks[0])
    if leaks:
        notes.add(f"Left out {len(leaks)} test trials that are training trials too: {leaks[0]}.")
    if repeats:
        notes.add(f"Left out {len(repeats)} trials that repeat an earlier one: {repeats[0]}.")
    return kept


def _twin(sample: Sample, register: Register[Sample]) -> Sample | None:
    """Within one recording, two labels may share their time, and stillness may recur."""
    for other in register.find(sample.fingerprint):
        is_elsewhere = not sample.recording or other.recording is not sample.recording
        if bool(sample.trial.label) == bool(other.trial.label) and (
            is_elsewhere or _performance(sample) == _performance(other)
        ):
            return other
    return None


def _performance(sample: Sample) -> Hashable:
    """Equal for the two directions of a mutual action, which must stay in one fold."""
    return (sample.recording, sample.trial.label, sample.trial.span) if sample.recording else sample


def _nothing_to_test(example: str) -> InputError:
    return InputError(
        f"Every test trial is also a training trial: {example}. Test on other recordings, "
        "or cross-validate by giving neither --test nor --model."
    )


def k_fold(samples: Sequence[Sample], folds: int, seed: int, notes: Notes) -> Plan:
    if not 2 <= folds <= len(samples):
        raise InputError(
            f"{len(samples)} trials cannot be split into {folds} folds. Give --folds of 2 or more, "
            "with at least one trial for each."
        )
    subjects = subjects_of(samples)
    by_recording = [x.entry.path.resolve() if x.recording else x for x in samples]
    groups: Sequence[Hashable]
    if len(subjects) >= folds:
        groups = [x.trial.subject or other for x, other in zip(samples, by_recording, strict=True)]
        whole, detail = "subjects", f"Each of the {len(subjects)} subjects is in one fold."
        if unnamed := sum(not sample.trial.subject for sample in samples):
            notes.add(f"{unnamed} trials name no subject, so theirs may be in several folds.")
    else:
        are_enough = any(x.recording for x in samples) and len(set(by_recording)) >= folds
        whole, groups = (
            ("recordings", by_recording)
            if are_enough
            else ("trials", list(map(_performance, samples)))
        )
        cause = f"the trials name only {len(subjects)}" if subjects else "none is named"
        detail = f"It keeps {whole} whole, but not subjects: {cause}."
        if len(subjects) > 1:
            notes.add(
                f"{len(subjects)} subjects are too few for {folds} folds, so the figures do not "
                "tell how a new subject fares. For that, give --leave-one-subject-out."
            )
    assigned = _stratified([sample.trial.label for sample in samples], groups, folds, seed)
    splits = [
        _split(f"fold {fold + 1}", samples, [own == fold for own in assigned])
        for fold in range(folds)
    ]
    shared = {name for split in splits for name in _shared_subjects(split)}
    description = f"Stratified {folds}-fold cross-validation. {detail}"
    return Plan("k-fold", whole, description, splits, sorted(shared))


def manifest_folds(samples: Sequence[Sample]) -> Plan:
    names = sorted({sample.entry.fold for sample in samples})
    if "" in names:
        path = next(sample.entry.path for sample in samples if not sample.entry.fold)
        raise InputError(f"{path} has no fold, but others do. Give it one, or give --folds.")
    if len(names) < 2:
        raise InputError(f"Every input is in fold {names[0]!r}. Name a second, or give --folds.")
    splits = [_split(f"fold {x}", samples, [y.entry.fold == x for y in samples]) for x in names]
    shared = sorted({name for split in splits for name in _shared_subjects(split)})
    are_apart = not shared and all(sample.trial.subject for sample in samples)
    whole = "subjects" if are_apart else "recordings"
    description = (
        f"Cross-validation over the manifest's {len(names)} folds. They keep {whole} whole."
    )
    return Plan("manifest folds", whole, description, splits, shared)


def leave_one_subject_out(samples: Sequence[Sample]) -> Plan:
    subjects = sorted(subjects_of(samples))
    if unnamed := [sample for sample in samples if not sample.trial.subject]:
        raise InputError(
            f"{len(unnamed)} trials name no subject, such as {unnamed[0].title}. Fill in the "
            "subject column of the table, the labels or the manifest, or use --folds."
        )
    if len(subjects) < 2:
        raise InputError(
            f"{samples[0].entry.path}: all trials are by {subjects[0]!r}, so no subject can be "
            "left out. Add another subject, or use --folds."
        )
    splits = [
        _split(name, samples, [x.trial.subject == name for x in samples]) for name in subjects
    ]
    description = f"Leave one subject out: {len(subjects)} folds, one for each subject."
    return Plan("leave-one-subject-out", "subjects", description, splits)


def given_model(demonstrations: Sequence[Sample], test: Sequence[Sample], notes: Notes) -> Plan:
    """Tests all but what the model was taught from. The rest of such a recording is scored."""
    kept, recordings = without_taught(test, Demonstrations(demonstrations))
    if taught := [sample for sample in test if sample not in kept]:
        if not kept:
            raise _nothing_to_test(f"the model was taught from {taught[0].title}")
        notes.add(
            f"Left out {len(taught)} trials that the model was taught from, such as "
            f"{taught[0].title}."
        )
    if marked := [str(recording.entry.path) for recording in recordings if recording.taught]:
        notes.add(
            f"The model was taught from parts of {', '.join(marked)}. The spans and events there "
            "are left out, and the rest is scored."
        )
    plan = given("model", demonstrations, kept, notes)
    plan.splits[0].recordings = recordings
    return plan


def given(protocol: str, train: Sequence[Sample], test: Sequence[Sample], notes: Notes) -> Plan:
    """One split: of a test set against a training set, or against a model's demonstrations."""
    split = Split("test", list(train), without_repeats(test, notes, train))
    shared = sorted(_shared_subjects(split))
    are_named = all(sample.trial.subject for sample in split.train + split.test)
    if shared:
        detail = f"The two parts share {len(shared)} of the subjects."
        notes.add(f"These subjects are in both training and test: {', '.join(shared)}.")
    elif are_named:
        detail = "No subject is in both parts."
    else:
        detail = "Not every trial names its subject, so a subject may be in both parts."
    count = sum(bool(sample.trial.label) for sample in train)
    description = f"A given {protocol}: {count} training trials. {detail}"
    whole = "subjects" if are_named and not shared else "trials"
    return Plan(protocol, whole, description, [split], shared)


def place_recordings(plan: Plan, notes: Notes) -> None:
    """Give each tested recording to a model that saw none of it, adding a split if none serves."""
    homes: dict[Continuous, Split] = {}
    for split in plan.splits:
        for sample in split.test:
            if sample.recording:
                homes.setdefault(sample.recording, split)
    everything = list(dict.fromkeys(x for split in plan.splits for x in split.train))
    for recording, home in homes.items():
        barred = recording.subjects - {""} if plan.kept_whole == "subjects" else set()
        unseen = [
            sample
            for sample in everything
            if sample.trial.subject not in barred and not sample.is_from(recording)
        ]
        if set(home.train) <= set(unseen):
            home.recordings.append(recording)
        elif any(sample.is_example for sample in unseen):
            plan.splits.append(Split(f"without {recording.entry.path}", unseen, [], [recording]))
        else:
            notes.add(
                f"{recording.entry.path} is not scored as a continuous recording, since no model "
                "is without its trials. Train on other recordings."
            )


def subjects_of(samples: Iterable[Sample]) -> set[str]:
    return {sample.trial.subject for sample in samples} - {""}


def note_lookalikes(names: Collection[str], kind: str, notes: Notes) -> None:
    """A subject who is typed in two ways would be on both sides of a split."""
    spellings = defaultdict(list)
    for name in sorted(names):
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings["".join(plain.split())].append(repr(name))
    for alike in spellings.values():
        if len(alike) > 1:
            notes.add(f"{' and '.join(alike)} count as different {kind}. If not, spell them alike.")


def _shared_subjects(split: Split) -> set[str]:
    return subjects_of(split.train) & subjects_of(split.test)


def _split(name: str, samples: Sequence[Sample], is_tested: Sequence[bool]) -> Split:
    pairs = list(zip(samples, is_tested, strict=True))
    train = [sample for sample, tested in pairs if not tested]
    return Split(name, train, [sample for sample, tested in pairs if tested])


def _stratified(
    labels: Sequence[str], groups: Sequence[Hashable], folds: int, seed: int
) -> list[int]:
    """Each trial's fold. Groups go, largest first, to the fold that has least of their labels."""
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    rows = np.array([numbers[group] for group in groups])
    columns = np.unique(labels, return_inverse=True)[1]
    counts = np.zeros((len(numbers), columns.max() + 1))
    np.add.at(counts, (rows, columns), 1)
    shares = counts / counts.sum(axis=0)
    shuffled = np.random.default_rng(seed).permutation(len(numbers))
    held = np.zeros((folds, counts.shape[1]))
    fold_of = np.zeros(len(numbers), dtype=int)
    for group in shuffled[np.argsort(-counts.sum(axis=1)[shuffled], kind="stable")]:
        crowding = (held / counts.sum(axis=0)) @ shares[group]
        fold_of[group] = np.lexsort((held.sum(axis=1), crowding.round(12)))[0]
        held[fold_of[group]] += counts[group]
    return [int(fold) for fold in fold_of[rows]]
