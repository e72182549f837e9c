"""`evrt build-engine`."""

from pathlib import Path
from typing import Annotated

import typer

import evrt
from evrt.cli import options


def register(app: typer.Typer) -> None:
    app.command("build-engine")(build_engine)


def build_engine(
    sensor: options.Sensor,
    model: Annotated[str, typer.Argument(help="A bundle's name or folder.")] = "ownership-small",
    precision: Annotated[str, options.choice("fp32", "fp16", "int8", help="Precision.")] = "fp16",
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="DIR", help="Where to write. By default, the user cache."),
    ] = None,
    calibrate: Annotated[
        list[Path] | None,
        typer.Option(metavar="RECORDING", help="Calibrate int8 on this, not on scenes. May be repeated."),
    ] = None,
    start: options.Start = None,
    time_unit: options.TimeUnit = None,
    topic: options.Topic = None,
    force: Annotated[bool, typer.Option("--force", help="Build even if the engine is there.")] = False,
) -> None:
    """Build a TensorRT engine from a model bundle, and print its path."""
    from evrt.deploy.build import build_engines

    recordings = [
        evrt.read(path, sensor=sensor, time_unit=time_unit, start_us=start, topic=topic)
        for path in calibrate or []
    ]
    for path in build_engines(model, sensor, precision, folder=output, recordings=recordings, force=force):
        print(path)
