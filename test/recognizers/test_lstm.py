from functools import partial

import numpy as np
import pytest
import torch

from action_recognition.base.progress import silent
from action_recognition.recognizers.lstm import learning
from action_recognition.recognizers.lstm.features import normalized_ids, rich_features
from action_recognition.recognizers.lstm.network import Network
from action_recognition.recognizers.lstm.stepping import LstmRecognizer
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.protocol import FINISHED, score_sequences
from support.sequences import of_ids

OPTIONS = LearningOptions()


@pytest.mark.parametrize("pooling", [False, True])
def test_stepping_agrees_with_torch(pooling):
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    seen = of_ids(random.integers(81, size=60))._replace(measures=random.random((60, 8)))
    arrays = {"sizes": np.array([0.5, 2.0])} if pooling else {}
    if pooling:
        inputs = rich_features(
            OPTIONS.calculus.symbol_table[seen.ids], seen.measures, arrays["sizes"]
        )
    else:
        inputs = normalized_ids(seen.ids, OPTIONS.calculus)
    centre, scale = random.random((2, inputs.shape[1]))
    network = Network(inputs.shape[1], 16, 3, pooling=pooling).eval()
    gates, readout = network.export(centre, scale)
    stepped = LstmRecognizer(
        arrays | {"gates": gates[None], "readout": readout[None]}, "abc", OPTIONS
    )

    ours = score_sequences(stepped, [seen.select(slice(length)) for length in (1, 7, 60)])

    logits = network(
        torch.tensor((inputs - centre) * scale).float()[None], torch.tensor([[0, 6, 59]])
    )
    theirs = logits[0].unflatten(-1, (-1, 3)).log_softmax(-1).expand(3, 2, 3)
    assert ours == pytest.approx(theirs.detach().numpy(), abs=1e-5)


def two_classes():
    sequences = [of_ids(np.repeat(ids, 2 + n % 3)) for ids in ([0, 80], [80, 0]) for n in range(20)]
    return sequences, np.repeat([0, 1], 20)


def test_the_papers_preset_has_128_cells_one_input_and_a_tenth_held_out():
    sequences, targets = two_classes()
    options = LearningOptions(preset="paper", epochs=15)

    arrays = learning.learn(sequences, targets, np.zeros(40, dtype=int), options, silent)

    assert arrays["gates"].shape == (1, 1 + 128 + 1, 4 * 128)
    assert np.bincount(targets[arrays["held_out"] == 0]).tolist() == [2, 2]
    evidence = score_sequences(LstmRecognizer(arrays, "ab", options), sequences)
    assert evidence[:, FINISHED].argmax(1).tolist() == targets.tolist()


def test_equal_seeds_give_equal_networks():
    sequences, targets = two_classes()
    first, second, other = (
        learning.learn(
            sequences, targets, np.full(40, -1), LearningOptions(seed=seed, epochs=1), silent
        )
        for seed in (1, 1, 2)
    )

    assert np.array_equal(first["gates"], second["gates"])
    assert not np.array_equal(first["gates"], other["gates"])


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_training_takes_one_thread_and_restores_the_callers_count(preset, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    sequences, targets = two_classes()
    during = []

    def watch(items, title):
        during.append(torch.get_num_threads())
        return items

    options = LearningOptions(preset=preset, epochs=1)
    learning.learn(sequences, targets, np.full(40, -1), options, watch)

    assert during == [1]
    assert torch.get_num_threads() == 2
