// Images of a run of events: the voxel grid, the time surface and the warped image.
#include "ops/batch.hpp"

using namespace evrt;

namespace {

EVRT_FN bool on_sensor(const EvrtEvents& run, int x, int y) { return (x < run.width) & (y < run.height); }

EVRT_FN int32_t bits_of(float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

// Clears an image and runs body(batch, events, image) over a run, for ops that need no order but that of the first
// and last event. If there is a spare image, the later events go there, and join(a, b) brings the two together.
template <class T, class F, class J> void draw(void* queue, EvrtEvents run, T* image, int rows, F body, J join) {
  T* spare = (T*)run.spare;
  const int later = spare ? run.count / 2 : 0;
  // For few events one thread clears it all: fetching half from another core's cache can cost more than it saves.
  const size_t bytes = (size_t)rows * run.width * sizeof(T);
  (spare ? clear_halves : clear)(queue, image, bytes);
  if (spare) clear_halves(queue, spare, bytes);
  scatter_ends(queue, run.count - later, later, run.count, EVRT_LAMBDA(int half, Batch batch) {
    EventBatch events;
    events.read(run.events, batch, run.t_first);
    // The processor's own prefetching stops while a batch is worked on.
    const char* ahead = (const char*)run.events + (batch.first + 4 * (size_t)kBatch) * sizeof(Event);
    for (size_t byte = 0; byte < kBatch * sizeof(Event); byte += 64) prefetch(ahead + byte);
    int32_t outside = 0;
    for (int j = 0; j < batch.size; ++j) outside |= (events.t[j] < 0) | (events.t[j] > (float)run.duration);
    if (!outside)
      body(batch, events, half ? spare : image);
    else if (run.unordered)
      atomic_max(run.unordered + half, 1);
  });
  if (!spare) return;
  for_each_pixel(queue, run.width, rows, EVRT_LAMBDA(int x, int y) {
    const size_t i = (size_t)y * run.width + x;
    image[i] = join(image[i], spare[i]);
  });
}

struct Add {
  EVRT_FN float operator()(float a, float b) const { return a + b; }
};

// Floats that are not negative are ordered as their bits are, so an integer maximum keeps the latest.
void draw_last_times(void* queue, EvrtEvents run, int32_t* surface) {
  const float duration = (float)greater<int64_t>(run.duration, 1);
  const auto body = EVRT_LAMBDA(Batch batch, const EventBatch& events, int32_t* image) {
    int32_t pixels[kBatch], values[kBatch];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const int seen = -on_sensor(run, events.x(j), events.y(j));
      pixels[j] = seen & (int)(events.y(j) * (uint32_t)run.width + events.x(j));
      values[j] = seen & bits_of(events.t[j] / duration);
    }
    EVRT_UNROLL
    for (int j = 0; j < batch.size; ++j) atomic_max(image + pixels[j], values[j]);
  };
  draw(queue, run, surface, run.height, body, EVRT_LAMBDA(int32_t a, int32_t b) { return greater(a, b); });
}

// Each pixel first holds the number of its last event, from 1, and then that event's value.
void draw_decay(void* queue, EvrtEvents run, float decay_us, int32_t* surface) {
  const Event* events = (const Event*)run.events;
  const int pixels = run.width * run.height;
  clear(queue, surface, pixels * sizeof(float));
  scatter(queue, run.count, EVRT_LAMBDA(int i) {
    const Event event = events[i];
    if (events[greater(i - 1, 0)].t > event.t && run.unordered) *run.unordered = 1;
    if (on_sensor(run, event.x, event.y)) atomic_max(surface + event.y * run.width + event.x, i + 1);
  });
  const float per_us = 0.5f / decay_us;
  const auto value_of = EVRT_LAMBDA(Event event) {
    const float level = greater(1 - (float)(run.t_first + run.duration - event.t) * per_us, 0.f);
    return bits_of(level * (2 * (event.p != 0) - 1));
  };
  if (run.count < pixels)  // No value's bits are a number as low as that of the pixels.
    scatter(queue, run.count, EVRT_LAMBDA(int i) {
      const Event event = events[i];
      if (!on_sensor(run, event.x, event.y)) return;
      int32_t* at = surface + event.y * run.width + event.x;
      if (*at == i + 1) *at = value_of(event);
    });
  else
    scatter(queue, pixels, EVRT_LAMBDA(int i) {
      if (surface[i]) surface[i] = value_of(events[surface[i] - 1]);
    });
}

// Two neighbours along an axis of `size` px that are both on it, if it has two, and their bilinear shares.
struct Taps {
  int first;
  float shares[2];
};

EVRT_FN Taps taps(float place, int size) {
  const int first = (int)clamp(place, 0.f, greater(size - 2.f, 0.f));
  const float second = greater(1 - fabsf(place - first - 1), 0.f);
  return {first, {greater(1 - fabsf(place - first), 0.f), size > 1 ? second : 0}};
}

}  // namespace

int evrt_voxel_grid(void* queue, EvrtEvents run, int32_t bins, float* grid) {
  const size_t plane = (size_t)run.width * run.height, next = bins > 1 ? plane : 0;
  const float per_us = run.duration ? (float)((bins - 1.0) / run.duration) : 0;
  const auto body = EVRT_LAMBDA(Batch batch, const EventBatch& events, float* image) {
    int32_t pixels[kBatch], first_bins[kBatch];
    float earlier[kBatch], later[kBatch];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const bool seen = on_sensor(run, events.x(j), events.y(j));
      const float place = events.t[j] * per_us, sign = seen ? 2 * events.polarity[j] - 1 : 0;
      pixels[j] = seen ? events.y(j) * run.width + events.x(j) : 0;
      first_bins[j] = lesser((int)place, greater(bins - 2, 0));
      later[j] = sign * (place - first_bins[j]), earlier[j] = sign - later[j];
    }
    for (int j = 0; j < batch.size; ++j) {
      float* at = image + first_bins[j] * plane + pixels[j];
      atomic_add(at, earlier[j]), atomic_add(at + next, later[j]);
    }
  };
  draw(queue, run, grid, bins * run.height, body, Add());
  return status();
}

int evrt_time_surface(void* queue, EvrtEvents run, float decay_us, float* surface) {
  if (decay_us > 0)
    draw_decay(queue, run, decay_us, (int32_t*)surface);
  else
    draw_last_times(queue, run, (int32_t*)surface);
  return status();
}

int evrt_warp(void* queue, EvrtEvents run, float vx, float vy, float* warped) {
  const int below = run.height > 1 ? run.width : 0;
  const auto body = EVRT_LAMBDA(Batch batch, const EventBatch& events, float* image) {
    int32_t corners[kBatch];
    float shares[2][kBatch][2];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const float seconds = events.t[j] * 1e-6f, seen = on_sensor(run, events.x(j), events.y(j)) ? 1.f : 0.f;
      const Taps x = taps(events.x(j) - vx * seconds, run.width), y = taps(events.y(j) - vy * seconds, run.height);
      corners[j] = y.first * run.width + x.first;
      EVRT_UNROLL
      for (int k = 0; k < 4; ++k) shares[k / 2][j][k % 2] = x.shares[k % 2] * (y.shares[k / 2] * seen);
    }
    for (int j = 0; j < batch.size; ++j)
      for (int row = 0; row < 2; ++row) {
        float* at = image + corners[j] + row * below;
        run.width > 1 ? atomic_add_row<2>(at, shares[row][j]) : atomic_add_row<1>(at, shares[row][j]);
      }
  };
  draw(queue, run, warped, run.height, body, Add());
  return status();
}
