// The network's input.
//
// Events are carried along the background's path to the end of the newest window and counted in a voxel grid at
// half resolution, for each polarity, in five slices: the start and the end of the newest window, the window
// before, the two before that, and the four before those. Background lies in the same place in every slice and a
// moving object does not. Each slice is also compared with all newer ones, by Lucas-Kanade.
//
// Channels of a cell:  0-31 eight images of counts, each as its 2 x 2 entries in the cell
//                     32-39 the shift (x, y) that remains, for each of four comparisons
//                     40-42 how well the last three comparisons agree without a shift
//                     43-44 the direction of edges   45-46 the background's velocity   47 sensor, or padding
#include "ops/contrast.hpp"
#include "ops/stream.hpp"

using namespace evrt;

namespace {

constexpr float kEvent = 256;  // One event, in the voxel grid.
enum Product { kXX, kXY, kYY, kXT, kYT, kBoth, kEither, kProducts };

// How long slots [first, end) were live, and their mean time.
struct Exposure {
  float length, middle;
};

EVRT_FN Exposure exposure(const EvrtHistory& history, int first, int end) {
  float length = 1e-3f, moment = 0;
  for (int k = first; k < end; ++k) {
    const EvrtSlot& slot = history.slots[k];
    if (slot.count) length += slot.cover, moment += slot.cover * (slot.middle - slot.age);
  }
  return {length, moment / length};
}

// Counts span orders of magnitude between sensors and scenes.
EVRT_FN float compress(float count) { return 2 * sqrtf(sqrtf(count + 0.0625f)) - 1; }
EVRT_FN float squash(float v, float length) { return v / sqrtf(1 + length); }

// Half-resolution images have 2 x 2 entries a cell. They, and images of cells, have a border of one cell.
struct Layout {
  int stride, cells, image;

  explicit Layout(const EvrtStream& stream)
      : stride(stream.columns + 2), cells(stride * (stream.rows + 2)), image(4 * cells) {}

  // Entry (x, y) of a half-resolution image, counted from the border.
  EVRT_FN int entry(int x, int y) const { return y * 2 * stride + x; }
  EVRT_FN int corner(int x, int y) const { return entry(2 * x + 2, 2 * y + 2); }
  EVRT_FN int cell(int x, int y) const { return (y + 1) * stride + x + 1; }
};

// What a comparison needs to know about its two sides.
struct Sides {
  float newer, older;  // Factors from counts to counts a window.
  float lag;           // The usual time between them, over the actual one.
};

// Adds a slot's points to a slice, bilinearly. The newest slot is shared between two slices, by time.
template <int kSlice>
void count_points(void* queue, EvrtStream stream, Layout layout, int k, int32_t* counts) {
  scatter_slot(queue, stream, k, EVRT_LAMBDA(int polarity, Batch batch) {
    const EvrtSlot slot = stream.history->slots[k];
    const PointList points = slot_points(stream, k);
    const float whole = lesser(slot.weight, 64.f) * kEvent / stream.scale;
    int32_t corners[kBatch], shares[2][kBatch][2];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const Point point = points[batch.first + j];
      const Vector place = carried(stream, slot, point);
      const float across = place.x * 0.5f + 1.75f, down = place.y * 0.5f + 1.75f;
      const bool seen = (across >= 1) & (down >= 1) & (across < 2 * stream.columns + 2) & (down < 2 * stream.rows + 2);
      const float x = seen ? across : 0, y = seen ? down : 0, weight = seen ? whole : 0;
      const float right = x - (int)x, below = y - (int)y, part = kSlice == 0 ? -point.t : kSlice == 1 ? 1 + point.t : 1;
      corners[j] = (2 * kSlice + polarity) * layout.image + layout.entry((int)x, (int)y);
      EVRT_UNROLL
      for (int tap = 0; tap < 4; ++tap) {
        const float share = (tap % 2 ? right : 1 - right) * (tap / 2 ? below : 1 - below) * weight;
        shares[tap / 2][j][tap % 2] = (int32_t)(share * part + 0.5f);
      }
    }
    for (int j = 0; j < batch.size; ++j)
      for (int row = 0; row < 2; ++row) atomic_add_row<2>(counts + corners[j] + layout.entry(0, row), shares[row][j]);
  });
}

template <int kSlice> void count_slice(void* queue, EvrtStream stream, Layout layout, int32_t* counts) {
  constexpr int kFirst[] = {0, 0, 1, 2, 4}, kEnd[] = {1, 1, 2, 4, 8};
  clear_halves(queue, counts + 2 * kSlice * layout.image, 2 * layout.image * sizeof(int32_t));
  for (int k = kFirst[kSlice]; k < kEnd[kSlice]; ++k) count_points<kSlice>(queue, stream, layout, k, counts);
}

