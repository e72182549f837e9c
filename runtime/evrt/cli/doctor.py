"""`evrt doctor`."""

import typer


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor() -> None:
    """Show what is installed, which device auto picks and why, and how to mend what is missing."""
    from evrt.doctor import report

    print(*report(), sep="\n")
