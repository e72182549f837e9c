// Work on DINO's patch features: the graph, its normalised cut, and label propagation.
#include "saliency/saliency.hpp"

using namespace evrt;

namespace {

// Unit vectors in 16 bits: a cosine is then an exact 32-bit sum, at twice the speed of floats.
constexpr float kUnit = 32000;
// The weight of a missing edge. Without it the graph can fall apart, and its cut is no longer unique.
constexpr float kWeakEdge = 1e-5f;

EVRT_FN float cosine(const int16_t* features, int a, int b, int depth) {
  return dot(features + (int64_t)a * depth, features + (int64_t)b * depth, depth) / (kUnit * kUnit);
}

// Sums term(0..count) in an order that is the same on every device and that the CPU can vectorise.
template <class F> EVRT_FN float total(int count, F term) {
  constexpr int kLanes = 32;
  float lanes[kLanes] = {}, sum = 0;
  int i = 0;
  for (; i + kLanes <= count; i += kLanes)
    for (int k = 0; k < kLanes; ++k) lanes[k] += term(i + k);
  for (; i < count; ++i) sum += term(i);
  for (int k = 0; k < kLanes; ++k) sum += lanes[k];
  return sum;
}

EVRT_FN float row_times(const uint8_t* edges, int row, int nodes, const float* vector) {
  const uint8_t* weights = edges + (int64_t)row * nodes;
  return total(nodes, [&](int j) { return (weights[j] + kWeakEdge) * vector[j]; });
}

// Makes basis vector `k` orthonormal to those before it. What they held of it goes to `row`, if given.
void orthonormalise(void* queue, evrt_krylov space, int nodes, int k, float* row) {
  float *vector = space.basis + k * nodes, *shares = space.scratch + nodes;
  // The second pass takes out the rounding of the first, which is all that is left once Lanczos converges.
  for (int pass = 0; pass < 2; ++pass) {
    scatter(queue, k, EVRT_LAMBDA(int j) {
      shares[j] = total(nodes, [&](int i) { return space.basis[j * nodes + i] * vector[i]; });
      if (row && pass == 0) row[j] = shares[j];
    });
    for_each(queue, nodes, EVRT_LAMBDA(int i) {
      float held = 0;
      for (int j = 0; j < k; ++j) held += shares[j] * space.basis[j * nodes + i];
      vector[i] -= held;
    });
  }
  once(queue, EVRT_LAMBDA() { shares[k] = sqrtf(total(nodes, [&](int i) { return vector[i] * vector[i]; })); });
  for_each(queue, nodes, EVRT_LAMBDA(int i) { vector[i] = shares[k] > 1e-6f ? vector[i] / shares[k] : 0; });
}

}  // namespace

int evrt_pack_features(void* queue, const float* features, int count, int slot, int16_t* store) {
  int16_t* target = store + (int64_t)slot * count;
  for_each(queue, count, EVRT_LAMBDA(int i) { target[i] = (int16_t)rintf(features[i] * kUnit); });
  return status();
}

int evrt_connect_patches(void* queue, const int16_t* image_keys, const int16_t* flow_keys, int nodes, int depth,
                         int fusion, float threshold, uint8_t* edges) {
  // Each node pairs with the half that follows it in a circle: every pair once, and equal work for each thread.
  const int partners = nodes / 2 + 1;
  for_each_task(queue, nodes * partners, EVRT_LAMBDA(int pair) {
    const int a = pair / partners, b = (a + pair % partners) % nodes;
    const float image = fusion == 0 ? 0 : cosine(image_keys, a, b, depth);
    const float flow = fusion == 1 ? 0 : cosine(flow_keys, a, b, depth);
    const float fused = fusion < 2    ? image + flow
                        : fusion == 2 ? (image + flow) / 2
                        : fusion == 3 ? greater(image, flow)
                                      : lesser(image, flow);
    edges[(int64_t)a * nodes + b] = edges[(int64_t)b * nodes + a] = fused > threshold;
  });
  return status();
}

int evrt_lanczos(void* queue, const uint8_t* edges, const float* active, int nodes, int steps, evrt_krylov space) {
  for_each_task(queue, nodes, EVRT_LAMBDA(int i) {
    const float root = sqrtf(row_times(edges, i, nodes, active));
    space.scale[i] = active[i] / root;
    space.basis[i] = active[i] * root;
    const uint32_t hash = (i + 1) * 2654435761u;  // A start that shares no symmetry with the patch grid.
    space.basis[nodes + i] = active[i] * ((hash ^ hash >> 15) * 2246822519u / 4294967296.f - 0.5f);
  });
  orthonormalise(queue, space, nodes, 0, nullptr);
  orthonormalise(queue, space, nodes, 1, nullptr);
  for (int k = 1; k <= steps; ++k) {
    float* vector = space.basis + k * nodes;
    for_each(queue, nodes, EVRT_LAMBDA(int i) { space.scratch[i] = space.scale[i] * vector[i]; });
    for_each_task(queue, nodes, EVRT_LAMBDA(int i) {
      vector[nodes + i] = space.scale[i] * row_times(edges, i, nodes, space.scratch);
    });
    orthonormalise(queue, space, nodes, k + 1, space.projected + k * (steps + 1));
  }
  return status();
}

int evrt_propagate_labels(void* queue, const int16_t* tokens, const float* labels, const int32_t* context,
                          int context_count, int target, int columns, int rows, int depth, float* result) {
  const int patches = columns * rows;
  for_each_task(queue, patches, EVRT_LAMBDA(int patch) {
    constexpr int kRadius = 5, kMatches = 8;
    constexpr float kTemperature = 0.1f;
    float likeness[kMatches], label[kMatches] = {};  // Best first.
    for (int k = 0; k < kMatches; ++k) likeness[k] = -1e3f;
    const int column = patch % columns, row = patch / columns;
    for (int frame = 0; frame < context_count; ++frame)
      for (int y = greater(row - kRadius, 0); y <= lesser(row + kRadius, rows - 1); ++y)
        for (int x = greater(column - kRadius, 0); x <= lesser(column + kRadius, columns - 1); ++x) {
          const int other = context[frame] * patches + y * columns + x;
          const float value = cosine(tokens, target * patches + patch, other, depth);
          int k = kMatches - 1;
          if (value <= likeness[k]) continue;
          for (; k > 0 && value > likeness[k - 1]; --k) likeness[k] = likeness[k - 1], label[k] = label[k - 1];
          likeness[k] = value, label[k] = labels[other];
        }
    float mass = 0, weighted = 0;
    for (int k = 0; k < kMatches; ++k) {
      const float weight = expf((likeness[k] - likeness[0]) / kTemperature);
      mass += weight, weighted += weight * label[k];
    }
    result[patch] = weighted / mass;
  });
  return status();
}
