// Each object's own velocity, by contrast maximisation. All objects share one canvas and one pass.
#include "ops/contrast.hpp"
#include "ops/objects.hpp"

using namespace evrt;

constexpr int kFitSlots = 3;

int evrt_object_points(void* queue, EvrtStream stream, EvrtObjects objects, int32_t most, EvrtPoints set) {
  clear(queue, set.count, sizeof(int32_t));
  for (int k = 0; k < kFitSlots; ++k)
    scatter(queue, slot_count(stream, k), EVRT_LAMBDA(int i) {
      const EvrtSlot& slot = stream.history->slots[k];
      EvrtPoint point = slot_points(stream, k)[i];
      if (point.polarity < 0 || slot.age > kFitSlots) return;
      const Vector place = carried(stream, slot, point);
      const int column = clamp((int)place.x / kCell, 0, stream.columns - 1);
      const int object = objects.instances[clamp((int)place.y / kCell, 0, stream.rows - 1) * stream.columns + column];
      if (!object) return;
      const uint32_t number = k * stream.capacity + i;
      const float points = kFitSlots * tally_of(objects).objects[object].events / stream.history->slots[0].weight;
      if ((scramble(~number) & 0xffff) * points >= most * 65536.f) return;
      // The point is the object's if the object's motion brings it on to the object.
      point.t -= slot.age;
      const float* motion = objects.motions + 6 * object;
      const Vector now = {point.x - motion[0] * point.t, point.y - motion[1] * point.t};
      if ((k ? read_mask(stream, objects, now, 1) : read_mask(stream, objects, place, point.t + 1)).object != object)
        return;
      point.group = (int16_t)object;
      dither(point, number, 1.f / stream.scale);
      set.points[atomic_add(set.count, 1)] = point;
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
    const float share = trusted(sqrtf(step.x * step.x + step.y * step.y), sqrtf(variance), cell);
    objects.motions[6 * object] += share * step.x;
    objects.motions[6 * object + 1] += share * step.y;
  });
  return status();
}
