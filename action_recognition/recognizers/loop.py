"""Hidden Markov models of the actions and of the background in one loop, as in keyword spotting."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Floats, Ints
from action_recognition.qtc.observations import Observations
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.recognizers.protocol import NO_ACTION, hindsight_steps, owners_of, waves

# State 0 of a chain emits nothing. Its row holds the transitions from the start state, and its
# column those to the end state. Whatever a row lacks of 1 is the chance of giving the action up.
BOUNDARY = 0
_ACTIONS_A_SECOND = 0.2
_BACKGROUND_TIME = 0.3  # seconds for which the background keeps to one of its states
_OUTLIERS = 0.02  # share of an action's steps that look like background
_PAUSES = 0.8  # and of the steps of a short rest


class Densities(NamedTuple):
    """Of each step's observation, up to a factor for the step."""

    actions: Floats  # (steps, the emitting states of one chain after the other)
    background: Floats  # (steps, background states)


class Loop:
    """The forward algorithm. A pair's memory is its belief in each state of each model, and
    then its latest beliefs in the classes.

    `chains` are transition matrices, and `background` the share of each of its states.
    """

    def __init__(
        self,
        chains: Mapping[str, Floats],
        background: Floats,
        densities: Callable[[Observations], Densities],
        settings: EncoderSettings,
    ) -> None:
        self._settings, rate = settings, settings.tracking.rate
        self.labels = tuple(chains)
        self._chains = Chains(list(chains.values()))
        self._shares, self._densities = background, densities
        self._stay = np.exp(-1 / (_BACKGROUND_TIME * rate))
        self._enter = _ACTIONS_A_SECOND / rate
        self._entries = self._chains.starts.ravel() / len(chains)
        self._split = len(self._entries)
        self._states = self._split + len(background)
        self._hindsight = hindsight_steps(rate)

    def blank_memory(self) -> Floats:
        """Tracking may begin just as an action does."""
        idle = np.tile(np.arange(1 + len(self.labels)) == NO_ACTION, self._hindsight)
        return np.concatenate([self._entries / 2, self._shares / 2, idle])

    def observe(self, seen: Observations) -> Floats:
        actions, background = self._densities(seen)
        is_pause = (seen.speeds.max(1) < self._settings.tracking.min_speed) & (
            seen.rested < self._settings.max_pause
        )
        floor = np.where(is_pause, _PAUSES, _OUTLIERS)
        actions = actions + (floor * (background @ self._shares))[:, None]
        return np.hstack([self._chains.padded(actions), background])

    def advance(self, memory: Floats, observed: Floats) -> tuple[Floats, Floats]:
        belief, recent = memory[:, : self._states] * observed, memory[:, self._states :]
        belief /= belief.sum(1, keepdims=True)
        actions = belief[:, : self._split].reshape(len(belief), len(self.labels), -1)
        background = belief[:, self._split :]
        idle = background.sum(1, keepdims=True)
        shares = np.concatenate([idle, actions.sum(2)], 1)
        onward, ended = self._chains.step(actions)
        onward = onward.reshape(len(belief), -1)
        entering = self._enter * idle + ended.sum(1, keepdims=True) / 2
        background = background * (self._stay * (1 - self._enter))
        free = 1 - entering - onward.sum(1, keepdims=True) - idle * (self._stay * (1 - self._enter))
        following = onward + entering * self._entries, background + free * self._shares
        # Its evidence trails an action's start, so a moment ago was one if it says so then or now.
        then, recent = recent[:, : shares.shape[1]], recent[:, shares.shape[1] :]
        earlier = np.maximum(then, shares)
        earlier[:, NO_ACTION] = np.minimum(then, shares)[:, NO_ACTION]
        earlier /= earlier.sum(1, keepdims=True)
        endings = np.concatenate([1 - ended.sum(1, keepdims=True), ended], 1)
        return np.concatenate([*following, recent, shares], 1), np.stack(
            [shares, earlier, endings], 1
        )

    def review(self, sequences: Sequence[Observations]) -> Floats:
        """The log-likelihood of each model from start to end, over the root of the length."""
        owners = owners_of(sequences)
        observed = self.observe(Observations.joined(sequences))
        fits = np.zeros((len(sequences), 1 + len(self.labels)))
        fits[:, 1:] = self._chains.log_likelihoods(owners, observed[:, : self._split])
        background = np.tile(self._shares, (len(sequences), 1))
        for rows in waves(owners):
            own = owners[rows]
            belief = background[own] * observed[rows, self._split :]
            total = belief.sum(1, keepdims=True)
            fits[own, :1] += np.log(total)
            background[own] = belief / total * self._stay + (1 - self._stay) * self._shares
        return np.asarray((fits - fits[:, :1]) / np.sqrt(np.bincount(owners))[:, None])


class Chains:
    """Transition matrices, padded to one size so that one product steps them all."""

    def __init__(self, chains: Sequence[Floats]) -> None:
        size = max(map(len, chains))
        padded = np.array([np.pad(chain, (0, size - len(chain))) for chain in chains])
        self.starts = padded[:, BOUNDARY, 1:]
        self._transitions = padded[:, 1:].copy()
        self._is_state = (np.arange(1, size) < np.array([[len(x)] for x in chains])).ravel()

    def padded(self, densities: Floats) -> Floats:
        padded = np.zeros((len(densities), len(self._is_state)))
        padded[:, self._is_state] = densities
        return padded

    def step(self, beliefs: Floats) -> tuple[Floats, Floats]:
        """(pairs, chains, states) one transition on, and (pairs, chains) that reached the end."""
        onward = (beliefs.swapaxes(0, 1) @ self._transitions).swapaxes(0, 1)
        return onward[..., 1:], onward[..., BOUNDARY]

    def log_likelihoods(self, owners: Ints, padded_densities: Floats) -> Floats:
        """(sequences, chains): ln P(sequence, end | chain). An unsmoothed chain may give -inf."""
        beliefs = np.tile(self.starts, (owners.max() + 1, 1, 1))
        logs, ended = np.zeros((2, *beliefs.shape[:2]))
        densities = padded_densities.reshape(-1, *self.starts.shape)
        with np.errstate(divide="ignore"):
            for rows in waves(owners):
                own = owners[rows]
                belief = beliefs[own] * densities[rows]
                total = belief.sum(2)
                logs[own] += np.log(total)
                beliefs[own], ended[own] = self.step(belief / (total[..., None] + 1e-300))
            return np.asarray(logs + np.log(ended))
