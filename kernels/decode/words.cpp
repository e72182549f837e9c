// Packet decoders. Each encoding is a function from one word to its events, and `run` is the loop around it.
// Times are unsigned here, so that garbage wraps and does not overflow.
#include "event.hpp"

using namespace evrt;

namespace {

struct Stream {
  evrt_decoder d;
  Event* out;

  void emit(uint64_t t, uint32_t x, uint32_t y, uint32_t p) {
    *out++ = {(int64_t)t, (uint16_t)x, (uint16_t)y, (uint8_t)p};
  }

  // Follows a counter of `bits` bits by the shorter way round, unless that leads to a time before zero.
  uint64_t follow(uint64_t counter, int bits) {
    const int64_t step = (int64_t)((counter - d.time_us) << (64 - bits)) >> (64 - bits);
    d.time_us += step;
    if (__builtin_expect((int64_t)d.time_us < 0, 0)) d.time_us = counter;
    return d.time_us;
  }
};

// Prophesee. Words before the first TIME_HIGH have no time; triggers and continuations hold no events.

// EVT 2.1 is an EVT 2 word with a mask of the 32 pixels that start at its x.
inline void evt2_word(Stream& s, uint32_t word, uint32_t mask) {
  const uint32_t type = word >> 28;
  if (type <= 1) {
    for (; mask && s.d.started; mask &= mask - 1)
      s.emit(s.d.time_us + (word >> 22 & 63), (word >> 11 & 2047) + __builtin_ctz(mask), word & 2047, type);
  } else if (type == 8) {
    s.follow((uint64_t)(word & 0xfffffff) << 6, 34);
    s.d.started = 1;
  }
}
inline void evt2(Stream& s, uint32_t word) { evt2_word(s, word, 1); }
inline void evt21(Stream& s, uint64_t word) { evt2_word(s, word >> 32, word); }
inline void evt21_legacy(Stream& s, uint64_t word) { evt2_word(s, word, word >> 32); }

template <int XBits, int YBits> inline void dat(Stream& s, uint64_t word) {
  const uint32_t address = word >> 32;
  s.emit(s.follow((uint32_t)word, 32), address % (1 << XBits), (address >> XBits) % (1 << YBits),
         address >> (XBits + YBits) & 1);
}

// AEDAT 2. jAER's addresses count from the bottom right, so both axes are turned to give the upright picture.

inline void davis(Stream& s, uint64_t word) {
  word = __builtin_bswap64(word);
  const uint32_t address = word >> 32;
  if (address & 0x80000400) return;  // A frame or IMU sample, or an external input.
  s.emit(s.follow((uint32_t)word, 32), s.d.width - 1 - (address >> 12 & 1023), s.d.height - 1 - (address >> 22 & 511),
         address >> 11 & 1);
}

inline void dvs128(Stream& s, uint64_t word) {
  word = __builtin_bswap64(word);
  const uint32_t address = word >> 32;
  if (address >> 15) return;  // An external input.
  s.emit(s.follow((uint32_t)word, 32), 127 - (address >> 1 & 127), 127 - (address >> 8 & 127), ~address & 1);
}

// The encodings of ROS's event_camera_msgs, whose times start again from `base_ns` in each packet.

inline void libcaer(Stream& s, uint64_t word) {
  const uint32_t address = word;
  s.emit(s.d.base_ns / 1000 + s.follow(word >> 32 & 0x7fffffff, 31), address >> 17, address >> 2 & 0x7fff,
         address >> 1 & 1);
}

inline void libcaer_cmp(Stream& s, uint16_t word) {
  const uint32_t value = word & 4095;
  const uint64_t t = s.d.base_ns / 1000 + s.d.time_us;
  switch (word >> 12) {
    case 0: s.d.time_us = value << 12 | (s.d.time_us & 4095); break;
    case 1: s.d.time_us = (s.d.time_us & ~uint64_t{4095}) | value; break;
    case 2: s.d.line = value & 2047; break;
    case 3: s.emit(t, s.d.line, value & 2047, value >> 11); break;
    case 4: s.d.base = value & 2047, s.d.polarity = value >> 11; break;
    case 5:
      for (uint32_t mask = value & 255; mask; mask &= mask - 1)
        s.emit(t, s.d.line, s.d.base + __builtin_ctz(mask), s.d.polarity);
      s.d.base += s.d.base & 0x8000 ? 0 : 8;  // Never so far that it wraps back on to the sensor.
  }
}

inline void mono(Stream& s, uint64_t word) {
  s.emit((s.d.base_ns + (uint32_t)word) / 1000, word >> 32 & 0xffff, word >> 48 & 0x7fff, word >> 63);
}

template <class Word, void Step(Stream&, Word)>
size_t run(evrt_decoder* decoder, const uint8_t* bytes, size_t size, size_t* used, Event* events, size_t capacity) {
  Stream s{*decoder, events};  // A local copy lives in registers, which the stores of events cannot alias.
  const uint8_t *at = bytes, *end = bytes + size / sizeof(Word) * sizeof(Word);
  if (capacity >= kMostEventsInAWord)
    for (Event* last = events + (capacity - kMostEventsInAWord); at < end && s.out <= last; at += sizeof(Word))
      Step(s, load<Word>(at));
  *decoder = s.d;
  *used = at - bytes;
  return s.out - events;
}

// Event Stream. An event is a byte of time step and flags, then x and y, whose rows count from the bottom. The
// greatest time step marks a byte that stands alone and only moves the clock.
template <int FlagBits>
size_t event_stream(evrt_decoder* decoder, const uint8_t* bytes, size_t size, size_t* used, Event* events,
                    size_t capacity) {
  constexpr uint32_t kAlone = 255 >> FlagBits;
  Stream s{*decoder, events};
  const uint8_t *at = bytes, *end = bytes + size;
  while (at < end && s.out < events + capacity) {
    const uint32_t step = *at >> FlagBits, flags = *at % (1 << FlagBits);
    if (step == kAlone) {
      s.d.time_us += kAlone * flags, ++at;
      continue;
    }
    if (end - at < 5) break;
    s.d.time_us += step;
    const uint32_t row = load<uint16_t>(at + 3), y = row < s.d.height ? s.d.height - 1 - row : row;
    const bool is_exposure = FlagBits == 2 && flags & 1;
    if (!is_exposure) s.emit(s.d.time_us, load<uint16_t>(at + 1), y, flags >> (FlagBits - 1));
    at += 5;
  }
  *decoder = s.d;
  *used = at - bytes;
  return s.out - events;
}

struct Encoding {
  size_t word_bytes;
  size_t (*decode)(evrt_decoder*, const uint8_t*, size_t, size_t*, Event*, size_t);
};

template <class Word, void Step(Stream&, Word)> constexpr Encoding encoding() {
  return {sizeof(Word), run<Word, Step>};
}

// In the order of evrt_encoding.
constexpr Encoding kEncodings[EVRT_ENCODINGS] = {
    encoding<uint32_t, evt2>(),
    encoding<uint64_t, evt21>(),
    encoding<uint64_t, evt21_legacy>(),
    {sizeof(uint16_t), decode_evt3},
    encoding<uint64_t, dat<9, 8>>(),
    encoding<uint64_t, dat<14, 14>>(),
    encoding<uint64_t, davis>(),
    encoding<uint64_t, dvs128>(),
    encoding<uint64_t, libcaer>(),
    encoding<uint16_t, libcaer_cmp>(),
    encoding<uint64_t, mono>(),
    {5, event_stream<1>},
    {5, event_stream<2>},
};

}  // namespace

size_t evrt_word_bytes(evrt_encoding encoding) { return kEncodings[encoding].word_bytes; }

size_t evrt_decode(evrt_decoder* decoder, const uint8_t* bytes, size_t size, size_t* used, void* events,
                   size_t capacity) {
  return kEncodings[decoder->encoding].decode(decoder, bytes, size, used, (Event*)events, capacity);
}
