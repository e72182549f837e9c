"""`evrt adapt`: a ConvLoRA adapter from a user's recordings."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from evrt import bundle
from evrt.cli import export, options
from evrt.cli.messages import say
from evrt.cli.watch import progress
from evrt.errors import EvrtError, InputError, require


def register(app: typer.Typer) -> None:
    app.command()(adapt)


def _paths(help: str) -> Any:
    return typer.Option(metavar="RECORDING", help=f"{help} May be repeated.", show_default=False)


def adapt(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The adapter, as safetensors.")
    ],
    recordings: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RECORDING...", help="Recordings, with or without labels, or data sets."),
    ] = None,
    background: Annotated[list[Path] | None, _paths("One in which nothing moves on its own.")] = None,
    validate: Annotated[list[Path] | None, _paths("Score on this, and hold nothing else back.")] = None,
    ignore_labels: Annotated[
        bool, typer.Option("--ignore-labels", help="Train on the model's labels even where there are others.")
    ] = False,
    checkpoint: export.Checkpoint = bundle.DEFAULT_MODEL,
    lora: export.Lora = None,
    lora_alpha: export.LoraAlpha = None,
    rank: Annotated[
        int | None, typer.Option(min=1, max=64, metavar="N", help="Of a new adapter. By default 4.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, metavar="N", help="By default 300.")] = None,
    rate: Annotated[float | None, options.number(1e-6, 1, "RATE", "Learning rate. By default 0.005.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="N", help="Seed of all that is random.")] = 0,
    keep: Annotated[bool, typer.Option("--keep", help="Write the adapter even if it is no better.")] = False,
    sensor: options.Sensor = None,
    time_unit: options.TimeUnit = None,
    as_json: options.Json = False,
) -> None:
    """Train a small adapter that fits the model to your camera and scenes.

    The last quarter of each recording is held back. The adapter is written only if it scores better there
    than the model did; otherwise the exit status is 1. With --lora, that adapter is trained further.
    """
    from evrt.io.kinds import ADAPTER
    from evrt.io.staging import check_outputs, staged

    recordings, background, validate = recordings or [], background or [], validate or []
    if not recordings and not background:
        raise InputError("Name a recording to adapt to. See `evrt adapt --help`.")
    if lora and rank:
        raise InputError("An adapter that is trained further keeps its rank. Leave out --rank.")
    inputs = [*recordings, *background, *validate, bundle.locate(checkpoint) or Path(checkpoint)]
    check_outputs([(output, ADAPTER)], inputs)
    library = require("evrt_export.adapt", "export", "Adapting")
    from evrt_export.lessons import list_sources

    sources = list_sources(
        recordings, background, validate, ignore_labels, sensor=sensor, time_unit=time_unit
    )
    given = {"rank": rank, "steps": steps, "rate": rate, "seed": seed}
    settings = library.Settings(**{name: value for name, value in given.items() if value is not None})
    done = 0

    def on_step(number: int) -> None:
        nonlocal done
        done = number
        update(lambda: f"step {done} of {settings.steps}")

    # The output is opened first, so that a path that cannot be written costs no training.
    with staged(output) as partial:
        with progress(lambda: done / settings.steps) as update:
            result = library.adapt(sources, checkpoint, settings, lora, lora_alpha, say, on_step)
        print(json.dumps(result.report, indent=2) if as_json else _table(result.report))
        objection = result.comparison.objection
        if objection and not keep:
            raise EvrtError(
                f"The adapted model is no better: {objection}. Nothing was written.\n"
                "Give more recordings, or labels. --keep writes the adapter all the same."
            )
        partial.write_bytes(result.content)
    if objection:
        say(f"evrt: warning: the adapted model is no better: {objection}.")
    base = [] if checkpoint == bundle.DEFAULT_MODEL else ["--checkpoint", checkpoint]
    merge = shlex.join(["evrt", "export", "ownership", *base, "--lora", str(output), "-o", "DIR"])
    say(f"Wrote {output}. To make a model of it: {merge}")


def _table(report: dict[str, Any]) -> str:
    names = {
        "held_back": "held back" + ", model-labelled" * report["model_labelled"],
        "built_in": "built-in scenes",
    }
    lines = [f"{'':42}before   after"]
    for key, data in names.items():
        lines += [
            f"{data:28}{name:14}{row['before']:.4f}  {row['after']:.4f}" for name, row in report[key].items()
        ]
    if report["model_labelled"]:
        lines.append("A model-labelled score is agreement with the model's hindsight, not accuracy.")
    return "\n".join(lines)
