// The only place where the CPU and CUDA builds of an op differ.
//
// An op takes a `queue` (a CUDA stream, or a pointer to the CPU's thread count), issues loops on it and
// returns status(). Loop bodies are `EVRT_LAMBDA` and capture by value. A `Count` is either a number that the
// host knows or a pointer to one in device memory, so a captured CUDA graph follows each window's size.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#include <cuda_runtime.h>
#define EVRT_FN __host__ __device__ __forceinline__
#define EVRT_LAMBDA [=] __host__ __device__
#define EVRT_UNROLL _Pragma("unroll")
#define EVRT_LANES
#define EVRT_BATCH 1
#else
#include "crew.h"
#define EVRT_FN inline __attribute__((always_inline))
#define EVRT_LAMBDA [=]
#define EVRT_UNROLL _Pragma("GCC unroll 16")
// Before a loop whose turns are independent, to run them in vector lanes.
#ifdef __clang__
#define EVRT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define EVRT_LANES _Pragma("GCC ivdep")
#endif
#ifndef EVRT_BATCH
#define EVRT_BATCH 128
#endif
#endif

namespace evrt {

constexpr int kBatch = EVRT_BATCH;  // See ops/batch.hpp.

struct Count {
  int fixed;
  const int32_t* live;
  int unit = 1;
  Count(int n) : fixed(n), live(nullptr) {}
  Count(const int32_t* n) : fixed(0), live(n) {}
  EVRT_FN int get() const { return live ? (*live + unit - 1) / unit : fixed; }

