// The ownership method's results: a label and a velocity for each event, the table of objects, and dense masks.
#include "ops/objects.hpp"

using namespace evrt;

int evrt_label_events(void* queue, EvrtStream stream, EvrtObjects objects, uint8_t* labels) {
  for_each(queue, kObjects, EVRT_LAMBDA(int k) { tally_of(objects).later[k] = tally_of(objects).objects[k]; });
  scatter_event_halves(queue, stream, EVRT_LAMBDA(int half, Batch batch, const EventBatch& events) {
    const EvrtSlot slot = stream.history->slots[0];
    float chances[kBatch];
    int32_t owners[kBatch], pixels[kBatch], list[kBatch];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const Point point = on_canvas(stream, events, j);
      const Reading reading = read_mask(stream, objects, carried(stream, slot, point), point.t + 1);
      owners[j] = reading.object, chances[j] = logistic(reading.logit), pixels[j] = pixel_of(stream, point);
    }
    drop_hot(stream, pixels, batch.size, owners);
    for (int j = 0; j < batch.size; ++j) labels[batch.first + j] = 0;
    for (int k = 0, count = list_chosen(owners, batch.size, list); k < count; ++k) {
      const int j = list[k];
      labels[batch.first + j] = (uint8_t)owners[j];
      Tally::Object& object = (half ? tally_of(objects).later : tally_of(objects).objects)[owners[j]];
      atomic_add(&object.events, 1), atomic_add(&object.chance, to_fixed(chances[j]));
      atomic_max(&object.left, -events.x(j)), atomic_max(&object.top, -events.y(j));
      atomic_max(&object.right, events.x(j)), atomic_max(&object.bottom, events.y(j));
    }
  });
  for_each(queue, kObjects, EVRT_LAMBDA(int k) {
    Tally::Object &all = tally_of(objects).objects[k], &later = tally_of(objects).later[k];
    all.events += later.events, all.chance += later.chance;
    all.left = greater(all.left, later.left), all.top = greater(all.top, later.top);
    all.right = greater(all.right, later.right), all.bottom = greater(all.bottom, later.bottom);
  });
  return status();
}

int evrt_report(void* queue, EvrtStream stream, EvrtObjects objects, EvrtRow* rows, uint8_t* labels, float* vx,
                float* vy) {
  const float to_sensor = stream.scale * 1e6f / stream.window_us;
  once(queue, EVRT_LAMBDA() {
    Tally& tally = tally_of(objects);
    int count = 0;
    for (int k = 1; k <= tally.count; ++k) {
      Tally::Object& o = tally.objects[k];
      o.row = o.whole == k && o.events && o.trust > 0 ? ++count : 0;
    }
    rows[0].id = count;
    for (int k = 1; k <= tally.count; ++k) {
      const Tally::Object& o = tally.objects[k];
      if (!o.row) continue;
      int occluder = 0;
      float highest = 0;
      for (int other = 1; other <= tally.count; ++other)
        if (tally.objects[other].row && tally.contacts[other][k].length && tally.contacts[other][k].front > highest)
          highest = tally.contacts[other][k].front, occluder = tally.objects[other].row;
      rows[o.row] = {(uint32_t)earlier_tally(objects).objects[o.parent].row,
                     -o.left,
                     -o.top,
                     o.right + o.left + 1,
                     o.bottom + o.top + 1,
                     objects.motions[6 * k] * to_sensor,
                     objects.motions[6 * k + 1] * to_sensor,
                     (uint32_t)o.events,
                     from_fixed(o.chance) / o.events,
                     (uint32_t)occluder};
    }
  });
  scatter_event_halves(queue, stream, EVRT_LAMBDA(int, Batch batch, const EventBatch& events) {
    const EvrtSlot slot = stream.history->slots[0];
    int32_t owners[kBatch], list[kBatch];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const Point point = on_canvas(stream, events, j);
      const Vector v = velocity(slot.motion, point.x, point.y, stream.width, stream.height);
      vx[batch.first + j] = v.x * to_sensor, vy[batch.first + j] = v.y * to_sensor;
      owners[j] = labels[batch.first + j];
    }
    for (int k = 0, count = list_chosen(owners, batch.size, list); k < count; ++k) {
      const int i = batch.first + list[k], object = tally_of(objects).objects[owners[list[k]]].whole;
      labels[i] = (uint8_t)tally_of(objects).objects[object].row;
      const Vector v = motion_of(objects, object);
      if (labels[i]) vx[i] = v.x * to_sensor, vy[i] = v.y * to_sensor;
    }
  });
  return status();
}

int evrt_dense_masks(void* queue, EvrtStream stream, EvrtObjects objects, int32_t width, int32_t height,
                     uint8_t* mask, float* ownership) {
  const float shrink = 1.f / stream.scale;
  for_each_pixel(queue, width, height, EVRT_LAMBDA(int column, int row) {
    const Vector place = {(column + 0.5f) * shrink - 0.5f, (row + 0.5f) * shrink - 0.5f};
    const int i = row * width + column;
    mask[i] = 0, ownership[i] = 0;
    if (!near_object(stream, objects, place)) return;
    mask[i] = (uint8_t)tally_of(objects).objects[read_mask(stream, objects, place, 1).object].row;
    if (!mask[i]) return;
    const float x = clamp((place.x - 1.5f) / kCell, 0.f, stream.columns - 1.001f);
    const float y = clamp((place.y - 1.5f) / kCell, 0.f, stream.rows - 1.001f), right = x - (int)x;
    const float* at = objects.output + (kField * stream.rows + (int)y) * stream.columns + (int)x;
    const float *under = at + stream.columns, upper = at[0] + right * (at[1] - at[0]);
    const float lower = under[0] + right * (under[1] - under[0]);
    ownership[i] = clamp(10 * (upper + (y - (int)y) * (lower - upper)), -10.f, 0.f);
  });
  return status();
}
