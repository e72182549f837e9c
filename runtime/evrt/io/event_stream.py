"""Event Stream (.es), in its DVS and ATIS types."""

from pathlib import Path

from faery.extension import es

from evrt.errors import InputError
from evrt.events import EVENT_DTYPE, pack_events
from evrt.io.source import Blocks, CutShort, Options, Source


def open_source(path: Path, options: Options) -> Source:
    try:
        with es.Decoder(path, 0) as decoder:
            kind, sensor = decoder.event_type, decoder.dimensions
    except RuntimeError as error:
        raise CutShort(error) from error
    if kind not in ("dvs", "atis"):
        raise InputError(
            f"This Event Stream file is of the {kind} type. Only dvs and atis hold camera events."
        )

    def blocks() -> Blocks:
        try:
            with es.Decoder(path, 0) as decoder:
                for packet in decoder:
                    if kind == "atis":
                        packet = packet[~packet["exposure"]]
                        events = pack_events(packet["t"], packet["x"], packet["y"], packet["polarity"])
                    else:
                        events = packet.view(EVENT_DTYPE)
                    events["y"] = sensor[1] - 1 - events["y"]  # The format counts rows from the bottom.
                    yield events, None
        except RuntimeError as error:
            raise CutShort(error) from error

    return Source("Event Stream", blocks, sensor)
