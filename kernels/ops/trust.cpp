// Whether an object moves on its own, judged over its life.
//
// The network judges by looks as well as by motion, so CMax checks it: an object's own velocity must make its events
// sharper than the background's does, and should not be one that a near, still thing would have. The weights
// trade event IoU against false share; docs/model.md says on what.
#include "ops/contrast.hpp"
#include "ops/pieces.hpp"

using namespace evrt;

namespace {

// Evidence adds up over about a third of a second, so that an object lasts while it slows or turns.
constexpr float kKeptTrust = 0.97f, kFirstTrust = -1.1f, kLeastTrust = -8;
// The relief that a scene is thought to have at first, and that at which parallax is half as likely as it can be.
constexpr float kFirstRelief = 0.05f, kDeepRelief = 0.04f;

// From 0 to 1: the share of its contrast that an object would lose by moving with the background.
EVRT_FN float sharpening(const int64_t* sums, Vector own) {
  const Curvature h = curvature(sums);
  const float loss = h.xx * own.x * own.x + 2 * h.xy * own.x * own.y + h.yy * own.y * own.y;
  return loss / (loss + 0.2f * (greater(from_fixed(sums[kContrast]), 0.f) + 10));
}

// From 0 to 1. Parallax moves a near thing along the background's path, faster by up to about as much again.
EVRT_FN float beyond_parallax(Vector own, Vector under) {
  if (under.x == 0 && under.y == 0) under.x = 1e-3f;  // A still background has no path, so any will do.
  const float speed = distance(under, {0, 0}) + 1e-9f;
  const float ahead = (own.x * under.x + own.y * under.y) / speed;
  const float along =
      ahead > 0 ? greater(ahead - 0.5f * speed, 0.f) / (0.9f * speed + 0.1f) : ahead / (0.4f * speed + 0.1f);
  const float across = (own.x * under.y - own.y * under.x) / speed / (0.35f * speed + 0.1f);
  const float squared = along * along + across * across;
  return squared / (squared + 2);
}

// From 0 to 1: how much more its velocity differs from the background's than the two fits err.
EVRT_FN float beyond_error(Vector own, Vector under) {
  const float ratio = distance(own, {0, 0}) / (0.1f * distance(under, {0, 0}) + 0.1f);
  return ratio * ratio / (ratio * ratio + 1);
}

// Whether an object is a few pixels with no trail: a clump of hot ones that fire too seldom for `drop_hot`.
EVRT_FN bool is_speck(const EvrtStream& stream, const Tally::Object& object) {
  constexpr int kSide = 4;
  if (!object.events || object.right + object.left >= kSide || object.bottom + object.top >= kSide) return false;
  const float x = (object.right - object.left) / 2 / stream.scale, y = (object.bottom - object.top) / 2 / stream.scale;
  const int pixel = pixel_of(stream, {x, y, 0, 0});
  return is_island(stream, pixel, (stream.activity[pixel] + neighbours_activity(stream, pixel)) / 4);
}

// Parallax shows in the background too, as speeds along its path that one fitted motion leaves over. Their mean share
// of the background's speed, less that of the speeds across the path, which are only noise, is the scene's relief.
void measure_relief(void* queue, EvrtStream stream, EvrtObjects objects) {
  constexpr int kSamples = 256;
  const Cells cells(stream, objects);
  scatter(queue, kSamples, EVRT_LAMBDA(int sample) {
    EventBatch event;
    event.read(stream.events, {(int)((int64_t)sample * stream.frame->count / kSamples), 1}, stream.frame->t_start);
    const Point point = on_canvas(stream, event, 0);
    const int cell = (int)point.y / kCell * stream.columns + (int)point.x / kCell;
    if (objects.instances[cell]) return;
    const Vector under = velocity(stream.history->slots[0].motion, point.x, point.y, stream.width, stream.height);
    const Vector own = against_background(stream, cells.velocity(cell), under);
    const float speed = distance(under, {0, 0}) + 1e-3f;
    const float along = fabsf(own.x * under.x + own.y * under.y), across = fabsf(own.x * under.y - own.y * under.x);
    const float whole = speed * (speed + 0.2f);
    atomic_add(&tally_of(objects).relief_sum, to_fixed(lesser(along / whole, 1.f) - lesser(across / whole, 1.f)));
    atomic_add(&tally_of(objects).relief_samples, 1);
  });
  once(queue, EVRT_LAMBDA() {
    Tally &tally = tally_of(objects), &earlier = earlier_tally(objects);
    const float before = earlier.relief_samples ? earlier.relief : kFirstRelief, weight = 2 * kSamples;
    tally.relief = greater(from_fixed(tally.relief_sum) + weight * before, 0.f) / (tally.relief_samples + weight);
  });
}

// Below 1, two pieces that touch are one object.
EVRT_FN float unlikeness(const EvrtStream& stream, const EvrtObjects& objects, const int64_t* sums, int smaller,
                         int larger) {
  const Tally::Object &small = tally_of(objects).objects[smaller], &large = tally_of(objects).objects[larger];
  const Tally::Contact& contact = tally_of(objects).contacts[smaller][larger];
  const Vector a = motion_of(objects, smaller), b = motion_of(objects, larger), under = background_under(stream, large);
  const Vector gap = {a.x - b.x, a.y - b.y};
  const float measured = lesser(distance(a, b) / (1 + 0.5f * (distance(a, under) + distance(b, under))), 1.f);
  const float sure = lesser(sharpening(sums + smaller * kSums, gap), sharpening(sums + larger * kSums, gap));
  const Vector v = mean_velocity(large);
  const float seen = distance(mean_velocity(small), v) / (0.5f + 0.5f * distance(v, {0, 0}));
  const float border = contact.meet / (256.f * contact.length);
  const float signs = 5 * measured * sure + 0.3f * lesser(seen, 1.f) + 0.6f * border;
  return signs * (were_two(small, large) ? 4 : 1) / (1 + 10.f / (float)small.cells);
}

}  // namespace

