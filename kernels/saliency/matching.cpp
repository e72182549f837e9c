// Block matching, which proposes local motions.
#include "saliency/chunk.hpp"

using namespace evrt;

// A cell keeps its 8 slices of 2 polarities together, so a tile's row is 128 numbers that the CPU takes at once.
int evrt_match_tiles(void* queue, evrt_chunk chunk, evrt_motion background, float slice_seconds, int lag,
                     int32_t* counts, int16_t* stacks, int32_t* sums, float* best) {
  constexpr int kTile = 8, kReach = 8, kSide = 2 * kReach + 1, kShifts = kSide * kSide;
  constexpr int kSlices = 10, kDepth = 16;
  const int across = (chunk.columns + kTile - 1) / kTile, down = (chunk.rows + kTile - 1) / kTile;
  const int columns = across * kTile + 2 * kReach, cells = columns * (down * kTile + 2 * kReach);
  int16_t *earlier = stacks, *later = stacks + kDepth * cells;
  clear(queue, counts, sizeof *counts * 2 * kSlices * cells);
  scatter(queue, chunk.count, EVRT_LAMBDA(int i) {
    const float slice = seconds_of(chunk, i) / slice_seconds + kSlices / 2;
    if (slice < 0 || slice >= kSlices) return;
    spread(carry(chunk, background, i), chunk.cell, [&](int column, int row, float share) {
      if (column < 0 || row < 0 || column >= chunk.columns || row >= chunk.rows) return;
      const int cell = (row + kReach) * columns + column + kReach;
      atomic_add(counts + 2 * (kSlices * cell + (int)slice) + polarity_of(chunk, i), (int32_t)(share * kWeight));
    });
  });
  // The root keeps one strong edge from outweighing the texture around it.
  for_each(queue, 2 * kSlices * cells, EVRT_LAMBDA(int i) { counts[i] = (int)lesser(sqrtf(counts[i]), 255.f); });
  scatter(queue, cells - 1, EVRT_LAMBDA(int cell) {  // The last lies in the empty border.
    const int32_t* count = counts + 2 * kSlices * cell;
    int16_t *first = earlier + kDepth * cell, *second = later + kDepth * cell;
    const int step = 2 * lag;
    EVRT_LANES
    for (int k = 0; k < kDepth; ++k) {
      const int32_t paired = -(k + step < 2 * kSlices);
      first[k] = count[k] & paired, second[k] = count[k + step] & paired;
    }
  });
  int32_t *cell_energy = counts, *row_energy = counts + cells;
  scatter(queue, cells, EVRT_LAMBDA(int cell) {
    cell_energy[cell] = dot(earlier + kDepth * cell, earlier + kDepth * cell, kDepth);
  });
  for_each(queue, cells - kTile + 1, EVRT_LAMBDA(int cell) {
    int32_t energy = 0;
    for (int k = 0; k < kTile; ++k) energy += cell_energy[cell + k];
    row_energy[cell] = energy;
  });
  for_each_task(queue, across * down * kSide, EVRT_LAMBDA(int task) {
    const int tile = task / kSide, corner = (tile / across * kTile + kReach) * columns + tile % across * kTile + kReach;
    for (int column = 0; column < kSide; ++column) {
      const int source = corner - (task % kSide - kReach) * columns - (column - kReach), line = kDepth * columns;
      const int16_t *a = later + kDepth * corner, *b = earlier + kDepth * source;
      int32_t product = 0, energy = 0;
      for (int row = 0; row < kTile; ++row) energy += row_energy[source + row * columns];
      // With the rows innermost, the CPU works on all eight at once.
      int32_t products[kTile] = {};
      if (energy)
        for (int k = 0; k < kTile * kDepth; ++k) {
          EVRT_UNROLL
          for (int row = 0; row < kTile; ++row) products[row] += a[row * line + k] * b[row * line + k];
        }
      for (int row = 0; row < kTile; ++row) product += products[row];
      sums[2 * (task * kSide + column)] = product, sums[2 * (task * kSide + column) + 1] = energy;
    }
  });
  for_each_task(queue, across * down, EVRT_LAMBDA(int tile) {
    // A tile is judged with its neighbours to the right and below, by the length of the later events'
    // projection on the shifted earlier ones.
    const int right = tile % across + 1 < across, below = tile / across + 1 < down ? across : 0;
    const auto fit = [&](int shift) {
      float product = 0, energy = 4 * kWeight;
      for (int k = 0; k < 4; ++k) {
        const int32_t* pair = sums + 2 * ((tile + k % 2 * right + k / 2 * below) * kShifts + shift);
        product += pair[0], energy += pair[1];
      }
      return product / sqrtf(energy * kWeight);
    };
    int winner = kShifts / 2;
    float top = fit(winner);
    for (int shift = 0; shift < kShifts; ++shift)
      if (const float value = fit(shift); value > top) top = value, winner = shift;
    const auto peak = [&](int at, int step) {
      if (at == 0 || at == kSide - 1) return (float)(at - kReach);
      const float before = fit(winner - step), after = fit(winner + step);
      return at - kReach + 0.5f * (after - before) / (2 * top - before - after + 1e-6f);
    };
    best[3 * tile] = peak(winner % kSide, 1), best[3 * tile + 1] = peak(winner / kSide, kSide);
    best[3 * tile + 2] = top - fit(kShifts / 2);
  });
  return status();
}
