"""Scores against ground truth. The plain functions of arrays are here; `evaluate` scores a result file."""

from evrt.scores.measures import WARM_UP_US, box_hits, event_iou, false_share

__all__ = ["WARM_UP_US", "box_hits", "event_iou", "false_share"]
