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

}  // namespace evrt
