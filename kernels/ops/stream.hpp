// Reading the ownership method's window and its history.
#pragma once

#include "ops/ops.hpp"

namespace evrt {

constexpr int kSlots = 8;
constexpr int kCell = 4;  // Canvas px.

// The number of points in a slot, for a loop over them.
inline const int32_t* slot_count(const EvrtStream& stream, int slot) { return &stream.history->slots[slot].count; }

EVRT_FN EvrtPoint* slot_points(const EvrtStream& stream, int slot) {
  return stream.points + (stream.history->newest + slot) % kSlots * stream.capacity;
}

// An event on the canvas, at a time from -1 to 0 that counts from its window's end.
EVRT_FN EvrtPoint on_canvas(const EvrtStream& stream, int i) {
  const Event event = ((const Event*)stream.events)[i];
  const float shrink = 1.f / stream.scale;
  return {(event.x + 0.5f) * shrink - 0.5f, (event.y + 0.5f) * shrink - 0.5f,
          (float)(event.t - stream.frame->t_start) * (1.f / stream.window_us) - 1, event.p, 0};
}

// Where the background under a slot's point has gone by the end of the newest window.
EVRT_FN Vector carried(const EvrtStream& stream, const EvrtSlot& slot, const EvrtPoint& point) {
  if (!stream.compensate) return {point.x, point.y};
  const Vector v = velocity(slot.motion, point.x, point.y, stream.width, stream.height);
  const float x = point.x - v.x * point.t, y = point.y - v.y * point.t;
  const float* map = slot.to_now;
  return {map[0] + map[2] * x + map[3] * y, map[1] + map[4] * x + map[5] * y};
}

EVRT_FN int pixel_of(const EvrtStream& stream, const EvrtPoint& point) {
  return (int)(point.y + 0.5f) * stream.width + (int)(point.x + 0.5f);
}

// An event adds kActivity to its pixel, and an eighth of the count fades in each window.
constexpr int kActivity = 64;

// Whether a pixel keeps firing, and more than its eight neighbours together. No edge of a scene does that.
EVRT_FN bool is_hot(const EvrtStream& stream, const EvrtPoint& point) {
  const int own = stream.activity[pixel_of(stream, point)];
  if (own < 5 * kActivity * stream.scale) return false;
  const int x = (int)(point.x + 0.5f), y = (int)(point.y + 0.5f);
  int64_t around = -own;
  for (int row = greater(y - 1, 0); row <= lesser(y + 1, stream.height - 1); ++row)
    for (int column = greater(x - 1, 0); column <= lesser(x + 1, stream.width - 1); ++column)
      around += stream.activity[row * stream.width + column];
  return own > around;
}

}  // namespace evrt
