"""Model bundles: a folder with a manifest, an ONNX graph and, for training further, safetensors weights."""

import hashlib
import json
import os
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import platformdirs

from evrt.errors import InputError

FORMAT_VERSION = 1
DEFAULT_MODEL = "ownership-small"
MANIFEST, GRAPH, WEIGHTS = "manifest.json", "model.onnx", "weights.safetensors"

Shapes = dict[str, tuple[int, ...]]


def cache_folder() -> Path:
    """Where exported bundles and built engines are kept."""
    return Path(os.environ.get("EVRT_CACHE") or platformdirs.user_cache_dir("evrt"))


@dataclass(frozen=True)
class Bundle:
    """The manifest holds `format_version`, `kind` (ownership, dino or raft), `sha256` of the graph, `inputs`
    and `outputs` (tensor names), `state` (each recurrent input's name to the output that feeds it in the next
    window), and whatever its kind adds."""

    folder: Path
    manifest: dict[str, Any]
    graph: bytes

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    @property
    def hash(self) -> str:
        return str(self.manifest["sha256"])

    @property
    def state(self) -> dict[str, str]:
        return dict(self.manifest.get("state", {}))


def locate(model: str | Path) -> Path | None:
    """A bundle's folder: the path itself, else a shipped bundle of that name, else one in the user cache."""
    places = Path(), Path(str(files("evrt") / "engines")), cache_folder() / "bundles"
    return next((place / model for place in places if (place / model / MANIFEST).is_file()), None)


def load(model: str | Path = DEFAULT_MODEL, kind: str | None = None) -> Bundle:
    """Find a bundle by name or folder, and check that it is whole and, if given, of that kind."""
    folder = locate(model)
    if folder is None:
        raise InputError(
            f"No model bundle '{model}': not a folder with a {MANIFEST}, nor a shipped or cached name.\n"
            f"Use {DEFAULT_MODEL}, or make a bundle with `evrt export`."
        )
    try:
        bundle = Bundle(folder, json.loads((folder / MANIFEST).read_bytes()), (folder / GRAPH).read_bytes())
        newer = bundle.manifest["format_version"] > FORMAT_VERSION
        found, whole = bundle.kind, hashlib.sha256(bundle.graph).hexdigest() == bundle.hash
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The bundle in {folder} is damaged ({error!r}). Export it again.") from error
    if newer:
        raise InputError(f"The bundle in {folder} comes from a newer evrt. Upgrade evrt.")
    if not whole:
        raise InputError(f"{folder / GRAPH} does not match the hash in its manifest. Export it again.")
    if kind and found != kind:
        raise InputError(f"The bundle in {folder} is of kind {found}, and this needs one of kind {kind}.")
    return bundle


def check_folder(folder: Path, kind: str) -> None:
    """An export replaces an earlier bundle of its kind. Anything else with its files' names is refused."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"The output {folder} is a file. A bundle is a folder.")
    taken = [path for name in (MANIFEST, GRAPH, WEIGHTS) if (path := folder / name).exists()]
    if taken and not (taken[0].name == MANIFEST and f'"kind": "{kind}"'.encode() in taken[0].read_bytes()):
        raise InputError(f"{taken[0]} is not part of a bundle of kind {kind}. Choose another folder.")


def save(folder: Path, graph: bytes, manifest: dict[str, Any], weights: bytes | None = None) -> Bundle:
    """Write a bundle. Files appear only once all are written, the manifest last."""
    manifest = {"format_version": FORMAT_VERSION, "sha256": hashlib.sha256(graph).hexdigest(), **manifest}
    contents = {GRAPH: graph, WEIGHTS: weights, MANIFEST: (json.dumps(manifest, indent=2) + "\n").encode()}
    folder.mkdir(parents=True, exist_ok=True)
    partial = {name: folder / f".{name}.{os.getpid()}" for name, content in contents.items() if content}
    try:
        for name, path in partial.items():
            path.write_bytes(contents[name] or b"")
        for name, path in partial.items():
            path.replace(folder / name)
    finally:
        for path in partial.values():
            path.unlink(missing_ok=True)
    return Bundle(folder, manifest, graph)
