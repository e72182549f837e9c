// The ownership method's results: a label and a velocity for each event, the table of objects, and dense masks.
#include "ops/objects.hpp"

using namespace evrt;

int evrt_label_events(void* queue, EvrtStream stream, EvrtObjects objects, uint8_t* labels) {
  scatter(queue, &stream.frame->count, EVRT_LAMBDA(int i) {
    const EvrtPoint point = on_canvas(stream, i);
    const Reading reading = read_mask(stream, objects, carried(stream, stream.history->slots[0], point), point.t + 1);
    labels[i] = reading.object && !is_hot(stream, point) ? reading.object : 0;
    if (!labels[i]) return;
    const Event event = ((const Event*)stream.events)[i];
    Tally::Object& object = tally_of(objects).objects[reading.object];
    atomic_add(&object.events, 1);
    // The logistic function, with (1 + x/8)^8 for e^x: the CPU's and the GPU's expf round differently.
    float odds = 1 + lesser(reading.logit, 100.f) / 8;
    odds *= odds, odds *= odds, odds *= odds;
    atomic_add(&object.chance, to_fixed(odds / (1 + odds)));
    atomic_max(&object.left, -event.x), atomic_max(&object.top, -event.y);
    atomic_max(&object.right, event.x), atomic_max(&object.bottom, event.y);
  });
  return status();
}

int evrt_report(void* queue, EvrtStream stream, EvrtObjects objects, EvrtRow* rows, uint8_t* labels, float* vx,
                float* vy) {
  const float to_sensor = stream.scale * 1e6f / stream.window_us;
  once(queue, EVRT_LAMBDA() {
    Tally& tally = tally_of(objects);
    int count = 0;
    for (int k = 1; k <= tally.count; ++k) tally.objects[k].row = tally.objects[k].events ? ++count : 0;
    rows[0].id = count;
    for (int k = 1; k <= tally.count; ++k) {
      const Tally::Object& o = tally.objects[k];
      if (!o.row) continue;
      // The side of a border on which the field is higher owns it, and is in front.
      int occluder = 0, highest = 0;
      for (int other = 1; other <= tally.count; ++other)
        if (tally.objects[other].row && tally.contacts[other][k].rise > highest)
          highest = tally.contacts[other][k].rise, occluder = tally.objects[other].row;
      rows[o.row] = {0,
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
  scatter(queue, &stream.frame->count, EVRT_LAMBDA(int i) {
    const EvrtPoint point = on_canvas(stream, i);
    const float* motion = labels[i] ? objects.motions + 6 * labels[i] : stream.history->slots[0].motion;
    const Vector v = velocity(motion, point.x, point.y, stream.width, stream.height);
    vx[i] = v.x * to_sensor, vy[i] = v.y * to_sensor;
    labels[i] = (uint8_t)tally_of(objects).objects[labels[i]].row;
  });
  return status();
}

int evrt_dense_masks(void* queue, EvrtStream stream, EvrtObjects objects, int32_t width, int32_t height,
                     uint8_t* mask, float* ownership) {
  const float shrink = 1.f / stream.scale;
  for_each_pixel(queue, width, height, EVRT_LAMBDA(int column, int row) {
    const Vector place = {(column + 0.5f) * shrink - 0.5f, (row + 0.5f) * shrink - 0.5f};
    const int i = row * width + column;
    mask[i] = (uint8_t)tally_of(objects).objects[read_mask(stream, objects, place, 1).object].row;
    ownership[i] = 0;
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
