"""Scores against ground truth. The plain functions of arrays are here; `report.evaluate` scores a file."""

from evrt.scores.measures import WARM_UP_US, box_hits, event_iou, false_share

__all__ = ["WARM_UP_US", "box_hits", "event_iou", "false_share"]
