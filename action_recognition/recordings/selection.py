"""What to read from a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from action_recognition.base.errors import InputError
from action_recognition.scene.inputs import Inputs, Pair


@dataclass(frozen=True, kw_only=True)
class Selection:
    # For bags. A table has one pair, in one frame.
    trajector: str = ""
    landmark: str = ""
    pairs: Sequence[str] = ()  # each NAME=TRAJECTOR,LANDMARK
    fixed_frame: str = ""
    odometry: Sequence[str] = ()
    # For tables: our column names → the file's titles.
    columns: Mapping[str, str] = field(default_factory=dict)

    def inputs(self, bag: Path) -> Inputs:
        pairs = [Pair.parse(text) for text in self.pairs]
        if self.trajector and self.landmark:
            pairs.insert(0, Pair.of(self.trajector, self.landmark))
        elif self.trajector or self.landmark or not pairs:
            raise InputError(
                f"{bag} is a bag, so it needs both --trajector and --landmark. "
                "`action-recognition info` lists the topics that can serve."
            )
        return Inputs(pairs, self.fixed_frame, self.odometry)
