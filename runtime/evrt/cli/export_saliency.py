"""`evrt export dino` and `evrt export raft`: the saliency method's networks."""

from pathlib import Path
from typing import Annotated

import typer

from evrt.cli.export import export_app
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
    output: Output = None,
) -> None:
    """The vision transformer whose features the saliency method cuts."""
    from evrt.methods.saliency.networks import cached_folder

    exporter = require("evrt_export.dino", "export", "Exporting DINO")
    vit = exporter.load_vit(backbone, checkpoint)
    print(exporter.export_vit(vit, output or cached_folder("dino")).folder)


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
    from evrt.methods.saliency.networks import cached_folder

    exporter = require("evrt_export.raft", "export", "Exporting RAFT")
    network = exporter.load_raft(weights, checkpoint)
    print(exporter.export_network(network, output or cached_folder("raft"), iterations).folder)
