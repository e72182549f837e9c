"""`evrt eval`: scores against ground truth, for one result or for a whole data set."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from evrt.cli import options
from evrt.cli.messages import report, say
from evrt.errors import InputError

NOTHING_MOVES = "none"


def register(app: typer.Typer) -> None:
    app.command("eval")(evaluate)


def evaluate(
    target: Annotated[
        Path, typer.Argument(metavar="RESULT.h5|DATA_SET", help="A result to score, or a data set to run.")
    ],
    truth: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|none",
            help="A labelled recording, a sequence of EV-IMO, EVIMO2, EED or Ev-Airborne, a file of boxes, "
            "or `none` where nothing moves.",
        ),
    ] = None,
    as_json: options.Json = False,
    method: options.Method = "ownership",
    model: options.Model = None,
    device: options.Device = "auto",
    window_ms: options.WindowMs = None,
    sensor: options.Sensor = None,
    time_unit: options.TimeUnit = None,
    threads: options.Threads = None,
    settings: options.Settings = None,
) -> None:
    """Score a result against ground truth.

    Given a folder in place of a result, segment each of its sequences and score it against its own ground
    truth. The options after --json choose the pipeline for that.
    """
    from evrt.scores import report as scoring

    nothing_moves = (truth or "").lower() == NOTHING_MOVES
    pipeline = {"model": model, "window_ms": window_ms, "sensor": sensor, "time_unit": time_unit}
    pipeline |= options.parse_settings(settings)
    if truth is None or (nothing_moves and target.is_dir()):
        pipeline |= {"method": method, "device": device, "threads": threads, "nothing_moves": nothing_moves}
        _run_data_set(target, as_json, pipeline)
        return
    if method != "ownership" or any(value is not None for value in pipeline.values()):
        raise InputError("A result is scored as it was written. Give the pipeline's options to `evrt infer`.")
    scores = scoring.evaluate(target, None if nothing_moves else truth)
    definitions = {name: scoring.DEFINITIONS[name] for name in scores}
    if as_json:
        print(json.dumps({**scores, "definitions": definitions}, indent=2))
        return
    for name, value in scores.items():
        print(f"{name:16}{_format(value):>8}  {definitions[name]}")


def _format(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.4f}"[:6]


def _run_data_set(target: Path, as_json: bool, pipeline: dict[str, Any]) -> None:
    from evrt.scores import datasets
    from evrt.scores.report import DEFINITIONS

    if pipeline["nothing_moves"]:
        sequences = [path for path in sorted(target.iterdir()) if not path.name.startswith(".")]
    else:
        sequences = datasets.find_sequences(target)
    if not sequences:
        cause = "holds no recording with ground truth" if target.exists() else "does not exist"
        raise InputError(f"{target} {cause}.\nTo score a result, give --truth FILE, or --truth none.")
    rows, status = {}, 0
    for number, path in enumerate(sequences, 1):
        name = path.resolve().name if path == target else str(path.relative_to(target))
        say(f"[{number}/{len(sequences)}] {name}")
        try:
            rows[name] = datasets.score_sequence(path, **pipeline)
        except InputError as error:  # One damaged sequence must not cost the hours spent on the others.
            status = report(error)
    summary = datasets.summarise(rows.values())
    definitions = {name: DEFINITIONS[name] for name in summary}
    if as_json:
        print(json.dumps({"sequences": rows, "all": summary, "definitions": definitions}, indent=2))
    elif rows:
        width = max(len(name) for name in ("sequence", *rows))
        print("sequence".ljust(width), *summary, sep="  ")
        for name, row in (*rows.items(), ("all", summary)):
            print(
                name.ljust(width), *(_format(row.get(score)).rjust(len(score)) for score in summary), sep="  "
            )
        print("\nall: the mean over sequences, and the total of a count")
        print(*(f"{name}: {definition}" for name, definition in definitions.items()), sep="\n")
    raise typer.Exit(status)
