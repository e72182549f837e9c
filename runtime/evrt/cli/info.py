"""evrt info."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from evrt.cli import options
from evrt.cli.messages import EXPECTED_ERRORS, report


def register(app: typer.Typer) -> None:
    app.command()(info)


def info(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Recordings.", show_default=False)],
    as_json: options.Json = False,
    sensor: options.Sensor = None,
    time_unit: options.TimeUnit = None,
    columns: options.Columns = None,
    topic: options.Topic = None,
    start: options.Start = None,
    end: options.End = None,
) -> None:
    """Show what recordings hold. With --json, each gets one line."""
    from evrt.io import read
    from evrt.io.summary import summarise

    status = 0
    for path in inputs:
        try:
            summary = summarise(
                read(
                    path,
                    sensor=sensor,
                    time_unit=time_unit,
                    start_us=start,
                    end_us=end,
                    topic=topic,
                    columns=columns,
                )
            )
        except EXPECTED_ERRORS as error:
            status = max(status, report(error))
        else:
            print(json.dumps(summary) if as_json else _describe(summary), flush=True)
    raise typer.Exit(status)


def _describe(summary: dict[str, Any]) -> str:
    rows = [("format", summary["format"]), ("sensor", "{}x{}".format(*summary["sensor"]))]
    if summary["topic"]:
        rows.append(("topic", summary["topic"]))
    if count := summary["events"]:
        rows += [
            ("events", f"{count:,} ({summary['on'] / count:.1%} ON)"),
            ("time", f"{summary['first_t'] / 1e6:.6f} s to {summary['last_t'] / 1e6:.6f} s"),
            ("duration", f"{summary['duration_us'] / 1e6:.6f} s"),
            ("rate", f"{summary['events_per_s']:,.0f} events/s"),
        ]
    else:
        rows.append(("events", "0"))
    rows += [(name, f"{summary[name]:,}") for name in ("dropped", "retimed", "resets") if summary[name]]
    rows += [("note", note) for note in summary["notes"]]
    return "\n".join([summary["path"], *(f"  {name:<9} {value}" for name, value in rows)])
