// The contrast of warped points, with its gradient and curvature.
//
// Points are spread over 3 x 3 cells by quadratic B-splines and read back through the same splines, so the
// contrast is smooth and its derivatives cost one more pass over the points and none over the image. Each point's
// own share is taken out again: it would reward sitting at a cell's centre and hide weak curvature.
#include "ops/contrast.hpp"

using namespace evrt;

namespace {

constexpr float kUnit = 1024;  // One point, on the canvas.

struct Spline {
  float value[3], slope[3];
  float self[3];  // Value, slope and curvature of a point's own share.
};

// For a point that is `f` from the centre of the middle cell.
EVRT_FN Spline spline(float f) {
  const float low = f - 0.5f, high = f + 0.5f;
  Spline s = {{0.5f * low * low, 0.75f - f * f, 0.5f * high * high}, {low, -2 * f, high}, {}};
  s.self[0] = s.value[0] * s.value[0] + s.value[1] * s.value[1] + s.value[2] * s.value[2];
  s.self[1] = s.value[0] * s.slope[0] + s.value[1] * s.slope[1] + s.value[2] * s.slope[2];
  s.self[2] = s.value[0] - 2 * s.value[1] + s.value[2];
  return s;
}

// Where a batch of points lands on the canvas. Those that are not seen go to its first corner.
struct Landing {
  float x[kBatch], y[kBatch];  // From the nearest cell's centre.
  int32_t corner[kBatch];      // The first of the 3 x 3 cells.
  float seen[kBatch];          // 1 if the point lies on the image, or 0.
  // 1 if the scene there stays on the image all the time; elsewhere the border would pull towards rest.
  float whole[kBatch];
};

template <bool kByGroup>
EVRT_FN void land(const EvrtPoints& set, int polarity, Batch batch, const float* motions, float cell, Landing& out) {
  const PointList points(set);
  const int columns = canvas_side(set.width, cell), rows = canvas_side(set.height, cell);
  const float reach = 1.75f * *set.spread;
  const float shared[6] = {motions[0], motions[1], motions[2], motions[3], motions[4], motions[5]};
  EVRT_LANES
  for (int j = 0; j < batch.size; ++j) {
    const Point point = points[batch.first + j];
    const int own = 6 * point.tag;
    const Vector v = kByGroup ? Vector{motions[own], motions[own + 1]}
                              : velocity(shared, point.x, point.y, set.width, set.height);
    const float x = point.x - v.x * point.t, y = point.y - v.y * point.t;
    const float room_x = lesser(x + 0.5f, set.width - 0.5f - x), room_y = lesser(y + 0.5f, set.height - 0.5f - y);
    const bool seen = (room_x >= 0) & (room_y >= 0);
    const bool whole = (room_x >= fabsf(v.x) * reach + cell) & (room_y >= fabsf(v.y) * reach + cell);
    const float across = seen ? x * (1 / cell) + kMargin : 1, down = seen ? y * (1 / cell) + kMargin : 1;
    const int column = (int)(across + 0.5f), row = (int)(down + 0.5f);
    out.x[j] = across - column, out.y[j] = down - row;
    out.corner[j] = (polarity * rows + row - 1) * columns + column - 1;
    out.seen[j] = seen ? 1.f : 0.f, out.whole[j] = seen & whole ? 1.f : 0.f;
  }
}

// Rows of the 3 x 3 cells are moved four cells at a time, which is one vector.
using Patches = int32_t[3][kBatch][4];

template <bool kByGroup> void draw(void* queue, EvrtPoints set, const float* motions, float cell) {
  const int columns = canvas_side(set.width, cell);
  scatter_points(queue, set, EVRT_LAMBDA(int polarity, Batch batch) {
    Landing at;
    Patches shares;
    land<kByGroup>(set, polarity, batch, motions, cell, at);
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const Spline x = spline(at.x[j]), y = spline(at.y[j]);
      EVRT_UNROLL
      for (int row = 0; row < 3; ++row) {
        const float height = y.value[row] * (kUnit * at.seen[j]);
        EVRT_UNROLL
        for (int column = 0; column < 3; ++column) shares[row][j][column] = (int32_t)(x.value[column] * height + 0.5f);
        shares[row][j][3] = 0;
      }
    }
    for (int j = 0; j < batch.size; ++j)
      for (int row = 0; row < 3; ++row) atomic_add_row<4>(set.canvas + at.corner[j] + row * columns, shares[row][j]);
  });
}

