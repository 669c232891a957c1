"""The QTC stage: readings in, blocks of every pair's steps out."""

from collections.abc import Collection
from itertools import count

from action_recognition.base.problems import Problems
from action_recognition.base.readings import Reading
from action_recognition.qtc.steps import Entry, Run, Steps, in_blocks
from action_recognition.qtc.stream import Encoding, PairEncoder
from action_recognition.scene.inputs import Inputs, Stream
from action_recognition.scene.scene import Gone, Scene, Sighting
from action_recognition.tracking.tracker import RARE_PERIOD


class QtcStage:
    """Steps gather until they are taken. Episodes and blocks are numbered from `first_number`."""

    def __init__(
        self, inputs: Inputs, encoding: Encoding, problems: Problems, first_number: int = 1
    ) -> None:
        self.problems = problems
        self.scene = Scene(inputs, encoding.settings.tracking, self.problems)
        self.sampled_pairs: set[str] = set()  # those whose objects were ever seen together
        self._pairs = {pair.name: pair for pair in inputs.pairs}
        self._inputs = inputs
        self._encoding = encoding
        self._episodes = count(first_number)
        self._serials = count(first_number)
        self._entries: list[Entry] = []
        self._encoders: dict[Stream, PairEncoder] = {}
        self._dropped = 0

    @property
    def streams(self) -> int:
        return len(self._encoders)

    @property
    def dropped(self) -> int:
        """Fixes that were invalid, out of order, glitches or without a transform."""
        own = sum(encoder.dropped for encoder in self._encoders.values())
        return self._dropped + own + self.scene.dropped

    @property
    def gathered(self) -> int:
        return len(self._entries)

    def push(self, reading: Reading) -> None:
        self._encode(self.scene.push(reading))

    def take(self) -> list[Steps]:
        entries, self._entries = self._entries, []
        return in_blocks(entries, self._serials)

    def flush(self, pairs: Collection[str] | None = None) -> None:
        """End the runs of the named pairs, or of all, since no more fixes will come."""
        if pairs is None:
            self._encode(self.scene.flush())
        for stream, encoder in self._encoders.items():
            if pairs is None or stream.pair in pairs:
                self._entries += encoder.flush()
                self._note(stream, encoder)

    def use(self, encoding: Encoding, renew_before: int = 0) -> None:
        """Each pair takes `encoding` at its next rest. Episodes begun before the stamp end now."""
        self._encoding = encoding
        self.scene.use(encoding.settings.tracking)
        for encoder in self._encoders.values():
            self._entries += encoder.use(encoding, renew_before)

    def _encode(self, sightings: list[Sighting]) -> None:
        for sighting in sightings:
            stream = sighting.stream
            encoder = self._encoders.get(stream)
            if isinstance(sighting, Gone):
                if encoder:
                    self._entries += self._encoders.pop(stream).flush()
                    self._dropped += encoder.dropped
                continue
            if encoder is None:
                name = Run(0, stream.pair, stream.track, *self._inputs.object_names(stream))
                encoder = self._encoders[stream] = PairEncoder(name, self._encoding, self._episodes)
            samples = encoder.samples
            self._entries += encoder.push(sighting.role, sighting.fix)
            if encoder.samples != samples or not samples:
                self._note(stream, encoder)

    def _note(self, stream: Stream, encoder: PairEncoder) -> None:
        pair = self._pairs[stream.pair]
        problem = encoder.problem
        if encoder.samples:
            self.sampled_pairs.add(pair.name)
        elif encoder.is_too_slow:
            problem = (
                f"The trajector's positions are over {RARE_PERIOD} s apart. Publish it more often, "
                "or give a table's times in seconds."
            )
        message = problem and f"{pair.trajector.name} and {pair.landmark.name}: {problem}"
        self.problems.report(f"mismatch {pair.name}", message)
