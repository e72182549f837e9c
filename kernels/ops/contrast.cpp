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
  int first;
  float value[3], slope[3];
  float self[3];  // Value, slope and curvature of a point's own share.
};

EVRT_FN Spline spline(float place) {
  const int nearest = (int)(place + 0.5f);
  const float f = place - nearest, low = f - 0.5f, high = f + 0.5f;
  Spline s = {nearest - 1, {0.5f * low * low, 0.75f - f * f, 0.5f * high * high}, {low, -2 * f, high}, {}};
  s.self[0] = s.value[0] * s.value[0] + s.value[1] * s.value[1] + s.value[2] * s.value[2];
  s.self[1] = s.value[0] * s.slope[0] + s.value[1] * s.slope[1] + s.value[2] * s.slope[2];
  s.self[2] = s.value[0] - 2 * s.value[1] + s.value[2];
  return s;
}

struct Warped {
  bool seen;   // It lies on the image.
  bool whole;  // The scene there stays on the image all the time; elsewhere the border would pull towards rest.
  Spline x, y;
  int corner;
};

EVRT_FN Warped warp(const EvrtPoints& set, const EvrtPoint& point, const float* motion, float cell, int columns,
                    int rows) {
  const Vector v = velocity(motion, point.x, point.y, set.width, set.height);
  const float x = point.x - v.x * point.t, y = point.y - v.y * point.t, reach = 1.75f * *set.spread;
  const float room_x = lesser(x + 0.5f, set.width - 0.5f - x), room_y = lesser(y + 0.5f, set.height - 0.5f - y);
  Warped w;
  w.seen = point.polarity >= 0 && room_x >= 0 && room_y >= 0;
  w.whole = room_x >= fabsf(v.x) * reach + cell && room_y >= fabsf(v.y) * reach + cell;
  w.x = spline((w.seen ? x : 0) * (1 / cell) + kMargin);
  w.y = spline((w.seen ? y : 0) * (1 / cell) + kMargin);
  w.corner = (point.polarity * rows + w.y.first) * columns + w.x.first;
  return w;
}

}  // namespace

int32_t evrt_canvas_size(int32_t width, int32_t height, float cell) {
  return 4 * canvas_side(width, cell) * canvas_side(height, cell);
}

int evrt_take_points(void* queue, EvrtEvents run, int32_t count, float unit_us, EvrtPoints set) {
  const Event* events = (const Event*)run.events;
  once(queue, EVRT_LAMBDA() { *set.count = count; });
  scatter(queue, count, EVRT_LAMBDA(int i) {
    const Event event = events[(int64_t)i * run.count / count];
    EvrtPoint point = {(float)event.x, (float)event.y, (float)(event.t - run.t_first) / unit_us, event.p,
                       (int16_t)tile_of(set, event.x, event.y)};
    if (event.x >= run.width || event.y >= run.height) point.polarity = -1;
    dither(point, i, 1);
    set.points[i] = point;
  });
  return status();
}

int evrt_center_points(void* queue, EvrtPoints set, int32_t by_group) {
  clear(queue, set.sums, set.groups * 2 * sizeof(int64_t));
  clear(queue, set.work, sizeof(int64_t));
  if (by_group)
    scatter(queue, set.count, EVRT_LAMBDA(int i) {
      int64_t* sums = set.sums + 2 * set.points[i].group;
      atomic_add(sums, (int64_t)1);
      atomic_add(sums + 1, to_fixed(set.points[i].t));
    });
  else
    sum<2>(queue, set.count, set.sums, EVRT_LAMBDA(int i, int64_t* sums) {
      sums[0] += 1;
      sums[1] += to_fixed(set.points[i].t);
    });
  sum<1>(queue, set.count, set.work, EVRT_LAMBDA(int i, int64_t* squares) {
    const int64_t* sums = set.sums + 2 * by_group * set.points[i].group;
    const float t = set.points[i].t -= from_fixed(sums[1]) / (float)sums[0];
    squares[0] += to_fixed(t * t);
  });
  once(queue, EVRT_LAMBDA() { *set.spread = sqrtf(from_fixed(set.work[0]) / greater(*set.count, 1)); });
  return status();
}

int evrt_contrast(void* queue, EvrtPoints set, const float* motion, int32_t stride, float cell) {
  const int columns = canvas_side(set.width, cell), rows = canvas_side(set.height, cell);
  clear(queue, set.canvas, 2 * columns * rows * sizeof(int32_t));
  clear(queue, set.sums, set.groups * kSums * sizeof(int64_t));
  scatter(queue, set.count, EVRT_LAMBDA(int i) {
    const EvrtPoint point = set.points[i];
    const Warped w = warp(set, point, motion + point.group * stride, cell, columns, rows);
    if (!w.seen) return;
    for (int row = 0; row < 3; ++row)
      for (int column = 0; column < 3; ++column)
        atomic_add(set.canvas + w.corner + row * columns + column,
                   (int32_t)(w.x.value[column] * (w.y.value[row] * kUnit) + 0.5f));
  });
  scatter(queue, set.count, EVRT_LAMBDA(int i) {
    const EvrtPoint point = set.points[i];
    const Warped w = warp(set, point, motion + point.group * stride, cell, columns, rows);
    if (!w.seen) return;
    float level = -w.x.self[0] * w.y.self[0], gx = -w.x.self[1] * w.y.self[0], gy = -w.x.self[0] * w.y.self[1];
    float xx = -w.x.self[2] * w.y.self[0], xy = -w.x.self[1] * w.y.self[1], yy = -w.x.self[0] * w.y.self[2];
    for (int row = 0; row < 3; ++row) {
      const int32_t* at = set.canvas + w.corner + row * columns;
      const float a = at[0] * (1 / kUnit), b = at[1] * (1 / kUnit), c = at[2] * (1 / kUnit);
      const float value = a * w.x.value[0] + b * w.x.value[1] + c * w.x.value[2];
      const float slope = a * w.x.slope[0] + b * w.x.slope[1] + c * w.x.slope[2];
      level += value * w.y.value[row];
      gx += slope * w.y.value[row];
      gy += value * w.y.slope[row];
      xx += (a - 2 * b + c) * w.y.value[row];
      xy += slope * w.y.slope[row];
      yy += row == 1 ? -2 * value : value;
    }
    const float lever = w.whole ? -point.t * (1 / cell) : 0, bend = -lever * lever;
    const float dx = point.x - 0.5f * (set.width - 1), dy = point.y - 0.5f * (set.height - 1);
    gx *= lever, gy *= lever;
    const float terms[kSums] = {1,       point.t * point.t, level,   gx,        gy,        gx * dx,
                                gx * dy, gy * dx,           gy * dy, xx * bend, xy * bend, yy * bend};
    for (int k = 0; k < kSums; ++k) atomic_add(set.sums + point.group * kSums + k, to_fixed(terms[k]));
  });
  return status();
}
