"""evrt simulate"""

from pathlib import Path
from typing import Annotated

import typer

from evrt.cli import options
from evrt.cli.messages import say
from evrt.cli.watch import progress


def register(app: typer.Typer) -> None:
    app.command()(simulate)


def simulate(
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="DIR|SCENE.npz", help="A folder for scenes, or one's file."),
    ] = Path("scenes"),
    count: Annotated[int, typer.Option("-n", "--count", min=1, metavar="N", help="How many scenes.")] = 1,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The first scene's; the rest count on.")] = 0,
    sensor: options.Sensor = "346x260",
    duration_ms: Annotated[int, typer.Option(metavar="MS", help="Length of a scene.")] = 240,
    objects: Annotated[
        int | None, typer.Option(min=0, max=32, metavar="N", help="Moving objects. By default 0 to 4.")
    ] = None,
) -> None:
    """Make random scenes with true labels, velocities, masks and ownership fields."""
    from evrt import scenes
    from evrt.io.kinds import SCENE
    from evrt.io.staging import check_outputs, staged

    if output.suffix.lower() != ".npz":
        paths = [output / f"scene-{number:05}.npz" for number in range(seed, seed + count)]
    elif count == 1:
        paths = [output]
    else:
        raise typer.BadParameter(f"{count} scenes need a folder, not one file.", param_hint="'-o'")
    check_outputs([(path, SCENE) for path in paths], [])
    filmed_ms = events = moving = 0

    def advance() -> None:
        nonlocal filmed_ms
        filmed_ms += scenes.FRAME_US // 1000
        update(lambda: "filming")

    with progress(lambda: filmed_ms / (count * duration_ms)) as update:
        for number, path in enumerate(paths, seed):
            scene = scenes.simulate(number, sensor, duration_ms * 1000, objects, advance)
            with staged(path) as file:
                scene.save(file)
            events, moving = events + len(scene.events), moving + int((scene.labels > 0).sum())
    written = paths[0] if count == 1 else f"{count:,} scenes in {output}"
    say(f"{written}: {events:,} events, {moving:,} of them on moving objects.")
