"""Routes readings to the pairs that they belong to."""

from typing import NamedTuple, TypeAlias

from action_recognition.likeness import likeliest
from action_recognition.problems import Problems
from action_recognition.qtc.states import MAX_STREAMS
from action_recognition.scene.clocks import ClockCheck
from action_recognition.scene.frame_sources import FrameSources
from action_recognition.scene.framing import ANY_FRAME, Framed, PairFraming, Stream
from action_recognition.scene.inputs import Inputs, Pair, Source
from action_recognition.scene.tracks import MAX_TRACKS, Tracks
from action_recognition.scene.transforms import FrameTree, is_world_frame
from action_recognition.tracking.readings import SECOND, Crowd, Fix, Reading, Transform
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.trials import LANDMARK, TRAJECTOR


class Gone(NamedTuple):
    """One of the stream's objects has left."""

    stream: Stream


Sighting: TypeAlias = Framed | Gone


class Scene:
    def __init__(self, inputs: Inputs, settings: TrackingSettings, problems: Problems) -> None:
        self.tree = FrameTree()
        self._inputs, self._problems = inputs, problems
        self._frame_sources = FrameSources(inputs.sources, self.tree)
        self._tracks = {source.name: Tracks(settings) for source in inputs.sources}
        self._clocks = {pair.name: ClockCheck(pair, problems) for pair in inputs.pairs}
        self._framings: dict[Stream, PairFraming] = {}
        self._dropped = 0
        self._swept_at = 0
        self._ever_seen = {source.name for source in inputs.sources if source.point}
        # The latest fix of each object, by source and track: a new pair starts from these.
        self._latest: dict[str, dict[str, Fix]] = {source.name: {} for source in inputs.sources}
        self._roles: dict[str, list[tuple[Pair, str]]] = {name: [] for name in self._latest}
        for pair in inputs.pairs:
            self._roles[pair.trajector.name].append((pair, TRAJECTOR))
            self._roles[pair.landmark.name].append((pair, LANDMARK))
        for source in inputs.sources:
            if source.point:
                frame = ANY_FRAME if source.point_frame is None else source.point_frame
                self._latest[source.name][""] = Fix(source.name, 0, source.point, frame)

    @property
    def dropped(self) -> int:
        """Fixes that had no transform, or belonged to one object too many."""
        unframed = sum(framing.dropped for framing in self._framings.values())
        return self._dropped + unframed + sum(tracks.refused for tracks in self._tracks.values())

    @property
    def needs_transforms(self) -> bool:
        """TF is costly to read, and needless while each pair is in one frame that cannot move."""
        if any(source.frame for source in self._inputs.sources):
            return True
        fixed = {self._inputs.fixed_frame.lstrip("/")} - {""}
        for framing in self._framings.values():
            frames = framing.frames | fixed
            if len(frames) > 1 or not (fixed or all(not x or is_world_frame(x) for x in frames)):
                return True
        return False

    def has_seen(self, source: str) -> bool:
        return source in self._ever_seen

    @property
    def skewed_pairs(self) -> set[str]:
        return {name for name, clock in self._clocks.items() if clock.is_skewed}

    def why_unpaired(self, pair: Pair) -> str:
        """The likeliest reason why the two objects have not been seen together."""
        for key in (
            "clocks {}",
            "same {}",
            "frames {} trajector",
            "frames {} landmark",
            "mismatch {}",
        ):
            if message := self._problems.seen.get(key.format(pair.name)):
                return message
        if message := self.missing_frame(pair.trajector) or self.missing_frame(pair.landmark):
            return message
        return (
            f"{pair.trajector.name} and {pair.landmark.name} never have valid positions at the "
            "same time. Check that both are tracked, and stamped by one clock."
        )

    def missing_frame(self, source: Source) -> str:
        """A message if the source names a frame that TF has never had."""
        if not source.frame or source.name in self._ever_seen:
            return ""
        frames = likeliest(source.frame, self.tree.frames)
        found = f"The likeliest frames are {frames}" if frames else "There are no transforms"
        return f"TF has no frame {source.frame}. {found}."

    def use(self, settings: TrackingSettings) -> None:
        for tracks in self._tracks.values():
            tracks.settings = settings

    def push(self, reading: Reading) -> list[Sighting]:
        if reading.stamp == 0 and reading.received is not None:
            reading = self._stamped(reading, reading.received)
        if isinstance(reading, Transform):
            if not self.tree.add(reading):
                return []
            sightings = self._release(at_end=False)
            fixes = self._frame_sources.fixes(reading)
        elif isinstance(reading, Crowd):
            associated = self._tracks[reading.source].associate(reading)
            return self._sweep(reading.stamp) + [x for fix in associated for x in self._route(fix)]
        else:
            sightings, fixes = [], [reading]
        for fix in fixes:
            for named in self._tracks[fix.source].push(fix) if fix.track else (fix,):
                sightings += self._route(named)
            if fix.stamp and abs(fix.stamp - self._swept_at) > SECOND // 2:
                sightings += self._sweep(fix.stamp)
        return sightings

    def flush(self) -> list[Sighting]:
        return self._release(at_end=True)

    def _release(self, *, at_end: bool) -> list[Sighting]:
        waiting = (framing for framing in self._framings.values() if framing.is_waiting)
        return [framed for framing in waiting for framed in framing.release(at_end=at_end)]

    def _stamped(self, reading: Reading, received: int) -> Reading:
        if isinstance(reading, Transform) and reading.static:
            return reading
        name = f"The frame {reading.child}" if isinstance(reading, Transform) else reading.source
        if received > SECOND and not (isinstance(reading, Transform) and reading.implied):
            self._problems.report(
                "zero stamps" if isinstance(reading, Transform) else f"zero stamps {name}",
                f"{name} has zero stamps, so the receive time is used. Stamp the messages, or "
                "delays will read as motion.",
            )
        return reading._replace(stamp=received)

    def _route(self, fix: Fix) -> list[Sighting]:
        sightings: list[Sighting] = []
        self._latest[fix.source][fix.track] = fix
        self._ever_seen.add(fix.source)
        for pair, role in self._roles[fix.source]:
            clock = self._clocks[pair.name]
            clock.push(role, fix.stamp)
            if clock.is_skewed:
                continue
            other_role = LANDMARK if role == TRAJECTOR else TRAJECTOR
            for other in self._latest[pair.source(other_role).name].values():
                if other is fix:
                    self._check_distinct(pair, fix)
                    continue
                trajector, landmark = (fix, other) if role == TRAJECTOR else (other, fix)
                stream = Stream(pair.name, trajector.track, landmark.track)
                if stream not in self._framings:
                    if len(self._framings) >= MAX_STREAMS:
                        self._dropped += 1
                        self._report_crowding()
                        continue
                    framing = PairFraming(
                        pair, stream, self.tree, self._inputs.fixed_frame, self._problems
                    )
                    self._framings[stream] = framing
                    framing.push(other_role, other)
                sightings += self._framings[stream].push(role, fix)
        return sightings

    def _check_distinct(self, pair: Pair, fix: Fix) -> None:
        if not fix.track:
            message = f"{fix.source} is both trajector and landmark. Name two objects."
            self._problems.report(f"same {pair.name}", message)

    def _report_crowding(self) -> None:
        self._problems.report(
            "crowding",
            f"Up to {MAX_TRACKS} objects a source and {MAX_STREAMS} pairs are followed, and there "
            "are more. Filter the tracker's output, as TOPIC#NAMESPACE does for markers.",
        )

    def _sweep(self, now: int) -> list[Sighting]:
        self._swept_at = now
        gone: list[Sighting] = []
        for source, tracks in self._tracks.items():
            if tracks.refused:
                self._report_crowding()
            for track in tracks.expire(now):
                self._latest[source].pop(track, None)
                for pair, role in self._roles[source]:
                    for stream in [x for x in self._framings if x.pair == pair.name]:
                        if getattr(stream, role) == track:
                            self._dropped += self._framings.pop(stream).dropped
                            gone.append(Gone(stream))
        return gone
