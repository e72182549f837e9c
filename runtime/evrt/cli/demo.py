"""evrt demo"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evrt.cli import options
from evrt.cli.watch import watch

if TYPE_CHECKING:
    from evrt.results import Window


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="Folder for the result and the video.")
    ] = Path("evrt-demo"),
    model: options.Model = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Segment a small built-in scene, and write the result and a video."""
    from evrt.io.live.base import Input
    from evrt.io.outputs import Outputs
    from evrt.io.staging import check_outputs
    from evrt.profiler import profile
    from evrt.scenes import demo_scene
    from evrt.segmenter import Segmenter

    outputs = Outputs(result=output / "demo.h5", video=output / "demo.mp4", video_speed=0.25)
    check_outputs(outputs.files, [])
    scene = demo_scene()
    segmenter = Segmenter(scene.sensor, model=model, device=device, threads=threads, masks=True)
    latest: dict[int, Any] = {}
    windows: Counter[int] = Counter()

    def note(window: "Window") -> None:
        latest.update({int(row["id"]): row for row in window.objects})
        windows.update(window.objects["id"].tolist())

    # Timed in a pass of its own, since encoding the video takes the same cores.
    figures = profile(segmenter, [scene.events]).figures()
    segmenter.reset()
    watch(Input("the built-in scene", scene.sensor, [scene.events]), segmenter, outputs, on_window=note)

    print(f"\n{'object':>6} {'windows':>8}   {'last box':<22} {'velocity, px/s':<16} score")
    for identity, row in latest.items():
        box, velocity = (
            f"{row['w']}x{row['h']} at {row['x']}, {row['y']}",
            f"{row['vx']:.0f}, {row['vy']:.0f}",
        )
        print(f"{identity:>6} {windows[identity]:>8}   {box:<22} {velocity:<16} {row['score']:.2f}")
    print(
        "\nLatency of a window: p50 {p50:.2f} ms, p99 {p99:.2f} ms".format(**figures["latency_ms"]),
        f"({figures['realtime_factor']:.1f} times real time)",
    )
    print(f"Watch {outputs.video}, then try your own recording: evrt infer FILE --video out.mp4")
