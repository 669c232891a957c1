"""Routes readings to the pairs that they belong to."""

from collections import deque
from typing import NamedTuple, TypeAlias

from action_recognition.base.problems import Problems
from action_recognition.base.readings import SECOND, TIMELESS, Crowd, Fix, Reading, Transform
from action_recognition.base.trials import LANDMARK, TRAJECTOR
from action_recognition.scene.clocks import ClockCheck
from action_recognition.scene.frame_sources import FrameSources
from action_recognition.scene.framing import ANY_FRAME, Framed, PairFraming
from action_recognition.scene.inputs import Inputs, Pair, Stream
from action_recognition.scene.tracks import MAX_TRACKS, Tracks
from action_recognition.scene.transforms import MAX_WAIT, FrameTree, is_world_frame
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.tracker import is_valid


class Gone(NamedTuple):
    """One of the stream's objects has left."""

    stream: Stream


Sighting: TypeAlias = Framed | Gone

MAX_STREAMS = 4096  # pairs of objects that are followed at once
_MAX_TOPIC_STREAMS = 256  # of topics and TF, which the nodes must keep up with
_SWEEP_PERIOD = SECOND // 2
_TIME_JUMP = 2 * SECOND
_BACKLOG = 256  # fixes of one object


class _Part(NamedTuple):
    """What one source is to one pair."""

    pair: Pair
    role: str
    clock: ClockCheck
    other: str  # the name of the pair's other source


