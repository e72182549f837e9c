// Each cell's heritage: the last window's object that has moved on to it and moves as it does.
#include "ops/pieces.hpp"

using namespace evrt;

namespace {

constexpr int kReach = 2;  // Cells by which an object may have outgrown its last outline.
// A cell goes to the object of least cost: the gap between their squashed velocities, less these.
constexpr float kNearBonus = 0.02f, kFollowedBonus = 12;
// An object is tried as two if it has this many cells, and its velocities vary this much more along one axis.
constexpr int kCleftCells = 30;
constexpr float kCleftVariance = 0.004f;

// Where an object's velocities spread widely, it may be two: this is the way from their mean to one of the two.
EVRT_FN Vector cleavage(const Tally::Object& object) {
  const Vector mean = mean_velocity(object);
  const float cells = (float)object.cells, xy = from_fixed(object.vxy) / cells - mean.x * mean.y;
  const float xx = from_fixed(object.vxx) / cells - mean.x * mean.x;
  const float yy = from_fixed(object.vyy) / cells - mean.y * mean.y;
  const float half = 0.5f * (xx - yy), radius = sqrtf(half * half + xy * xy);
  if (object.cells < kCleftCells || radius < kCleftVariance) return {0, 0};
  return {sqrtf(greater(radius + half, 0.f)), copysignf(sqrtf(greater(radius - half, 0.f)), xy)};
}

// A trail has 16 bits for each polarity: bit j is set if the pixel fired j half-windows ago.
constexpr uint32_t kBothPolarities = 0x10001;

void extend_trails(void* queue, EvrtStream stream, uint32_t* trails) {
  for_each(queue, stream.width * stream.height, EVRT_LAMBDA(int i) {
    const int steps = (int)lesser(2 * stream.frame->elapsed + 0.5f, 16.f);
    trails[i] = (trails[i] & (0xffffu >> steps) * kBothPolarities) << steps;
  });
  scatter_slot(queue, stream, 0, EVRT_LAMBDA(int polarity, Batch batch) {
    for (int j = 0; j < batch.size; ++j) {
      const Point point = slot_points(stream, 0)[batch.first + j];
      const int pixel = (int)(point.y + 0.5f) * stream.width + (int)(point.x + 0.5f);
      atomic_or(trails + pixel, 1u << (16 * polarity + (point.t < -0.5f)));
    }
  });
}

// The share of the newest events round a cell that fired before at the places from which a velocity brings them.
EVRT_FN float followed(const EvrtStream& stream, const uint32_t* trails, int cell, const float* velocity) {
  constexpr int kAround = 2, kLags = 4;  // Px, and windows.
  constexpr uint32_t kNewest = 3 * kBothPolarities;
  const int left = cell % stream.columns * kCell - kAround, top = cell / stream.columns * kCell - kAround;
  int found = 0, sought = 0;
  for (int lag = 1; lag <= kLags; ++lag) {
    const int dx = (int)floorf(0.5f - velocity[0] * lag), dy = (int)floorf(0.5f - velocity[1] * lag);
    const int right = lesser(left + kCell + 2 * kAround, stream.width - greater(dx, 0));
    const int bottom = lesser(top + kCell + 2 * kAround, stream.height - greater(dy, 0));
    for (int y = greater(top, greater(-dy, 0)); y < bottom; ++y)
      for (int x = greater(left, greater(-dx, 0)); x < right; ++x) {
        const uint32_t now = trails[y * stream.width + x] & kNewest;
        const uint32_t then = trails[(y + dy) * stream.width + x + dx] >> (2 * lag);
        sought += count_bits(now), found += count_bits(now & then);
      }
  }
  return found / (sought + 16.f);
}

// Two objects that have moved on to the same cell show which is in front: it is the one that the cell still follows.
// In the gap that opens as they part, it is the other.
void find_heritage(void* queue, EvrtStream stream, EvrtObjects objects) {
  const Cells cells(stream, objects);
  int32_t* heritage = heritage_of(stream, objects);
  for_each(queue, cells.count, EVRT_LAMBDA(int i) { heritage[i] = cells.peak(i) > 0 ? 0 : -1; });
  scatter(queue, cells.count, EVRT_LAMBDA(int i) {
    if (heritage[i] < 0) return;
    Tally& earlier = earlier_tally(objects);
    const Vector own = cells.velocity(i), rounding = dither(i);  // Or a slow object would never leave its cells.
    const float cells_a_px = stream.frame->elapsed / kCell;
    struct Claim {
      float cost;
      int object;
      bool covers;
    } best = {1e9f, 0, false}, second = best;
    for (int k = 1; k <= earlier.count; ++k) {
      if (earlier.objects[k].whole != k) continue;
      const int x = (int)floorf(i % stream.columns + 0.5f + rounding.x - objects.motions[6 * k] * cells_a_px);
      const int y = (int)floorf(i / stream.columns + 0.5f + rounding.y - objects.motions[6 * k + 1] * cells_a_px);
      const auto covers = [&](int dx, int dy) {
        const int column = clamp(x + dx, 0, stream.columns - 1), row = clamp(y + dy, 0, stream.rows - 1);
        return objects.instances[row * stream.columns + column] == k;
      };
      int near = 0;
      for (int tap = 0; tap < 9; ++tap) near += covers((tap % 3 - 1) * kReach, (tap / 3 - 1) * kReach);
      if (!near) continue;
      const Claim claim = {distance(own, mean_velocity(earlier.objects[k])) - kNearBonus * near, k, covers(0, 0)};
      if (claim.cost < second.cost) second = claim;
      if (claim.cost < best.cost) second = best, best = claim;
    }
    if (!best.object) return;
    if (second.object) {
      const float ours = followed(stream, objects.trails, i, objects.motions + 6 * best.object);
      const float theirs = followed(stream, objects.trails, i, objects.motions + 6 * second.object);
      const Claim first = best;
      if (kFollowedBonus * (theirs - ours) > second.cost - best.cost) best = second, second = first;
    }
    const Vector mean = mean_velocity(earlier.objects[best.object]), way = cleavage(earlier.objects[best.object]);
    heritage[i] = 2 * best.object + ((own.x - mean.x) * way.x + (own.y - mean.y) * way.y > 0);
    if (!second.object || best.covers != second.covers) return;
    atomic_add(&earlier.contacts[best.object][second.object].kept, best.covers ? 1 : -1);
  });
}

}  // namespace

void evrt::inherit(void* queue, EvrtStream stream, EvrtObjects objects) {
  int32_t* words = (int32_t*)objects.tally;
  constexpr int kWords = sizeof(Tally) / sizeof(int32_t);
  for_each(queue, kWords, EVRT_LAMBDA(int i) { memcpy(words + kWords + i, words + i, sizeof(int32_t)); });
  clear(queue, objects.tally, sizeof(Tally));
  extend_trails(queue, stream, objects.trails);
  find_heritage(queue, stream, objects);
}
