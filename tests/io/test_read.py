"""What `evrt.read` does for every format, and the formats that are a header and words."""

import io
import struct
import tracemalloc

import faery
import numpy as np
import pytest

import evrt
from event_samples import assert_same, joined, random_events, read_all
from evrt.errors import EvrtWarning
from reference import words

pytestmark = pytest.mark.filterwarnings("error")

EVENTS = random_events()
DAT_HEADER = b"% Version 2\n% Height 260\n% Width 346\n\x0c\x08"


@pytest.fixture
def save(tmp_path):
    def save(data):
        (tmp_path / "recording.bin").write_bytes(data)
        return tmp_path / "recording.bin"

    return save


def faery_stream(events):
    return faery.events_stream_from_array(events.view(faery.EVENTS_DTYPE).copy(), dimensions=(346, 260))


@pytest.mark.parametrize(
    ("header", "encoding", "sensor"),
    [
        (b"% evt 3.0\r\n% geometry 400x300\r\n% end\r\n", "evt3", (400, 300)),
        (b"% format EVT2;width=400;height=300\n% \n% system_ID 49\n", "evt2", (400, 300)),
        (b"% evt 2.0\n% system_ID 28\n", "evt2", (640, 480)),
        (b"% system_ID 21\n", "evt2", (640, 480)),
        (b"% system_ID 48\n", "evt3", (1280, 720)),
        (b"% evt 3.0\n% plugin_name hal_plugin_imx636_evk4\n", "evt3", (1280, 720)),
        (b"% evt 3.0\n", "evt3", (346, 260)),
        (b"% format EVT21;endianness=little\n", "evt21", (346, 260)),
        (b"% format EVT21;endianness=legacy\n", "evt21_legacy", (346, 260)),
        (b"% Data file containing CD events.\n% Version 2\n\x00\x08", "dat2", (346, 260)),
        (b"% Data file containing CD events.\n% evt 3.0\n\x0c\x08", "dat2", (346, 260)),
    ],
)
def test_prophesee_headers(save, header, encoding, sensor):
    recording = evrt.read(save(header + getattr(words, encoding)(EVENTS)))
    assert recording.sensor == sensor
    assert_same(joined(recording), EVENTS)


def test_events_that_start_like_a_header_line(save):
    payload = b"% \x01\x00\n\x60" + words.evt3(EVENTS)
    assert_same(read_all(save(b"% evt 3.0\n% geometry 346x260\n" + payload)), EVENTS)


@pytest.mark.parametrize("chip", [b"# AEChip: eu.seebetter.ini.chips.davis.Davis346red\r\n", b""])
def test_aedat2_from_a_davis(save, chip):
    events = EVENTS.copy()
    events["y"][0] = 259 - 140  # Its first byte is then a #.
    preferences = b"#<entry key='bias' value='1'/>\r\n" * 9000
    recording = evrt.read(save(b"#!AER-DAT2.0\r\n" + preferences + chip + words.davis(events, (346, 260))))
    assert recording.sensor == (346, 260)
    assert_same(joined(recording), events)


def test_aedat2_from_a_dvs128(save):
    events = random_events(sensor=(128, 128))
    assert_same(read_all(save(b"#!AER-DAT2.0\r\n" + words.dvs128(events))), events)


@pytest.mark.parametrize("suffix", ["es", "aedat4", "dat", "raw", "csv"])
def test_files_that_faery_wrote(tmp_path, suffix):
    faery_stream(EVENTS).to_file(tmp_path / f"a.{suffix}", zero_t0=False)
    assert_same(read_all(tmp_path / f"a.{suffix}"), EVENTS)


