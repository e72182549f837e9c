// Splits the network's mask into objects.
//
// The ownership field rises to 0 along each border that an object owns, so where one object hides another a ridge
// lies between their deep parts. Those parts are seeds, which grow over the rest of the mask; what they do not
// reach makes pieces of its own. Pieces that touch and move alike are then joined.
#include "ops/components.hpp"
#include "ops/objects.hpp"

using namespace evrt;

namespace {

constexpr float kDeep = -0.5f;   // A seed's field, over 10.
constexpr int kGrowth = 4;       // Cells; an even number.
constexpr float kApart = 0.45f;  // Neighbours whose squashed velocities differ by this are not of one piece.
constexpr float kAlike = 0.3f;   // Pieces whose mean squashed velocities differ by less, for their speed, are one.

struct Cells {
  const float* output;
  int count;

  EVRT_FN float at(int plane, int i) const { return output[plane * count + i]; }

  EVRT_FN float peak(int i) const {
    float logit = at(0, i);
    EVRT_UNROLL
    for (int k = 1; k < kField; ++k) logit = greater(logit, at(k, i));
    return logit;
  }

  EVRT_FN float difference(int i, int j) const {
    return fabsf(at(kVelocity, i) - at(kVelocity, j)) + fabsf(at(kVelocity + 1, i) - at(kVelocity + 1, j));
  }
};

// Leaves in `piece` the lowest cell of each cell's seed or unseeded piece, and -1 off the mask.
void find_pieces(void* queue, EvrtStream stream, Cells cells, int32_t* piece, int32_t* spare) {
  constexpr int kOpen = -2;  // On the mask, and in no piece yet.
  const auto alike = EVRT_LAMBDA(int i, int j) { return cells.difference(i, j) < kApart; };
  const auto deep = EVRT_LAMBDA(int i) { return (cells.peak(i) > 0) & (cells.at(kField, i) < kDeep); };
  find_components(queue, stream.columns, stream.rows, piece, deep, alike);
  for_each(queue, cells.count, EVRT_LAMBDA(int i) { piece[i] = (piece[i] < 0) & (cells.peak(i) > 0) ? kOpen : piece[i]; });
  for (int round = 0; round < kGrowth; ++round) {
    const int32_t* from = round % 2 ? spare : piece;
    int32_t* to = round % 2 ? piece : spare;
    scatter(queue, cells.count, EVRT_LAMBDA(int i) {
      to[i] = from[i];
      if (from[i] != kOpen) return;
      const int x = i % stream.columns;
      const int around[4] = {x ? i - 1 : -1, x + 1 < stream.columns ? i + 1 : -1, i - stream.columns, i + stream.columns};
      float least = 1e9f;
      for (int j : around) {
        if (j < 0 || j >= cells.count || from[j] < 0 || !alike(i, j)) continue;
        const float cost = cells.difference(i, j) + 0.5f * fabsf(cells.at(kField, i) - cells.at(kField, j));
        if (cost < least) least = cost, to[i] = from[j];
      }
    });
  }
  find_components(queue, stream.columns, stream.rows, spare, EVRT_LAMBDA(int i) { return piece[i] == kOpen; }, alike);
  for_each(queue, cells.count, EVRT_LAMBDA(int i) { piece[i] = piece[i] == kOpen ? spare[i] : piece[i]; });
}

// Numbers the largest pieces from 1, by size, and gives each cell its piece's number.
void number_pieces(void* queue, Cells cells, EvrtObjects objects) {
  int32_t *piece = objects.work, *size = piece + cells.count, *roots = size + cells.count, *number = roots + cells.count;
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
    atomic_add(&piece.vx, to_fixed(cells.at(kVelocity, i))), atomic_add(&piece.vy, to_fixed(cells.at(kVelocity + 1, i)));
    atomic_max(&piece.peak, (int32_t)(lesser(cells.peak(i), 100.f) * 256));
    const int earlier[2] = {x ? i - 1 : i, y ? i - stream.columns : i};
    for (int j : earlier) {
      const int other = objects.instances[j];
      if (!other || other == own) continue;
      const int rise = (int)(clamp(cells.at(kField, i) - cells.at(kField, j), -1.f, 1.f) * 256);
      Tally::Contact &ours = tally_of(objects).contacts[own][other], &theirs = tally_of(objects).contacts[other][own];
      atomic_add(&ours.length, 1), atomic_add(&ours.rise, rise);
      atomic_add(&theirs.length, 1), atomic_add(&theirs.rise, -rise);
    }
  });
}

