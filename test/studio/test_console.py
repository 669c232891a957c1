"""Teaching and experiments, over the page's protocol."""

import numpy as np
import pytest
from studio.serving import RATE, connected, converse, path_of, running_studio, with_rests

from action_recognition.model.choices import Choices
from action_recognition.model.store import create_model, load_stored
from action_recognition.recordings.tables.trial_tables import read_trials
from support.commands import run
from support.models import quick_stored
from support.streams import make_trial


@pytest.fixture
def studio(tmp_path):
    with running_studio(tmp_path, "--model", "taught.model") as running:
        yield running


def test_what_is_taught_lasts_in_the_default_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))

    async def teach(client):
        await client.send("teach", mode="last", label="pokes")
        assert "Nothing has moved yet" in await client.notice()
        await client.send("teach", mode="next", label="cancelled")
        await client.send("cancel")
        await client.perform("pokes")
        await client.send("teach", mode="last", label="pokes")
        await client.library("pokes")

    async def recognize(client):
        await client.library("pokes")
        await client.perform("pokes", 0.9)
        assert await client.action() == "pokes"
        await client.send("forget", label="pokes")
        assert await client.notice() == "Forgot “pokes”."

    for script in (teach, recognize):
        with running_studio(tmp_path, "--no-ros") as studio:
            assert "without ROS" in studio.said
            assert str(tmp_path / "data" / "action_recognition" / "studio.model") in studio.said
            converse(studio, script)


def test_a_span_holds_its_pauses_but_nothing_from_before_a_reset(studio, tmp_path):
    async def script(client):
        await client.send("teach", mode="span", label="pokes twice")
        await client.perform("jumps over")
        await client.send("reset")
        await client.move(2 * with_rests(path_of("pokes")))
        await client.send("stop")
        await client.library("pokes twice")

    converse(studio, script)
    [trial] = load_stored(tmp_path / "taught.model").demonstrations.values()
    assert np.ptp(trial.trajector.stamps) / 1e9 == pytest.approx(5.2, abs=0.5)
    assert trial.trajector.positions[:, 1] == pytest.approx(0.25)


def test_the_field_lies_in_the_plane_of_the_model(tmp_path):
    path = np.insert(path_of("jumps over"), 1, 0, axis=1)
    upright = [make_trial(np.arange(len(path)) / RATE, path, (0.45, 0, 0.25), label="jumps over")]
    stored = quick_stored(upright, plane="xz")
    assert stored.model.manifest.choices == Choices(plane="xz")
    create_model(tmp_path / "upright.model", stored)

    async def script(client):
        await client.perform("jumps over")
        return await client.action()

    with running_studio(tmp_path, "--model", "upright.model") as studio:
        assert converse(studio, script) == "jumps over"


def test_an_experiment_with_a_redo_gives_a_table_to_train_on(studio, tmp_path):
    table = tmp_path / "studio_trials.csv"

    async def prompt(client, done):
        status = await client.expect(
            "status", lambda x: (x["experiment"] or {}).get("done") == done
        )
        assert len(read_trials(table) if table.exists() else []) == done
        return status["experiment"]["prompt"]

    async def script(client):
        plan = {"actions": ["pokes", " ", "jumps over"], "repetitions": 2, "mode": "next"}
        await client.send("begin", subject=" ", **plan)
        assert "subject id" in await client.notice()
        await client.send("begin", subject="s1", **plan)
        await client.perform(first := await prompt(client, 0), 0.5)
        await prompt(client, 1)
        await client.send("redo")
        assert await prompt(client, 0) == first
        label = first
        for done in range(1, 5):
            await client.perform(label)
            label = await prompt(client, done)
        assert not label

    converse(studio, script)
    trials = read_trials(table)
    for one_round in (trials[:2], trials[2:]):
        assert {trial.label for trial in one_round} == {"pokes", "jumps over"}
    for trial in trials:
        assert trial.subject == "s1"
        assert trial.trajector.positions[:, :2].max(0) == pytest.approx(
            np.max(path_of(trial.label), 0)
        )
    run("teach", table, "--model", tmp_path / "from_table.model")
    assert len(load_stored(tmp_path / "from_table.model").demonstrations) == 4


def test_a_second_page_watches_and_cannot_break_into_an_action(studio):
    async def script(first):
        async with connected(studio) as second:
            await second.expect("status")
            await first.move(with_rests(path_of("jumps over"))[:30])
            await second.expect("positions")
            await second.perform("pokes")
            assert "Another page" in await second.notice()
            await first.socket.close()
            assert await second.action() == "unknown"  # the episode ends with its page
            await second.send("teach", mode="next", label="pokes")
            await second.perform("pokes")
            [drawn] = await second.library("pokes")
            assert [y for _, y in drawn["trajector"]] == pytest.approx(
                [0.25] * len(drawn["trajector"])
            )

    converse(studio, script)
