// Which motion explains which events.
#include "ops/ops.hpp"
#include "saliency/saliency.hpp"

using namespace evrt;

namespace {

constexpr float kWeight = 1024;  // One event, in a fixed-point image.

struct Carried {
  float x, y;  // In px, at t_frame.
  Vector velocity;
  Event event;
};

EVRT_FN Carried carry(const evrt_chunk& chunk, const evrt_motion& motion, int i) {
  const Event event = ((const Event*)chunk.events)[i];
  const Vector shift = dither(i);
  const float x = event.x + shift.x, y = event.y + shift.y, t = (float)(event.t - chunk.t_frame) * 1e-6f;
  const float numbers[] = {motion.vx, motion.vy, motion.xx, motion.xy, motion.yx, motion.yy};
  const Vector v = velocity(numbers, x, y, chunk.width, chunk.height);
  return {x - v.x * t, y - v.y * t, v, event};
}

// Calls tap(column, row, share) for the four cells around a place.
template <class Place, class F> EVRT_FN void spread(const Place& place, float cell, F tap) {
  const float x = (place.x + 0.5f) * (1 / cell) - 0.5f, y = (place.y + 0.5f) * (1 / cell) - 0.5f;
  const float left = floorf(x), top = floorf(y), right = x - left, below = y - top;
  EVRT_UNROLL
  for (int k = 0; k < 4; ++k)
    tap((int)left + k % 2, (int)top + k / 2, (k % 2 ? right : 1 - right) * (k / 2 ? below : 1 - below));
}

// An object on its way out keeps its events: the border's cells stand for all beyond them.
EVRT_FN int nearest(float place, float cell, int cells) { return clamp((place + 0.5f) * (1 / cell), 0.f, cells - 1.f); }

EVRT_FN int nearest_cell(const evrt_chunk& chunk, float x, float y) {
  return nearest(y, chunk.cell, chunk.rows) * chunk.columns + nearest(x, chunk.cell, chunk.columns);
}

void to_floats(void* queue, const int32_t* totals, int count, float* values) {
  for_each(queue, count, EVRT_LAMBDA(int i) { values[i] = totals[i] / kWeight; });
}

// Narrows [early, late] to the times at which a point is within [0, size), if it is at `place` at time 0.
EVRT_FN void while_visible(float place, float speed, int size, float& early, float& late) {
  if (speed == 0) return;
  const float a = (-0.5f - place) / speed, b = (size - 0.5f - place) / speed;
  early = greater(early, lesser(a, b)), late = lesser(late, greater(a, b));
}

}  // namespace

int evrt_mark_hot_events(void* queue, evrt_chunk chunk, int32_t* counts, uint8_t* hot) {
  const Event* events = (const Event*)chunk.events;
  clear(queue, counts, sizeof *counts * chunk.width * chunk.height);
  scatter(queue, chunk.count, EVRT_LAMBDA(int i) { atomic_add(counts + events[i].y * chunk.width + events[i].x, 1); });
  scatter(queue, chunk.count, EVRT_LAMBDA(int i) {
    const int x = events[i].x, y = events[i].y, own = counts[y * chunk.width + x];
    int around = -own;
    for (int row = greater(y - 1, 0); row <= lesser(y + 1, chunk.height - 1); ++row)
      for (int column = greater(x - 1, 0); column <= lesser(x + 1, chunk.width - 1); ++column)
        around += counts[row * chunk.width + column];
    hot[i] = own > 2 + around / 2 + around / 4;
  });
  return status();
}

