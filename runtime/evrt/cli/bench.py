"""evrt bench"""

import json
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evrt.cli import options
from evrt.errors import InputError, MissingError, require

if TYPE_CHECKING:
    from evrt.bench.race import Row

_PARTS = "kernels", "decoding", "windows", "saliency"
_COLUMNS = "{:<15}{:<30}{:>9}{:>10}{:>8}  {}"
_DETAILS = {
    "bandwidth_share": "{:.0%} of bandwidth",
    "million_events_s": "{:.0f} Mev/s",
    "p99_ms": "p99 {:.2f} ms",
    "realtime_factor": "{:.2f}x real time",
    "event_iou": "IoU {:.2f}",
    "dino_ms": "{:.0f} ms of it DINO",
}


def register(app: typer.Typer) -> None:
    app.command()(bench)


def bench(
    parts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PART]...", help=f"Any of {', '.join(_PARTS)}. By default, all."),
    ] = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    precision: options.Precision = "fp16",
    threads: options.Threads = None,
) -> None:
    """Time evrt beside its baselines, on this machine."""
    if unknown := set(parts or ()) - set(_PARTS):
        raise InputError(f"The benchmark has no part '{min(unknown)}': choose from {', '.join(_PARTS)}.")
    from evrt.bench.suite import Suite
    from evrt.device import cpu, open_device

    opened = open_device(device, threads, precision)

    def load_torch() -> ModuleType:
        baselines = require("evrt_export.baselines", "bench", "This baseline")
        baselines.prepare(opened.name, threads or cpu.default_threads())
        return baselines

    suite, rows = Suite(opened, load_torch), []
    table = sys.stderr if as_json else sys.stdout  # It shows the progress too.
    print(_heading(suite.machine), file=table, flush=True)
    for row in suite.run(parts or _PARTS):
        rows.append(row)
        print(_line(row), file=table, flush=True)
    for name, reason in suite.skipped.items():
        print(f"skipped {name}: {reason}", file=table)
    if as_json:
        print(json.dumps(suite.figures(rows), indent=2))
    if not rows:
        raise typer.Exit(MissingError.exit_status)


def _heading(machine: dict[str, Any]) -> str:
    return "\n".join(
        [
            "{processor}, {cores} cores, {system}; on {device}, {bandwidth_gb_s:.0f} GB/s".format(**machine),
            ", ".join(f"{name} {version}" for name, version in machine["versions"].items()) + "\n",
            _COLUMNS.format("median ms", "", "evrt", "baseline", "ratio", "fastest baseline; details"),
        ]
    )


def _line(row: "Row") -> str:
    name = row.fastest_baseline
    against = (f"{row.baselines_ms[name]:.3f}", f"{row.speedup:.1f}x") if name else ("", "")
    details = ", ".join(_DETAILS[key].format(value) for key, value in row.details.items())
    return _COLUMNS.format(
        row.job, row.size, f"{row.ms:.3f}", *against, "; ".join(filter(None, [name, details]))
    )
