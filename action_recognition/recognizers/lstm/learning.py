"""Trains the LSTM that the preset asks for. Only this call imports torch."""

from collections.abc import Sequence

from action_recognition.base.arrays import Ints, NamedArrays
from action_recognition.base.errors import MissingLibraryError
from action_recognition.base.progress import Progress
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.options import LearningOptions


def learn(
    sequences: Sequence[Observations],
    targets: Ints,
    folds: Ints,
    options: LearningOptions,
    progress: Progress,
) -> NamedArrays:
    try:
        import torch
    except ImportError as error:
        raise MissingLibraryError("Training the LSTM", "torch", error) from None
    from action_recognition.recognizers.lstm import ensemble, paper

    threads = torch.get_num_threads()
    # More threads gain little on networks this small, stall on a busy machine, and make the
    # rounding depend on their number.
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(options.seed)
            if options.preset == "paper":
                network = paper.new_network(int(targets.max()) + 1)
                return paper.train(network, sequences, targets, options, progress)
            return ensemble.train(sequences, targets, folds, options, progress)
    finally:
        torch.set_num_threads(threads)
