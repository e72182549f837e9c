// What the saliency ops share.
#pragma once

#include "platform.h"

extern "C" {
#include "saliency.h"
}

namespace evrt {

// The time surface's colour where nothing fired.
constexpr float kGrey = 41;

EVRT_FN int32_t dot(const int16_t* a, const int16_t* b, int length) {
  int32_t total = 0;
  for (int k = 0; k < length; ++k) total += a[k] * b[k];
  return total;
}

// Floats that are not negative are ordered as their bits are, so an integer maximum finds their peak.
EVRT_FN void raise_peak(int32_t* peak, float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  if (bits > *peak) atomic_max(peak, bits);
}

EVRT_FN float read_peak(const int32_t* peak) {
  float value;
  memcpy(&value, peak, sizeof value);
  return value;
}

}  // namespace evrt