class Scene:
    def __init__(self, inputs: Inputs, settings: TrackingSettings, problems: Problems) -> None:
        self.tree = FrameTree()
        self._inputs, self._problems = inputs, problems
        self._frame_sources = FrameSources(inputs.sources, self.tree)
        self._tracks = {x.name: Tracks(settings, trusted=bool(x.ids)) for x in inputs.sources}
        self._has_ids = any(source.ids for source in inputs.sources)
        self._max_streams = MAX_STREAMS if self._has_ids else _MAX_TOPIC_STREAMS
        self._clocks = {pair.name: ClockCheck(pair, problems) for pair in inputs.pairs}
        self._framings: dict[tuple[str, str, str], PairFraming] = {}  # by Stream
        self._dropped = 0
        self.fix_counts = dict.fromkeys(self._tracks, 0)  # valid ones, by source
        self._swept_at = dict.fromkeys(self._tracks, 0)
        self._ever_seen = {source.name for source in inputs.sources if source.point}
        # The latest fixes of each object, by source and track: a new pair starts from these.
        self._latest: dict[str, dict[str, deque[Fix]]] = {name: {} for name in self._tracks}
        self._parts: dict[str, list[_Part]] = {name: [] for name in self._latest}
        for pair in inputs.pairs:
            clock, trajector, landmark = self._clocks[pair.name], pair.trajector, pair.landmark
            self._parts[trajector.name].append(_Part(pair, TRAJECTOR, clock, landmark.name))
            self._parts[landmark.name].append(_Part(pair, LANDMARK, clock, trajector.name))
        for source in inputs.sources:
            if source.point:
                frame = ANY_FRAME if source.point_frame is None else source.point_frame
                place = Fix(source.name, TIMELESS, source.point, frame)
                self._latest[source.name][""] = deque([place])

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

    def use(self, settings: TrackingSettings) -> None:
        for tracks in self._tracks.values():
            tracks.settings = settings

    def push(self, reading: Reading) -> list[Sighting]:
        if reading.stamp == 0 and reading.received is not None:
            if isinstance(reading, Fix) and not is_valid(reading.position):
                self._dropped += 1  # an empty message, for a lost object
                return []
            reading = self._stamped(reading, reading.received)
        if isinstance(reading, Fix):
            return self._place(reading)
        if isinstance(reading, Crowd):
            associated = self._tracks[reading.source].associate(reading)
            sightings = [each for fix in associated for each in self._route(fix)]
            return sightings + self._sweep(reading.source, reading.stamp)
        if not self.tree.add(reading):
            return []
        sightings = self._release(at_end=False)
        for fix in self._frame_sources.fixes(reading):
            sightings += self._place(fix)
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
                "zero stamps",
                f"{name} has zero stamps, so the receive time is used. Stamp the messages, or "
                "delays will read as motion.",
            )
        return reading._replace(stamp=received)

    def _place(self, fix: Fix) -> list[Sighting]:
        if fix.track:
            named = self._tracks[fix.source].push(fix)
            sightings = [sighting for each in named for sighting in self._route(each)]
        else:
            sightings = self._route(fix)
        if abs(fix.stamp - self._swept_at[fix.source]) > _SWEEP_PERIOD:
            sightings += self._sweep(fix.source, fix.stamp)
        return sightings

    def _route(self, fix: Fix) -> list[Sighting]:
        sightings: list[Sighting] = []
        source, track = fix.source, fix.track
        if is_seen := is_valid(fix.position):
            own = self._latest[source]
            if track not in own:
                own[track] = deque(maxlen=_BACKLOG)
                self._ever_seen.add(source)
            own[track].append(fix)
            self.fix_counts[source] += 1
        for pair, role, clock, other_source in self._parts[source]:
            if is_seen:
                clock.push(role, fix.stamp)
            if clock.is_skewed:
                continue
            for other_track, other in self._latest[other_source].items():
                if other_source == source and other_track == track:
                    self._check_distinct(pair, fix)
                    continue
                tracks = (track, other_track) if role == TRAJECTOR else (other_track, track)
                framing = self._framings.get((pair.name, *tracks))
                if framing is None and is_seen and not _is_one_object(pair, *tracks):
                    framing = self._open(Stream(pair.name, *tracks), pair, role, _since(other, fix))
                if framing:
                    sightings += framing.push(role, fix)
        return sightings

    def _open(self, stream: Stream, pair: Pair, role: str, others: list[Fix]) -> PairFraming | None:
        if len(self._framings) >= self._max_streams:
            self._dropped += 1
            self._report_crowding()
            return None
        framing = PairFraming(pair, stream, self.tree, self._inputs.fixed_frame, self._problems)
        for other in others:
            framing.push(LANDMARK if role == TRAJECTOR else TRAJECTOR, other)
        self._framings[stream] = framing
        return framing

    def _check_distinct(self, pair: Pair, fix: Fix) -> None:
        if not fix.track:
            message = f"{fix.source} is both trajector and landmark. Name two objects."
            self._problems.report(f"same {pair.name}", message)

    def _report_crowding(self) -> None:
        if self._has_ids:
            message = f"Up to {MAX_STREAMS} pairs are followed, and there are more. Choose fewer."
        else:
            message = (
                f"Up to {MAX_TRACKS} objects a source and {_MAX_TOPIC_STREAMS} pairs are followed, "
                "and there are more. Filter the tracker's output, as TOPIC#NAMESPACE does for "
                "markers."
            )
        self._problems.report("crowding", message)

    def _sweep(self, speaker: str, now: int) -> list[Sighting]:
        """Let go of the objects that have left, among the sources on the speaker's clock."""
        elapsed = abs(now - self._swept_at[speaker])
        if elapsed <= _SWEEP_PERIOD:
            return []
        self._swept_at[speaker] = now
        if elapsed > _TIME_JUMP:  # or one stray stamp, which the next sweep will show
            return []
        gone: list[Sighting] = []
        for source in dict.fromkeys([speaker, *(part.other for part in self._parts[speaker])]):
            tracks = self._tracks[source]
            if tracks.refused:
                self._report_crowding()
            for track in tracks.expire(now):
                self._latest[source].pop(track, None)
                for pair, role, *_ in self._parts[source]:
                    for stream in [Stream(*key) for key in self._framings if key[0] == pair.name]:
                        if getattr(stream, role) == track:
                            self._dropped += self._framings.pop(stream).dropped
                            gone.append(Gone(stream))
        return gone


def _is_one_object(pair: Pair, trajector: str, landmark: str) -> bool:
    """Two patterns, or a pattern and a name, may match the same id or frame."""
    return pair.trajector.object_name(trajector) == pair.landmark.object_name(landmark)


def _since(backlog: deque[Fix], first: Fix) -> list[Fix]:
    """The fixes that overtook a newcomer's first, and the one before them."""
    fixes: list[Fix] = []
    for fix in reversed(backlog):
        if fixes and not 0 <= backlog[-1].stamp - fix.stamp <= MAX_WAIT:
            break
        fixes.append(fix)
        if fix.stamp <= first.stamp:
            break
    return fixes[::-1]
