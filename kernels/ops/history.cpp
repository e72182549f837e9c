// The last eight windows, as a bounded sample of their events, and the background's path through them.
#include "ops/contrast.hpp"
#include "ops/stream.hpp"

using namespace evrt;

namespace {

// Windows. Beyond this age the background's path is too uncertain to line events up.
constexpr float kOldest = 14;
// The fit looks back far enough for the background to travel this many px, and no further, as its speed changes.
constexpr float kFitTravel = 10;

// Follows a motion for `time`, to second order, and then applies `after`. Maps are laid out like motions.
EVRT_FN void follow(const float* motion, float time, int width, int height, const float* after, float* map) {
  const Vector origin = velocity(motion, 0, 0, width, height);
  const float field[6] = {origin.x, origin.y, motion[2], motion[3], motion[4], motion[5]};
  const int columns[3][2] = {{0, 1}, {2, 4}, {3, 5}};
  for (int c = 0; c < 3; ++c) {
    const int i = columns[c][0], j = columns[c][1];
    const float half = 0.5f * time;
    const float x = (c == 1) + time * (field[i] + half * (field[2] * field[i] + field[3] * field[j]));
    const float y = (c == 2) + time * (field[j] + half * (field[4] * field[i] + field[5] * field[j]));
    map[i] = (c ? 0 : after[0]) + after[2] * x + after[3] * y;
    map[j] = (c ? 0 : after[1]) + after[4] * x + after[5] * y;
  }
}

}  // namespace

int evrt_remember(void* queue, EvrtStream stream) {
  once(queue, EVRT_LAMBDA() {
    EvrtHistory& history = *stream.history;
    const EvrtFrame frame = *stream.frame;
    history.newest = (history.newest + kSlots - 1) % kSlots;
    for (int k = kSlots - 1; k > 0; --k) {
      EvrtSlot& slot = history.slots[k] = history.slots[k - 1];
      slot.age += frame.elapsed;
      if (slot.age > kOldest) slot.count = slot.kept[0] = slot.kept[1] = 0;
    }
    EvrtSlot& slot = history.slots[0];
    const auto time_of = [&](int i) {
      EventBatch event;
      event.read(stream.events, {i, 1}, frame.t_start);
      return on_canvas(stream, event, 0).t;
    };
    const float first = time_of(0), last = time_of(frame.count - 1);
    slot.count = lesser(frame.count, stream.capacity);
    slot.weight = (float)frame.count / slot.count;
    slot.age = slot.kept[0] = slot.kept[1] = 0;
    history.halves[0] = frame.count / 2, history.halves[1] = frame.count - history.halves[0];
    slot.cover = last - first;
    slot.middle = 0.5f * (first + last);
    const float* m = slot.motion;
    const float turning = (fabsf(m[2]) + fabsf(m[3]) + fabsf(m[4]) + fabsf(m[5])) * stream.width / 8;
    history.span = clamp(kFitTravel / (sqrtf(m[0] * m[0] + m[1] * m[1]) + turning + 1e-3f), 2.f, 6.f);
  });
  for_each(queue, (stream.width + 2) * (stream.height + 2),
           EVRT_LAMBDA(int i) { stream.activity[i] = lesser(stream.activity[i], 1 << 24) * 7 >> 3; });
  scatter_events(queue, stream, EVRT_LAMBDA(Batch batch, const EventBatch& events) {
    int32_t pixels[kBatch];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) pixels[j] = pixel_of(stream, on_canvas(stream, events, j));
    for (int j = 0; j < batch.size; ++j) atomic_add(stream.activity + pixels[j], kActivity);
  });
  scatter_batches(queue, &stream.history->slots[0].count, EVRT_LAMBDA(Batch batch) {
    const EvrtFrame frame = *stream.frame;
    const float step = stream.history->slots[0].weight;
    int32_t numbers[kBatch], pixels[kBatch], cool[kBatch], chosen[kBatch];
    EventBatch events;
    PointBatch points;
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) numbers[j] = lesser((int)((batch.first + j) * step), frame.count - 1);
    for (int j = 0; j < batch.size; ++j) events.set(j, ((const Event*)stream.events)[numbers[j]], frame.t_start);
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const Point point = on_canvas(stream, events, j);
      points.set(j, {point.x, point.y, point.t, batch.first + j});
      pixels[j] = pixel_of(stream, point), cool[j] = 1;
    }
    drop_hot(stream, pixels, batch.size, cool);
    for (int polarity = 0; polarity < 2; ++polarity) {
      for (int j = 0; j < batch.size; ++j) chosen[j] = cool[j] & (events.polarity[j] == polarity);
      points.append(chosen, batch.size, slot_points(stream, 0), polarity, stream.history->slots[0].kept + polarity);
    }
  });
  return status();
}

