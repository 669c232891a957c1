"""The command that says what a model knows, and what a recording holds."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from action_recognition.base.labels import counted
from action_recognition.cli import options
from action_recognition.cli.output import result
from action_recognition.cli.ros import require_ros

if TYPE_CHECKING:
    from action_recognition.model.manifest import Manifest
    from action_recognition.recordings.bags.bag import Bag
    from action_recognition.recordings.selection import Selection

_Description = tuple[dict[str, Any], Sequence[str]]


@click.command()
@click.argument("path", metavar="MODEL|BAG|TABLE", type=options.PATH, required=False)
@click.option("--live", is_flag=True, help="List the actions that the running nodes know.")
@options.namespace
@options.selection
@options.as_json
def info(
    path: Path | None, live: bool, namespace: str, selection: "Selection", as_json: bool
) -> None:
    """Show what a model knows, or which topics of a bag or objects of a table can serve."""
    from action_recognition.model.store import is_model, load_model
    from action_recognition.recordings.bags.bag import is_bag, open_bag
    from action_recognition.recordings.tables.scene_tables import is_scene_table

    if bool(path) == live:
        raise click.UsageError("Give a file, or --live.")
    if path is None:
        require_ros("--live")
        from action_recognition.nodes.clients.trainer_calls import live_model

        file, manifest = live_model(namespace)
        fields, lines = _of_model(manifest)
        fields, lines = fields | {"model": file}, [*lines, f"The trainer keeps it in {file}"]
    elif is_model(path):
        fields, lines = _of_model(load_model(path).manifest)
    elif is_bag(path):
        with open_bag(path) as bag:
            fields, lines = _of_bag(bag)
    elif is_scene_table(path, selection.columns):
        fields, lines = _of_scene_table(path, selection)
    elif {".csv", ".tsv", ".txt"} & {suffix.lower() for suffix in path.suffixes}:
        fields, lines = _of_table(path, selection)
    else:
        fields, lines = _of_model(load_model(path).manifest)
    for line in lines[:1] if as_json else lines:
        result(fields, line, as_json=as_json)


def _counts(labels: dict[str, int]) -> list[str]:
    return [f"{count:6d}  {label}" for label, count in labels.items()]


def _of_model(manifest: "Manifest") -> _Description:
    from action_recognition.arbiter.priors import naming_weights
    from action_recognition.recognizers.registry import LONG_TERM

    settings, tracking = manifest.settings, manifest.settings.tracking
    weights = naming_weights(manifest)
    absent = [name for name in LONG_TERM if name not in weights]
    fields = {
        "labels": manifest.counts,
        "consolidated": manifest.consolidated_labels,
        "weights": weights,
        "settings": settings.to_json(),
        "preset": manifest.choices.preset,
        "revision": manifest.revision,
        "format": manifest.format,
    }
    learned = [
        f"Long-term memory: {', '.join(manifest.consolidated_labels) or 'nothing yet'}"
        + (f" (no {', no '.join(absent)})" if manifest.consolidated_labels and absent else ""),
        f"Weights: {', '.join(f'{name} {weight:.2f}' for name, weight in weights.items())}",
    ]
    outdated = [f"Format {manifest.format}: it is learned again whenever it is used"]
    return fields, [
        f"Model {manifest.revision}, with these demonstrations:",
        *_counts(manifest.counts),
        *(learned if manifest.is_complete else outdated),
        f"QTC_{settings.calculus.variant.upper()} at {tracking.rate:g} Hz, plane {settings.plane}",
        f"Minimum speed {tracking.min_speed:.3g}, longest gap {tracking.max_gap:.2g} s",
    ]


def _of_table(path: Path, selection: "Selection") -> _Description:
    from action_recognition.recordings.tables.trial_tables import read_trials

    trials = read_trials(path, columns=selection.columns)
    labels = dict(sorted(Counter(trial.label for trial in trials if trial.label).items()))
    rows = sum(len(trial.trajector.stamps) for trial in trials)
    fields = {"trials": len(trials), "rows": rows, "labels": labels}
    return fields, [f"Table of {len(trials)} trials in {rows} rows", *_counts(labels)]


def _of_scene_table(path: Path, selection: "Selection") -> _Description:
    from action_recognition.recordings.tables.scene_tables import read_objects

    objects = {
        name: {"rows": len(x.stamps), "start": x.stamps[0] / 1e9, "end": x.stamps[-1] / 1e9}
        for name, x in read_objects(path, columns=selection.columns).items()
    }
    rows = sum(facts["rows"] for facts in objects.values())
    return {"rows": rows, "objects": objects}, [
        f"Scene table of {counted(len(objects), 'object')} in {rows} rows",
        "Can serve as --trajector or --landmark:",
        *(
            f"  {name}  ({x['rows']} rows, {x['start']:.2f} to {x['end']:.2f} s)"
            for name, x in objects.items()
        ),
    ]


def _of_bag(bag: "Bag") -> _Description:
    from action_recognition.recordings.labels.spans import LABEL_TYPE
    from action_recognition.scene.messages import SOURCE_TYPES, TF_TYPE

    uses = dict.fromkeys(SOURCE_TYPES, "source") | {TF_TYPE: "transforms", LABEL_TYPE: "labels"}
    topics = {
        name: {"type": kind, "messages": count, "use": uses.get(kind, "") if count else ""}
        for name, (kind, count) in bag.topics.items()
    }
    tf_topics = [name for name, facts in topics.items() if facts["use"] == "transforms"]
    links = (link for *_, message in bag.messages(tf_topics) for link in message.transforms)
    frames = sorted({link.child_frame_id.lstrip("/") for link in links})
    seconds = (bag.end - bag.start) / 1e9
    lines = [f"Bag of {seconds:.1f} s"]
    for use, title in (("source", "--trajector or --landmark"), ("labels", "--labels")):
        rows = [
            f"  {name}  ({facts['type']}, {facts['messages']} messages)"
            for name, facts in topics.items()
            if facts["use"] == use
        ]
        rows += [f"  tf:{frame}" for frame in frames if use == "source"]
        lines += [f"Can serve as {title}:", *rows] if rows else []
    unused = sum(not facts["use"] for facts in topics.values())
    lines.append(f"{unused} other topics are empty or hold no positions.")
    return {"seconds": seconds, "topics": topics, "frames": frames}, lines
