"""evrt profile"""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import typer

from evrt.cli import options
from evrt.cli.messages import say
from evrt.cli.watch import count, progress


def register(app: typer.Typer) -> None:
    app.command()(profile)


def profile(
    path: Annotated[
        str | None, typer.Argument(metavar="[INPUT]", help="A recording. By default, a built-in scene.")
    ] = None,
    as_json: options.Json = False,
    plot: Annotated[Path | None, typer.Option(metavar="OUT.png", help="Plot the latency.")] = None,
    trace: Annotated[Path | None, typer.Option(metavar="OUT.json", help="A trace for Perfetto.")] = None,
    method: options.Method = "ownership",
    model: options.Model = None,
    device: options.Device = "auto",
    precision: options.Precision = "fp16",
    window_ms: options.WindowMs = None,
    threads: options.Threads = None,
    masks: Annotated[bool, typer.Option("--masks", help="Make dense masks too.")] = False,
    settings: options.Settings = None,
    sensor: options.Sensor = None,
    time_unit: options.TimeUnit = None,
    columns: options.Columns = None,
    start: options.Start = None,
    end: options.End = None,
    topic: options.Topic = None,
) -> None:
    """Measure the latency of each stage and of the whole window."""
    from evrt import profiler
    from evrt.io import read
    from evrt.io.kinds import PLOT, TEXT
    from evrt.io.live.base import Input
    from evrt.io.staging import check_outputs, staged
    from evrt.segmenter import Segmenter

    check_outputs([(plot, PLOT), (trace, TEXT)], filter(None, [path, model]))
    if path is None:
        from evrt.events import check_sensor
        from evrt.scenes import demo_scene

        scene = demo_scene()
        sensor = check_sensor(sensor or scene.sensor)
        source = Input("the built-in scene", sensor, profiler.stretched(scene.events, scene.sensor, sensor))
    else:
        recording = read(
            path, sensor=sensor, time_unit=time_unit, columns=columns, start_us=start, end_us=end, topic=topic
        )
        source = Input(path, recording.sensor, recording)

    began = perf_counter()
    segmenter = Segmenter(
        source.sensor,
        method=method,
        model=model,
        device=device,
        precision=precision,
        window_ms=window_ms,
        threads=threads,
        masks=masks,
        **options.parse_settings(settings),
    )
    load_ms = (perf_counter() - began) * 1000
    title = "{}, {}x{}: {} on {}".format(source.name, *source.sensor, method, segmenter.device.description)
    with ExitStack() as stack:
        plot_file, trace_file = (name and stack.enter_context(staged(name)) for name in (plot, trace))
        with progress(lambda: source.progress) as update:
            result = profiler.profile(segmenter, source, trace is not None, lambda: update(lambda: "timing"))
        figures = {
            **result.figures(),
            "load_ms": load_ms,
            "method": method,
            "device": segmenter.device.name,
            "device_description": segmenter.device.description,
            "sensor": source.sensor,
        }
        if plot_file:
            from evrt.profile_plot import plot as draw

            draw(result, title).save(plot_file, "PNG")
        if trace_file:
            trace_file.write_text(result.trace(), encoding="utf-8")
    print(json.dumps(figures, indent=2) if as_json else "\n".join([title, *_table(figures)]))
    if plot or trace:
        say("wrote " + ", ".join(map(str, filter(None, [plot, trace]))))


def _table(figures: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{count(figures['events'], 'event')} in {count(figures['windows'], 'window')} "
        f"of {figures['window_ms']:g} ms, over {figures['duration_s']:.3f} s\n"
    )
    rows = {**figures["stages"], "whole window": figures["latency_ms"]}
    width = max(map(len, rows))
    yield f"{'ms':<{width}}" + "".join(f"{key:>10}" for key in figures["latency_ms"])
    for name, spread in rows.items():
        yield f"{name:<{width}}" + "".join(f"{ms:10.3f}" for ms in spread.values())
    misses = count(figures["deadline_misses"], "deadline")
    yield f"\n{figures['realtime_factor']:.2f} times real time; {misses} missed"
    yield f"not counted: loading {figures['load_ms']:.0f} ms, warm-up {figures['warm_up_ms']:.0f} ms"
    if figures["peak_memory_mib"]:
        yield f"peak memory {figures['peak_memory_mib']:.0f} MiB"
