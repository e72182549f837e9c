"""The packet encodings, a word at a time and as plainly as their descriptions put them."""

import struct

import numpy as np

from evrt import EVENT_DTYPE


def _rows(events):
    return [tuple(map(int, row)) for row in events.tolist()]


def decode_evt3(data):
    events, high, low, y, base, polarity = [], None, 0, 0x8000, 0x8000, 0
    for (word,) in struct.iter_unpack("<H", data[: len(data) // 2 * 2]):
        kind, value = word >> 12, word & 4095
        places = []
        if kind == 0:
            y = value & 2047
        elif kind == 2:
            places = [(value & 2047, value >> 11)]
        elif kind == 3:
            base, polarity = value & 2047, value >> 11
        elif kind in (4, 5):
            bits = 12 if kind == 4 else 8
            places = [(base + bit, polarity) for bit in range(bits) if value >> bit & 1]
            base += bits if base < 0x8000 else 0
        elif kind == 6:
            low = value
        elif kind == 8:
            new = value
            if high is not None:
                new = next(n for n in range(high - 24, high + 4096) if n % 4096 == value)
                new = value if new < 0 else new
            high, low = new, low if new == high else 0
        if high is not None:
            events += [(high << 12 | low, x, y, p) for x, p in places]
    return np.array(events, EVENT_DTYPE)


def evt3(events):
    words = []
    for t, x, y, p in _rows(events):
        words += [0x8000 | t >> 12 & 4095, 0x6000 | t & 4095, y]
        words += (
            [0x3000 | p << 11 | x - 9, 0x5000, 0x4002] if x % 3 == 0 and x > 9 else [0x2000 | p << 11 | x]
        )
        words += [0xA001, 0xE000, 0xF123, 0x7005] * (t % 7 == 0)  # A trigger, and others with continuations.
    return np.array(words, "<u2").tobytes()


def _evt2_pairs(events, alignment):
    for t, x, y, p in _rows(events):
        yield 8 << 28 | t >> 6 & 0xFFFFFFF, 0
        yield p << 28 | (t & 63) << 22 | x // alignment * alignment << 11 | y, 1 << x % alignment
        yield 0xA0000001, 0


def evt2(events):
    return b"".join(struct.pack("<I", word) for word, _ in _evt2_pairs(events, 1))


def evt21(events):
    return b"".join(struct.pack("<II", mask, word) for word, mask in _evt2_pairs(events, 32))


def evt21_legacy(events):
    return b"".join(struct.pack("<II", word, mask) for word, mask in _evt2_pairs(events, 32))


def dat1(events):
    return b"".join(struct.pack("<II", t % 2**32, p << 17 | y << 9 | x) for t, x, y, p in _rows(events))


def dat2(events):
    return b"".join(struct.pack("<II", t % 2**32, p << 28 | y << 14 | x) for t, x, y, p in _rows(events))


def davis(events, sensor=(128, 128)):
    width, height = sensor
    return b"".join(
        struct.pack(">II", height - 1 - y << 22 | width - 1 - x << 12 | p << 11, t % 2**32)
        + struct.pack(">II", 0x80001234, t % 2**32)
        for t, x, y, p in _rows(events)
    )


def dvs128(events):
    return b"".join(
        struct.pack(">II", 127 - y << 8 | 127 - x << 1 | 1 - p, t % 2**32) for t, x, y, p in _rows(events)
    )


def libcaer(events):
    return b"".join(
        struct.pack("<II", x << 17 | y << 2 | p << 1 | 1, t % 2**31) for t, x, y, p in _rows(events)
    )


def libcaer_cmp(events):
    words = []
    for t, x, y, p in _rows(events):
        words += [t >> 12, 0x1000 | t & 4095, 0x2000 | x]
        words += [0x4000 | p << 11 | y - 9, 0x5000, 0x5002] if y % 2 and y > 9 else [0x3000 | p << 11 | y]
    return np.array(words, "<u2").tobytes()


def mono(events):
    return b"".join(struct.pack("<Q", p << 63 | y << 48 | x << 32 | t * 1000) for t, x, y, p in _rows(events))


def es_dvs(events, height=128):
    data, before = bytearray(), 0
    for t, x, y, p in _rows(events):
        overflows, step = divmod(t - before, 127)
        data += b"\xff" * overflows + b"\xfe" + struct.pack("<BHH", step << 1 | p, x, height - 1 - y)
        before = t
    return bytes(data)


def es_atis(events, height=128):
    data, before = bytearray(), 0
    for t, x, y, p in _rows(events):
        overflows, step = divmod(t - before, 63)
        data += b"\xff" * (overflows // 3) + bytes([0xFC | overflows % 3])
        data += struct.pack("<BHH", step << 2 | p << 1, x, height - 1 - y) + struct.pack("<BHH", 1, x, 0)
        before = t
    return bytes(data)
