"""`evrt export`: a checkpoint to a model bundle. Each kind of model adds its command to `export_app`."""

from pathlib import Path
from typing import Annotated

import typer

from evrt import bundle
from evrt.cli import options
from evrt.errors import require

export_app = typer.Typer(
    help="Turn a PyTorch checkpoint into a model bundle.", no_args_is_help=True, rich_markup_mode=None
)

Checkpoint = Annotated[
    str,
    typer.Option(metavar="FILE|DIR|NAME", help="A checkpoint, the folder of a training run, or a bundle."),
]
Lora = Annotated[
    Path | None, typer.Option(metavar="FILE|DIR", help="An adapter from `evrt adapt`, loralib or peft.")
]
LoraAlpha = Annotated[
    float | None, options.number(1e-6, 1e6, "ALPHA", "The alpha of an adapter that does not record its own.")
]


def register(app: typer.Typer) -> None:
    app.add_typer(export_app, name="export")


@export_app.command()
def ownership(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="The bundle, for `evrt infer --model DIR`.")
    ],
    checkpoint: Checkpoint = bundle.DEFAULT_MODEL,
    lora: Lora = None,
    lora_alpha: LoraAlpha = None,
) -> None:
    """An ownership network, with an adapter merged into it if one is given."""
    exporter = require("evrt_export.ownership", "export", "Exporting")
    print(exporter.export_checkpoint(checkpoint, output, lora, lora_alpha).folder)
