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

}  // namespace evrt
