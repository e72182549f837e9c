// Which motion explains which events.
#include "saliency/chunk.hpp"

using namespace evrt;

namespace {

// An object on its way out keeps its events: the border's cells stand for all beyond them.
EVRT_FN int nearest(float place, float cell, int cells) { return clamp((place + 0.5f) * (1 / cell), 0.f, cells - 1.f); }

// Narrows [early, late] to the times at which a point is within [0, size), if it is at `place` at time 0.
EVRT_FN void while_visible(float place, float speed, int size, float& early, float& late) {
  const float pace = 1 / (fabsf(speed) + 1e-6f), ahead = speed < 0 ? place + 0.5f : size - 0.5f - place;
  early = greater(early, (ahead - size) * pace), late = lesser(late, ahead * pace);
}

constexpr int kRadius = 6;

// Sums 2·kRadius + 1 values around `middle` by a Gaussian of σ = 2 whose peak is 1.
template <class T> EVRT_FN float blur(const T* middle, int step) {
  constexpr float kTaps[] = {1, 0.8824969f, 0.6065307f, 0.3246525f, 0.1353353f, 0.0439369f, 0.0111090f};
  float total = middle[0];
  EVRT_UNROLL
  for (int k = 1; k <= kRadius; ++k) total += kTaps[k] * (middle[k * step] + middle[-k * step]);
  return total;
}

}  // namespace

int evrt_fill_chunk(void* queue, const void* events, int64_t t_frame, evrt_chunk chunk) {
  scatter_batches(queue, chunk.count, EVRT_LAMBDA(Batch batch) {
    EventBatch read;
    read.read(events, batch, t_frame);
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const int i = batch.first + j;
      const Vector shift = dither(i);
      plane(chunk, 0)[i] = read.x(j) + shift.x, plane(chunk, 1)[i] = read.y(j) + shift.y;
      plane(chunk, 2)[i] = read.t[j] * 1e-6f, plane(chunk, 3)[i] = read.polarity[j];
    }
  });
  return status();
}

int evrt_mark_hot_events(void* queue, const void* records, evrt_chunk chunk, int32_t* counts, uint8_t* hot) {
  const Event* events = (const Event*)records;
  clear(queue, counts, sizeof *counts * chunk.width * chunk.height);
  scatter(queue, chunk.count, EVRT_LAMBDA(int i) { atomic_add(counts + events[i].y * chunk.width + events[i].x, 1); });
  scatter(queue, chunk.count, EVRT_LAMBDA(int i) {
    const int x = events[i].x, y = events[i].y, own = counts[y * chunk.width + x];
    int around = -own;
    for (int row = greater(y - 1, 0); row <= lesser(y + 1, chunk.height - 1); ++row)
      for (int column = greater(x - 1, 0); column <= lesser(x + 1, chunk.width - 1); ++column)
        around += counts[row * chunk.width + column];
    hot[i] = own > 3 + around;
  });
  return status();
}

// The sum of w·(t − t')² over a cell's events follows from its sums of w, w·t' and w·t'². An event's own burst,
// which lines up under any motion, thereby counts for nothing.
int evrt_event_support(void* queue, evrt_chunk chunk, evrt_motion motion, evrt_focus focus, float* support) {
  const float cell = 0.75f * chunk.cell;
  clear(queue, focus.listed, sizeof *focus.listed);
  scatter_batches(queue, chunk.count, EVRT_LAMBDA(Batch batch) {
    float x[kBatch], y[kBatch], phase[kBatch], weight[kBatch];
    int32_t inside[kBatch], chosen[kBatch];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const int i = batch.first + j;
      const Carried place = carry(chunk, motion, i);
      const int column = nearest(place.x, chunk.cell, chunk.columns), row = nearest(place.y, chunk.cell, chunk.rows);
      inside[j] = (column >= focus.left) & (column < focus.right) & (row >= focus.top) & (row < focus.bottom);
      const float t = (seconds_of(chunk, i) - chunk.start) * (1 / chunk.seconds) - 0.5f;
      float early = -0.5f - t, late = 0.5f - t;
      while_visible(plane(chunk, 0)[i], place.vx * chunk.seconds, chunk.width, early, late);
      while_visible(plane(chunk, 1)[i], place.vy * chunk.seconds, chunk.height, early, late);
      const float seen = (late * late * late - early * early * early) * (1.f / 3), whole = t * t + 1.f / 12;
      x[j] = place.x, y[j] = place.y, phase[j] = t, weight[j] = seen > 0.3f * whole ? 1 / (kWeight * seen) : 0;
    }
    const int count = list_chosen(inside, batch.size, chosen);
    evrt_carried* list = focus.list + (count ? atomic_add(focus.listed, count) : 0);
    for (int k = 0; k < count; ++k) {
      const int j = chosen[k], i = batch.first + j;
      list[k] = {x[j], y[j], phase[j], weight[j], i, polarity_of(chunk, i)};
    }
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

int evrt_gather_gains(void* queue, evrt_chunk chunk, evrt_focus focus, const float* support, const float* baseline,
                      float floor, float prior, int32_t* totals, float* blurred, float* maps) {
  const int columns = chunk.columns + 2 * kRadius, rows = chunk.rows + 2 * kRadius, padded = columns * rows;
  clear(queue, totals, sizeof *totals * 2 * padded);
  scatter(queue, focus.listed, EVRT_LAMBDA(int i) {
    const evrt_carried place = focus.list[i];
    const float ours = support[place.event], theirs = baseline[place.event];
    if (ours < 0 || theirs < 0) return;
    // Three terms of the logarithm's series: the same on every device, and bounded, so no one event decides.
    const float z = (ours - theirs) / (ours + theirs + 2 * floor), gain = z * (2 + z * z * (2.f / 3 + 0.4f * z * z));
    const int cell = (nearest(place.y, chunk.cell, chunk.rows) + kRadius) * columns +
                     nearest(place.x, chunk.cell, chunk.columns) + kRadius;
    atomic_add(totals + cell, (int32_t)(kWeight * gain));
    atomic_add(totals + padded + cell, (int32_t)kWeight);
  });
  for_each(queue, 2 * (padded - kRadius), EVRT_LAMBDA(int i) { blurred[i + kRadius] = blur(totals + i + kRadius, 1); });
  const int cells = chunk.columns * chunk.rows;
  for_each_pixel(queue, chunk.columns, chunk.rows, EVRT_LAMBDA(int x, int y) {
    const int from = (y + kRadius) * columns + x + kRadius, to = y * chunk.columns + x;
    maps[to] = totals[from] * (1 / kWeight), maps[cells + to] = totals[padded + from] * (1 / kWeight);
    maps[2 * cells + to] = blur(blurred + from, columns) / (blur(blurred + padded + from, columns) + prior * kWeight);
  });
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
  for_each(queue, chunk.columns * chunk.rows, EVRT_LAMBDA(int i) { image[i] = totals[i] / kWeight; });
  return status();
}

int evrt_sample_map(void* queue, evrt_chunk chunk, evrt_motion motion, const uint8_t* map, uint8_t* values) {
  scatter_batches(queue, chunk.count, EVRT_LAMBDA(Batch batch) {
    int32_t cell[kBatch];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const Carried place = carry(chunk, motion, batch.first + j);
      cell[j] = nearest(place.y, chunk.cell, chunk.rows) * chunk.columns + nearest(place.x, chunk.cell, chunk.columns);
    }
    for (int j = 0; j < batch.size; ++j) values[batch.first + j] = map[cell[j]];
  });
  return status();
}
