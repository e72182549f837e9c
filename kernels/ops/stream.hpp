// Reading the ownership method's window and its history.
#pragma once

#include "ops/points.hpp"

namespace evrt {

constexpr int kSlots = 8;
constexpr int kCell = 4;  // Canvas px.

// The number of points in a slot, for a loop over them.
inline const int32_t* slot_count(const EvrtStream& stream, int slot) { return &stream.history->slots[slot].count; }

EVRT_FN PointList slot_points(const EvrtStream& stream, int slot) {
  return {stream.points + (stream.history->newest + slot) % kSlots * 4 * stream.capacity, stream.capacity};
}

// An event on the canvas, at a time from -1 to 0 that counts from its window's end.
EVRT_FN Point on_canvas(const EvrtStream& stream, const EventBatch& events, int j) {
  const float shrink = 1.f / stream.scale;
  return {(events.x(j) + 0.5f) * shrink - 0.5f, (events.y(j) + 0.5f) * shrink - 0.5f,
          events.t[j] * (1.f / stream.window_us) - 1, events.polarity[j]};
}

// `scatter_batches` over body(batch, events), for all of the window's events.
template <class F> void scatter_events(void* queue, EvrtStream stream, F body) {
  scatter_batches(queue, &stream.frame->count, EVRT_LAMBDA(Batch batch) {
    EventBatch events;
    events.read(stream.events, batch, stream.frame->t_start);
    body(batch, events);
  });
}

// Where the background under a slot's point has gone by the end of the newest window.
EVRT_FN Vector carried(const EvrtStream& stream, const EvrtSlot& slot, Point point) {
  const Vector v = velocity(slot.motion, point.x, point.y, stream.width, stream.height);
  const float x = point.x - v.x * point.t, y = point.y - v.y * point.t;
  const float* map = slot.to_now;
  const Vector moved = {map[0] + map[2] * x + map[3] * y, map[1] + map[4] * x + map[5] * y};
  return {stream.compensate ? moved.x : point.x, stream.compensate ? moved.y : point.y};
}

// A point's entry in `activity`, which has an empty border.
EVRT_FN int pixel_of(const EvrtStream& stream, Point point) {
  return ((int)(point.y + 0.5f) + 1) * (stream.width + 2) + (int)(point.x + 0.5f) + 1;
}

// An event adds kActivity to its pixel, and an eighth of the count fades in each window.
constexpr int kActivity = 64;

// Whether a pixel keeps firing, and more than its eight neighbours together. No edge of a scene does that.
EVRT_FN bool is_hot(const EvrtStream& stream, int pixel) {
  const int32_t *at = stream.activity + pixel, *above = at - stream.width - 2, *below = at + stream.width + 2;
  const int64_t around = (int64_t)above[-1] + above[0] + above[1] + at[-1] + at[1] + below[-1] + below[0] + below[1];
  return *at > greater<int64_t>(around, 5 * kActivity * stream.scale - 1);
}

}  // namespace evrt