  // The number of groups of `size` that hold these.
  Count per(int size) const {
    Count groups = *this;
    groups.fixed = (int)(((int64_t)fixed + size - 1) / size), groups.unit *= size;
    return groups;
  }
};

template <class T> EVRT_FN T lesser(T a, T b) { return a < b ? a : b; }
template <class T> EVRT_FN T greater(T a, T b) { return a > b ? a : b; }
template <class T> EVRT_FN T clamp(T v, T low, T high) { return lesser(greater(v, low), high); }

// Adds N numbers to N neighbours, which on the CPU is one vector.
template <int N, class T> EVRT_FN void add_row(T* at, const T* values) {
#ifdef __CUDACC__
  for (int k = 0; k < N; ++k) at[k] += values[k];
#else
  typedef T Row __attribute__((vector_size(N * sizeof(T)), aligned(sizeof(T))));
  *(Row*)at += *(const Row*)values;
#endif
}

// Takes the first four words of each of four records, `stride` bytes apart, to four rows, `pitch` words apart.
EVRT_FN void transpose(const char* records, int stride, uint32_t* rows, int pitch) {
#ifdef __CUDACC__
  for (int k = 0; k < 16; ++k) memcpy(rows + k / 4 * pitch + k % 4, records + k % 4 * stride + k / 4 * 4, 4);
#else
  typedef uint32_t Row __attribute__((vector_size(16), aligned(1), may_alias));
#ifdef __clang__
#define EVRT_PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define EVRT_PICK(a, b, ...) __builtin_shuffle(a, b, Row{__VA_ARGS__})
#endif
  const auto record = [=](int k) { return *(const Row*)(records + k * stride); };
  const Row low[2] = {EVRT_PICK(record(0), record(1), 0, 4, 1, 5), EVRT_PICK(record(2), record(3), 0, 4, 1, 5)};
  const Row high[2] = {EVRT_PICK(record(0), record(1), 2, 6, 3, 7), EVRT_PICK(record(2), record(3), 2, 6, 3, 7)};
  *(Row*)rows = EVRT_PICK(low[0], low[1], 0, 1, 4, 5);
  *(Row*)(rows + pitch) = EVRT_PICK(low[0], low[1], 2, 3, 6, 7);
  *(Row*)(rows + 2 * pitch) = EVRT_PICK(high[0], high[1], 0, 1, 4, 5);
  *(Row*)(rows + 3 * pitch) = EVRT_PICK(high[0], high[1], 2, 3, 6, 7);
#endif
}

// Asks the CPU's caches for memory that will soon be read. The GPU hides that wait behind other threads.
EVRT_FN void prefetch([[maybe_unused]] const void* at) {
#ifndef __CUDACC__
  __builtin_prefetch(at);
#endif
}

// Atomic on the GPU and plain on the CPU, where `scatter` runs its body on one thread.
#ifdef __CUDA_ARCH__
EVRT_FN int32_t atomic_add(int32_t* at, int32_t v) { return atomicAdd(at, v); }
EVRT_FN float atomic_add(float* at, float v) { return atomicAdd(at, v); }
EVRT_FN int64_t atomic_add(int64_t* at, int64_t v) {
  return (int64_t)atomicAdd((unsigned long long*)at, (unsigned long long)v);
}
EVRT_FN int32_t atomic_min(int32_t* at, int32_t v) { return atomicMin(at, v); }
EVRT_FN int32_t atomic_max(int32_t* at, int32_t v) { return atomicMax(at, v); }
EVRT_FN void atomic_or(uint32_t* at, uint32_t v) { atomicOr(at, v); }
EVRT_FN int count_bits(uint32_t v) { return __popc(v); }
template <int N, class T> EVRT_FN void atomic_add_row(T* at, const T* values) {
  for (int k = 0; k < N; ++k)
    if (values[k]) atomic_add(at + k, values[k]);
}
#else
template <class T> EVRT_FN T atomic_add(T* at, T v) { T old = *at; *at = old + v; return old; }
EVRT_FN int32_t atomic_min(int32_t* at, int32_t v) { int32_t old = *at; *at = lesser(old, v); return old; }
EVRT_FN int32_t atomic_max(int32_t* at, int32_t v) { int32_t old = *at; *at = greater(old, v); return old; }
EVRT_FN void atomic_or(uint32_t* at, uint32_t v) { *at |= v; }
EVRT_FN int count_bits(uint32_t v) { return __builtin_popcount(v); }
template <int N, class T> EVRT_FN void atomic_add_row(T* at, const T* values) { add_row<N>(at, values); }
#endif

#ifdef __CUDACC__

constexpr int kBlock = 256;
constexpr int kLiveBlocks = 256;  // A live count is unknown at launch: a fixed grid strides over it.

inline int blocks(Count n) { return n.live ? kLiveBlocks : clamp((n.fixed + kBlock - 1) / kBlock, 1, 4096); }

template <class F> __global__ void each_kernel(Count count, F body) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x, n = count.get(); i < n; i += gridDim.x * blockDim.x) body(i);
}

template <class F> __global__ void halves_kernel(Count first, Count second, F body) {
  const int half = blockIdx.y, n = half ? second.get() : first.get();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) body(half, i);
}

template <int N, class F> __global__ void sum_kernel(Count count, int64_t* totals, F body) {
  const int first = blockIdx.x * blockDim.x + threadIdx.x, n = count.get();
  if (first / 32 * 32 >= n) return;  // Most warps of a live count have no work, and N sums are dear to clear.
  int64_t sums[N] = {};
  for (int i = first; i < n; i += gridDim.x * blockDim.x) body(i, sums);
  for (int k = 0; k < N; ++k) {
    long long v = sums[k];
    for (int step = 16; step; step /= 2) v += __shfl_down_sync(~0u, v, step);
    if (threadIdx.x % 32 == 0 && v) atomic_add(totals + k, (int64_t)v);
  }
}

