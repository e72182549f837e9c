// Which of two objects that touch is in front. Three signs are added up over the windows:
//
//   - The one in front takes a bite out of the other, and so lies within the other's convex hull.
//   - Their border moves with the one in front (see heritage.cpp).
//   - The network says which side owns the border.
#include "ops/objects.hpp"

using namespace evrt;

namespace {

constexpr float kKeptOrder = 0.9f;  // From window to window.

// How far a cell lies along one of 16 directions, plus enough to make it positive.
EVRT_FN int reach(int side, int x, int y) {
  constexpr int kAcross[kHullSides] = {1, 2, 1, 1, 0, -1, -1, -2, -1, -2, -1, -1, 0, 1, 1, 2};
  return kAcross[side] * x + kAcross[(side + 12) % kHullSides] * y + (1 << 20);
}

}  // namespace

int evrt_order_objects(void* queue, EvrtStream stream, EvrtObjects objects) {
  const int cells = stream.columns * stream.rows;
  scatter(queue, cells, EVRT_LAMBDA(int i) {
    if (!objects.instances[i]) return;
    int32_t* hull = tally_of(objects).objects[objects.instances[i]].hull;
    const int x = i % stream.columns, y = i / stream.columns;
    EVRT_UNROLL
    for (int side = 0; side < kHullSides; ++side) atomic_max(hull + side, reach(side, x, y));
  });
  scatter(queue, cells, EVRT_LAMBDA(int i) {
    Tally& tally = tally_of(objects);
    const int own = objects.instances[i];
    for (int other = 1; own && other <= tally.count; ++other) {
      if (!tally.contacts[own][other].length) continue;
      const int x = i % stream.columns, y = i / stream.columns;
      int inside = 1;
      EVRT_UNROLL
      for (int side = 0; side < kHullSides; ++side) inside &= reach(side, x, y) < tally.objects[other].hull[side];
      atomic_add(&tally.contacts[own][other].inside, inside);
    }
  });
  scatter(queue, kObjects, EVRT_LAMBDA(int k) {
    Tally &tally = tally_of(objects), &earlier = earlier_tally(objects);
    for (int other = 1; k <= tally.count && other <= tally.count; ++other) {
      Tally::Contact &ours = tally.contacts[k][other], &theirs = tally.contacts[other][k];
      const int a = tally.objects[k].parent, b = tally.objects[other].parent;
      const float bite = (ours.inside - theirs.inside) / (ours.inside + theirs.inside + 3.f);
      const float kept = earlier.contacts[a][b].kept - earlier.contacts[b][a].kept;
      const float border = (2 * kept + 0.3f * ours.claim / 256) / (ours.length + 4);
      ours.front = kKeptOrder * earlier.contacts[a][b].front + bite + border;
    }
  });
  return status();
}
