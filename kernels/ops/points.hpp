// Events as points of space and time, and the lists that hold them.
#pragma once

#include "ops/batch.hpp"

namespace evrt {

struct Point {
  float x, y, t;
  int32_t tag;  // In a fit, its group (a tile or an object); in the history, its number in its window.
};

// Four planes of `capacity` entries, so that a loop over points reads whole vectors. OFF points fill them from the
// start and ON points from the end. The two never meet on a canvas, so each polarity can have a thread to itself.
struct PointList {
  float *x, *y, *t;
  int32_t* tag;
  int capacity;

  EVRT_FN PointList(float* planes, int size)
      : x(planes), y(x + size), t(y + size), tag((int32_t*)(t + size)), capacity(size) {}
  EVRT_FN explicit PointList(const EvrtPoints& set) : PointList(set.points, set.capacity) {}

  EVRT_FN Point operator[](int i) const { return {x[i], y[i], t[i], tag[i]}; }
  EVRT_FN void set(int i, Point point) const { x[i] = point.x, y[i] = point.y, t[i] = point.t, tag[i] = point.tag; }

  // Makes room for more points of a polarity, of which there are `*count`, and returns the first one's place.
  EVRT_FN int extend(int polarity, int32_t* count, int more) const {
    const int before = more ? atomic_add(count, more) : 0;
    return polarity ? capacity - before - more : before;
  }
};

// The two counts lie in different cache lines, as two threads raise them.
constexpr int kCounts = 32;
EVRT_FN int32_t* count_of(const EvrtPoints& set, int polarity) { return set.counts + polarity * (kCounts - 1); }
EVRT_FN int total_count(const EvrtPoints& set) { return *count_of(set, 0) + *count_of(set, 1); }
inline void empty(void* queue, const EvrtPoints& set) { clear(queue, set.counts, kCounts * sizeof(int32_t)); }

// `scatter_ends` over body(polarity, batch), for a set's points.
template <class F> void scatter_points(void* queue, EvrtPoints set, F body) {
  scatter_ends(queue, count_of(set, 0), count_of(set, 1), set.capacity, body);
}

// `sum_batches` over body(polarity, batch, sums), for a set's points.
template <int N, class F> void sum_points(void* queue, EvrtPoints set, int64_t* totals, F body) {
  for (int polarity = 0; polarity < 2; ++polarity)
    sum_batches<N>(queue, count_of(set, polarity), totals, EVRT_LAMBDA(Batch batch, int64_t* sums) {
      batch.first += polarity * (set.capacity - *count_of(set, 1));
      body(polarity, batch, sums);
    });
}

// A batch of points on their way into a list.
struct PointBatch {
  float x[kBatch], y[kBatch], t[kBatch];
  int32_t tag[kBatch];

  EVRT_FN void set(int j, Point point) { x[j] = point.x, y[j] = point.y, t[j] = point.t, tag[j] = point.tag; }

  // Appends the chosen ones, which are all of one polarity.
  EVRT_FN void append(const int32_t* chosen, int size, const PointList& to, int polarity, int32_t* count) const {
    int32_t list[kBatch];
    const int more = list_chosen(chosen, size, list), first = to.extend(polarity, count, more);
    for (int k = 0; k < more; ++k) to.set(first + k, {x[list[k]], y[list[k]], t[list[k]], tag[list[k]]});
  }
};

EVRT_FN Point dithered(Point point, uint32_t i, float pixel) {
  const Vector shift = dither(i);
  return {point.x + shift.x * pixel, point.y + shift.y * pixel, point.t, point.tag};
}

// A fixed random number from 0 to 1 for point number `i`, by which points are thinned.
EVRT_FN float lot(uint32_t i) { return (int)(scramble(~i) & 0xffff) * (1.f / 65536); }

}  // namespace evrt
