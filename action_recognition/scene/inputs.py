"""Which objects to watch, as users name them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from action_recognition.base.errors import InputError
from action_recognition.base.readings import Vector
from action_recognition.base.trials import LANDMARK, TRAJECTOR
from action_recognition.tracking.tracker import is_valid

TF_TOPIC, TF_STATIC_TOPIC = "/tf", "/tf_static"
_TF, _POINT = "tf:", "point:"
_FORMS = "a topic, TOPIC#MARKER_NAMESPACE, tf:FRAME, tf:PATTERN* or point:X,Y[,Z][@FRAME]"


class Source(NamedTuple):
    """Where one side of a pair comes from. Exactly one of topic, frame and point is set."""

    name: str
    topic: str = ""
    namespace: str | None = None  # of the markers that count
    frame: str = ""  # a frame, or a pattern with * and ?
    point: Vector | None = None
    point_frame: str | None = None  # by default, whichever the pair is in

    @classmethod
    def parse(cls, name: str) -> "Source":
        name = name.strip()
        if name.startswith(_POINT):
            numbers, has_frame, frame = name.removeprefix(_POINT).partition("@")
            try:
                x, y, z = (*map(float, numbers.split(",")), 0.0)[: 3 + (numbers.count(",") > 2)]
            except ValueError:
                x = y = z = math.nan
            if is_valid((x, y, z)):
                return cls(
                    name, point=(x, y, z), point_frame=frame.lstrip("/") if has_frame else None
                )
        elif name.startswith(_TF):
            if frame := name.removeprefix(_TF).strip().lstrip("/"):
                return cls(name, frame=frame)
        elif name and not name.startswith("#") and ":" not in name.partition("#")[0]:
            topic, has_namespace, namespace = name.partition("#")
            return cls(name, topic=topic, namespace=namespace if has_namespace else None)
        raise InputError(f"{name!r} names no source. Give {_FORMS}.")

    @property
    def is_pattern(self) -> bool:
        return any(sign in self.frame for sign in "*?")


class Pair(NamedTuple):
    name: str
    trajector: Source
    landmark: Source

    @classmethod
    def of(cls, trajector: str, landmark: str, name: str = "") -> "Pair":
        pair = cls(name, Source.parse(trajector), Source.parse(landmark))
        if pair.trajector.point:
            raise InputError(f"The trajector {trajector} cannot move. Make the point the landmark.")
        return pair

    @classmethod
    def parse(cls, text: str) -> "Pair":
        """From `NAME=TRAJECTOR,LANDMARK`."""
        name, _, sources = text.partition("=")
        trajector, _, landmark = sources.partition(",")
        if not name.strip() or not landmark:
            raise InputError(f"{text!r} names no pair. Give NAME=TRAJECTOR,LANDMARK.")
        return cls.of(trajector, landmark, name.strip())

    def source(self, role: str) -> Source:
        return self.trajector if role == TRAJECTOR else self.landmark


@dataclass(frozen=True)
class Inputs:
    pairs: Sequence[Pair] = (Pair.of(TRAJECTOR, LANDMARK),)
    fixed_frame: str = ""
    odometry: Sequence[str] = ()  # further topics whose poses serve as transforms

    def __post_init__(self) -> None:
        names = [pair.name for pair in self.pairs]
        if len(set(names)) < len(names):
            raise InputError(f"Two pairs have the same name, among {names}. Rename one.")

    @property
    def sources(self) -> list[Source]:
        both = (source for pair in self.pairs for source in (pair.trajector, pair.landmark))
        return list(dict.fromkeys(both))

    @property
    def topics(self) -> list[str]:
        topics = (source.topic for source in self.sources if source.topic)
        return list(dict.fromkeys([*topics, *self.odometry]))
