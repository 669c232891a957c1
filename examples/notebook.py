"""Train, classify and recognize from Python, on simulated data."""

import numpy as np

from action_recognition import api

model = api.train(api.simulate_trials(performers=range(6), repetitions=2), api.Choices(epochs=20))

# Your own arrays: seconds, and the two objects' positions.
seconds = np.linspace(0, 4, 200)
angle = 2 * np.pi * seconds / 4
circle = 0.16 * np.column_stack([np.cos(angle), np.sin(angle)])
[result] = api.classify(model, [api.make_trial(seconds, trajector=circle, landmark=[0, 0])])
print(f"The circle is most like {result.verdict.best}; the recognizers say {result.votes}.")

stream, _ = api.simulate_stream(performer=6, actions=["jumps_over", "pushes"], rest=2)
for event in api.recognize(model, stream):
    print(f"{event.label} from {event.start / api.SECOND:.1f} to {event.end / api.SECOND:.1f} s")
