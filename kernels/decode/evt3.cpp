// Prophesee's EVT 3, which HD cameras stream.
//
// Its word types come in no predictable order, and a missed branch costs as much as five words. So a tile of words
// goes through passes that treat every word alike, by table:
// 1. Rows and times go into one register, and each word of events is noted together with that register.
// 2. Each note writes one event, and moves on by as many places as its word has events.
// 3. Vectors get their starts, and their places are filled in.
#include <algorithm>

#include "event.hpp"

namespace evrt {
namespace {

enum Type { kRow = 0, kSingle = 2, kVectorBase = 3, kVector12 = 4, kVector8 = 5, kTimeLow = 6, kTimeHigh = 8 };

// A note holds, from its lowest bit: the word (16), the row (16), time's bits 12 to 31, and time's bits 0 to 11.
// With the low bits on top, a TIME_LOW word's type falls off the end as it is shifted in.
constexpr int kRowShift = 16, kHighShift = 32, kLowShift = 52;
constexpr uint64_t kRowBits = 0xffffull << kRowShift, kHighBits = 0xfffffull << kHighShift;
constexpr uint64_t kLowBits = 0xfffull << kLowShift, kEpochBits = ~0ull << 32;
constexpr size_t kTileWords = 1024;

uint32_t time_of(uint64_t note) { return (uint32_t)(note >> kHighShift) << 12 | (uint32_t)(note >> kLowShift); }
uint32_t row_of(uint64_t note) { return note >> kRowShift & 0x87ff; }  // Without bit 11, which names the camera.

struct Rules {
  uint64_t keep[16], spread[16];  // note = (note & keep) | word * spread
  uint64_t noted[16], vector[16];
  uint32_t events[16];  // The bits of the word that each stand for an event.
  uint32_t pixels[16];  // How far the word moves the vector's start.
};

constexpr Rules make_rules() {
  Rules r{};
  for (int type = 0; type < 16; ++type) {
    r.keep[type] = kRowBits | kHighBits | kLowBits, r.spread[type] = 1;
    r.noted[type] = type >= kSingle && type <= kVector8, r.vector[type] = type > kSingle && type <= kVector8;
  }
  r.keep[kRow] &= ~kRowBits, r.spread[kRow] = 1ull << kRowShift;
  r.keep[kTimeLow] &= ~kLowBits, r.spread[kTimeLow] = 1ull << kLowShift;
  r.events[kSingle] = kSingle << 12, r.events[kVector12] = 4095, r.events[kVector8] = 255;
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

struct Tile {
  uint64_t epoch_us;  // The bits of time above the 32 that a note holds.
  uint64_t notes[kTileWords];
  Event* places[kTileWords];
  size_t count;
};

// Returns where it stopped: at `end`, or after a word that began another epoch.
const uint8_t* take_notes(evrt_decoder& d, const uint8_t* at, const uint8_t* end, Tile& tile) {
  uint64_t high = d.time_us >> 12;
  uint64_t note = d.time_us << kLowShift | (high << kHighShift & kHighBits) | (uint64_t)d.line << kRowShift;
  size_t count = 0;
  tile.epoch_us = d.time_us & kEpochBits;
#pragma GCC unroll 4
  while (at != end) {
    const uint64_t word = load<uint16_t>(at), type = word >> 12;
    at += 2;
    note = (note & kRules.keep[type]) | word * kRules.spread[type];
    tile.notes[count] = note;
    count += kRules.noted[type];
    if (__builtin_expect(type == kTimeHigh, 0) && (word ^ high) & 4095) {
      high = next_high(high, word & 4095);
      note = (note & kRowBits) | (high << kHighShift & kHighBits);
      if ((high << 12 & kEpochBits) != tile.epoch_us) break;
    }
  }
  tile.count = count;
  d.time_us = high << 12 | note >> kLowShift, d.line = row_of(note);
  return at;
}

// Leaves only the notes of vectors in the tile, each with its place.
Event* write_singles(Tile& tile, Event* out) {
  const uint64_t epoch_us = tile.epoch_us;
  size_t vectors = 0;
  for (size_t i = 0, count = tile.count; i < count; ++i) {
    const uint64_t note = tile.notes[i], type = (uint16_t)note >> 12;
    const uint32_t place = note & 0x87ff07ff;  // x and y together.
    out->t = epoch_us | time_of(note), out->p = note >> 11 & 1;
    memcpy((uint8_t*)out + offsetof(Event, x), &place, sizeof place);
    tile.notes[vectors] = note, tile.places[vectors] = out;
    vectors += kRules.vector[type];
    out += __builtin_popcount(note & kRules.events[type]);
  }
  tile.count = vectors;
  return out;
}

// Leaves only the vectors that have events, each noted as its polarity, start and mask.
void start_vectors(evrt_decoder& d, Tile& tile) {
  uint32_t start = d.base | d.polarity << 16;
  size_t kept = 0;
  for (size_t i = 0, count = tile.count; i < count; ++i) {
    const uint64_t note = tile.notes[i], type = (uint16_t)note >> 12, mask = note & kRules.events[type];
    start ^= (start ^ ((note & 2047) | (note & 2048) << 5)) & -(uint32_t)(type == kVectorBase);
    tile.notes[kept] = (uint64_t)start << 32 | mask, tile.places[kept] = tile.places[i];
    kept += mask != 0;
    start += start & 0x8000 ? 0 : kRules.pixels[type];  // Never so far that it wraps back on to the sensor.
  }
  tile.count = kept;
  d.base = start & 0xffff, d.polarity = start >> 16;
}

void write_vectors(const Tile& tile) {
  for (size_t i = 0, count = tile.count; i < count; ++i) {
    uint32_t mask = tile.notes[i];
    const uint16_t base = tile.notes[i] >> 32;
    const uint8_t polarity = tile.notes[i] >> 48;
    Event* out = tile.places[i];
    const int64_t t = out->t;
    const uint16_t y = out->y;
    // Most have one or two events. Writing the last and then the first serves both without a branch.
    const int last = __builtin_popcount(mask) - 1;
    out[last] = {t, (uint16_t)(base + 31 - __builtin_clz(mask)), y, polarity};
    out->x = base + __builtin_ctz(mask), out->p = polarity;
    for (int k = 1; k < last; ++k) mask &= mask - 1, out[k] = {t, (uint16_t)(base + __builtin_ctz(mask)), y, polarity};
  }
}

}  // namespace

size_t decode_evt3(evrt_decoder* decoder, const uint8_t* bytes, size_t size, size_t* used, Event* events,
                   size_t capacity) {
  const uint8_t *at = bytes, *end = bytes + size / 2 * 2;
  Event* out = events;
  Tile tile;
  for (size_t room; at < end && (room = capacity - (out - events)) >= kMostEventsInAWord;) {
    if (!decoder->started && at[1] >> 4 == kTimeHigh)
      decoder->started = 1, decoder->time_us = (uint64_t)(load<uint16_t>(at) & 4095) << 12;
    // Words before the first TIME_HIGH set the row and the vector, but their events have no time.
    const size_t words = decoder->started ? std::min({kTileWords, (size_t)(end - at) / 2, room / 12}) : 1;
    at = take_notes(*decoder, at, at + 2 * words, tile);
    Event* next = write_singles(tile, out);
    start_vectors(*decoder, tile);
    write_vectors(tile);
    if (decoder->started) out = next;
  }
  *used = at - bytes;
  return out - events;
}

}  // namespace evrt
