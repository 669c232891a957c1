"""Which of several pairs is shown and taught."""

from action_recognition.learning.teaching import modes
from action_recognition.qtc.episodes import Ending
from action_recognition.qtc.states import QtcState, Step
from action_recognition.studio.following import Follower


def state(pair, index, ending=Ending.NONE):
    step = Step(pair, "", ord(pair), index, stamp=10**8 * index)
    return QtcState(step, 40, (0, 0, 0, 0), (), 0.1, (index, 0, 0), (0, 1, 0), ending=ending)


def test_it_stays_with_a_moving_pair_then_takes_the_next_that_starts():
    follower = Follower()
    states = [state("a", 0), state("b", 0), state("a", 1), state("a", 2, Ending.REST)]
    states += [state("b", 1), state("c", 0), state("c", 1)]
    assert [x.step.pair for x in states if follower.admit(x)] == list("aaacc")
    assert follower.streams == [("a", ""), ("b", ""), ("c", "")]
    assert [x.stream[0] for x in follower.history.episodes()] == ["a", "c"]
    assert modes.since(follower.history, 3)().stream == ("c", "")


def test_a_chosen_pair_is_kept():
    follower = Follower()
    follower.choose(("b", ""))
    assert [follower.admit(state(pair, 0)) for pair in "abc"] == [False, True, False]