int evrt_judge_objects(void* queue, EvrtStream stream, EvrtObjects objects, EvrtPoints set) {
  once(queue, EVRT_LAMBDA() {
    join_alike(tally_of(objects),
               [&](int small, int large) { return unlikeness(stream, objects, set.sums, small, large); });
  });
  renumber_cells(queue, stream, objects);
  measure_relief(queue, stream, objects);
  scatter(queue, kObjects, EVRT_LAMBDA(int k) {
    Tally &tally = tally_of(objects), &earlier = earlier_tally(objects);
    Tally::Object& object = tally.objects[k];
    if (!k || object.whole != k) return;
    const int64_t* sums = set.sums + k * kSums;
    const Vector under = background_under(stream, object);
    const Vector own = {objects.motions[6 * k] - under.x, objects.motions[6 * k + 1] - under.y};
    const float chance = object.events ? from_fixed(object.chance) / object.events : 0.5f;
    const float deep = tally.relief * tally.relief / (tally.relief * tally.relief + kDeepRelief * kDeepRelief);
    const float doubt = (1 - beyond_parallax(own, under)) * (1 + 4.5f * deep) +
                        2.5f * (1 - beyond_error(own, under));
    const float evidence = 7 * (chance - 0.75f) + 2.2f * sharpening(sums, own) - doubt + 1.65f;
    const float before = kKeptTrust * greater(earlier.objects[object.parent].trust, kLeastTrust);
    object.trust = object.parent ? before + 2 * evidence : kFirstTrust + evidence;
    if (is_speck(stream, object)) object.trust = lesser(object.trust, kFirstTrust);
    if (object.trust > 0) atomic_add(&tally.trusted_cells, (int32_t)object.cells);
  });
  // If objects seem to fill much of the image, the fit may have taken one for the background. It then sees all.
  const int cells = stream.columns * stream.rows;
  for_each(queue, cells, EVRT_LAMBDA(int i) {
    const Tally& tally = tally_of(objects);
    stream.moving[i] = (tally.objects[objects.instances[i]].trust > 0) & (tally.trusted_cells < 0.3f * cells);
  });
  return status();
}