def test_atis_agrees_with_faery(tmp_path):
    path = tmp_path / "a.es"
    path.write_bytes(b"Event Stream\2\0\0\2" + struct.pack("<HH", 346, 260) + words.es_atis(EVENTS, 260))
    assert_same(
        read_all(path), joined(part.view(evrt.EVENT_DTYPE) for part in faery.events_stream_from_file(path))
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"#!AER-DAT3.1\r\n", "AEDAT 3.1"),
        (b"% evt 4.0\n\0\0", "EVT 4.0"),
        (b"% Version 2\n\x0e\x08" + bytes(16), "not camera events"),
        (b"% evt 3.0\n% geometry 90000x720\n\0\0", "refused"),
        (b"\x1f\x8b\x08\0\0", "compressed"),
        (np.random.default_rng(0).bytes(9000), "not an event recording"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_file_and_the_cause(save, data, cause):
    with pytest.raises(evrt.InputError, match=f"recording.bin: .*{cause}"):
        evrt.read(save(data))


def test_start_and_end_are_half_open(save):
    events = random_events(200_000, step_us=3)
    path = save(DAT_HEADER + words.dat2(events))
    for start, end in (20_000, 150_000), (None, 6000), (200_000, None), (10**9, None), (0, 1):
        inside = (events["t"] >= (start or 0)) & (events["t"] < (end or 10**12))
        assert_same(read_all(path, start_us=start, end_us=end), events[inside])
    with pytest.raises(evrt.InputError, match="after the start"):
        evrt.read(path, start_us=5, end_us=5)


def test_a_start_that_is_not_on_the_recordings_clock_is_pointed_out(save):
    events = EVENTS.copy()
    events["t"] += 60_000_000
    with pytest.warns(EvrtWarning, match="clock begins at 60"):
        assert_same(read_all(save(DAT_HEADER + words.dat2(events)), start_us=100_000), events)


def test_the_share_done_does_not_run_ahead_with_the_reader(save):
    recording = evrt.read(save(DAT_HEADER + words.dat2(EVENTS)), start_us=int(EVENTS["t"][1000]))
    count = len(joined(recording))
    assert [recording.share_done(done) for done in (0, count)] == [pytest.approx(1 / 3, abs=0.01), 1]


def test_repairs_are_counted_afresh_on_each_pass(save):
    events = EVENTS.copy()
    events["x"][10] = 9000
    recording = evrt.read(
        save(DAT_HEADER + words.dat2(joined([events[:500], events[1000:], events[500:1000]])))
    )
    kept = np.delete(events, 10)
    for _ in range(2):
        with pytest.warns(EvrtWarning, match="1 event.* off the 346x260 sensor"):
            assert_same(np.sort(found := joined(recording)), np.sort(kept))
        assert np.array_equal(found["t"], kept["t"])
        assert (recording.dropped, recording.retimed, recording.progress) == (1, 0, 1)


def test_what_the_file_states_wins_over_an_option(save):
    with pytest.warns(EvrtWarning, match="640x480 is not used"):
        assert evrt.read(save(DAT_HEADER), sensor=(640, 480)).sensor == (346, 260)


class Trickle(io.RawIOBase):
    def __init__(self, data):
        self.rest = data

    def readable(self):
        return True

    def readinto(self, buffer):
        part, self.rest = self.rest[:7], self.rest[7:]
        buffer[: len(part)] = part
        return len(part)


@pytest.mark.parametrize("form", ["raw", "dat", "text"])
def test_a_pipe_is_read_as_it_arrives(form):
    events = EVENTS[:400]
    pipe = Trickle(
        {
            "raw": b"% evt 3.0\n% geometry 346x260\n" + words.evt3(events),
            "dat": DAT_HEADER + words.dat2(events),
            "text": "".join("{} {} {} {}\n".format(*row) for row in events.tolist()).encode(),
        }[form]
    )
    arrays = iter(evrt.read(io.BufferedReader(pipe), sensor=(346, 260)))
    first = next(arrays)
    assert len(pipe.rest) > 1000
    assert_same(joined([first, *arrays]), events)


@pytest.mark.parametrize("suffix", ["dat", "npy", "npz", "csv"])
def test_memory_does_not_grow_with_length(tmp_path, suffix):
    def peak_bytes(count):
        events, path = random_events(count, step_us=3), tmp_path / f"{count}.{suffix}"
        if suffix in ("dat", "csv"):
            faery_stream(events).to_file(path)
        else:
            (np.save if suffix == "npy" else np.savez)(path, events)
        recording = evrt.read(path)
        next(arrays := iter(recording))
        tracemalloc.start()
        assert sum(map(len, arrays)) > count // 2
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(1_800_000) < 1.2 * peak_bytes(600_000)
