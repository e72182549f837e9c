"""What `infer` takes its events from: a recording, standard input, a socket or a camera."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from evrt.errors import InputError
from evrt.events import Sensor
from evrt.io.recording import Recording


class Input:
    """Named event arrays."""

    live = False
    """The events come whether or not they are taken, and cannot be read again."""
    piped = False
    """The events wait to be taken, but cannot be read again."""

    def __init__(self, name: str, sensor: Sensor, arrays: Iterable[np.ndarray] = ()) -> None:
        self.name, self.sensor, self._arrays = name, sensor, arrays
        self._recording = arrays if isinstance(arrays, Recording) else None
        self.notes = self._recording.notes if self._recording else ["sensor {}x{}".format(*sensor)]
        """How the sensor's size and the time unit were decided."""

    @property
    def progress(self) -> float | None:
        """The share that has been read, where that is known."""
        return self._recording.progress if self._recording else None

    def share_done(self, events_done: int) -> float | None:
        """The share that so many events make up, where that is known."""
        return self._recording.share_done(events_done) if self._recording else None

    @property
    def dropped(self) -> int:
        """Off-sensor events that were not handed out."""
        return self._recording.dropped if self._recording else 0

    def start(self) -> None:
        """Called when the pipeline is ready, so that no events pile up while the model loads."""

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self._arrays)

    def losses(self) -> list[str]:
        """What was lost before it reached evrt, in words."""
        return []

    def close(self) -> None:
        pass


def refuse_options(name: str, reading: Mapping[str, object]) -> None:
    """For options of `evrt.read` that mean nothing to a stream."""
    for key, value in reading.items():
        if value is not None:
            option = key.removesuffix("_us").replace("_", "-")
            raise InputError(f"--{option} does not apply to {name}. Leave it out.")
