// What every op's source starts from.
#pragma once

#include "platform.h"

extern "C" {
#include "ops.h"
}

namespace evrt {

// One record of evrt.EVENT_DTYPE.
struct __attribute__((packed)) Event {
  int64_t t;
  uint16_t x, y;
  uint8_t p;
};
static_assert(sizeof(Event) == 13, "EVENT_DTYPE is packed");

struct Vector {
  float x, y;
};

// A motion's velocity at a place in an image of that size.
EVRT_FN Vector velocity(const float* motion, float x, float y, int width, int height) {
  const float dx = x - 0.5f * (width - 1), dy = y - 0.5f * (height - 1);
  return {motion[0] + motion[2] * dx + motion[3] * dy, motion[1] + motion[4] * dx + motion[5] * dy};
}

EVRT_FN uint32_t scramble(uint32_t v) {
  v = (v ^ (v >> 16)) * 0x7feb352du;
  v = (v ^ (v >> 15)) * 0x846ca68bu;
  return v ^ (v >> 16);
}

// A fixed random shift within a pixel for event number `i`. On the pixel lattice, rest would look sharpest.
EVRT_FN Vector dither(uint32_t i) {
  const uint32_t bits = scramble(i + 1);
  return {(int)(bits & 0xffff) * (1.f / 65536) - 0.5f, (int)(bits >> 16) * (1.f / 65536) - 0.5f};
}

// Sums are fixed point, in units of 2^-16, so that they come out the same in any order. Adding kShift leaves that
// unit in the last bit of a double: unlike a cast to int64, every instruction set can do it in vector lanes.
EVRT_FN int64_t to_fixed(float v) {
  constexpr double kShift = 0x1.8p36;
  const double shifted = v + kShift;
  int64_t bits;
  memcpy(&bits, &shifted, sizeof bits);
  return bits - 0x4238000000000000;
}
EVRT_FN float from_fixed(int64_t v) { return (float)v * (1.f / 65536); }

}  // namespace evrt