// Sums the Lucas-Kanade products of one polarity over each cell. Their border is never written.
template <bool kFirst>
void add_products(void* queue, EvrtStream stream, Layout layout, const float* mean, const float* change,
                  float* products) {
  for_each_pixel(queue, stream.columns, stream.rows, EVRT_LAMBDA(int x, int y) {
    const int cell = layout.cell(x, y), corner = layout.corner(x, y);
    const auto at = [=](const float* image, int dx, int dy) { return image[corner + layout.entry(dx, dy)]; };
    float sums[kProducts] = {};
    EVRT_UNROLL
    for (int k = 0; k < 4; ++k) {
      const int i = k % 2, j = k / 2;
      const float falling = at(mean, i + 1, j + 1) - at(mean, i - 1, j - 1);
      const float rising = at(mean, i + 1, j - 1) - at(mean, i - 1, j + 1);
      const float gx = (falling + rising + 2 * (at(mean, i + 1, j) - at(mean, i - 1, j))) * 0.125f;
      const float gy = (falling - rising + 2 * (at(mean, i, j + 1) - at(mean, i, j - 1))) * 0.125f;
      const float level = at(mean, i, j), gt = at(change, i, j);
      sums[kXX] += gx * gx, sums[kXY] += gx * gy, sums[kYY] += gy * gy;
      sums[kXT] += gx * gt, sums[kYT] += gy * gt;
      sums[kBoth] += level * level - 0.25f * gt * gt, sums[kEither] += level * level + 0.25f * gt * gt;
    }
    EVRT_UNROLL
    for (int k = 0; k < kProducts; ++k)
      products[k * layout.cells + cell] = kFirst ? sums[k] : products[k * layout.cells + cell] + sums[k];
  });
}

// Pools the products over 3 x 3 cells and solves for the shift.
template <int kComparison>
void solve_shifts(void* queue, EvrtStream stream, Layout layout, const float* products, const Sides* sides,
                  float* features) {
  const int plane = stream.columns * stream.rows;
  for_each_pixel(queue, stream.columns, stream.rows, EVRT_LAMBDA(int x, int y) {
    float p[kProducts];
    EVRT_UNROLL
    for (int k = 0; k < kProducts; ++k) {
      const float* at = products + k * layout.cells + layout.cell(x, y);
      const int s = layout.stride;
      p[k] = at[-s - 1] + at[-s + 1] + at[s - 1] + at[s + 1] + 2 * (at[-s] + at[-1] + at[1] + at[s]) + 4 * at[0];
    }
    const Curvature h = {p[kXX], p[kXY], p[kYY]};
    const float noise = 2.f / (1 << kComparison), lag = sides->lag;
    const Vector shift = h.solve({-p[kXT] * lag, -p[kYT] * lag}, 0.15f * h.trace() + 0.25f * noise);
    const float length = 0.25f * (shift.x * shift.x + shift.y * shift.y);
    float* out = features + y * stream.columns + x;
    out[(32 + 2 * kComparison) * plane] = squash(shift.x, length);
    out[(33 + 2 * kComparison) * plane] = squash(shift.y, length);
    if (kComparison > 0) out[(39 + kComparison) * plane] = 2 * (2 * p[kBoth] - p[kEither]) / (p[kEither] + 4 * noise);
    if (kComparison == 2) {
      out[43 * plane] = (h.xx - h.yy) / (h.trace() + noise);
      out[44 * plane] = 2 * h.xy / (h.trace() + noise);
    }
  });
}

template <int kComparison>
void compare(void* queue, EvrtStream stream, Layout layout, const int32_t* counts, const Sides* sides, float* work,
             float* features) {
  float *mean = work, *change = mean + layout.image, *products = change + layout.image;
  for (int polarity = 0; polarity < 2; ++polarity) {
    const int32_t* slices = counts + polarity * layout.image;
    for_each_pixel(queue, 4 * layout.stride, stream.rows + 2, EVRT_LAMBDA(int x, int y) {
      const int i = layout.entry(x, 2 * y);
      int32_t newer = 0;
      constexpr int kFirst = kComparison ? 0 : 1, kLast = kComparison ? kComparison : 1;
      EVRT_UNROLL
      for (int k = kFirst; k <= kLast; ++k) newer += slices[2 * k * layout.image + i];
      const float a = newer * sides[kComparison].newer;
      const float b = slices[2 * (kComparison ? kComparison + 1 : 0) * layout.image + i] * sides[kComparison].older;
      mean[i] = 0.5f * (a + b), change[i] = a - b;
    });
    (polarity ? add_products<false> : add_products<true>)(queue, stream, layout, mean, change, products);
  }
  solve_shifts<kComparison>(queue, stream, layout, products, sides + kComparison, features);
}

}  // namespace

