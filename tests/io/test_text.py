import pytest

import evrt
from event_samples import assert_same, joined, random_events, read_all
from evrt.errors import EvrtWarning

pytestmark = pytest.mark.filterwarnings("error")

EVENTS = random_events(400, start_us=1_605_537_493_718_345)


def rows(form, events=EVENTS):
    return "".join(
        form.format(
            t=t, s=t // 10**6, us=f"{t % 10**6:06}", x=x, y=y, p=p, sign=2 * p - 1, truth=bool(p), i=i
        )
        for i, (t, x, y, p) in enumerate(events.tolist())
    )


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "events.csv").write_bytes(text.encode(encoding))
        return tmp_path / "events.csv"

    return save


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("", "{t},{x},{y},{p}\n"),
        ("", "{x},{y},{p},{t}\n"),
        ("", "{x}\t{y}\t{s}.{us}\t{sign:+}\n"),
        ("", "{s}.{us}000 {x} {y} {p}\r"),
        ("", "{s},{us} {x} {y} {p}\n"),
        ("", "  {t}   {x:4} \t{y:4}  {p} \n"),
        ("", "{t}.0, {x}.0, {y}.0, {sign}.0\n"),
        ("", "{t}000,{x},{y},{p},\n"),
        ("", ",{t},,{x},{y},{p}\n"),
        ("\ufeff", "{s},{us};{x};{y};{p}\r\n"),
        ("\ufeffsep=;\r\nY;X;Polarity;TIMESTAMP\r\n", "{y};{x};{truth};{s},{us}\r\n;;;\r\n"),
        ("Flight 3, süd\n\nRecorded on 2024 05 06\n", "{t},{x},{y},{p}\n\n# a note, 1, 2, 3\n"),
        ("# timestamp y x polarity\n", "{s}.{us} {y} {x} {p} # checked\n"),
        ("2024 05\n", "{t} {x} {y} {p}\n"),
        ("% x y p t\n", "{x} {y} {p} {t}\n"),
        ("# the y and x and t and p of each event\n", "{t} {x} {y} {p}\n"),
        (",t,x,y,p,camera\n", "{i},{t},{x},{y},{p},left\n"),
        ('"Time (s)","X [px]","Y [px]","On"\n', '"{s},{us}","{x}","{y}","{p}"\n'),
        ("t,x@346,y@260,on\n", "{t},{x},{y},{p}\n"),
        ("t,y,x,sign\n", "{t},{y},{x},{sign}\n"),
        ("t,x,y,p\n", "{t},{x},{y},{p}\nt,x,y,p\n"),
        ("0,1,2,3\n", "{x},{y},{p},{t}\n"),
        (",0,1,2,3\n", "{i},{t},{x},{y},{p}\n"),
        ('"t" "y" "x" "p"\n', '"{i}" {t} {y} {x} {p}\n'),
        ("260 346\n", "{t} {x} {y} {p}\n"),
        ("t,x,y,p,a,b,c,d\n", "{t},{x},{y},{p},left,red,day,calm\n"),
        ("t x y p\n", "{t}, {x}, {y}, {p}\n"),
    ],
)
def test_every_way_of_writing_gives_the_same_events(save, header, form):
    recording = evrt.read(save(header + rows(form)))
    assert recording.sensor == (346, 260)
    assert_same(joined(recording), EVENTS)


@pytest.mark.parametrize("line", ["400 300", "%geometry:400,300", "# height: 300\n# width: 400", "400;300;;"])
def test_a_stated_size(save, line):
    recording = evrt.read(save(f"{line}\n" + rows("{t} {x} {y} {p}\n")))
    assert (recording.sensor, len(joined(recording))) == ((400, 300), 400)


@pytest.mark.parametrize(
    ("header", "options", "scale"),
    [
        ("t,x,y,p", {}, 1),
        ("t_ms,x,y,p", {}, 1000),
        ("t,x,y,p", {"time_unit": "ms"}, 1000),
        ("# time unit: ms", {}, 1000),
        ("tms,x,y,p", {}, 1000),
        ("t_ms,u,v,p", {"columns": "t,x,y,p"}, 1000),
        ("# timestamps are in milliseconds", {}, 1000),
        ("milliseconds,x,y,p", {}, 1000),
        ("t,x,y,p\n[ms],[px],[px],-", {}, 1000),
    ],
)
def test_the_time_unit(save, header, options, scale):
    events = random_events(400)
    found = read_all(save(f"{header}\n" + rows("{t},{x},{y},{p}\n", events)), **options)
    assert (found["t"] == events["t"] * scale).all()


