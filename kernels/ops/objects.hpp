// Reading the network's output, and the tally of a window's objects.
#pragma once

#include "ops/stream.hpp"

namespace evrt {

constexpr int kObjects = 64;  // With number 0, the background.
constexpr int kHullSides = 16;
enum Plane { kStart = 0, kEnd = 4, kField = 8, kVelocity = 9, kMeet = 11, kFront = 12 };

// Added to the mask's logits. The threshold that gives the best IoU lies below even odds.
constexpr float kLean = 0.4f;

struct Tally {
  int32_t roots, count;  // Pieces found, and pieces kept.
  int32_t trusted_cells;
  int32_t relief_samples;
  int64_t relief_sum;
  float relief;  // How much parallax the background shows; see trust.cpp.
  struct Object {
    int64_t cells, x, y, vx, vy, vxx, vxy, vyy, chance;  // Sums over cells; `chance` over events.
    int32_t events;
    int32_t left, top, right, bottom;  // Left and top are negated, so that all four are maxima.
    int32_t whole;                     // The object that this piece is a part of.
    int32_t parent;                    // What it was in the window before, or 0.
    int32_t row;
    int32_t hull[kHullSides];  // How far its cells reach in each direction.
    float trust;               // That it moves on its own. It is reported while this is positive.
  } objects[kObjects], later[kObjects];  // `later` counts the second half of the events, for a while.
  struct Contact {
    int32_t length;
    int32_t meet;   // The chance of a border, summed in units of 1/256.
    // Each of the rest speaks for the first object being in front.
    int32_t claim;   // How much more it owns the border than the other does, likewise.
    int32_t kept;    // Cells that both moved on to and it kept, and cells of the gap between them that it did not take.
    int32_t inside;  // Its cells within the other's hull.
    float front;     // All of that, over the windows so far.
  } contacts[kObjects][kObjects];
};

EVRT_FN Tally& tally_of(const EvrtObjects& objects) { return *(Tally*)objects.tally; }
EVRT_FN Tally& earlier_tally(const EvrtObjects& objects) { return ((Tally*)objects.tally)[1]; }

EVRT_FN Vector motion_of(const EvrtObjects& objects, int k) {
  return {objects.motions[6 * k], objects.motions[6 * k + 1]};
}

// The logistic function, with (1 + x/8)^8 for e^x: the CPU's and the GPU's expf round differently.
EVRT_FN float logistic(float logit) {
  float odds = 1 + lesser(fabsf(logit), 100.f) / 8;
  odds *= odds, odds *= odds, odds *= odds;
  return (logit > 0 ? odds : 1) / (1 + odds);
}

// The background's velocity under an object.
EVRT_FN Vector background_under(const EvrtStream& stream, const Tally::Object& object) {
  return velocity(stream.history->slots[0].motion, kCell * (float)object.x / (float)object.cells + 1.5f,
                  kCell * (float)object.y / (float)object.cells + 1.5f, stream.width, stream.height);
}

struct Reading {
  float logit;
  int object;
};

// A place on the canvas, in the grid of the cells' quarters.
EVRT_FN Vector among_quarters(const EvrtStream& stream, Vector place) {
  return {clamp(place.x * 0.5f - 0.25f, 0.f, 2 * stream.columns - 1.001f),
          clamp(place.y * 0.5f - 0.25f, 0.f, 2 * stream.rows - 1.001f)};
}

// The logit at a place on the canvas and a phase of the window, and the object there if it is positive.
EVRT_FN Reading read_mask(const EvrtStream& stream, const EvrtObjects& objects, Vector place, float phase) {
  const int plane = stream.columns * stream.rows;
  const auto [x, y] = among_quarters(stream, place);
  const int left = (int)x, top = (int)y;
  float logit = 0, strongest = 0;
  int cell = 0;
  EVRT_UNROLL
  for (int tap = 0; tap < 4; ++tap) {
    const int column = left + tap % 2, row = top + tap / 2, here = (row >> 1) * stream.columns + (column >> 1);
    const int entry = ((row & 1) * 2 + (column & 1)) * plane + here;
    const float start = objects.output[kStart * plane + entry], end = objects.output[kEnd * plane + entry];
    const float weight = (tap % 2 ? x - left : 1 + left - x) * (tap / 2 ? y - top : 1 + top - y);
    const float part = weight * (start + phase * (end - start) + kLean);
    logit += part;
    cell = part > strongest ? here : cell, strongest = greater(part, strongest);
  }
  return {logit, objects.instances[cell] * (logit > 0)};
}

// Whether `read_mask` can find an object at a place. It takes a third of the reads.
EVRT_FN bool near_object(const EvrtStream& stream, const EvrtObjects& objects, Vector place) {
  const Vector at = among_quarters(stream, place);
  const int left = (int)at.x >> 1, right = ((int)at.x + 1) >> 1;
  const int top = ((int)at.y >> 1) * stream.columns, bottom = (((int)at.y + 1) >> 1) * stream.columns;
  const int32_t* owners = objects.instances;
  return owners[top + left] | owners[top + right] | owners[bottom + left] | owners[bottom + right];
}

}  // namespace evrt
