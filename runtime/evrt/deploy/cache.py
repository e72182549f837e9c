"""Files that took long to make. Beside each lies a record of what it is for and of its hash."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

from evrt.bundle import cache_folder

FORMAT_VERSION = 1
"""Part of every key. Raise it when a change to evrt should rebuild all engines."""


def engine_folder() -> Path:
    return Path(os.environ.get("EVRT_ENGINES") or cache_folder() / "engines")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Entry:
    """The file for one key. If two processes write it at once, the worst outcome is one more miss."""

    def __init__(self, folder: Path, label: str, suffix: str, **key: Any) -> None:
        self._key = json.dumps({"format_version": FORMAT_VERSION, **key}, sort_keys=True)
        self.path = folder / f"{label}-{digest(self._key.encode())[:12]}{suffix}"
        self._record_path = self.path.with_name(f"{self.path.name}.json")

    def read(self) -> bytes | None:
        """The content, unless it is missing, damaged or made for another key."""
        try:
            content = self.path.read_bytes()
        except OSError:
            return None
        return content if digest(content) == self._recorded("sha256") else None

    def write(self, content: bytes) -> None:
        _replace(self.path, content)
        self._record(sha256=digest(content))

    def refusal(self) -> str | None:
        """Why there is no file for this key, if `refuse` said so."""
        return self._recorded("refused")

    def refuse(self, reason: str) -> None:
        self._record(refused=reason)
        self.path.unlink(missing_ok=True)

    def _record(self, **facts: str) -> None:
        _replace(self._record_path, json.dumps({"key": json.loads(self._key), **facts}, indent=2).encode())

    def _recorded(self, fact: str) -> str | None:
        try:
            record = json.loads(self._record_path.read_bytes())
            return str(record[fact]) if record["key"] == json.loads(self._key) else None
        except (OSError, ValueError, KeyError, TypeError):
            return None


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
