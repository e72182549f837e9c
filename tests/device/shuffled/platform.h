// Takes the place of kernels/platform.h in a test build, where every loop runs in a scrambled order, as on a GPU.
#pragma once

#define EVRT_BATCH 1
#define scatter ordered_scatter
#define scatter_halves ordered_scatter_halves
#define for_each ordered_for_each
#define for_each_task ordered_for_each_task
#define for_each_pixel ordered_for_each_pixel
#define sum ordered_sum
#include_next "platform.h"
#undef scatter
#undef scatter_halves
#undef for_each
#undef for_each_task
#undef for_each_pixel
#undef sum

namespace evrt {

// A prime stride above every count visits each index once. Its start changes from loop to loop.
template <class F> void scatter(void*, Count count, F body) {
  static uint32_t loops = 0;
  const uint64_t start = ++loops * 2654435761u, n = greater(count.get(), 0);
  for (uint64_t i = 0; i < n; ++i) body((int)((start + i * 2654435761u) % n));
}
template <class F> void scatter_halves(void* queue, Count first, Count second, F body) {
  const int n = first.get();
  scatter(queue, n + second.get(), [&](int i) { i < n ? body(0, i) : body(1, i - n); });
}
template <class F> void for_each(void* queue, Count count, F body) { scatter(queue, count, body); }
template <class F> void for_each_task(void* queue, Count count, F body) { scatter(queue, count, body); }
template <class F> void for_each_pixel(void* queue, int width, int height, F body) {
  scatter(queue, width * height, [&](int i) { body(i % width, i / width); });
}

// A GPU thread sees only its own sums, from zero.
template <int N, class F> void sum(void* queue, Count count, int64_t* totals, F body) {
  scatter(queue, count, [&](int i) {
    int64_t sums[N] = {};
    body(i, sums);
    for (int k = 0; k < N; ++k) totals[k] += sums[k];
  });
}

}  // namespace evrt
