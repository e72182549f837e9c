#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

extern "C" {
#include "decode.h"
}

namespace evrt {

struct __attribute__((packed, may_alias)) Event {
  int64_t t;
  uint16_t x, y;
  uint8_t p;
};

template <class T> inline T load(const uint8_t* bytes) {
  T value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

constexpr size_t kMostEventsInAWord = 32;

// A vector's start moves on with each vector, but never wraps back on to the sensor.
inline uint32_t advanced(uint32_t base, uint32_t pixels) { return base < 0x8000 ? base + pixels : base; }

size_t decode_evt3(evrt_decoder* decoder, const uint8_t* bytes, size_t size, size_t* used, Event* events,
                   size_t capacity);

}  // namespace evrt
