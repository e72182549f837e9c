"""The ownership method: CMax cancels the camera's motion, and a ConvLSTM finds what still moves."""

from evrt.methods.ownership.method import create

__all__ = ["create"]
