// libFuzzer's entry for kernels/decode. EVRT_FUZZ is the number of an evrt_encoding; one past the last is the clock.
#include <stdlib.h>

#include <algorithm>
#include <vector>

#include "decode/event.hpp"

using evrt::Event;

namespace {

void require(bool holds) {
  if (!holds) abort();
}

// Every buffer is on the heap and of the exact size, so that ASan sees a step outside it.
std::vector<Event> decode(evrt_decoder decoder, const uint8_t* data, size_t size, size_t piece, size_t capacity) {
  std::vector<Event> all, events(capacity);
  for (size_t at = 0, used = 1; used; at += used) {
    const std::vector<uint8_t> bytes(data + at, data + std::min(size, at + piece));
    const size_t count = evrt_decode(&decoder, bytes.data(), bytes.size(), &used, events.data(), capacity);
    require(count <= capacity && used <= bytes.size());
    require(used || size - at < evrt_word_bytes(decoder.encoding));
    all.insert(all.end(), events.begin(), events.begin() + count);
  }
  return all;
}

void fuzz_words(evrt_encoding encoding, const uint8_t* settings, const uint8_t* data, size_t size) {
  evrt_decoder decoder{encoding, evrt::load<uint16_t>(settings), evrt::load<uint16_t>(settings + 2),
                       evrt::load<uint64_t>(settings + 4), 0, 0, 0x8000, 0x8000, 0};
  const auto whole = decode(decoder, data, size, size, 4096);
  const auto split = decode(decoder, data, size, 8 + settings[12], 32 + settings[13]);
  require(whole.size() == split.size());
  require(whole.empty() || !memcmp(whole.data(), split.data(), whole.size() * sizeof(Event)));
  for (const Event& event : whole) require(event.p <= 1);
}

void fuzz_clock(const uint8_t* settings, const uint8_t* data, size_t size) {
  const size_t count = size / sizeof(Event);
  std::vector<Event> whole((const Event*)data, (const Event*)data + count), split = whole;
  evrt_is_regular(whole.data(), count, sizeof(Event), 640, 480, evrt::load<int64_t>(settings), 100000);
  evrt_clock clock{}, other;
  clock.hold_us = evrt::load<uint16_t>(settings + 8), clock.jump_us = 100000, other = clock;
  require(evrt_mend_times(&clock, whole.data(), count, sizeof(Event), 1) == count);
  for (size_t at = 0, end = 0; at < count;) {
    end = std::min(count, end + 1 + settings[12]);
    at += evrt_mend_times(&other, split.data() + at, end - at, sizeof(Event), end == count);
  }
  int64_t latest = count ? whole[0].t : 0;
  for (size_t i = 0; i < count; ++i) {
    const int64_t t = whole[i].t;
    require(t == split[i].t && t >= latest - clock.hold_us);
    latest = std::max(latest, t);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kSettings = 14;
  static const int target = atoi(getenv("EVRT_FUZZ"));
  if (size < kSettings) return 0;
  if (target < EVRT_ENCODINGS) fuzz_words((evrt_encoding)target, data, data + kSettings, size - kSettings);
  else fuzz_clock(data, data + kSettings, size - kSettings);
  return 0;
}
