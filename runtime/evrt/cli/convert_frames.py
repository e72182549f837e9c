"""`evrt convert-frames`: frames and masks from another renderer become a labelled scene."""

from pathlib import Path
from typing import Annotated

import typer

from evrt.cli.messages import say
from evrt.cli.watch import progress


def register(app: typer.Typer) -> None:
    app.command("convert-frames")(convert_frames)


def convert_frames(
    frames: Annotated[Path, typer.Argument(help="A folder of numbered images, a pixel of motion apart.")],
    masks: Annotated[Path, typer.Argument(help="The same, black but for one value for each moving object.")],
    fps: Annotated[float, typer.Option(metavar="N", help="Frames in a second of the scene's time.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="SCENE.npz", help="The scene to write.")],
    depth: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Depth images. Without, a higher mask value is nearer.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Give the sensor random faults, as in training.")
    ] = None,
) -> None:
    """Turn rendered frames and masks into a labelled scene, for `train`, `adapt` and `eval`."""
    from evrt.io.kinds import SCENE
    from evrt.io.staging import check_outputs, staged
    from evrt.scenes.rendered import film_frames

    check_outputs([(output, SCENE)], [frames, masks, *([depth] if depth else [])])
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        done = share
        update(lambda: "filming")

    with staged(output) as file, progress(lambda: done) as update:
        scene = film_frames(frames, masks, fps, depth, seed, advance)
        scene.save(file)
    say(f"{output}: {len(scene.events):,} events, {(scene.labels > 0).sum():,} of them on moving objects.")
