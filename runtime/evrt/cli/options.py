"""Options that several commands share. Use them as annotations: `sensor: options.Sensor = None`."""

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any

import typer

_MICROSECONDS = {"s": 1_000_000, "ms": 1000, "us": 1, "µs": 1}
_COMMON_OPTIONS = {
    *("self", "name", "sensor", "method", "model", "device", "precision", "threads"),
    *("window_ms", "window_us", "masks", "reorder_ms"),
}


def parse_sensor(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", text)):
        raise typer.BadParameter(f"'{text}' is not a size. Write width x height, as in 640x480.")
    return int(match[1]), int(match[2])


def parse_time(text: str) -> int:
    """Microseconds, exactly, from a number of seconds or a number with its unit."""
    if not (match := re.fullmatch(r"\s*(-?(?:\d+\.?\d*|\.\d+))\s*(s|ms|us|µs)?\s*", text)):
        raise typer.BadParameter(f"'{text}' is not a time. Write seconds, or add a unit: 1.5, 1500ms.")
    return round(Decimal(match[1]) * _MICROSECONDS[match[2] or "s"])


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """The `--set` options as keywords for a method, which converts and checks the values."""
    pairs = [setting.partition("=") for setting in settings or []]
    for key, equals, _ in pairs:
        if not equals:
            raise typer.BadParameter(f"'{key}' has no value. Write KEY=VALUE.", param_hint="'--set'")
    values = {key.strip().replace("-", "_"): value.strip() for key, _, value in pairs}
    if common := values.keys() & _COMMON_OPTIONS:
        raise typer.BadParameter(f"{min(common)} is not an option of the method.", param_hint="'--set'")
    return values


def choice(*names: str, help: str) -> Any:
    """An option that takes one of some words, in any letter case."""

    def parse(text: str) -> str:
        if text.lower() not in names:
            raise typer.BadParameter(f"'{text}' is not one of {', '.join(names)}.")
        return text.lower()

    return typer.Option(parser=parse, metavar="|".join(names), help=help)


def number(least: float, most: float, metavar: str, help: str) -> Any:
    """An option that takes a number in a range. Typer's own range would let NaN through."""

    def parse(text: str) -> float:
        with suppress(ValueError):
            if least <= float(text) <= most:
                return float(text)
        raise typer.BadParameter(f"'{text}' is not a number from {least:g} to {most:g}.")

    return typer.Option(parser=parse, metavar=metavar, help=help)


def _parsed(parser: Callable[[str], Any], metavar: str, help: str) -> Any:
    return typer.Option(parser=parser, metavar=metavar, help=help, show_default=False)


# Typed Any, because typer would read a tuple as two arguments.
Sensor = Annotated[Any, _parsed(parse_sensor, "WxH", "Sensor size in pixels, as in 640x480.")]
TimeUnit = Annotated[str | None, choice("s", "ms", "us", "ns", help="Time unit, where the file states none.")]
Start = Annotated[
    int | None,
    _parsed(parse_time, "TIME", "Leave out events before this time on the recording's clock: 1.5, 1500ms."),
]
End = Annotated[int | None, _parsed(parse_time, "TIME", "Leave out events from this time on.")]
Topic = Annotated[str | None, typer.Option(metavar="NAME", help="Topic or camera, where a file has several.")]
Columns = Annotated[
    str | None, typer.Option(metavar="ORDER", help="Order of a table's unnamed columns, as in x,y,p,t.")
]

Method = Annotated[str, choice("ownership", "saliency", help="Segmentation method.")]
Model = Annotated[
    str | None, typer.Option(metavar="NAME|DIR", help="Model bundle. By default, the method's own.")
]
Device = Annotated[str, choice("auto", "cpu", "cuda", help="Where to run. auto takes a GPU if it can.")]
Precision = Annotated[str, choice("fp32", "fp16", "int8", help="Precision of the engine on a GPU.")]
WindowMs = Annotated[
    float | None, typer.Option(metavar="MS", help="Length of a window. By default, the method's own.")
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="CPU threads. By default one a core, up to 4.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="An option of the method. May be repeated."),
]

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
