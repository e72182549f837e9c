"""`evrt export dino` and `evrt export raft`: the saliency method's networks."""

from pathlib import Path
from typing import Annotated

import typer

import evrt
from evrt import bundle
from evrt.cli import options
from evrt.cli.export import export_app
from evrt.cli.messages import say
from evrt.cli.watch import progress
from evrt.errors import require

Output = Annotated[
    Path | None,
    typer.Option("-o", "--output", metavar="DIR", help="By default the user cache, where `infer` finds it."),
]
Checkpoint = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Local weights, in place of a download.")
]


@export_app.command()
def dino(
    backbone: Annotated[
        str, typer.Option(metavar="NAME", help="A vision transformer of timm.")
    ] = "timm/vit_small_patch16_224.dino",
    checkpoint: Checkpoint = None,
    finetune: Annotated[
        Path | None,
        typer.Option(metavar="RECORDING", help="Tune mask refinement to this recording's objects."),
    ] = None,
    steps: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="Steps of that tuning.")] = 1000,
    sensor: options.Sensor = None,
    time_unit: options.TimeUnit = None,
    start: options.Start = None,
    topic: options.Topic = None,
    output: Output = None,
) -> None:
    """The vision transformer whose features the saliency method cuts."""
    folder = _folder(output, "dino")
    recording = None
    if finetune:
        recording = evrt.read(finetune, sensor=sensor, time_unit=time_unit, start_us=start, topic=topic)
    exporter = require("evrt_export.dino", "export", "Exporting DINO")
    say(f"Exporting {checkpoint or backbone}, which takes about half a minute.")
    features = exporter.PatchFeatures(exporter.load_vit(backbone, checkpoint))
    if recording is not None:
        from evrt_export import finetune as tuning

        samples, done = tuning.samples_of(features, recording), 0
        with progress(lambda: done / steps) as update:
            for _ in tuning.tune(features, samples, steps):
                done += 1
                update(lambda: "tuning")
    print(exporter.export_vit(features, folder).folder)


@export_app.command()
def raft(
    weights: Annotated[
        str, typer.Option(metavar="NAME", help="torchvision's weights. The default is tuned on Sintel.")
    ] = "C_T_SKHT_V2",
    checkpoint: Checkpoint = None,
    iterations: Annotated[int, typer.Option(min=1, max=32, metavar="N", help="Updates of the flow.")] = 20,
    output: Output = None,
) -> None:
    """RAFT optical flow, for the saliency method's `--set flow=raft`."""
    folder = _folder(output, "raft")
    exporter = require("evrt_export.raft", "export", "Exporting RAFT")
    network = exporter.load_raft(weights, checkpoint)
    print(exporter.export_network(network, folder, iterations).folder)


def _folder(output: Path | None, kind: str) -> Path:
    folder = output or bundle.cache_folder() / "bundles" / kind
    bundle.check_folder(folder, kind)
    return folder
