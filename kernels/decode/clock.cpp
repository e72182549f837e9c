// The per-event part of evrt.conditioner.
#include <algorithm>

#include "event.hpp"

using namespace evrt;

namespace {

constexpr size_t kWitnesses = 16;             // The events after a jump that tell whether it lasts.
constexpr int64_t kLongestLateRun = 4096;     // More late events in a row are no packet: the clock stepped back.
constexpr int64_t kFarUs = int64_t{1} << 60;  // Bounds times, so that no sum or difference here overflows.

int64_t bounded(int64_t t) { return std::clamp(t, -kFarUs, kFarUs); }

}  // namespace

int evrt_is_regular(const void* records, size_t count, size_t stride, int width, int height, int64_t previous_us,
                    int64_t jump_us) {
  const uint8_t* at = (const uint8_t*)records;
  uint64_t previous = previous_us;
  for (size_t i = 0; i < count; ++i, at += stride) {
    const Event& event = *(const Event*)at;
    // Unsigned, a step back is a huge step forward.
    if (event.t - previous > (uint64_t)jump_us || event.x >= width || event.y >= height || event.p > 1) return 0;
    previous = event.t;
  }
  return 1;
}

size_t evrt_mend_times(evrt_clock* clock, void* records, size_t count, size_t stride, int final) {
  auto event = [&](size_t i) -> Event& { return *(Event*)((uint8_t*)records + i * stride); };
  auto time = [&](size_t i) { return bounded(bounded(event(i).t) + clock->offset_us); };
  auto splice = [&](int64_t t) {
    clock->offset_us = bounded(clock->offset_us + (clock->latest_us - t));
    ++clock->resets;
    return clock->latest_us;
  };
  for (size_t i = 0; i < count; ++i) {
    int64_t t = time(i);
    const int64_t recent = clock->started ? clock->latest_us - clock->jump_us : -kFarUs;
    const bool behind = t < recent, ahead = !clock->started || t > clock->latest_us + clock->jump_us;
    if (behind || ahead) {
      if (count - i <= kWitnesses && !final) return i;
      const size_t end = std::min(count, i + 1 + kWitnesses);
      // A stray is an event after which the stream goes on where it was. At the start there is no such place
      // yet, so the witnesses vote.
      size_t against = 0, witness = i;
      for (size_t j = i + 1; j < end; ++j)
        if (time(j) >= recent && (behind || time(j) < t - clock->jump_us)) ++against, witness = j;
      if (clock->started ? against > 0 : 2 * against > end - i) {
        t = clock->started ? clock->latest_us : time(witness);
        ++clock->retimed;
      } else if (behind) {
        t = splice(t);
      }
      if (!clock->started) clock->started = 1, clock->latest_us = t, clock->floor_us = t - clock->hold_us;
    }
    const int64_t floor = std::max(clock->floor_us, clock->latest_us - clock->hold_us);
    clock->late_run = t < floor ? clock->late_run + 1 : 0;
    if (clock->late_run > kLongestLateRun) t = splice(t), clock->late_run = 0;
    if (t < floor) t = floor, ++clock->retimed;
    clock->latest_us = std::max(clock->latest_us, t);
    event(i).t = t;
  }
  return count;
}
