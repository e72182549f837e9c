// The pictures that DINO and RAFT look at, and the linear filter behind every resize and blur.
#include "saliency/saliency.hpp"

using namespace evrt;

namespace {

// One channel of the Middlebury wheel. Its six ramps start at 0, 15, 21, 25, 36 and 49, and a channel rises
// over one of them and falls over another.
EVRT_FN float wheel(int position, int channel) {
  auto ramp = [&](int start, int steps) { return floorf(255.f * clamp(position - start, 0, steps) / steps); };
  if (channel == 0) return 255 - ramp(15, 6) + ramp(36, 13);
  return channel == 1 ? ramp(0, 15) - ramp(25, 11) : ramp(21, 4) - ramp(49, 6);
}

EVRT_FN float speed(const float* flow, int pixels, int i) {
  return sqrtf(flow[i] * flow[i] + flow[pixels + i] * flow[pixels + i]);
}

}  // namespace

int evrt_filter_axis(void* queue, const float* source, evrt_band band, int outer, int inner, float* target) {
  auto weigh = EVRT_LAMBDA(int plane, int row, int lane) {
    const float* from = source + (plane * band.columns + band.first[row]) * inner + lane;
    float total = 0;
    for (int k = 0; k < band.taps; ++k) total += band.weights[row * band.taps + k] * from[k * inner];
    target[(plane * band.rows + row) * inner + lane] = total;
  };
  if (inner == 1)
    for_each_pixel(queue, band.rows, outer, EVRT_LAMBDA(int row, int plane) { weigh(plane, row, 0); });
  else
    for_each_pixel(queue, inner, outer * band.rows,
                   EVRT_LAMBDA(int lane, int line) { weigh(line / band.rows, line % band.rows, lane); });
  return status();
}

int evrt_colour_surface(void* queue, const float* surface, int pixels, float* image) {
  for_each(queue, pixels, EVRT_LAMBDA(int i) {
    const bool on = surface[i] > 0;
    const float strength = fabsf(surface[i]);
    image[i] = floorf(kGrey + strength * ((on ? 244 : 30) - kGrey));
    image[pixels + i] = floorf(kGrey + strength * ((on ? 194 : 136) - kGrey));
    image[2 * pixels + i] = floorf(kGrey + strength * ((on ? 13 : 229) - kGrey));
  });
  return status();
}

int evrt_colour_flow(void* queue, const float* flow, int pixels, int32_t* peak, float* image) {
  clear(queue, peak, sizeof *peak);
  scatter(queue, pixels, EVRT_LAMBDA(int i) { raise_peak(peak, speed(flow, pixels, i)); });
  for_each_task(queue, pixels, EVRT_LAMBDA(int i) {
    const float strength = speed(flow, pixels, i) / (read_peak(peak) + 1e-5f);
    const float position = clamp(27 * (atan2f(-flow[pixels + i], -flow[i]) / 3.14159265f + 1), 0.f, 54.f);
    const int below = (int)position;
    for (int channel = 0; channel < 3; ++channel) {
      const float low = wheel(below, channel), high = wheel(below + 1, channel);
      image[channel * pixels + i] = floorf(255 - strength * (255 - low - (position - below) * (high - low)));
    }
  });
  return status();
}
