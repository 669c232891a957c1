"""What to read from a recording."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from action_recognition.base.errors import InputError
from action_recognition.scene.inputs import Inputs, Pair, Source


@dataclass(frozen=True, kw_only=True)
class Selection:
    # For bags and scene tables. A trial table has one pair, and only a bag has frames.
    trajector: str = ""
    landmark: str = ""
    pairs: Sequence[str] = ()  # each NAME=TRAJECTOR,LANDMARK
    fixed_frame: str = ""
    odometry: Sequence[str] = ()
    # For tables: our column names → the file's titles.
    columns: Mapping[str, str] = field(default_factory=dict)

    def chosen_pairs(self, source_of: Callable[[str], Source] = Source.parse) -> list[Pair]:
        """No pairs, if one is named only by half."""
        if bool(self.trajector) != bool(self.landmark):
            return []
        first = [Pair.of(self.trajector, self.landmark, "", source_of)] if self.trajector else []
        return first + [Pair.parse(text, source_of) for text in self.pairs]

    def inputs(self, bag: Path) -> Inputs:
        if not (pairs := self.chosen_pairs()):
            raise InputError(
                f"{bag} is a bag, so it needs both --trajector and --landmark. "
                "`action-recognition info` lists the topics that can serve."
            )
        return Inputs(pairs, self.fixed_frame, self.odometry)
