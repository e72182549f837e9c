#include "ops/ops.hpp"

int evrt_clear(void* queue, void* target, size_t bytes) {
  evrt::clear(queue, target, bytes);
  return evrt::status();
}

int evrt_look_up(void* queue, const uint8_t* numbers, int32_t count, const uint32_t* table, int32_t size,
                 uint32_t* values) {
  evrt::for_each(queue, count, EVRT_LAMBDA(int i) { values[i] = numbers[i] < size ? table[numbers[i]] : 0; });
  return evrt::status();
}

void evrt_rest(void) { evrt::rest(); }
