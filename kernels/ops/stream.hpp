// Reading the ownership method's window and its history.
#pragma once

#include "ops/points.hpp"

namespace evrt {

constexpr int kSlots = 8;
constexpr int kCell = 4;  // Canvas px.

EVRT_FN PointList slot_points(const EvrtStream& stream, int slot) {
  return {stream.points + (stream.history->newest + slot) % kSlots * 4 * stream.capacity, stream.capacity};
}

// `scatter_ends` over body(polarity, batch), for a slot's points.
template <class F> void scatter_slot(void* queue, const EvrtStream& stream, int slot, F body) {
  const int32_t* kept = stream.history->slots[slot].kept;
  scatter_ends(queue, kept, kept + 1, stream.capacity, body);
}

// An event on the canvas, at a time from -1 to 0 that counts from its window's end.
EVRT_FN Point on_canvas(const EvrtStream& stream, const EventBatch& events, int j) {
  const float shrink = 1.f / stream.scale;
  return {(events.x(j) + 0.5f) * shrink - 0.5f, (events.y(j) + 0.5f) * shrink - 0.5f,
          events.t[j] * (1.f / stream.window_us) - 1, 0};
}

// `scatter_batches` over body(batch, events), for all of the window's events.
template <class F> void scatter_events(void* queue, EvrtStream stream, F body) {
  scatter_batches(queue, &stream.frame->count, EVRT_LAMBDA(Batch batch) {
    EventBatch events;
    events.read(stream.events, batch, stream.frame->t_start);
    body(batch, events);
  });
}

// The same over body(half, batch, events), for the window's earlier and later events side by side.
template <class F> void scatter_event_halves(void* queue, EvrtStream stream, F body) {
  const int32_t* halves = stream.history->halves;
  scatter_ends(queue, halves, halves + 1, &stream.frame->count, EVRT_LAMBDA(int half, Batch batch) {
    EventBatch events;
    events.read(stream.events, batch, stream.frame->t_start);
    body(half, batch, events);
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

// Whether the square 3 px around a pixel has less activity than `room`. Whatever moves leaves its trail there.
EVRT_FN bool is_island(const EvrtStream& stream, int pixel, int64_t room) {
  const int pitch = stream.width + 2, last = pitch * (stream.height + 2) - 1;
  for (int k = -3; k < 3 && room > 0; ++k) {
    const int steps[4] = {k - 3 * pitch, 3 * pitch - k, 3 + k * pitch, -3 - k * pitch};
    for (int step : steps) room -= stream.activity[clamp(pixel + step, 0, last)];
  }
  return room > 0;
}

EVRT_FN int64_t neighbours_activity(const EvrtStream& stream, int pixel) {
  const int32_t *at = stream.activity + pixel, *above = at - stream.width - 2, *below = at + stream.width + 2;
  return (int64_t)above[-1] + above[0] + above[1] + at[-1] + at[1] + below[-1] + below[0] + below[1];
}

// Whether a busy pixel fires more than its eight neighbours together, or in a clump with nothing around it.
// No edge of a scene does that.
EVRT_FN bool is_hot(const EvrtStream& stream, int pixel) {
  const int32_t own = stream.activity[pixel];
  return own > neighbours_activity(stream, pixel) || is_island(stream, pixel, own / 4);
}

// Sets to zero the entries of `chosen` whose pixels are hot. Only those that keep firing are looked at closely.
EVRT_FN void drop_hot(const EvrtStream& stream, const int32_t* pixels, int size, int32_t* chosen) {
  const int busy = 5 * kActivity * stream.scale;
  int32_t suspect[kBatch], list[kBatch];
  for (int j = 0; j < size; ++j) suspect[j] = (chosen[j] != 0) & (stream.activity[pixels[j]] >= busy);
  for (int k = 0, count = list_chosen(suspect, size, list); k < count; ++k)
    if (is_hot(stream, pixels[list[k]])) chosen[list[k]] = 0;
}

}  // namespace evrt
