"""evrt infer"""

import os
from collections import Counter
from contextlib import ExitStack, closing
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evrt.cli import options
from evrt.cli.messages import EXPECTED_ERRORS, INTERRUPTED, report, say
from evrt.cli.watch import stop_on_signal, watch
from evrt.errors import InputError

if TYPE_CHECKING:
    from evrt.io.outputs import Outputs

_SUFFIXES = {"result": ".evrt.h5", "video": ".evrt.mp4", "mot": ".evrt.txt", "jsonl": ".evrt.jsonl"}


def register(app: typer.Typer) -> None:
    app.command()(infer)


def _output(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def infer(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...", help="Recordings, - for standard input, udp://[HOST]:PORT or camera[:SERIAL]."
        ),
    ],
    output: Annotated[str | None, _output("-o", "--output", metavar="OUT.h5", help="The result.")] = None,
    masks: Annotated[bool, typer.Option("--masks", help="Add dense masks to the result.")] = False,
    video: Annotated[str | None, _output(metavar="OUT.mp4", help="A video of the objects.")] = None,
    video_speed: Annotated[float, options.number(0.001, 1000, "FACTOR", "Below 1 for slow motion.")] = 1.0,
    mot: Annotated[str | None, _output(metavar="OUT.txt", help="Tracks for MOTChallenge's tools.")] = None,
    jsonl: Annotated[str | None, _output(metavar="PATH|-", help="A line of JSON a window.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Serve a live picture on loopback.")] = False,
    preview_port: Annotated[int, typer.Option(min=0, max=65535, metavar="PORT", help="0 for any.")] = 8765,
    method: options.Method = "ownership",
    model: options.Model = None,
    device: options.Device = "auto",
    precision: options.Precision = "fp16",
    window_ms: options.WindowMs = None,
    threads: options.Threads = None,
    settings: options.Settings = None,
    sensor: options.Sensor = None,
    time_unit: options.TimeUnit = None,
    columns: options.Columns = None,
    start: options.Start = None,
    end: options.End = None,
    topic: options.Topic = None,
    realtime: Annotated[bool, typer.Option("--realtime", help="Replay at the recording's pace.")] = False,
    max_delay_ms: Annotated[
        float | None,
        options.number(1, 1e7, "MS", "Skip ahead when this far behind. Default: 1000 if live, else never."),
    ] = None,
    idle_timeout: Annotated[
        float | None, options.number(0.01, 1e7, "SECONDS", "End once the events have stopped for this long.")
    ] = None,
    reorder_ms: Annotated[float, options.number(0, 10_000, "MS", "How long to wait for late events.")] = 2.0,
) -> None:
    """Segment recordings or a live stream.

    If no output is named, a recording's result goes to NAME.evrt.h5 in the current folder, and a stream's
    objects go to standard output. With several inputs, each output option names a folder.
    """
    from evrt.inference import Pace
    from evrt.io.live import is_live, is_recording, open_input
    from evrt.io.staging import check_outputs
    from evrt.segmenter import Segmenter

    stored = all(map(is_recording, inputs))
    if len(inputs) > 1 and not stored:
        raise InputError("A stream must be the only input. Run it in a call of its own.")
    if (max_delay_ms or idle_timeout) and stored and not realtime:
        raise InputError(
            "--max-delay-ms and --idle-timeout are for streams. Leave them out, or add --realtime."
        )
    if realtime and is_live(inputs[0]):
        raise InputError(f"{inputs[0]} has its own pace. Leave out --realtime.")
    if len(inputs) == 2 and output is None and inputs[1].endswith(".h5") and not os.path.lexists(inputs[1]):
        raise InputError(
            f"There is no recording {inputs[1]}. If the result is to go there, put -o before it."
        )
    named = {"result": output, "video": video, "mot": mot, "jsonl": jsonl}
    if output is None and (masks or not (video or mot or jsonl or preview)):
        named |= {"result": os.curdir} if stored or masks else {"jsonl": "-"}
    plans = _plan(inputs, named, masks=masks, video_speed=video_speed)
    check_outputs([file for plan in plans for file in plan.files], [*inputs, *filter(None, [model])])

    # Inputs of one size share a model.
    segmenter_for = lru_cache(1)(
        partial(
            Segmenter,
            method=method,
            model=model,
            device=device,
            precision=precision,
            window_ms=window_ms,
            threads=threads,
            masks=bool(masks or video or preview),
            reorder_ms=reorder_ms,
            **options.parse_settings(settings),
        )
    )
    reading = {"time_unit": time_unit, "columns": columns, "start_us": start, "end_us": end, "topic": topic}
    pace = Pace(realtime, max_delay_ms and max_delay_ms / 1000, idle_timeout)
    failures: dict[str, int] = {}
    with ExitStack() as stack:
        page = None
        if preview:
            from evrt.io.preview import Preview

            page = stack.enter_context(Preview(preview_port))
            say(f"Preview at {page.url}")
        for name, plan in zip(inputs, plans, strict=True):
            try:
                with closing(open_input(name, sensor, **reading)) as source:
                    segmenter = segmenter_for(source.sensor)
                    segmenter.reset()
                    show = partial(page.show, source.sensor) if page else None
                    with stop_on_signal() as stopped:
                        watch(source, segmenter, plan, pace, stopped, show)
                if stopped():
                    raise typer.Exit(INTERRUPTED)
            except BrokenPipeError:
                raise
            except EXPECTED_ERRORS as error:
                failures[name] = report(error)
    if failures:
        if len(inputs) > 1:
            say(f"evrt: {len(failures)} of {len(inputs)} inputs failed: {', '.join(failures)}")
        raise typer.Exit(max(failures.values()))


def _plan(inputs: list[str], named: dict[str, str | None], **details: Any) -> "list[Outputs]":
    """Each input's outputs. In a folder, they are named after it."""
    from evrt.io.outputs import STDOUT, Outputs

    def place(kind: str, given: str, stem: str) -> Any:
        path = Path(os.path.expanduser(given))
        if given in ("-", "/dev/stdout") and kind == "jsonl":
            return STDOUT
        if given in ("", "-"):
            raise InputError(f"The {kind} output needs a file name. Only --jsonl can go to standard output.")
        if path.is_dir() or given.endswith(os.sep):
            return path / (stem + _SUFFIXES[kind])
        if len(inputs) == 1:
            return path
        if path.exists() or path.suffix in (".h5", ".hdf5", ".mp4", ".txt", ".jsonl"):
            raise InputError(f"With several inputs each output is a folder, but {given} names a file.")
        return path / (stem + _SUFFIXES[kind])

    wanted = {kind: given for kind, given in named.items() if given is not None and given != os.devnull}
    return [
        Outputs(**dict(details, **{kind: place(kind, given, stem) for kind, given in wanted.items()}))
        for stem in _stems(inputs)
    ]


def _stems(inputs: list[str]) -> list[str]:
    """File names without their suffix. Those that would clash keep it, and their folders' names."""
    from evrt.io.live import is_recording

    paths = [Path(os.path.abspath(name if is_recording(name) else "stream")) for name in inputs]
    uses = Counter(path.stem for path in paths)
    root = os.path.commonpath([path.parent for path in paths])
    return [path.stem if uses[path.stem] == 1 else "_".join(path.relative_to(root).parts) for path in paths]
