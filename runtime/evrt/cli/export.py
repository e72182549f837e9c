"""`evrt export`: a checkpoint to a model bundle. Each kind of model adds its command to `export_app`."""

import typer

export_app = typer.Typer(
    help="Turn a PyTorch checkpoint into a model bundle.", no_args_is_help=True, rich_markup_mode=None
)


def register(app: typer.Typer) -> None:
    app.add_typer(export_app, name="export")