// The sum of w·(t − t')² over a cell's events follows from its sums of w, w·t' and w·t'². An event's own burst,
// which lines up under any motion, thereby counts for nothing.
int evrt_event_support(void* queue, evrt_chunk chunk, evrt_motion motion, evrt_focus focus, float* support) {
  const float cell = 0.75f * chunk.cell, per_us = 1.f / (chunk.t_end - chunk.t_start), seconds = 1e-6f / per_us;
  clear(queue, focus.listed, sizeof *focus.listed);
  scatter(queue, chunk.count, EVRT_LAMBDA(int i) {
    const Carried place = carry(chunk, motion, i);
    const int column = nearest(place.x, chunk.cell, chunk.columns), row = nearest(place.y, chunk.cell, chunk.rows);
    if ((column < focus.left) | (column >= focus.right) | (row < focus.top) | (row >= focus.bottom)) return;
    const float t = (place.event.t - chunk.t_start) * per_us - 0.5f;
    float early = -0.5f - t, late = 0.5f - t;
    while_visible(place.event.x, place.velocity.x * seconds, chunk.width, early, late);
    while_visible(place.event.y, place.velocity.y * seconds, chunk.height, early, late);
    const float seen = (late * late * late - early * early * early) * (1.f / 3), whole = t * t + 1.f / 12;
    const float weight = seen > 0.3f * whole ? 1 / (kWeight * seen) : 0;
    focus.list[atomic_add(focus.listed, 1)] = {place.x, place.y, t, weight, i, place.event.p};
  });

  // The canvas wraps round, so that no speed takes an event off it.
  const auto visit = EVRT_LAMBDA(const evrt_carried& place, int column, int row) {
    const int line = place.polarity * focus.canvas_rows + (row & (focus.canvas_rows - 1));
    return focus.canvas + 4 * (line * focus.canvas_columns + (column & (focus.canvas_columns - 1)));
  };
  scatter(queue, focus.listed, EVRT_LAMBDA(int i) {
    const evrt_carried place = focus.list[i];
    const float t = place.phase, powers[] = {kWeight, kWeight * t, kWeight * t * t, 0};
    spread(place, cell, [&](int column, int row, float share) {
      int32_t* sums = visit(place, column, row);
#pragma omp simd
      for (int k = 0; k < 4; ++k) atomic_add(sums + k, (int32_t)(share * powers[k]));
    });
  });
  scatter(queue, focus.listed, EVRT_LAMBDA(int i) {
    const evrt_carried place = focus.list[i];
    float sums[4] = {};
    spread(place, cell, [&](int column, int row, float share) {
      const int32_t* moments = visit(place, column, row);
#pragma omp simd
      for (int k = 0; k < 4; ++k) sums[k] += share * moments[k];
    });
    const float t = place.phase, total = t * t * sums[0] - 2 * t * sums[1] + sums[2];
    support[place.event] = place.weight > 0 ? greater(total, 0.f) * place.weight : -1;
  });
  scatter(queue, focus.listed, EVRT_LAMBDA(int i) {
    const evrt_carried place = focus.list[i];
    spread(place, cell, [&](int column, int row, float) { memset(visit(place, column, row), 0, 16); });
  });
  return status();
}

int evrt_gather_gains(void* queue, evrt_chunk chunk, evrt_focus focus, const float* support,
                      const float* baseline, float floor, int32_t* totals, float* maps) {
  const int cells = chunk.columns * chunk.rows;
  clear(queue, totals, sizeof *totals * 2 * cells);
  scatter(queue, focus.listed, EVRT_LAMBDA(int i) {
    const evrt_carried place = focus.list[i];
    const float ours = support[place.event], theirs = baseline[place.event];
    if (ours < 0 || theirs < 0) return;
    // Three terms of the logarithm's series: the same on every device, and bounded, so no one event decides.
    const float z = (ours - theirs) / (ours + theirs + 2 * floor), gain = z * (2 + z * z * (2.f / 3 + 0.4f * z * z));
    const int cell = nearest_cell(chunk, place.x, place.y);
    atomic_add(totals + cell, (int32_t)(kWeight * gain));
    atomic_add(totals + cells + cell, (int32_t)kWeight);
  });
  to_floats(queue, totals, 2 * cells, maps);
  return status();
}

