// Turns frames into events.
#include "platform.h"

extern "C" {
#include "scene.h"
}

using namespace evrt;

int32_t evrt_expose(const EvrtRetina retina, const float* log_intensity, const int32_t* piece,
                    const int32_t* object, int32_t t_before, int32_t t, EvrtSpike* spikes, int32_t room) {
  constexpr int kBlock = 64;
  const float step_us = t - t_before;
  const int trail_us = (int)(step_us + 1.5f * retina.lag_us);
  int count = 0;
  for (int first = 0; first < retina.pixels; first += kBlock) {
    const int length = lesser(kBlock, retina.pixels - first);
    uint8_t fires[kBlock] = {};
#pragma omp simd
    for (int k = 0; k < length; ++k) {
      const int i = first + k;
      retina.before[i] = retina.signal[i];
      // A photoreceptor is slower in less light: `dim` stands for intensity ^ (-dimming / 2).
      const float dim = clamp(1 - 0.25f * retina.dimming * (retina.signal[i] + log_intensity[i]), 0.4f, 2.f);
      const float follow = lesser(step_us / (0.5f * step_us + retina.lag_us * dim * dim), 1.f);
      const float step = (retina.signal[i] += follow * (log_intensity[i] - retina.signal[i])) - retina.reference[i];
      fires[k] = (step >= retina.on_threshold[i]) | (-step >= retina.off_threshold[i]);
      const bool moving = object[piece[i]] != 0;
      retina.cause[i] = moving ? piece[i] : retina.cause[i];
      retina.cause_us[i] = moving ? t : retina.cause_us[i];
    }
    for (const uint8_t* at = fires; (at = (const uint8_t*)memchr(at, 1, fires + kBlock - at)); ++at) {
      const int i = first + (at - fires);
      const float signal = retina.signal[i], rise = signal - retina.before[i];
      const bool on = signal > retina.reference[i];
      const float threshold = on ? retina.on_threshold[i] : -retina.off_threshold[i];
      const int cause = t - retina.cause_us[i] <= trail_us ? retina.cause[i] : piece[i];
      for (float level; ((level = retina.reference[i] + threshold) - signal) * threshold <= 0 && count < room;) {
        const float phase = rise != 0 ? clamp((level - retina.before[i]) / rise, 0.f, 1.f) : 0;
        const int when = greater(t_before + (int)(phase * step_us), retina.ready_us[i]);
        if (when > t) break;
        spikes[count++] = {when, i, on, (int16_t)cause, 0, 0};
        retina.ready_us[i] = when + retina.refractory_us;
        const float reset = retina.before[i] + rise * lesser((retina.ready_us[i] - t_before) / step_us, 1.f);
        retina.reference[i] = level + retina.overshoot * (reset - level);
      }
    }
  }
  return count;
}
