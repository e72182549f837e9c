// Reading the network's output, and the tally of a window's objects.
#pragma once

#include "ops/stream.hpp"

namespace evrt {

constexpr int kObjects = 64;  // With number 0, the background.
enum Plane { kStart = 0, kEnd = 4, kField = 8, kVelocity = 9 };

struct Tally {
  int32_t roots, count;  // Pieces found, and pieces kept.
  struct Object {
    int64_t cells, x, y, vx, vy, chance;  // Sums over cells; `chance` over events.
    int32_t peak, events;
    int32_t left, top, right, bottom;  // Left and top are negated, so that all four are maxima.
    int32_t whole;                     // The object that this piece is a part of.
    int32_t row;
  } objects[kObjects];
  struct Contact {
    int32_t length;
    int32_t rise;  // How much higher the field is on the first object's side, summed in units of 1/256.
  } contacts[kObjects][kObjects];
};

EVRT_FN Tally& tally_of(const EvrtObjects& objects) { return *(Tally*)objects.tally; }

struct Reading {
  float logit;
  int object;
};

// The logit at a place on the canvas and a phase of the window, and the object there if it is positive.
EVRT_FN Reading read_mask(const EvrtStream& stream, const EvrtObjects& objects, Vector place, float phase) {
  const int plane = stream.columns * stream.rows;
  const float x = clamp(place.x * 0.5f - 0.25f, 0.f, 2 * stream.columns - 1.001f);
  const float y = clamp(place.y * 0.5f - 0.25f, 0.f, 2 * stream.rows - 1.001f);
  const int left = (int)x, top = (int)y;
  const auto cell_of = [&](int tap) { return ((top + tap / 2) >> 1) * stream.columns + ((left + tap % 2) >> 1); };
  const int32_t* owners = objects.instances;
  if (!(owners[cell_of(0)] | owners[cell_of(1)] | owners[cell_of(2)] | owners[cell_of(3)])) return {-1, 0};
  float logit = 0, strongest = 0;
  int object = 0;
  for (int tap = 0; tap < 4; ++tap) {
    const float* at = objects.output + (((top + tap / 2) & 1) * 2 + ((left + tap % 2) & 1)) * plane + cell_of(tap);
    const float weight = (tap % 2 ? x - left : 1 + left - x) * (tap / 2 ? y - top : 1 + top - y);
    const float part = weight * (at[kStart * plane] + phase * (at[kEnd * plane] - at[kStart * plane]));
    logit += part;
    if (part > strongest) strongest = part, object = owners[cell_of(tap)];
  }
  return {logit, logit > 0 ? object : 0};
}

}  // namespace evrt