int evrt_focus_events(void* queue, evrt_chunk chunk, evrt_motion motion, int32_t* totals, float* image) {
  clear(queue, totals, sizeof *totals * chunk.columns * chunk.rows);
  scatter(queue, chunk.count, EVRT_LAMBDA(int i) {
    spread(carry(chunk, motion, i), chunk.cell, [&](int column, int row, float share) {
      if (column >= 0 && row >= 0 && column < chunk.columns && row < chunk.rows)
        atomic_add(totals + row * chunk.columns + column, (int32_t)rintf(share * kWeight));
    });
  });
  to_floats(queue, totals, chunk.columns * chunk.rows, image);
  return status();
}

int evrt_sample_map(void* queue, evrt_chunk chunk, evrt_motion motion, const float* map, float* values) {
  scatter(queue, chunk.count, EVRT_LAMBDA(int i) {
    const Carried place = carry(chunk, motion, i);
    values[i] = map[nearest_cell(chunk, place.x, place.y)];
  });
  return status();
}

// A cell keeps its 8 slices of 2 polarities together, so a tile's row is 128 numbers that the CPU takes at once.
int evrt_match_tiles(void* queue, evrt_chunk chunk, evrt_motion background, float slice_us, int lag,
                     int32_t* counts, int16_t* stacks, int32_t* sums, float* best) {
  constexpr int kTile = 8, kReach = 8, kSide = 2 * kReach + 1, kShifts = kSide * kSide;
  constexpr int kSlices = 10, kDepth = 16;
  const int across = (chunk.columns + kTile - 1) / kTile, down = (chunk.rows + kTile - 1) / kTile;
  const int columns = across * kTile + 2 * kReach, cells = columns * (down * kTile + 2 * kReach);
  int16_t *earlier = stacks, *later = stacks + kDepth * cells;
  clear(queue, counts, sizeof *counts * 2 * kSlices * cells);
  scatter(queue, chunk.count, EVRT_LAMBDA(int i) {
    const Carried place = carry(chunk, background, i);
    const float slice = (place.event.t - chunk.t_frame) / slice_us + kSlices / 2;
    if (slice < 0 || slice >= kSlices) return;
    spread(place, chunk.cell, [&](int column, int row, float share) {
      if (column < 0 || row < 0 || column >= chunk.columns || row >= chunk.rows) return;
      const int cell = (row + kReach) * columns + column + kReach;
      atomic_add(counts + 2 * (kSlices * cell + (int)slice) + place.event.p, (int32_t)(share * kWeight));
    });
  });
  // The root keeps one strong edge from outweighing the texture around it.
  for_each_pixel(queue, kDepth, cells, EVRT_LAMBDA(int k, int cell) {
    const int32_t* count = counts + 2 * kSlices * cell + k;
    const bool paired = k + 2 * lag < 2 * kSlices;
    earlier[kDepth * cell + k] = (int)lesser(sqrtf(paired ? count[0] : 0), 255.f);
    later[kDepth * cell + k] = (int)lesser(sqrtf(paired ? count[2 * lag] : 0), 255.f);
  });
  int32_t *cell_energy = counts, *row_energy = counts + cells;
  scatter(queue, cells, EVRT_LAMBDA(int cell) { cell_energy[cell] = dot(earlier + kDepth * cell, earlier + kDepth * cell, kDepth); });
  for_each(queue, cells - kTile + 1, EVRT_LAMBDA(int cell) {
    int32_t energy = 0;
    for (int k = 0; k < kTile; ++k) energy += cell_energy[cell + k];
    row_energy[cell] = energy;
  });
  for_each_task(queue, across * down * kShifts, EVRT_LAMBDA(int task) {
    const int tile = task / kShifts, shift = task % kShifts;
    const int corner = (tile / across * kTile + kReach) * columns + tile % across * kTile + kReach;
    const int source = corner - (shift / kSide - kReach) * columns - (shift % kSide - kReach);
    const int16_t *a = later + kDepth * corner, *b = earlier + kDepth * source;
    int32_t product = 0, energy = 0;
    for (int row = 0; row < kTile; ++row) {
      product += dot(a + row * kDepth * columns, b + row * kDepth * columns, kTile * kDepth);
      energy += row_energy[source + row * columns];
    }
    sums[2 * task] = product, sums[2 * task + 1] = energy;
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