template <bool kByGroup> void measure(void* queue, EvrtPoints set, const float* motions, float cell) {
  const int columns = canvas_side(set.width, cell);
  scatter_points(queue, set, EVRT_LAMBDA(int polarity, Batch batch) {
    const PointList points(set);
    Landing at;
    Patches patches;
    float terms[kSums / 4][kBatch][4];
    land<kByGroup>(set, polarity, batch, motions, cell, at);
    for (int j = 0; j < batch.size; ++j)
      for (int row = 0; row < 3; ++row)
        memcpy(patches[row][j], set.canvas + at.corner[j] + row * columns, sizeof patches[row][j]);
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const Point point = points[batch.first + j];
      const Spline x = spline(at.x[j]), y = spline(at.y[j]);
      float level = -x.self[0] * y.self[0], gx = -x.self[1] * y.self[0], gy = -x.self[0] * y.self[1];
      float xx = -x.self[2] * y.self[0], xy = -x.self[1] * y.self[1], yy = -x.self[0] * y.self[2];
      EVRT_UNROLL
      for (int row = 0; row < 3; ++row) {
        const int32_t* cells = patches[row][j];
        const float a = cells[0] * (1 / kUnit), b = cells[1] * (1 / kUnit), c = cells[2] * (1 / kUnit);
        const float value = a * x.value[0] + b * x.value[1] + c * x.value[2];
        const float slope = a * x.slope[0] + b * x.slope[1] + c * x.slope[2];
        level += value * y.value[row];
        gx += slope * y.value[row];
        gy += value * y.slope[row];
        xx += (a - 2 * b + c) * y.value[row];
        xy += slope * y.slope[row];
        yy += row == 1 ? -2 * value : value;
      }
      const float seen = at.seen[j], lever = -point.t * (1 / cell) * at.whole[j], bend = -lever * lever;
      const float dx = point.x - 0.5f * (set.width - 1), dy = point.y - 0.5f * (set.height - 1);
      gx *= lever, gy *= lever;
      const float all[kSums] = {seen,    seen * point.t * point.t, seen * level, gx,        gy,        gx * dx,
                                gx * dy, gy * dx,                  gy * dy,      xx * bend, xy * bend, yy * bend};
      EVRT_UNROLL
      for (int k = 0; k < kSums; ++k) terms[k / 4][j][k % 4] = all[k];
    }
    int64_t fixed[kSums / 4][4 * kBatch];
    for (int part = 0; part < kSums / 4; ++part) {
      const float* flat = terms[part][0];
      EVRT_LANES
      for (int k = 0; k < 4 * batch.size; ++k) fixed[part][k] = to_fixed(flat[k]);
    }
    for (int j = 0; j < batch.size; ++j) {
      int64_t* sums = sums_of(set, polarity) + points.tag[batch.first + j] * kSums;
      for (int part = 0; part < kSums / 4; ++part) atomic_add_row<4>(sums + 4 * part, fixed[part] + 4 * j);
    }
  });
}

}  // namespace

int32_t evrt_canvas_size(int32_t width, int32_t height, float cell) {
  return 2 * canvas_side(width, cell) * canvas_side(height, cell);
}

int evrt_take_points(void* queue, EvrtEvents run, int32_t count, float unit_us, EvrtPoints set) {
  const int64_t step = ((int64_t)run.count << 16) / greater(count, 1);
  empty(queue, set);
  scatter_batches(queue, count, EVRT_LAMBDA(Batch batch) {
    EventBatch events;
    PointBatch points;
    int32_t chosen[2][kBatch];
    for (int j = 0; j < batch.size; ++j)
      events.set(j, ((const Event*)run.events)[(batch.first + j) * step >> 16], run.t_first);
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const float x = events.x(j), y = events.y(j);
      const int seen = (x < run.width) & (y < run.height);
      points.set(j, dithered({x, y, events.t[j] / unit_us, tile_of(set, x * seen, y * seen)}, batch.first + j, 1));
      chosen[0][j] = seen & !events.polarity[j], chosen[1][j] = seen & events.polarity[j];
    }
    for (int p = 0; p < 2; ++p) points.append(chosen[p], batch.size, PointList(set), p, count_of(set, p));
  });
  return status();
}

int evrt_center_points(void* queue, EvrtPoints set, int32_t by_group) {
  const PointList points(set);
  clear_sums(queue, set);
  clear(queue, set.work, sizeof(int64_t));
  if (by_group) {
    scatter_points(queue, set, EVRT_LAMBDA(int polarity, Batch batch) {
      for (int i = batch.first; i < batch.first + batch.size; ++i) {
        const int64_t terms[2] = {1, to_fixed(points.t[i])};
        atomic_add_row<2>(sums_of(set, polarity) + 2 * points.tag[i], terms);
      }
    });
    join_sums(queue, set, 2 * set.groups);
  } else {
    sum_points<2>(queue, set, set.sums, EVRT_LAMBDA(int, Batch batch, int64_t* sums) {
      sums[0] += batch.size;
      for (int j = 0; j < batch.size; ++j) sums[1] += to_fixed(points.t[batch.first + j]);
    });
  }
  float* means = (float*)sums_of(set, 1);
  for_each(queue, by_group ? set.groups : 1, EVRT_LAMBDA(int group) {
    means[group] = from_fixed(set.sums[2 * group + 1]) / (float)greater<int64_t>(set.sums[2 * group], 1);
  });
  sum_points<1>(queue, set, set.work, EVRT_LAMBDA(int, Batch batch, int64_t* squares) {
    float* t = points.t + batch.first;
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) t[j] -= means[by_group * points.tag[batch.first + j]];
    for (int j = 0; j < batch.size; ++j) *squares += to_fixed(t[j] * t[j]);
  });
  once(queue, EVRT_LAMBDA() { *set.spread = sqrtf(from_fixed(set.work[0]) / greater(total_count(set), 1)); });
  return status();
}

int evrt_contrast(void* queue, EvrtPoints set, const float* motion, int32_t by_group, float cell) {
  clear_halves(queue, set.canvas, evrt_canvas_size(set.width, set.height, cell) * sizeof(int32_t));
  clear_sums(queue, set);
  (by_group ? draw<true> : draw<false>)(queue, set, motion, cell);
  (by_group ? measure<true> : measure<false>)(queue, set, motion, cell);
  join_sums(queue, set, set.groups * kSums);
  return status();
}