def test_a_long_file_with_an_odd_row_far_in(save):
    events, form = random_events(60_000), "{t},{x},{y},{p}\n"
    text = rows(form, events[:50_000]) + "# pause\n99,-3,5,1\n" + rows(form, events[50_000:])
    with pytest.warns(EvrtWarning, match="1 event"):
        assert_same(read_all(save(text.rstrip())), events)
    with pytest.raises(evrt.InputError, match="Line 50002 has 'oops'"):
        read_all(save(text.replace("-3", "oops")))


@pytest.mark.parametrize(
    "row", ["#N/A,5,6,1", "nan,5,6,1", "7,,6,1", "7,5,6", "7,5,6,1,9", "7,nan,nan,1", "7,5"]
)
@pytest.mark.parametrize("before", [0, 400])
def test_a_bad_row_is_never_skipped(save, row, before):
    form = "{t},{x},{y},{p}\n"
    with pytest.raises(evrt.InputError, match=f"Line ({before + 2}|3) has"):
        read_all(save(f"t,x,y,p\n{rows(form, EVENTS[:before])}{row}\n{rows(form)}"))


def test_an_ambiguous_order_names_the_option_that_settles_it(save):
    path = save("1 2 3 1\n2 3 4 0\n3 4 5 1\n")
    with pytest.raises(evrt.InputError, match=r"t,x,y,p or x,y,t,p\.\n.*--columns"):
        evrt.read(path)
    assert read_all(path, columns="x,y,t,p").tolist() == [(3, 1, 2, 1), (4, 2, 3, 0), (5, 3, 4, 1)]


@pytest.mark.parametrize("form", ["{x},{y},{p},{t}\n", "{t},{x},{y},{p}\n"])
@pytest.mark.parametrize("start_us", [0, 5139])
def test_a_thousand_events_on_one_time(save, form, start_us):
    events = random_events(1000, start_us=start_us, step_us=1)
    assert_same(read_all(save(rows(form, events))), events)


@pytest.mark.parametrize("noted", [0, 100])
def test_a_last_column_that_is_mostly_empty(save, noted):
    lines = rows("{t},{x},{y},{p},\n").splitlines()
    lines[noted] += "start"
    assert_same(read_all(save("\n".join(["t,x,y,p,note", *lines, ""]))), EVENTS)


def test_microseconds_as_excel_saves_them(save):
    assert_same(read_all(save("Time (µs),x,y,p\n" + rows("{t},{x},{y},{p}\n"), "cp1252")), EVENTS)


def test_a_header_alone_is_an_empty_recording(save):
    assert not list(evrt.read(save("t,x,y,p\n")))


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("t,x,y\n1,2,3\n", "utf-8", "no p"),
        (",x,y,p\n0,2,3,1\n", "utf-8", "no t"),
        ("t,x,y,is_noise\n1,2,3,1\n", "utf-8", "no p"),
        ("t,x,y,p\n" + "1.70000E+15,2,3,1\n" * 20, "utf-8", "rounded their digits"),
        ("t,x,y,p\n" + rows("{t},{x},{y},{p}\n", EVENTS[::-1]), "utf-8", "newest events come first"),
        ("1,2,3,1\n", "utf-16", "UTF-16"),
        ('t,x,y,p\n"5,173",2,3,1\n"5,190",2,3,1\n', "utf-8", "decimals or thousands"),
        ("ts.secs,ts.nsecs,x,y,p\n7,5000,2,3,1\n", "utf-8", "split between"),
        ('{"t":5,"x":2,"y":3,"p":1}\n', "utf-8", "not an event recording"),
    ],
)
def test_other_errors(save, text, encoding, cause):
    with pytest.raises(evrt.InputError, match=cause):
        evrt.read(save(text, encoding))


@pytest.mark.parametrize("room_bytes", [1 << 30, 1000])
def test_every_pass_is_whole_after_a_search_for_the_size(save, monkeypatch, room_bytes):
    monkeypatch.setattr("evrt.io.lookahead._MEMORY_BYTES", 100)
    monkeypatch.setattr("evrt.io.lookahead._MOST_BYTES", room_bytes)
    events = random_events(50_000, (100, 100))
    recording = evrt.read(save(rows("{t},{x},{y},{p}\n", events) + "12,"))
    for _ in range(2):
        with pytest.warns(EvrtWarning, match="last line is incomplete"):
            assert_same(joined(recording), events)
