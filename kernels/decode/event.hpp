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

size_t decode_evt3(evrt_decoder* decoder, const uint8_t* bytes, size_t size, size_t* used, Event* events,
                   size_t capacity);

}  // namespace evrt
