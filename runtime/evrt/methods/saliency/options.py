"""The method's options, from Python values or from the text of `--set`."""

from dataclasses import dataclass, field, fields
from typing import Any

from evrt import bundle
from evrt.errors import InputError
from evrt.methods.saliency.cut import FUSIONS


def _one_of(default: Any, *allowed: Any) -> Any:
    return field(default=default, metadata={"allowed": allowed})


def _within(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Options:
    """docs/saliency.md describes each."""

    flow: str = "cmax"
    flow_rows: str = _one_of("down", "down", "up")
    gap: int = _one_of(1, *range(-7, 0), *range(1, 8))
    decay_ms: float = _within(10, 0.1, 1000)
    short_side: int = _within(320, 128, 640)
    fusion: str = _one_of("flow", *FUSIONS)
    threshold: float = _within(0.4, -1, 1)
    graph_frames: int = _within(1, 1, 8)
    cuts: int = _within(4, 1, 16)
    edges: str = _one_of("none", "none", "bilateral", "crf")
    refine_frames: int = _within(0, 0, 200)
    refine_side: int = _within(480, 128, 640)
    chunk_ms: float = _within(60, 1, 1000)
    motion_model: int = _one_of(2, 2, 4)
    parallax: str = _one_of("auto", "auto", "always", "never")
    sharp_images: str = ""

    def __post_init__(self) -> None:
        if not (self.flow in ("cmax", "raft") or self.flow_is_file or bundle.locate(self.flow)):
            raise InputError(
                f"The option flow is cmax, raft, a RAFT bundle or an .npz file, not '{self.flow}'."
            )

    @property
    def flow_is_file(self) -> bool:
        return self.flow.lower().endswith(".npz")

    @property
    def decay_us(self) -> int:
        return round(self.decay_ms * 1000)

    @classmethod
    def parse(cls, given: dict[str, Any]) -> "Options":
        known = {option.name: option for option in fields(cls)}
        values = {}
        for name, value in given.items():
            if name not in known:
                raise InputError(f"The saliency method has no option '{name}'. It has {', '.join(known)}.")
            if value is not None:
                values[name] = _convert(name, value, known[name].type, **known[name].metadata)
        if values.get("refine_frames") in (1, 2):
            raise InputError("The option refine_frames is at least 3, or 0 for no refinement.")
        if str(values.get("flow")).lower() in ("cmax", "raft"):
            values["flow"] = values["flow"].lower()
        return cls(**values)


def _convert(name: str, value: Any, kind: Any, allowed: tuple = (), range: tuple = ()) -> Any:
    if not (allowed or range):
        return str(value)
    try:
        converted = kind(str(value).lower())
        if converted in allowed or (range and range[0] <= converted <= range[1]):
            return converted
    except ValueError:
        pass
    number = "a whole number" if kind is int else "a number"
    wanted = f"{number} from {range[0]} to {range[1]}" if range else f"one of {', '.join(map(str, allowed))}"
    raise InputError(f"The option {name} is {wanted}, not '{value}'.")
