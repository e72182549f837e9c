// Each object's own velocity, by contrast maximisation. All objects share one canvas and one pass.
#include "ops/contrast.hpp"
#include "ops/objects.hpp"

using namespace evrt;

constexpr int kFitSlots = 3;

int evrt_object_points(void* queue, EvrtStream stream, EvrtObjects objects, int32_t most, EvrtPoints set) {
  empty(queue, set);
  for (int k = 0; k < kFitSlots; ++k)
    scatter_slot(queue, stream, k, EVRT_LAMBDA(int polarity, Batch batch) {
      const EvrtSlot slot = stream.history->slots[k];
      if (slot.age > kFitSlots) return;
      const PointList points = slot_points(stream, k), taken(set);
      const uint32_t number = k * stream.capacity;
      const float per_event = kFitSlots / stream.history->slots[0].weight;
      const Tally::Object* tallies = tally_of(objects).objects;
      float x[kBatch], y[kBatch], lots[kBatch];
      int32_t cells[kBatch], owners[kBatch], list[kBatch];
      EVRT_LANES
      for (int j = 0; j < batch.size; ++j) {
        const Point point = points[batch.first + j];
        const Vector place = carried(stream, slot, point);
        const int column = (int)clamp(place.x / kCell, 0.f, stream.columns - 1.f);
        cells[j] = (int)clamp(place.y / kCell, 0.f, stream.rows - 1.f) * stream.columns + column;
        x[j] = place.x, y[j] = place.y, lots[j] = lot(number + point.tag) * per_event;
      }
      for (int j = 0; j < batch.size; ++j) {
        const int object = objects.instances[cells[j]];
        owners[j] = object * (lots[j] * tallies[object].events < most);
      }

      // A point is the object's if the object's motion brings it on to the object.
      const int candidates = list_chosen(owners, batch.size, list);
      float now_x[kBatch], now_y[kBatch], phase[kBatch];
      int32_t wanted[kBatch], chosen[kBatch], kept[kBatch];
      for (int n = 0; n < candidates; ++n) {
        const int j = list[n];
        const Point point = points[batch.first + j];
        const float *motion = objects.motions + 6 * owners[j], t = point.t - slot.age;
        now_x[n] = k ? point.x - motion[0] * t : x[j], now_y[n] = k ? point.y - motion[1] * t : y[j];
        phase[n] = k ? 1 : t + 1, wanted[n] = owners[j];
      }
      EVRT_LANES
      for (int n = 0; n < candidates; ++n)
        chosen[n] = read_mask(stream, objects, {now_x[n], now_y[n]}, phase[n]).object == wanted[n];
      const int count = list_chosen(chosen, candidates, kept);
      const int first = taken.extend(polarity, count_of(set, polarity), count);
      for (int n = 0; n < count; ++n) {
        const Point point = points[batch.first + list[kept[n]]];
        const Point own = {point.x, point.y, point.t - slot.age, wanted[kept[n]]};
        taken.set(first + n, dithered(own, number + point.tag, 1.f / stream.scale));
      }
    });
  return status();
}

int evrt_object_step(void* queue, EvrtObjects objects, EvrtPoints set, float cell) {
  scatter(queue, kObjects, EVRT_LAMBDA(int object) {
    const int64_t* sums = set.sums + object * kSums;
    if (sums[kSquaredTime] <= 0) return;
    const Curvature h = curvature(sums);
    const float variance = from_fixed(sums[kSquaredTime]) / from_fixed(sums[kPoints]);
    const float ridge = 0.05f * h.trace() + chance_pairs(sums) * variance / (cell * cell);
    const Vector step = h.solve({from_fixed(sums[kGradient]), from_fixed(sums[kGradient + 1])}, ridge);
    const float share = trusted(sqrtf(step.x * step.x + step.y * step.y), greater(sqrtf(variance), 0.5f), cell);
    objects.motions[6 * object] += share * step.x;
    objects.motions[6 * object + 1] += share * step.y;
  });
  return status();
}
