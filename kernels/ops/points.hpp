// Events as points of space and time, and the lists that hold them.
#pragma once

#include "ops/batch.hpp"

namespace evrt {

struct Point {
  float x, y, t;
  int32_t tag;  // Twice its group (a tile or an object) plus its polarity, or kIdle.

  EVRT_FN int polarity() const { return tag & 1; }
  EVRT_FN int group() const { return tag >> 1; }
};

constexpr int32_t kIdle = -1;  // The point takes no part.

// Four planes of `capacity` entries, so that a loop over points reads whole vectors.
struct PointList {
  float *x, *y, *t;
  int32_t* tag;

  EVRT_FN PointList(float* planes, int capacity)
      : x(planes), y(x + capacity), t(y + capacity), tag((int32_t*)(t + capacity)) {}
  EVRT_FN explicit PointList(const EvrtPoints& set) : PointList(set.points, set.capacity) {}

  EVRT_FN Point operator[](int i) const { return {x[i], y[i], t[i], tag[i]}; }
  EVRT_FN void set(int i, Point point) const { x[i] = point.x, y[i] = point.y, t[i] = point.t, tag[i] = point.tag; }
};

EVRT_FN Point dithered(Point point, uint32_t i, float pixel) {
  const Vector shift = dither(i);
  return {point.x + shift.x * pixel, point.y + shift.y * pixel, point.t, point.tag};
}

// A fixed random number from 0 to 1 for point number `i`, by which points are thinned.
EVRT_FN float lot(uint32_t i) { return (int)(scramble(~i) & 0xffff) * (1.f / 65536); }

}  // namespace evrt
