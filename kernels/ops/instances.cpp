// Splits the network's mask into objects.
//
// Cells away from the borders that the network sees are seeds, which grow over the rest of the mask, each within its
// heritage; what they do not reach makes pieces of its own. Pieces that touch and move alike are then joined. So a
// border that was seen once holds through the windows in which it is faint.
#include "ops/components.hpp"
#include "ops/pieces.hpp"

using namespace evrt;

namespace {

constexpr int kGrowth = 4;  // Cells; an even number.
constexpr float kClear = -1.5f;  // The logit of a border under which a cell is a seed.
constexpr float kApart = 0.45f;  // Neighbours whose squashed velocities differ by this are in different pieces.
constexpr float kAlike = 0.15f;  // Large pieces whose velocities differ by under this share are joined.

// Leaves in `piece` the lowest cell of each cell's seed or unseeded piece, and -1 off the mask.
void find_pieces(void* queue, EvrtStream stream, Cells cells, const int32_t* heritage, int32_t* piece, int32_t* spare) {
  constexpr int kOpen = -2;  // On the mask, and in no piece yet.
  const auto alike = EVRT_LAMBDA(int i, int j) {
    return heritage[i] == heritage[j] && distance(cells.velocity(i), cells.velocity(j)) < kApart;
  };
  const auto seed = EVRT_LAMBDA(int i) { return (heritage[i] >= 0) & (cells.at(kMeet, i) < kClear); };
  find_components(queue, stream.columns, stream.rows, piece, seed, alike);
  for_each(queue, cells.count,
           EVRT_LAMBDA(int i) { piece[i] = (piece[i] < 0) & (heritage[i] >= 0) ? kOpen : piece[i]; });
  for (int round = 0; round < kGrowth; ++round) {
    const int32_t* from = round % 2 ? spare : piece;
    int32_t* to = round % 2 ? piece : spare;
    scatter(queue, cells.count, EVRT_LAMBDA(int i) {
      to[i] = from[i];
      if (from[i] != kOpen) return;
      const int pitch = stream.columns, x = i % pitch;
      const int around[4] = {x ? i - 1 : -1, x + 1 < pitch ? i + 1 : -1, i - pitch, i + pitch};
      float least = 1e9f;
      for (int j : around) {
        if (j < 0 || j >= cells.count || from[j] < 0 || !alike(i, j)) continue;
        const float cost = distance(cells.velocity(i), cells.velocity(j));
        if (cost < least) least = cost, to[i] = from[j];
      }
    });
  }
  find_components(queue, stream.columns, stream.rows, spare, EVRT_LAMBDA(int i) { return piece[i] == kOpen; }, alike);
  for_each(queue, cells.count, EVRT_LAMBDA(int i) { piece[i] = piece[i] == kOpen ? spare[i] : piece[i]; });
}

// Numbers the largest pieces from 1, by size, and gives each cell its piece's number.
void number_pieces(void* queue, Cells cells, EvrtObjects objects, const int32_t* heritage) {
  int32_t *piece = objects.work, *size = piece + cells.count, *roots = size + cells.count;
  int32_t* number = roots + cells.count;
  Tally* tally = (Tally*)objects.tally;
  clear(queue, size, cells.count * sizeof(int32_t));
  scatter(queue, cells.count, EVRT_LAMBDA(int i) {
    if (piece[i] >= 0 && atomic_add(size + piece[i], 1) == 0) roots[atomic_add(&tally->roots, 1)] = piece[i];
  });
  scatter(queue, &tally->roots, EVRT_LAMBDA(int k) {
    const int root = roots[k];
    int rank = 1;
    for (int other = 0; other < tally->roots && rank < kObjects; ++other)
      rank += size[roots[other]] > size[root] || (size[roots[other]] == size[root] && roots[other] < root);
    number[root] = rank < kObjects ? rank : 0;
    if (number[root]) tally->objects[rank].parent = heritage[root] / 2;
    atomic_max(&tally->count, number[root]);
  });
  scatter(queue, cells.count, EVRT_LAMBDA(int i) { objects.instances[i] = piece[i] < 0 ? 0 : number[piece[i]]; });
}

void measure_pieces(void* queue, EvrtStream stream, Cells cells, EvrtObjects objects) {
  scatter(queue, cells.count, EVRT_LAMBDA(int i) {
    const int own = objects.instances[i];
    if (!own) return;
    Tally::Object& piece = tally_of(objects).objects[own];
    const int x = i % stream.columns, y = i / stream.columns;
    atomic_add(&piece.cells, (int64_t)1);
    atomic_add(&piece.x, (int64_t)x), atomic_add(&piece.y, (int64_t)y);
    const Vector v = cells.velocity(i);
    atomic_add(&piece.vx, to_fixed(v.x)), atomic_add(&piece.vy, to_fixed(v.y));
    atomic_add(&piece.vxx, to_fixed(v.x * v.x)), atomic_add(&piece.vxy, to_fixed(v.x * v.y));
    atomic_add(&piece.vyy, to_fixed(v.y * v.y));
    const int steps[2] = {x ? 1 : 0, y ? stream.columns : 0};
    for (int step : steps) {
      const int j = i - step, other = objects.instances[j];
      if (!other || other == own) continue;
      // The border's place is unsure by a cell, so each side's claim to it is read one cell further in too.
      const auto claim = [&](int cell, int next) {
        const bool further = next >= 0 && next < cells.count && objects.instances[next] == objects.instances[cell];
        return logistic(cells.at(kFront, cell)) + logistic(cells.at(kFront, further ? next : cell));
      };
      const int front = (int)((claim(i, i + step) - claim(j, j - step)) * 128);
      const int meet = (int)(logistic(greater(cells.at(kMeet, i), cells.at(kMeet, j))) * 256);
      Tally::Contact &ours = tally_of(objects).contacts[own][other], &theirs = tally_of(objects).contacts[other][own];
      atomic_add(&ours.length, 1), atomic_add(&ours.meet, meet), atomic_add(&ours.claim, front);
      atomic_add(&theirs.length, 1), atomic_add(&theirs.meet, meet), atomic_add(&theirs.claim, -front);
    }
  });
}

// How unlike a piece is to a larger one that it touches. Below 1 they are one object.
EVRT_FN float unlikeness(const Tally& tally, int smaller, int larger) {
  const Tally::Object &small = tally.objects[smaller], &large = tally.objects[larger];
  const Tally::Contact& contact = tally.contacts[smaller][larger];
  const Vector own = mean_velocity(small), v = mean_velocity(large);
  float apart = distance(own, v);
  // The strip between two objects has a blend of their velocities, and belongs to the one that it is more like.
  for (int other = 1; other < smaller; ++other) {
    const int length = tally.contacts[smaller][other].length;
    if (other == larger || !length || small.cells > 2.5f * (length + contact.length)) continue;
    const Vector w = mean_velocity(tally.objects[other]);
    const float detour = distance(own, v) + distance(own, w) - distance(v, w);
    if (distance(own, v) <= distance(own, w)) apart = lesser(apart, 0.3f * detour);
  }
  apart /= 0.5f + 0.5f * distance(v, {0, 0});
  if (were_two(small, large)) apart *= 8;
  return apart / (kAlike * (1 + 20.f / (float)small.cells));
}

}  // namespace

int32_t evrt_tally_size(void) { return 2 * sizeof(Tally); }

int evrt_split_instances(void* queue, EvrtStream stream, EvrtObjects objects) {
  const Cells cells(stream, objects);
  const int32_t* heritage = heritage_of(stream, objects);
  inherit(queue, stream, objects);
  find_pieces(queue, stream, cells, heritage, objects.work, objects.work + cells.count);
  number_pieces(queue, cells, objects, heritage);
  measure_pieces(queue, stream, cells, objects);
  once(queue, EVRT_LAMBDA() {
    Tally& tally = tally_of(objects);
    for (int k = 1; k <= tally.count; ++k) tally.objects[k].whole = k;
    join_alike(tally, [&](int small, int large) { return unlikeness(tally, small, large); });
    for (int k = 1; k <= tally.count; ++k) {
      Tally::Object& piece = tally.objects[k];
      piece.left = piece.top = INT32_MIN;
      // The network's velocity is where CMax starts.
      const Vector under = background_under(stream, piece);
      const Vector own = against_background(stream, mean_velocity(piece), under);
      objects.motions[6 * k] = own.x + under.x, objects.motions[6 * k + 1] = own.y + under.y;
    }
  });
  renumber_cells(queue, stream, objects);
  return status();
}
