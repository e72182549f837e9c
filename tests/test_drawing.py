"""Pictures, and the two things that show them: the video and the preview."""

import io
import struct
from http.client import HTTPConnection

import numpy as np
import pytest
from PIL import Image

import evrt
from evrt import drawing
from evrt.io.preview import Preview
from evrt.io.video import VideoWriter
from stand_in import BOX, SENSOR, stream

pytestmark = pytest.mark.usefixtures("box_method")


def test_objects_are_coloured_and_only_owned_borders_are_white():
    events = stream(4)
    events["t"], events["x"], events["y"] = 0, [12, 40, 41, 23], [25, 30, 30, 25]
    events["p"] = [0, 0, 1, 1]
    (window,) = evrt.segment(events, SENSOR, masks=True)
    picture = np.asarray(drawing.draw([window], SENSOR, scale=10))

    def at(x, y):
        return tuple(picture[y * 10 + 5, x * 10 + 5].tolist())

    x, _, w, _ = BOX
    assert picture.shape == (490, 650, 3)
    assert at(12, 25) == at(23, 25) == drawing.colour(1) != drawing.colour(2)
    assert sum(at(50, 30)) < sum(at(40, 30)) < sum(at(41, 30))
    assert at(x, 26) == (255, 255, 255) != at(x + w - 1, 26)
    assert picture[240 - 14, 180 + 56].tolist() == [255, 255, 255]  # On the arrow, along (120, -30).


@pytest.mark.parametrize(("speed", "gap_us", "frames"), [(1, 0, 10), (0.25, 0, 40), (1, 10**11, 22)])
def test_the_video_keeps_the_pace_but_shortens_gaps(tmp_path, speed, gap_us, frames):
    arrays = [stream(2000, start_us=0), stream(2000, start_us=200_000 + gap_us)]
    writer = VideoWriter(tmp_path / "a.mp4", SENSOR, speed)
    writer.write(list(evrt.segment(arrays, SENSOR, masks=True)))
    writer.close()
    index = (tmp_path / "a.mp4").read_bytes().rpartition(b"moov")[2]
    assert struct.unpack_from(">24xHH", index.partition(b"avc1")[2]) == (716, 540)
    assert struct.unpack_from(">8xI", index.partition(b"stsz")[2])[0] == pytest.approx(frames, abs=1)


def test_the_preview_serves_pictures_to_loopback_only():
    def get(path, **headers):
        connection = HTTPConnection(*preview.server_address, timeout=30)
        connection.request("GET", path, headers=headers)
        return connection.getresponse()

    with Preview(0) as preview:
        assert preview.server_address[0] == "127.0.0.1"
        assert b'src="/stream"' in get("/").read()
        assert get("/other").status == 404
        assert get("/stream", Host="example.invalid").status == 403
        preview.show(SENSOR, next(evrt.segment(stream(), SENSOR)))
        with get("/stream") as response:
            headers = list(iter(response.readline, b"\r\n"))
            jpeg = response.read(int(headers[-1].split()[1]))
        assert Image.open(io.BytesIO(jpeg)).size == drawing.frame_size(SENSOR)
        with pytest.raises(evrt.InputError, match="--preview-port"):
            Preview(preview.server_address[1])
