"""What a recording holds."""

from typing import Any

import numpy as np

from evrt.io.recording import Recording


def summarise(recording: Recording) -> dict[str, Any]:
    """Reads the recording through. Times are in µs, and None where it has no events."""
    count = on = duration_us = 0
    first_t = last_t = None
    for events in recording:
        count += len(events)
        on += int(np.count_nonzero(events["p"]))
        first_t = int(events["t"][0]) if first_t is None else first_t
        last_t = int(events["t"][-1])
        duration_us = last_t - first_t
    return {
        "path": recording.name,
        "format": recording.format,
        "sensor": list(recording.sensor),
        "topic": recording.topic,
        "topics": recording.topics,
        "time_unit": recording.time_unit,
        "events": count,
        "on": on,
        "first_t": first_t,
        "last_t": last_t,
        "duration_us": duration_us,
        "events_per_s": count * 1e6 / duration_us if duration_us else 0.0,
        "dropped": recording.dropped,
        "retimed": recording.retimed,
        "resets": recording.resets,
        "cut_short": recording.cut_short,
        "notes": recording.notes,
    }