// Thinning busy tiles keeps an object that makes most of the events from making most of the contrast.
int evrt_background_points(void* queue, EvrtStream stream, int32_t newest_only, int32_t most, EvrtPoints set) {
  const int slots = newest_only ? 1 : kSlots;
  // A window with few events, as around a hole in the stream, does not count towards the span.
  const auto wanted = EVRT_LAMBDA(int slot) {
    float before = 0;
    for (int k = 0; k < slot; ++k) before += stream.history->slots[k].cover;
    return before < stream.history->span - 0.5f;
  };
  int32_t* counts = (int32_t*)set.work;
  once(queue, EVRT_LAMBDA() {
    for (int k = 0; k < 2 * slots; ++k) counts[k] = wanted(k / 2) ? stream.history->slots[k / 2].kept[k % 2] : 0;
  });
  const auto scatter_wanted = [&](int slot, auto body) {
    scatter_ends(queue, counts + 2 * slot, counts + 2 * slot + 1, stream.capacity, body);
  };
  clear_sums(queue, set);
  for (int slot = 0; slot < slots; ++slot)
    scatter_wanted(slot, EVRT_LAMBDA(int polarity, Batch batch) {
      const PointList points = slot_points(stream, slot);
      int32_t tiles[kBatch];
      EVRT_LANES
      for (int j = 0; j < batch.size; ++j)
        tiles[j] = tile_of(set, points.x[batch.first + j], points.y[batch.first + j]);
      for (int j = 0; j < batch.size; ++j) atomic_add((int32_t*)sums_of(set, polarity) + tiles[j], 1);
    });
  int32_t* tile_points = (int32_t*)set.sums;
  for_each(queue, set.groups, EVRT_LAMBDA(int i) { tile_points[i] += ((const int32_t*)sums_of(set, 1))[i]; });
  empty(queue, set);
  for (int slot = 0; slot < slots; ++slot)
    scatter_wanted(slot, EVRT_LAMBDA(int polarity, Batch batch) {
      const PointList points = slot_points(stream, slot);
      const float age = stream.history->slots[slot].age;
      PointBatch taken;
      int32_t chosen[kBatch];
      EVRT_LANES
      for (int j = 0; j < batch.size; ++j) {
        const Point point = points[batch.first + j];
        const int number = slot * stream.capacity + point.tag, tile = tile_of(set, point.x, point.y);
        const int moving = stream.moving[(int)point.y / kCell * stream.columns + (int)point.x / kCell] & ~newest_only;
        chosen[j] = !moving & (lot(number) * tile_points[tile] < most);
        taken.set(j, dithered({point.x, point.y, point.t - age, tile}, number, 1.f / stream.scale));
      }
      taken.append(chosen, batch.size, PointList(set), polarity, count_of(set, polarity));
    });
  return status();
}

int evrt_stabilize(void* queue, EvrtStream stream, const float* motion) {
  once(queue, EVRT_LAMBDA() {
    EvrtSlot* slots = stream.history->slots;
    // The fit describes the middle of its span. Older slots keep the fit that was centred on them.
    for (int k = 0; k < kSlots && 2 * k < stream.history->span + 0.5f; ++k)
      for (int i = 0; i < 6; ++i) slots[k].motion[i] = motion[i];
    for (int i = 0; i < 6; ++i) slots[0].to_now[i] = i == 2 || i == 5;
    for (int k = 1; k < kSlots; ++k)
      follow(slots[k - 1].motion, lesser(slots[k].age - slots[k - 1].age, kOldest), stream.width, stream.height,
             slots[k - 1].to_now, slots[k].to_now);
  });
  return status();
}

int evrt_event_places(void* queue, EvrtStream stream, float* places) {
  scatter_events(queue, stream, EVRT_LAMBDA(Batch batch, const EventBatch& events) {
    const EvrtSlot slot = stream.history->slots[0];
    float* out = places + 3 * (size_t)batch.first;
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const Point point = on_canvas(stream, events, j);
      const Vector place = carried(stream, slot, point);
      out[3 * j] = place.x, out[3 * j + 1] = place.y, out[3 * j + 2] = point.t + 1;
    }
  });
  return status();
}
