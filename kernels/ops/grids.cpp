// Images of a run of events: the voxel grid, the time surface and the warped image.
#include "ops/ops.hpp"

using namespace evrt;

namespace {

// Whether event number `i` is on the sensor. Checking the order here saves a pass over the events.
EVRT_FN bool accept(const EvrtEvents& run, int i) {
  const Event *events = (const Event*)run.events, event = events[i];
  if (events[greater(i - 1, 0)].t > event.t && run.unordered) *run.unordered = 1;
  return event.x < run.width && event.y < run.height;
}

}  // namespace

int evrt_voxel_grid(void* queue, EvrtEvents run, int32_t bins, float* grid) {
  const Event* events = (const Event*)run.events;
  const size_t plane = (size_t)run.width * run.height, next = bins > 1 ? plane : 0;
  const float per_us = run.duration ? (float)((bins - 1.0) / run.duration) : 0;
  const int last_pair = greater(bins - 2, 0);
  clear(queue, grid, bins * plane * sizeof(float));
  scatter(queue, run.count, EVRT_LAMBDA(int i) {
    const Event event = events[i];
    if (!accept(run, i)) return;
    const float place = (float)(event.t - run.t_first) * per_us, sign = 2 * event.p - 1;
    const int bin = clamp((int)place, 0, last_pair);
    const float later = sign * (place - bin);
    float* at = grid + bin * plane + event.y * run.width + event.x;
    atomic_add(at, sign - later);
    atomic_add(at + next, later);
  });
  return status();
}

int evrt_time_surface(void* queue, EvrtEvents run, float decay_us, float* surface) {
  const Event* events = (const Event*)run.events;
  const int pixels = run.width * run.height;
  const float per_us = decay_us > 0 ? 0.5f / decay_us : run.duration ? 1.f / run.duration : 0;
  // Each pixel first holds the number of its last event, from 1.
  int32_t* last = (int32_t*)surface;
  clear(queue, last, pixels * sizeof(int32_t));
  scatter(queue, run.count, EVRT_LAMBDA(int i) {
    const Event event = events[i];
    if (accept(run, i)) atomic_max(last + event.y * run.width + event.x, i + 1);
  });
  scatter(queue, pixels, EVRT_LAMBDA(int i) {
    if (!last[i]) return;
    const Event event = events[last[i] - 1];
    const float since = (float)(event.t - run.t_first), age = (float)(run.t_first + run.duration - event.t);
    const float value = decay_us > 0 ? (2 * event.p - 1) * greater(1 - age * per_us, 0.f) : since * per_us;
    memcpy(last + i, &value, sizeof value);
  });
  return status();
}

int evrt_warp(void* queue, EvrtEvents run, float vx, float vy, float* image) {
  const Event* events = (const Event*)run.events;
  clear(queue, image, (size_t)run.width * run.height * sizeof(float));
  scatter(queue, run.count, EVRT_LAMBDA(int i) {
    const Event event = events[i];
    const float seconds = (float)(event.t - run.t_first) * 1e-6f;
    const float x = event.x - vx * seconds, y = event.y - vy * seconds;
    if (!accept(run, i) || !(x > -1 && y > -1 && x < run.width && y < run.height)) return;
    const int left = (int)floorf(x), top = (int)floorf(y);
    for (int row = top; row < top + 2; ++row)
      for (int column = left; column < left + 2; ++column)
        if (row >= 0 && column >= 0 && row < run.height && column < run.width)
          atomic_add(image + row * run.width + column, (1 - fabsf(x - column)) * (1 - fabsf(y - row)));
  });
  return status();
}
