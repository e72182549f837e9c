"""Input that is taken as it comes."""

import os
from pathlib import Path
from typing import Any

from evrt.errors import InputError
from evrt.events import Sensor, check_sensor
from evrt.io import read
from evrt.io.live.base import Input, refuse_options
from evrt.io.live.camera import Camera
from evrt.io.live.pipe import Pipe
from evrt.io.live.udp import UdpReceiver
from evrt.io.staging import is_stream


def is_live(name: str) -> bool:
    """Whether a name stands for a socket or a camera. A file or folder of that name comes first."""
    return (name.startswith("udp://") or name.partition(":")[0] == "camera") and not os.path.exists(name)


def is_recording(name: str) -> bool:
    """Whether a name stands for a file or a folder, which need not exist, and not for a stream."""
    return name != "-" and not is_live(name) and not is_stream(Path(name))


def open_input(name: str, sensor: Sensor | None = None, **reading: Any) -> Input:
    """A path, `-` for standard input, `udp://HOST:PORT`, `camera` or `camera:SERIAL`.

    `reading` holds further options of `evrt.read`.
    """
    if is_recording(name):
        recording = read(name, sensor=sensor, **reading)
        return Input(name, recording.sensor, recording)
    if not is_live(name):
        return Pipe(name, sensor, **reading)
    refuse_options(name, reading)
    if name.startswith("camera"):
        return Camera(name.partition(":")[2] or None)
    if sensor is None:
        raise InputError("UDP does not tell the sensor's size. Give it with --sensor WxH.")
    return UdpReceiver(name, check_sensor(sensor))
