// Carries a chunk's events to the time of its frame.
#pragma once

#include "ops/batch.hpp"
#include "saliency/saliency.hpp"

namespace evrt {

constexpr float kWeight = 1024;  // One event, in a fixed-point image.

EVRT_FN float* plane(const evrt_chunk& chunk, int number) { return chunk.points + number * chunk.capacity; }
EVRT_FN float seconds_of(const evrt_chunk& chunk, int i) { return plane(chunk, 2)[i]; }
EVRT_FN int polarity_of(const evrt_chunk& chunk, int i) { return (int)plane(chunk, 3)[i]; }

struct Carried {
  float x, y;  // In px, at the frame's time.
  float vx, vy;
};

EVRT_FN Carried carry(const evrt_chunk& chunk, const evrt_motion& motion, int i) {
  const float x = plane(chunk, 0)[i], y = plane(chunk, 1)[i], t = seconds_of(chunk, i);
  const float numbers[] = {motion.vx, motion.vy, motion.xx, motion.xy, motion.yx, motion.yy};
  const Vector v = velocity(numbers, x, y, chunk.width, chunk.height);
  return {x - v.x * t, y - v.y * t, v.x, v.y};
}

// Calls tap(column, row, share) for the four cells around a place.
template <class Place, class F> EVRT_FN void spread(const Place& place, float cell, F tap) {
  const float x = (place.x + 0.5f) * (1 / cell) - 0.5f, y = (place.y + 0.5f) * (1 / cell) - 0.5f;
  const float left = floorf(x), top = floorf(y), right = x - left, below = y - top;
  EVRT_UNROLL
  for (int k = 0; k < 4; ++k)
    tap((int)left + k % 2, (int)top + k / 2, (k % 2 ? right : 1 - right) * (k / 2 ? below : 1 - below));
}

}  // namespace evrt
