// The mask's cells, the pieces made of them, and joining the pieces of an object.
#pragma once

#include "ops/objects.hpp"

namespace evrt {

struct Cells {
  const float* output;
  int count;

  Cells(const EvrtStream& stream, const EvrtObjects& objects)
      : output(objects.output), count(stream.columns * stream.rows) {}

  EVRT_FN float at(int plane, int i) const { return output[plane * count + i]; }

  EVRT_FN float peak(int i) const {
    float logit = at(0, i);
    EVRT_UNROLL
    for (int k = 1; k < kField; ++k) logit = greater(logit, at(k, i));
    return logit + kLean;
  }

  EVRT_FN Vector velocity(int i) const { return {at(kVelocity, i), at(kVelocity + 1, i)}; }
};

// For each cell: -1 off the mask, and else twice the earlier object, or 0, plus the side of its cleavage.
inline int32_t* heritage_of(const EvrtStream& stream, const EvrtObjects& objects) {
  return objects.work + 4 * stream.columns * stream.rows;
}

// Makes the tally the earlier one, and finds each cell's heritage (heritage.cpp).
void inherit(void* queue, EvrtStream stream, EvrtObjects objects);

EVRT_FN float distance(Vector a, Vector b) { return sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y)); }

EVRT_FN Vector mean_velocity(const Tally::Object& piece) {
  return {from_fixed(piece.vx) / (float)piece.cells, from_fixed(piece.vy) / (float)piece.cells};
}

// A velocity of the network's, unsquashed, and less the background's if the network has not taken that out.
EVRT_FN Vector against_background(const EvrtStream& stream, Vector g, Vector under) {
  const float squared = g.x * g.x + g.y * g.y, gain = sqrtf(1 + 0.5f * (squared + sqrtf(squared * (squared + 4))));
  return {g.x * gain - under.x * !stream.compensate, g.y * gain - under.y * !stream.compensate};
}

EVRT_FN bool were_two(const Tally::Object& a, const Tally::Object& b) {
  return a.parent && b.parent && a.parent != b.parent;
}

// A small part that has come off an object is too little to show a motion of its own.
EVRT_FN bool is_crumb(const Tally::Object& small, const Tally::Object& large) {
  constexpr int kCrumbCells = 30;
  return small.parent && small.parent == large.parent && small.cells <= kCrumbCells && small.cells < large.cells;
}

EVRT_FN void absorb(Tally& tally, int large, int small) {
  Tally::Object &to = tally.objects[large], &from = tally.objects[small];
  to.cells += from.cells, to.x += from.x, to.y += from.y, to.vx += from.vx, to.vy += from.vy;
  to.vxx += from.vxx, to.vxy += from.vxy, to.vyy += from.vyy, to.events += from.events, to.chance += from.chance;
  to.left = greater(to.left, from.left), to.top = greater(to.top, from.top);
  to.right = greater(to.right, from.right), to.bottom = greater(to.bottom, from.bottom);
  to.parent = to.parent ? to.parent : from.parent;
  from.whole = large;
  for (int k = 1; k <= tally.count; ++k) {
    Tally::Contact &joined = tally.contacts[large][k], &part = tally.contacts[small][k];
    joined.length += part.length, joined.meet += part.meet, joined.claim += part.claim;
    tally.contacts[k][large] = {joined.length, joined.meet, -joined.claim, 0, 0, 0};
    tally.contacts[k][small] = part = {};
  }
  tally.contacts[large][large] = tally.contacts[large][small] = tally.contacts[small][large] = {};
}

// Joins each piece, the smallest first, to the larger one that it touches and is most like, if
// unlikeness(small, large) is under 1. Failing that, a crumb goes back to its object.
template <class F> EVRT_FN void join_alike(Tally& tally, F unlikeness) {
  for (int small = tally.count; small > 0; --small) {
    int best = 0;
    float least = 1;
    for (int large = 1; large < small; ++large) {
      const bool crumb = is_crumb(tally.objects[small], tally.objects[large]);
      const float unlike = tally.contacts[small][large].length ? unlikeness(small, large) : 1;
      if (crumb && !best) best = large;
      if (unlike < least) least = unlike, best = large;
    }
    if (best) absorb(tally, best, small);
  }
  for (int k = 1; k <= tally.count; ++k) tally.objects[k].whole = tally.objects[tally.objects[k].whole].whole;
}

inline void renumber_cells(void* queue, EvrtStream stream, EvrtObjects objects) {
  for_each(queue, stream.columns * stream.rows,
           EVRT_LAMBDA(int i) { objects.instances[i] = tally_of(objects).objects[objects.instances[i]].whole; });
}

}  // namespace evrt
