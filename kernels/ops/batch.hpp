// Loops over events and points, a batch at a time.
//
// A body keeps its batch in local arrays of kBatch entries and goes over it in several short loops. Those with
// the arithmetic are marked EVRT_LANES and run in the CPU's vector lanes; those that read or add at scattered
// places stay apart from them. On the GPU a batch is one item, and the same body is a thread's.
#pragma once

#include "ops/ops.hpp"

namespace evrt {

struct Batch {
  int first, size;
};

EVRT_FN Batch batch_of(Count items, int number) {
  return {number * kBatch, kBatch == 1 ? 1 : lesser(kBatch, items.get() - number * kBatch)};
}

// `scatter` over body(batch).
template <class F> void scatter_batches(void* queue, Count items, F body) {
  scatter(queue, items.per(kBatch), EVRT_LAMBDA(int number) { body(batch_of(items, number)); });
}

// `scatter_halves` over body(half, batch). The items of the second half end at `end`.
template <class F> void scatter_ends(void* queue, Count first, Count second, Count end, F body) {
  scatter_halves(queue, first.per(kBatch), second.per(kBatch), EVRT_LAMBDA(int half, int number) {
    Batch batch = batch_of(half ? second : first, number);
    batch.first += half * (end.get() - second.get());
    body(half, batch);
  });
}

// `sum` over body(batch, sums).
template <int N, class F> void sum_batches(void* queue, Count items, int64_t* totals, F body) {
  sum<N>(queue, items.per(kBatch), totals,
         EVRT_LAMBDA(int number, int64_t* sums) { body(batch_of(items, number), sums); });
}

// Lists the entries that are not zero, and returns their number. A branch here would be a coin toss.
EVRT_FN int list_chosen(const int32_t* chosen, int size, int32_t* list) {
  int count = 0;
  for (int j = 0; j < size; ++j) list[count] = j, count += chosen[j] != 0;
  return count;
}

// Events out of their packed records, with times in µs after an origin.
struct EventBatch {
  float t[kBatch];
  uint32_t place[kBatch];
  int32_t polarity[kBatch];

  EVRT_FN void set(int j, const Event& event, int64_t origin) {
    t[j] = (float)(event.t - origin);
    place[j] = event.x | (uint32_t)event.y << 16;
    polarity[j] = event.p != 0;
  }
  EVRT_FN void read(const void* events, Batch batch, int64_t origin) {
    const Event* records = (const Event*)events + batch.first;
    if (kBatch > 1 && batch.size == kBatch) return read_whole(records, origin);
    for (int j = 0; j < batch.size; ++j) set(j, records[j], origin);
  }
  // Takes the records apart into words, which lanes can then work on.
  EVRT_FN void read_whole(const Event* records, int64_t origin) {
    uint32_t words[4 * kBatch];
    char last[4 * sizeof(Event) + 3] = {};  // Four words of the last record would reach past it.
    memcpy(last, records + kBatch - 4, 4 * sizeof(Event));
    for (int j = 0; j + 4 < kBatch; j += 4) transpose((const char*)(records + j), sizeof(Event), words + j, kBatch);
    transpose(last, sizeof(Event), words + kBatch - 4, kBatch);
    EVRT_LANES
    for (int j = 0; j < kBatch; ++j) {
      // The 64-bit difference, as two signed halves.
      const int32_t low = words[j] - (uint32_t)origin;
      const int32_t high = words[kBatch + j] - (uint32_t)(origin >> 32) - (words[j] < (uint32_t)origin) + (low < 0);
      t[j] = high * 0x1p32f + low, place[j] = words[2 * kBatch + j], polarity[j] = (words[3 * kBatch + j] & 0xff) != 0;
    }
  }
  EVRT_FN int x(int j) const { return place[j] & 0xffff; }
  EVRT_FN int y(int j) const { return place[j] >> 16; }
};

}  // namespace evrt
