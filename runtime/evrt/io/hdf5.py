"""HDF5: DSEC, MVSEC, Prophesee, evrt's own results, and others that keep events the same ways."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from evrt.errors import EvrtError, InputError, MissingError, require
from evrt.io.columns import column_source, holds_events, separate_layout, single_layout
from evrt.io.result import FORMAT_VERSION
from evrt.io.source import RESULT_FORMAT, CutShort, Options, Source, choose_topic

_ECF_FILTER = 36559
_MVSEC_CAMERAS = ["davis/left/events", "davis/right/events"]
_MOST_MEMBERS = 200  # A group with more holds frames, and is not searched.


class _CutFile(io.FileIO):
    """Claims to be long enough, so that HDF5 opens it, and fails only where it really ends."""

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._at_end = whence == os.SEEK_END
        return super().seek(offset, whence)

    def tell(self) -> int:
        return 1 << 60 if self._at_end else super().tell()

    def readinto(self, buffer: Any, /) -> int:
        if (count := super().readinto(buffer) or 0) < len(buffer):
            raise OSError("the data goes on past the end of the file")
        return count


@contextmanager
def _open_file(path: Path) -> Iterator[h5py.File]:
    # No chunk cache, as each chunk is read once.
    with ExitStack() as stack:
        try:
            try:
                file = h5py.File(path, "r", rdcc_nbytes=0, locking=False)
            except OSError:
                file = h5py.File(stack.enter_context(_CutFile(path)), "r", rdcc_nbytes=0)
            yield stack.enter_context(file)
        except EvrtError:
            raise
        except (OSError, KeyError, RuntimeError, OverflowError, ValueError, TypeError) as error:
            raise CutShort(error) from error


@contextmanager
def _open_group(path: Path, name: str) -> Iterator[dict[str, h5py.Dataset]]:
    with _open_file(path) as file:
        yield _members(file[name], h5py.Dataset)


def _members(group: h5py.Group, kind: type) -> dict[str, Any]:
    if len(group) > _MOST_MEMBERS:
        return {}
    return {name: member for name in group if isinstance(member := group.get(name), kind)}


def _streams(group: h5py.Group, depth: int = 4) -> Iterator[str]:
    """The paths of the groups and data sets that hold events."""
    datasets = _members(group, h5py.Dataset)
    if separate_layout(datasets):
        yield group.name.strip("/") or "/"
    for name, dataset in datasets.items():
        if dataset.shape and holds_events(dataset) and _is_event_name(name, dataset, len(group)):
            yield dataset.name.strip("/")
    for child in _members(group, h5py.Group).values() if depth else ():
        yield from _streams(child, depth - 1)


def _is_event_name(name: str, dataset: h5py.Dataset, neighbours: int) -> bool:
    """A bare matrix could be poses or IMU samples: it needs the name, or to be all that the file holds."""
    alone = neighbours == 1 and dataset.parent.name == "/"
    return bool(dataset.dtype.names) or name.lower() in ("events", "event", "event_data") or alone


def open_source(path: Path, options: Options) -> Source:
    with _open_file(path) as file:
        topics = list(_streams(file))
        if not topics:
            raise InputError(
                f"This HDF5 file holds no events, only: {', '.join(list(file)[:8]) or 'nothing'}.\n"
                "evrt looks for arrays t, x, y and p in one group, or a table named events."
            )
        stereo_default = _MVSEC_CAMERAS[0] if topics == _MVSEC_CAMERAS else None
        topic = choose_topic(topics, options.topic or stereo_default)
        node = file[topic]
        group = node if isinstance(node, h5py.Group) else node.parent
        datasets = _members(group, h5py.Dataset)
        stated = _stated_values([file, group, node])
        name, unit = "HDF5", None
        if topic in _MVSEC_CAMERAS:
            name, options = "HDF5 (MVSEC)", replace(options, columns=options.columns or "x,y,t,p")
        elif topic == "CD/events":
            name, unit = "HDF5 (Prophesee)", "us"
        elif {"format_version", "window_us"} <= stated.keys():
            name, unit = RESULT_FORMAT, "us"
            if stated["format_version"] > FORMAT_VERSION:
                raise InputError("This result was written by a newer evrt. Upgrade evrt to read it.")
        elif "t_offset" in stated:
            name = "HDF5 (DSEC)"
        layout = separate_layout(datasets) if node is group else None
        for dataset in [datasets[array] for array, _ in layout.places.values()] if layout else [node]:
            _load_filters(dataset)
        layout = layout or single_layout(datasets, topic.rpartition("/")[2], options)
        stated |= dict(datasets[layout.places["t"][0]].attrs)
        group_name = group.name
    source = column_source(name, partial(_open_group, path, group_name), layout, options, stated, unit)
    source.topic, source.topics = topic, topics
    return source


def _stated_values(nodes: list[Any]) -> dict[str, Any]:
    """Attributes and small data sets; those nearer the events win."""
    values: dict[str, Any] = {}
    for node in nodes:
        if isinstance(node, h5py.Group):
            members = _members(node, h5py.Dataset).items()
            values |= {
                name: data[()] for name, data in members if not data.chunks and 0 < (data.size or 0) <= 3
            }
        values |= node.attrs
    return values


def _load_filters(dataset: h5py.Dataset) -> None:
    properties = dataset.id.get_create_plist()
    for code, *_ in map(properties.get_filter, range(properties.get_nfilters())):
        if h5py.h5z.filter_avail(code):
            continue
        if code == _ECF_FILTER:
            raise MissingError(
                "Its events are packed with Prophesee's ECF codec, whose HDF5 plugin is not installed.\n"
                "Build github.com/prophesee-ai/hdf5_ecf (or install Metavision) and set HDF5_PLUGIN_PATH "
                "to the plugin's folder, or use the .raw file that this one was made from."
            )
        require("hdf5plugin", "io", "This compressed HDF5 file")
        if not h5py.h5z.filter_avail(code):
            raise MissingError(f"It needs HDF5 filter {code}. Set HDF5_PLUGIN_PATH to that plugin's folder.")
