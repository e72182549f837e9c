#include "ops/ops.hpp"

int evrt_clear(void* queue, void* target, size_t bytes) {
  evrt::clear(queue, target, bytes);
  return evrt::status();
}

void evrt_rest(void) { evrt::rest(); }
