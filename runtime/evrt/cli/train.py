"""evrt train"""

from pathlib import Path
from typing import Annotated

import typer

from evrt.cli import options
from evrt.cli.messages import INTERRUPTED, say
from evrt.cli.watch import progress, stop_on_signal
from evrt.errors import require


def register(app: typer.Typer) -> None:
    app.command()(train)


def train(
    data: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Labelled recordings, data sets or folders. By default, endless simulated scenes."
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="The run's folder. A run there is resumed.")
    ] = Path("runs/ownership"),
    network: Annotated[
        str | None, typer.Option(metavar="NAME", help="small (the default), paper, or a variant of either.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, metavar="N", help="Steps of the whole run.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="Of weights and scenes.")] = None,
    rate: Annotated[float | None, options.number(1e-7, 1, "X", "Peak learning rate.")] = None,
    ownership_weight: Annotated[
        float | None, options.number(0, 100, "X", "Weight of the ownership loss. By default 1.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="Start from a model or checkpoint, not at random.")
    ] = None,
    sensor: options.Sensor = None,
    time_unit: options.TimeUnit = None,
    threads: options.Threads = None,
) -> None:
    """Train an ownership model, on a GPU if there is one. Stop it at any time, and run it again to go on."""
    training = require("evrt_export.train", "export", "Training")
    chosen = {"network": network, "steps": steps, "seed": seed, "rate": rate, "start": start}
    chosen |= {"ownership_weight": ownership_weight}
    recipe, done = training.plan(output, data or [], {k: v for k, v in chosen.items() if v is not None})
    say(f"{output}: the network '{recipe.network}' is at step {done:,} of {recipe.steps:,}.")
    loss = 0.0
    with stop_on_signal() as stopped, progress(lambda: done / recipe.steps) as update:
        first, scenes = done, training.read_scenes(data or [], sensor, time_unit)
        run = training.train(output, recipe, scenes, threads)
        for done, losses in run:
            loss += (sum(losses.values()) - loss) / min(done - first, 100)
            update(lambda: f"step {done:,}, loss {loss:.3f}")  # noqa: B023
            if stopped():
                break
        run.close()
    if done < recipe.steps:
        say(f"Stopped at step {done:,}. The same command goes on from there.")
        raise typer.Exit(INTERRUPTED)
    say(f"The run is finished. Next: evrt export ownership --checkpoint {output} -o MODEL")
