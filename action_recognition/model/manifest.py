"""The table of contents of a model: its settings, its classes, and the digests of its parts."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import NamedTuple

from action_recognition.base.errors import InputError
from action_recognition.model.choices import Choices
from action_recognition.qtc.norms import Norms
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.qtc.stream import Encoding
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.registry import LONG_TERM, SHORT_TERM

FORMAT_VERSION = 2  # format 1 is the same, but never has a profile


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class ClassEntry(NamedTuple):
    demonstrations: int
    subjects: Sequence[str]  # "" stands for all demonstrations that name none
    norms: Norms
    parts: Mapping[str, str]  # recognizer → digest


class LongTermEntry(NamedTuple):
    part: str
    labels: tuple[str | None, ...]  # of its outputs; None for one that has been forgotten


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT_VERSION
    choices: Choices = field(default_factory=Choices)
    settings: EncoderSettings = field(default_factory=EncoderSettings)
    classes: Mapping[str, ClassEntry] = field(default_factory=dict)
    long_term: Mapping[str, LongTermEntry] = field(default_factory=dict)
    # For unfinished and for finished actions.
    measured_weights: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    changes: int = 0  # demonstrations ever added or removed
    calibrated_at: int = 0  # `changes` when the weights were last measured
    consolidated_at: int = 0  # and when the long-term memory was last trained

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(self.classes))

    @property
    def counts(self) -> dict[str, int]:
        return {label: self.classes[label].demonstrations for label in self.labels}

    @property
    def consolidated_labels(self) -> list[str]:
        """Those that a long-term memory knows."""
        return sorted({x for entry in self.long_term.values() for x in entry.labels if x})

    @cached_property
    def norms(self) -> Norms:
        return Norms.of_model(entry.norms for entry in self.classes.values())

    @property
    def options(self) -> LearningOptions:
        return self.choices.options._replace(plane=self.settings.plane)

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.settings, self.norms, self.revision)

    @property
    def fusion_weights(self) -> dict[str, tuple[float, float]]:
        unmeasured = {name: (member.weight, member.weight) for name, member in SHORT_TERM.items()}
        unmeasured |= dict.fromkeys(LONG_TERM, (0.0, 0.0))
        return unmeasured | dict(self.measured_weights)

    def knows(self, name: str) -> bool:
        """Whether the named recognizer has learned any label."""
        if name in SHORT_TERM:
            return bool(self.labels)
        return name in self.long_term and any(self.long_term[name].labels)

    def digests(self, names: Collection[str] | None = None) -> set[str]:
        """Those of all parts, or of the named recognizers' parts."""
        pairs = [pair for entry in self.classes.values() for pair in entry.parts.items()]
        pairs += [(name, entry.part) for name, entry in self.long_term.items() if any(entry.labels)]
        return {digest for name, digest in pairs if names is None or name in names}

    @cached_property
    def revision(self) -> str:
        return digest_of(self.text.encode())[:16]

    @cached_property
    def text(self) -> str:
        data = {
            "format": self.format,
            "choices": asdict(self.choices),
            "settings": self.settings.to_json(),
            "classes": {
                label: entry._asdict() | {"norms": entry.norms._asdict()}
                for label, entry in self.classes.items()
            },
            "long_term": {name: entry._asdict() for name, entry in self.long_term.items()},
            "measured_weights": self.measured_weights,
            "changes": self.changes,
            "calibrated_at": self.calibrated_at,
            "consolidated_at": self.consolidated_at,
        }
        return json.dumps(data, sort_keys=True, allow_nan=False)

    @classmethod
    def from_text(cls, text: str, origin: str) -> "Manifest":
        """`origin` names the model in errors."""
        try:
            data = json.loads(text)
            check_version(data["format"], origin)
            return cls(
                format=data["format"],
                choices=Choices(**data["choices"]),
                settings=EncoderSettings.from_json(data["settings"]),
                classes={
                    label: ClassEntry(**each | {"norms": Norms(**each["norms"])})
                    for label, each in data["classes"].items()
                },
                long_term={
                    name: LongTermEntry(each["part"], tuple(each["labels"]))
                    for name, each in data["long_term"].items()
                },
                measured_weights={
                    name: (a, b) for name, (a, b) in data["measured_weights"].items()
                },
                changes=data["changes"],
                calibrated_at=data["calibrated_at"],
                consolidated_at=data["consolidated_at"],
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(origin, f"its manifest cannot be read: {error!r}") from None


def check_version(version: int, origin: object) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{origin} has model format {version}, which is newer than this release's "
            f"{FORMAT_VERSION}. Upgrade action_recognition."
        )


def damaged(origin: object, cause: object) -> InputError:
    return InputError(f"{origin} is damaged ({cause}). Restore a copy, or train it again.")
