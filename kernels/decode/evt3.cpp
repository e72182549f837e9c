// Prophesee's EVT 3, which HD cameras stream.
//
// Its word types come in no predictable order, and a missed branch costs as much as five words. So a first pass
// treats every word alike, by table: it updates one register that holds the current event, writes that event, and
// moves on by as many places as the word has events. A second pass fills in the places that vectors left.
#include <algorithm>

#include "event.hpp"

namespace evrt {
namespace {

enum Type { kRow = 0, kSingle = 2, kVectorBase = 3, kVector12 = 4, kVector8 = 5, kTimeLow = 6, kTimeHigh = 8 };

// The register is an event's last five bytes (x, y, p), with the low 12 bits of its time above them.
constexpr int kRowShift = 16, kPolarityShift = 32, kTimeShift = 52;
constexpr uint64_t kOne = 1, kRowBits = 0xffffull << kRowShift, kTimeBits = 0xfffull << kTimeShift;
constexpr size_t kTileWords = 1024;

struct Rules {
  uint64_t spread[16], take[16], keep[16];  // register = (register & keep) | (word * spread & take)
  uint32_t events[16];                      // The bits of the word that each stand for an event.
  uint32_t deferred[16], pixels[16];        // Whether the second pass needs the word, and how far it moves a vector.
};

constexpr Rules make_rules() {
  Rules r{};
  for (uint64_t& keep : r.keep) keep = kRowBits | kTimeBits;
  r.spread[kRow] = kOne << kRowShift, r.take[kRow] = 2047 << kRowShift, r.keep[kRow] = kTimeBits;
  r.spread[kTimeLow] = kOne << kTimeShift, r.take[kTimeLow] = kTimeBits, r.keep[kTimeLow] = kRowBits;
  r.spread[kSingle] = 1 | kOne << (kPolarityShift - 11), r.take[kSingle] = 2047 | kOne << kPolarityShift;
  r.events[kSingle] = kSingle << 12, r.events[kVector12] = 4095, r.events[kVector8] = 255;
  r.deferred[kVectorBase] = r.deferred[kVector12] = r.deferred[kVector8] = 1;
  r.pixels[kVector12] = 12, r.pixels[kVector8] = 8;
  return r;
}
constexpr Rules kRules = make_rules();

// The 24-bit time wraps every 17 s, so a step back is a wrap unless it is within 100 ms.
uint64_t next_high(uint64_t high, uint32_t value) {
  constexpr uint64_t kStepsBack = 24;
  const uint64_t next = high + (value - high + kStepsBack) % 4096 - kStepsBack;
  return (int64_t)next < 0 ? value : next;
}

struct Deferred {
  Event* place[kTileWords];
  uint16_t word[kTileWords];
  size_t count;
};

Event* first_pass(evrt_decoder& d, const uint8_t* at, const uint8_t* end, Event* out, Deferred& deferred) {
  uint64_t high_us = d.time_us & ~uint64_t{4095};
  uint64_t current = d.time_us << kTimeShift | (uint64_t)d.line << kRowShift;
  size_t count = 0;
  for (; at < end; at += 2) {
    const uint64_t word = load<uint16_t>(at), type = word >> 12;
    if (__builtin_expect(type == kTimeHigh, 0)) {
      const uint64_t next_us = next_high(high_us >> 12, word & 4095) << 12;
      if (next_us != high_us) high_us = next_us, current &= kRowBits;
    }
    current = (current & kRules.keep[type]) | (word * kRules.spread[type] & kRules.take[type]);
    out->t = high_us | current >> kTimeShift;
    memcpy((uint8_t*)out + sizeof out->t, &current, sizeof current);  // Three bytes too many, into spare room.
    deferred.place[count] = out, deferred.word[count] = word;
    count += kRules.deferred[type];
    out += __builtin_popcount(word & kRules.events[type]);
  }
  deferred.count = count;
  d.time_us = high_us | current >> kTimeShift, d.line = (current & kRowBits) >> kRowShift;
  return out;
}

void second_pass(evrt_decoder& d, const Deferred& deferred) {
  uint32_t base = d.base, polarity = d.polarity;
  for (size_t i = 0; i < deferred.count; ++i) {
    const uint32_t word = deferred.word[i], type = word >> 12;
    if (type == kVectorBase) base = word & 2047, polarity = word >> 11 & 1;
    Event* out = deferred.place[i];
    const Event first = *out;
    for (uint32_t mask = word & kRules.events[type]; mask; mask &= mask - 1)
      *out++ = {first.t, (uint16_t)(base + __builtin_ctz(mask)), first.y, (uint8_t)polarity};
    base = advanced(base, kRules.pixels[type]);
  }
  d.base = base, d.polarity = polarity;
}

}  // namespace

size_t decode_evt3(evrt_decoder* decoder, const uint8_t* bytes, size_t size, size_t* used, Event* events,
                   size_t capacity) {
  const uint8_t *at = bytes, *end = bytes + size / 2 * 2;
  Event* out = events;
  Deferred deferred;
  for (size_t room; at < end && (room = capacity - (out - events)) >= kMostEventsInAWord;) {
    if (!decoder->started && at[1] >> 4 == kTimeHigh)
      decoder->started = 1, decoder->time_us = (uint64_t)(load<uint16_t>(at) & 4095) << 12;
    // Words before the first TIME_HIGH set the row and the vector, but their events have no time.
    const size_t words = decoder->started ? std::min({kTileWords, (size_t)(end - at) / 2, (room - 2) / 12}) : 1;
    Event* next = first_pass(*decoder, at, at + 2 * words, out, deferred);
    second_pass(*decoder, deferred);
    if (decoder->started) out = next;
    at += 2 * words;
  }
  *used = at - bytes;
  return out - events;
}

}  // namespace evrt
