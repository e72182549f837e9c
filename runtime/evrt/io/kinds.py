"""The kinds of file that evrt writes. None takes another's suffix, or replaces another that took work."""

import zipfile
from contextlib import suppress
from pathlib import Path

from evrt.errors import InputError
from evrt.io import holds_recording

RESULT, VIDEO, PLOT, TEXT = "an HDF5 result", "an MP4 video", "a PNG picture", "text"
SCENE, ADAPTER = "a scene", "an adapter"

_OWN_SUFFIXES = {
    RESULT: ".h5 .hdf5",
    VIDEO: ".mp4",
    PLOT: ".png",
    TEXT: ".txt .csv .json .jsonl",
    SCENE: ".npz",
    ADAPTER: ".safetensors",
}
_SUFFIXES = " ".join([*_OWN_SUFFIXES.values(), ".npy .avi .gif .mkv .mov .webm .jpg .jpeg .pdf .svg"]).split()


def check_kind(path: Path, kind: str) -> None:
    """Refuse to write a file of this kind there, if that would lose another kind or mislead by its suffix."""
    if path.is_file() and (held := _held(path)) not in (None, kind):
        raise InputError(f"The output {path} would overwrite {held}. Choose another name.")
    own = _OWN_SUFFIXES[kind].split()
    if path.suffix.lower() in _SUFFIXES and path.suffix.lower() not in own:
        raise InputError(f"The output {path} would hold {kind}. End its name in {' or '.join(own)}.")


def _held(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(64)
    if head[8:10] == b'{"':  # safetensors, whose metadata comes first.
        return ADAPTER if b'"evrt_adapter"' in head else "a model's weights"
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if "scene_version.npy" in archive.namelist():
            return SCENE
    if holds_recording(path):
        return "a recording"
    return RESULT if head.startswith(b"\x89HDF") else None
