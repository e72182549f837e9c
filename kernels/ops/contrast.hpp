// What evrt_contrast leaves for the fits that read it.
#pragma once

#include "ops/points.hpp"

namespace evrt {

enum Sum { kPoints, kSquaredTime, kContrast, kGradient, kCurvature = kGradient + 6, kSums = kCurvature + 3 };

// Each polarity adds to sums of its own. The first are the set's result, once the second are added to them.
EVRT_FN int64_t* sums_of(const EvrtPoints& set, int polarity) {
  return set.sums + polarity * (set.groups * kSums + 16);
}

inline void clear_sums(void* queue, const EvrtPoints& set) {
  clear(queue, set.sums, (sums_of(set, 1) - set.sums + set.groups * kSums) * sizeof(int64_t));
}

// Adds up the first `count` sums of the two polarities.
inline void join_sums(void* queue, EvrtPoints set, int count) {
  for_each(queue, count, EVRT_LAMBDA(int i) { set.sums[i] += sums_of(set, 1)[i]; });
}

// Empty cells round the canvas: a spline's taps and the search's shifts stay inside it.
constexpr int kMargin = 9;

EVRT_FN int canvas_side(int pixels, float cell) { return (int)(pixels / cell) + 2 + 2 * kMargin; }

EVRT_FN int tile_columns(const EvrtPoints& set) { return (set.width + set.tile - 1) / set.tile; }

// The tile of a place on the image. Vector lanes cannot divide integers.
EVRT_FN int tile_of(const EvrtPoints& set, float x, float y) {
  const float shrink = 1.f / set.tile;
  return (int)(((int)y + 0.5f) * shrink) * tile_columns(set) + (int)(((int)x + 0.5f) * shrink);
}

// A symmetric 2 x 2 matrix.
struct Curvature {
  float xx, xy, yy;

  EVRT_FN float trace() const { return xx + yy; }

  EVRT_FN Vector solve(Vector b, float ridge) const {
    const float a = xx + ridge, d = yy + ridge, determinant = a * d - xy * xy;
    return {(d * b.x - xy * b.y) / determinant, (a * b.y - xy * b.x) / determinant};
  }
};

// A group's curvature, without the negative part that noise gives it.
EVRT_FN Curvature curvature(const int64_t* sums) {
  const float xx = from_fixed(sums[kCurvature]), xy = from_fixed(sums[kCurvature + 1]),
              yy = from_fixed(sums[kCurvature + 2]);
  const float mean = 0.5f * (xx + yy), half = 0.5f * (xx - yy), radius = sqrtf(half * half + xy * xy) + 1e-12f;
  const float high = greater(mean + radius, 0.f), low = greater(mean - radius, 0.f);
  const float keep = 0.5f * (high - low) / radius, middle = 0.5f * (high + low);
  return {middle + keep * half, keep * xy, middle - keep * half};
}

// Curvature counts pairs of points that meet. About this many meet by chance.
EVRT_FN float chance_pairs(const int64_t* sums) { return 1 + 2 * sqrtf(greater(from_fixed(sums[kContrast]), 0.f)); }

// Newton's step is good while it moves points by under a cell. This shortens one of `size` px a unit to that.
EVRT_FN float trusted(float size, float spread, float cell) { return cell / greater(size * spread * 1.25f, cell); }

}  // namespace evrt