template <class F> void scatter(void* queue, Count n, F body) {
  each_kernel<<<blocks(n), kBlock, 0, (cudaStream_t)queue>>>(n, body);
}
template <class F> void scatter_halves(void* queue, Count first, Count second, F body) {
  const dim3 grid(greater(blocks(first), blocks(second)), 2);
  halves_kernel<<<grid, kBlock, 0, (cudaStream_t)queue>>>(first, second, body);
}
template <class F> void for_each(void* queue, Count n, F body) { scatter(queue, n, body); }
template <class F> void for_each_task(void* queue, Count n, F body) { scatter(queue, n, body); }
template <class F> void for_each_pixel(void* queue, int width, int height, F body) {
  scatter(queue, width * height, EVRT_LAMBDA(int i) { body(i % width, i / width); });
}
template <class F> void once(void* queue, F body) {
  each_kernel<<<1, 1, 0, (cudaStream_t)queue>>>(Count(1), EVRT_LAMBDA(int) { body(); });
}
template <int N, class F> void sum(void* queue, Count n, int64_t* totals, F body) {
  sum_kernel<N><<<blocks(n), kBlock, 0, (cudaStream_t)queue>>>(n, totals, body);
}
inline void clear(void* queue, void* at, size_t bytes) { cudaMemsetAsync(at, 0, bytes, (cudaStream_t)queue); }
inline void clear_halves(void* queue, void* at, size_t bytes) { clear(queue, at, bytes); }
inline void rest() {}
inline int status() { return (int)cudaGetLastError(); }

#else

// Calls range(first, end) on the queue's threads, for at most `most` equal parts of [0, n).
template <class F> void share(void* queue, int n, int most, F range) {
  const int parts = clamp(lesser(*(const int32_t*)queue, most), 1, greater(n, 1));
  Crew::get().share(parts, [&](int part) {
    const F own = range;  // The compiler knows that no store changes a local copy.
    own((int64_t)n * part / parts, (int64_t)n * (part + 1) / parts);
  });
}

// Bodies that may write to the same place, through the atomics above.
template <class F> void scatter(void*, Count count, F body) {
  for (int i = 0, n = count.get(); i < n; ++i) body(i);
}

// Two scatters of body(half, i) that never write to the same place, so that the CPU can run them side by side.
template <class F> void scatter_halves(void* queue, Count first, Count second, F body) {
  share(queue, 2, second.get() && first.get() + second.get() > 4 ? 2 : 1, [=](int half, int end) {
    for (; half < end; ++half)
      for (int i = 0, n = (half ? second : first).get(); i < n; ++i) body(half, i);
  });
}

// Small independent bodies, which the CPU runs in vector lanes.
template <class F> void for_each(void*, Count count, F body) {
  const int n = count.get();
#pragma omp simd
  for (int i = 0; i < n; ++i) body(i);
}

// Larger independent bodies, which the CPU shares among its threads.
template <class F> void for_each_task(void* queue, Count count, F body) {
  share(queue, count.get(), count.get(), [=](int first, int end) {
    for (int i = first; i < end; ++i) body(i);
  });
}

// for_each over body(x, y). The CPU shares the rows of a large image among its threads.
template <class F> void for_each_pixel(void* queue, int width, int height, F body) {
  share(queue, height, (int)((int64_t)width * height / 2048), [=](int top, int end) {
    for (int y = top; y < end; ++y) {
      EVRT_LANES
      for (int x = 0; x < width; ++x) body(x, y);
    }
  });
}

// One thread, for a short serial step on state in device memory.
template <class F> void once(void*, F body) { body(); }

// Adds to totals[0..N) what body(i, sums) adds to sums[0..N). Integers, so the order does not matter.
template <int N, class F> void sum(void*, Count count, int64_t* totals, F body) {
  int64_t sums[N] = {};
  for (int i = 0, n = count.get(); i < n; ++i) body(i, sums);
  for (int k = 0; k < N; ++k) totals[k] += sums[k];
}

inline void clear(void*, void* at, size_t bytes) { memset(at, 0, bytes); }
// Leaves each half in the cache of the thread that `scatter_halves` gives it to.
inline void clear_halves(void* queue, void* at, size_t bytes) {
  share(queue, 2, 2, [=](int first, int end) { memset((char*)at + bytes / 2 * first, 0, bytes / 2 * (end - first)); });
}
inline void rest() { Crew::get().rest(); }
inline int status() { return 0; }

#endif

}  // namespace evrt