EVRT_FN Vector mean_velocity(const Tally::Object& piece) {
  return {from_fixed(piece.vx) / (float)piece.cells, from_fixed(piece.vy) / (float)piece.cells};
}

// How unlike a piece is to a larger one that it touches. Below 1 they are one object.
EVRT_FN float unlikeness(const Tally::Object& small, const Tally::Object& large) {
  const Vector a = mean_velocity(small), b = mean_velocity(large);
  const float apart = sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
  const float speed = sqrtf(b.x * b.x + b.y * b.y), doubt = 1 + 12.f / (float)small.cells;
  return apart / (kAlike * (0.5f + 0.5f * speed) * doubt);
}

EVRT_FN void absorb(Tally& tally, int large, int small) {
  Tally::Object &to = tally.objects[large], &from = tally.objects[small];
  to.cells += from.cells, to.x += from.x, to.y += from.y, to.vx += from.vx, to.vy += from.vy;
  to.peak = greater(to.peak, from.peak);
  from.whole = large;
  for (int k = 1; k <= tally.count; ++k) {
    Tally::Contact& joined = tally.contacts[large][k];
    joined.length += tally.contacts[small][k].length, joined.rise += tally.contacts[small][k].rise;
    tally.contacts[k][large] = {joined.length, -joined.rise};
    tally.contacts[k][small] = tally.contacts[small][k] = {0, 0};
  }
}

}  // namespace

int32_t evrt_tally_size(void) { return sizeof(Tally); }

int evrt_split_instances(void* queue, EvrtStream stream, EvrtObjects objects, float least_peak) {
  const Cells cells = {objects.output, stream.columns * stream.rows};
  clear(queue, objects.tally, sizeof(Tally));
  find_pieces(queue, stream, cells, objects.work, objects.work + cells.count);
  number_pieces(queue, cells, objects);
  measure_pieces(queue, stream, cells, objects);
  once(queue, EVRT_LAMBDA() {
    Tally& tally = tally_of(objects);
    for (int small = tally.count; small > 0; --small) {
      int best = tally.objects[small].whole = small;
      float least = 1;
      for (int large = 1; large < small; ++large) {
        if (!tally.contacts[small][large].length) continue;
        const float unlike = unlikeness(tally.objects[small], tally.objects[large]);
        if (unlike < least) least = unlike, best = large;
      }
      if (best != small) absorb(tally, best, small);
    }
    for (int k = 1; k <= tally.count; ++k) {
      Tally::Object& piece = tally.objects[k];
      piece.whole = piece.whole != k ? tally.objects[piece.whole].whole : piece.peak >= least_peak * 256 ? k : 0;
      piece.left = piece.top = INT32_MIN;
      // The network's velocity, unsquashed and with the background's added, is where CMax starts.
      const Vector g = mean_velocity(piece);
      const float squared = g.x * g.x + g.y * g.y, gain = sqrtf(1 + 0.5f * (squared + sqrtf(squared * (squared + 4))));
      const Vector under = velocity(stream.history->slots[0].motion, kCell * (float)piece.x / (float)piece.cells + 1.5f,
                                    kCell * (float)piece.y / (float)piece.cells + 1.5f, stream.width, stream.height);
      objects.motions[6 * k] = g.x * gain + under.x * stream.compensate;
      objects.motions[6 * k + 1] = g.y * gain + under.y * stream.compensate;
    }
  });
  scatter(queue, cells.count,
          EVRT_LAMBDA(int i) { objects.instances[i] = tally_of(objects).objects[objects.instances[i]].whole; });
  return status();
}
