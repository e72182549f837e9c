"""AEDAT 4, which iniVation's DV writes."""

from pathlib import Path

from faery.extension import aedat

from evrt.errors import InputError
from evrt.events import EVENT_DTYPE
from evrt.io.source import Blocks, CutShort, Options, Source, choose_topic


def open_source(path: Path, options: Options) -> Source:
    try:
        with aedat.Decoder(path) as decoder:
            sensors = {
                str(track.id): track.dimensions for track in decoder.tracks() if track.data_type == "events"
            }
    except RuntimeError as error:
        raise CutShort(error) from error
    if not sensors:
        raise InputError("This AEDAT 4 file holds no events, only frames, IMU samples or triggers.")
    topic = choose_topic(list(sensors), options.topic)

    def blocks() -> Blocks:
        try:
            with aedat.Decoder(path) as decoder:
                for track, packet in decoder:
                    if track.id == int(topic):
                        yield packet.view(EVENT_DTYPE), None
        except RuntimeError as error:
            raise CutShort(error) from error

    return Source("AEDAT 4", blocks, sensors[topic], topic=topic, topics=list(sensors))