int evrt_motion_features(void* queue, EvrtStream stream, int32_t* counts, float* work, float* features) {
  const Layout layout(stream);
  const int plane = stream.columns * stream.rows;
  Sides* sides = (Sides*)(work + 2 * layout.image + kProducts * layout.cells);
  once(queue, EVRT_LAMBDA() {
    const EvrtHistory& history = *stream.history;
    const float halves = 2 / (kEvent * greater(history.slots[0].cover, 0.25f));
    sides[0] = {halves, halves, history.slots[0].cover > 0.75f ? 1.f : 0.f};
    for (int k = 1, n = 1; k < 4; ++k, n *= 2) {
      const Exposure newer = exposure(history, 0, n), older = exposure(history, n, 2 * n);
      sides[k] = {1 / (kEvent * greater(newer.length, 0.25f)), 1 / (kEvent * greater(older.length, 0.25f)),
                  older.length > 0.1f ? n / greater(newer.middle - older.middle, 0.5f * n) : 0};
    }
  });
  count_slice<0>(queue, stream, layout, counts);
  count_slice<1>(queue, stream, layout, counts);
  count_slice<2>(queue, stream, layout, counts);
  count_slice<3>(queue, stream, layout, counts);
  count_slice<4>(queue, stream, layout, counts);

  for (int image = 0; image < 8; ++image) {
    // Images 0-5 are the first three slices by polarity, and 6 and 7 the two oldest with polarities joined.
    const int slice = image < 6 ? image / 2 : image - 3;
    const int32_t* first = counts + (image < 6 ? image : 2 * slice) * layout.image;
    const int32_t* second = image < 6 ? first : first + layout.image;
    for_each_pixel(queue, stream.columns, 2 * stream.rows, EVRT_LAMBDA(int x, int y) {
      const float scale = 0.5f * sides[greater(slice - 1, 0)].older;
      const int entry = layout.entry(2 * x + 2, y + 2);
      float* out = features + (4 * image + y % 2 * 2) * plane + y / 2 * stream.columns + x;
      out[0] = compress((first[entry] + second[entry]) * scale);
      out[plane] = compress((first[entry + 1] + second[entry + 1]) * scale);
    });
  }
  compare<0>(queue, stream, layout, counts, sides, work, features);
  compare<1>(queue, stream, layout, counts, sides, work, features);
  compare<2>(queue, stream, layout, counts, sides, work, features);
  compare<3>(queue, stream, layout, counts, sides, work, features);
  for_each_pixel(queue, stream.columns, stream.rows, EVRT_LAMBDA(int x, int y) {
    const float px = kCell * x + 1.5f, py = kCell * y + 1.5f;
    const float inside = (px < stream.width) & (py < stream.height), shown = inside * stream.compensate;
    const Vector v = velocity(stream.history->slots[0].motion, px, py, stream.width, stream.height);
    const float speed = sqrtf(v.x * v.x + v.y * v.y);
    float* out = features + y * stream.columns + x;
    out[45 * plane] = shown * 0.5f * squash(2 * v.x, 4 * speed);
    out[46 * plane] = shown * 0.5f * squash(2 * v.y, 4 * speed);
    out[47 * plane] = inside / sqrtf(stream.frame->elapsed);
  });
  return status();
}

int evrt_surface_features(void* queue, EvrtStream stream, int32_t* latest, int32_t channels, float* features) {
  // `latest` holds each pixel's last event as microseconds after the time three windows back, or 0.
  const int width = kCell * stream.columns, pixels = width * kCell * stream.rows, reach = 3 * stream.window_us;
  for_each(queue, pixels, EVRT_LAMBDA(int i) {
    latest[i] = greater(latest[i] - (int)lesser(stream.frame->elapsed, 3.f) * stream.window_us, 0);
  });
  scatter(queue, &stream.frame->count, EVRT_LAMBDA(int i) {
    const Event event = ((const Event*)stream.events)[i];
    atomic_max(latest + event.y / stream.scale * width + event.x / stream.scale,
               (int32_t)(event.t - stream.frame->t_start) + 2 * stream.window_us);
  });
  for (int channel = 0; channel < channels; ++channel) {
    const int length = channel ? reach : stream.window_us;
    for_each(queue, pixels, EVRT_LAMBDA(int i) {
      features[channel * pixels + i] = (float)greater(latest[i] - (reach - length), 0) / length;
    });
  }
  return status();
}
