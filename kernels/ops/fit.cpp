// Fitting one motion to a set of points: a search, Newton steps, and the choice between two results.
#include "ops/contrast.hpp"

using namespace evrt;

namespace {

// A tile in which this many pairs of points meet, beyond chance, has half a vote.
constexpr float kHalfVotePairs = 12;
// A tile that asks to move its points by this share of a cell has half its vote.
constexpr float kHalfVoteShift = 0.12f;
// Votes that hold zoom and roll, and the rarer shears, at zero where the scene says little about them.
constexpr float kTurnPrior = 0.2f, kShearPrior = 1.5f;
// With fewer sure votes than this, a motion is what noise happens to agree on.
constexpr float kLeastSupport = 0.6f;
constexpr float kFine = 4096;  // Votes are summed this much finer than other fixed-point numbers.

enum Total { kNormal = 0, kRight = 21, kMoments = 27, kTotals = 33 };

// Adds one tile to the normal equations of a motion whose last four numbers are scaled by `radius`.
EVRT_FN void add_tile(const EvrtPoints& set, int tile, float cell, float radius, int64_t* totals) {
  const int64_t* sums = set.sums + tile * kSums;
  if (sums[kSquaredTime] <= 0) return;
  const Curvature h = curvature(sums);
  const float pair = from_fixed(sums[kSquaredTime]) / from_fixed(sums[kPoints]) / (cell * cell);
  const float chance = pair * (kHalfVotePairs + 0.4f * chance_pairs(sums));
  float g[6];
  for (int k = 0; k < 6; ++k) g[k] = from_fixed(sums[kGradient + k]) / (k < 2 ? 1 : radius);
  const Vector own = h.solve({g[0], g[1]}, 0.1f * h.trace() + 0.25f * chance);
  const float shift = (own.x * own.x + own.y * own.y) * pair / (kHalfVoteShift * kHalfVoteShift);
  const float weight = 1 / ((h.trace() + chance) * (1 + shift));

  const int left = tile % tile_columns(set) * set.tile, top = tile / tile_columns(set) * set.tile;
  const float x = 0.5f * (left + lesser(left + set.tile, set.width) - set.width);
  const float y = 0.5f * (top + lesser(top + set.tile, set.height) - set.height);
  const float u = x / radius, v = y / radius, jx[6] = {1, 0, u, v, 0, 0}, jy[6] = {0, 1, 0, 0, u, v};
  for (int a = 0, k = kNormal; a < 6; ++a) {
    const float hx = h.xx * jx[a] + h.xy * jy[a], hy = h.xy * jx[a] + h.yy * jy[a];
    for (int b = 0; b <= a; ++b) totals[k++] += to_fixed((hx * jx[b] + hy * jy[b]) * weight * kFine);
    totals[kRight + a] += to_fixed(g[a] * weight * kFine);
  }
  const float vote = weight * h.trace(), support = vote * vote * vote;
  const float moments[6] = {1, u, v, u * u, u * v, v * v};
  for (int k = 0; k < 6; ++k) totals[kMoments + k] += to_fixed(support * moments[k] * kFine);
}

// Solves a positive definite system of n equations in place, by elimination.
EVRT_FN void solve(float a[6][6], float* b, int n) {
  for (int i = 0; i < n; ++i)
    for (int row = 0; row < n; ++row) {
      if (row == i) continue;
      const float factor = a[row][i] / a[i][i];
      for (int column = i; column < n; ++column) a[row][column] -= factor * a[i][column];
      b[row] -= factor * b[i];
    }
  for (int i = 0; i < n; ++i) b[i] /= a[i][i];
}

// The share of the image that the supporting tiles span: 1 if they cover it evenly.
EVRT_FN float span(const EvrtPoints& set, const int64_t* moments, float radius) {
  if (from_fixed(moments[0]) / kFine <= kLeastSupport) return 0;
  float m[6];
  for (int k = 0; k < 6; ++k) m[k] = (float)moments[k] / (float)moments[0];
  const float tile = set.tile * set.tile / (12 * radius * radius);
  const float xx = m[3] - m[1] * m[1] + tile, xy = m[4] - m[1] * m[2], yy = m[5] - m[2] * m[2] + tile;
  return 12 * sqrtf(greater(xx * yy - xy * xy, 0.f)) * radius * radius / ((float)set.width * set.height);
}

}  // namespace

int evrt_fit_step(void* queue, EvrtPoints set, int32_t freedoms, float cell, float* motion) {
  const float radius = 0.5f * greater(set.width, set.height);
  clear(queue, set.work, kTotals * sizeof(int64_t));
  sum<kTotals>(queue, set.groups, set.work,
               EVRT_LAMBDA(int tile, int64_t* totals) { add_tile(set, tile, cell, radius, totals); });
  once(queue, EVRT_LAMBDA() {
    // Translation, zoom, roll and the two shears: the first `freedoms` of them may change.
    const float basis[6][6] = {{1, 0, 0, 0, 0, 0},  {0, 1, 0, 0, 0, 0},  {0, 0, 1, 0, 0, 1},
                               {0, 0, 0, -1, 1, 0}, {0, 0, 1, 0, 0, -1}, {0, 0, 0, 1, 1, 0}};
    float normal[6][6], a[6][6] = {}, b[6] = {};
    for (int i = 0, k = kNormal; i < 6; ++i)
      for (int j = 0; j <= i; ++j) normal[i][j] = normal[j][i] = from_fixed(set.work[k++]) / kFine;
    const float damping = 0.005f * (normal[0][0] + normal[1][1]) + 0.01f;
    for (int i = 0; i < freedoms; ++i) {
      const float prior = i < 2 ? 0 : i < 4 ? kTurnPrior : kShearPrior;
      for (int k = 0; k < 6; ++k) {
        if (basis[i][k] == 0) continue;
        b[i] += basis[i][k] * (from_fixed(set.work[kRight + k]) / kFine - 0.5f * prior * motion[k] * radius);
        for (int j = 0; j < freedoms; ++j)
          for (int l = 0; l < 6; ++l) a[i][j] += basis[i][k] * normal[k][l] * basis[j][l];
      }
      a[i][i] += damping + prior;
    }
    solve(a, b, freedoms);
    float size = 0;
    for (int i = 0; i < freedoms; ++i) size += b[i] * b[i];
    const float share = trusted(sqrtf(size), *set.spread, cell);
    for (int i = 0; i < freedoms; ++i)
      for (int k = 0; k < 6; ++k) motion[k] += share * b[i] * basis[i][k] / (k < 2 ? 1 : radius);
    motion[6] = span(set, set.work + kMoments, radius);
  });
  return status();
}

// Contrast is a count of pairs that meet, so every velocity can be scored at once: each point of the later half
// adds up the patch around it in an image of the points half a unit earlier.
int evrt_fit_search(void* queue, EvrtPoints set, float cell, float* motion) {
  constexpr int kReach = kMargin - 1, kSide = 2 * kReach + 1;
  const int columns = canvas_side(set.width, cell), rows = canvas_side(set.height, cell);
  // Four images of bytes, for two quarters of a unit and two polarities.
  uint8_t* images = (uint8_t*)set.canvas;
  // Lists the entries of `images` under the batch's points from one half of the unit.
  const auto locate = EVRT_LAMBDA(int polarity, Batch batch, int half, int32_t* entries) {
    const PointList points(set);
    int32_t entry[kBatch], chosen[kBatch];
    EVRT_LANES
    for (int j = 0; j < batch.size; ++j) {
      const Point point = points[batch.first + j];
      const int quarter = lesser((int)(clamp(point.t, -0.5f, 0.5f) * 4 + 2), 3);
      const int x = (int)(point.x / cell + kMargin + 0.5f), y = (int)(point.y / cell + kMargin + 0.5f);
      entry[j] = ((2 * polarity + (quarter & 1)) * rows + y) * columns + x;
      chosen[j] = (fabsf(point.t) < 0.5f) & (quarter >> 1 == half);
    }
    const int count = list_chosen(chosen, batch.size, entries);
    for (int j = 0; j < count; ++j) entries[j] = entry[entries[j]];
    return count;
  };
  clear(queue, images, 4 * columns * rows);
  clear(queue, set.work, kSide * kSide * sizeof(int64_t));
  scatter_points(queue, set, EVRT_LAMBDA(int polarity, Batch batch) {
    int32_t entries[kBatch];
    for (int j = 0, count = locate(polarity, batch, 0, entries); j < count; ++j) images[entries[j]] = 1;
  });
  sum_points<kSide * kSide>(queue, set, set.work, EVRT_LAMBDA(int polarity, Batch batch, int64_t* scores) {
    static_assert(kBatch < 256, "a batch's score is a byte");
    int32_t entries[kBatch];
    const int count = locate(polarity, batch, 1, entries);
    for (int row = 0; row < kSide; ++row) {
      uint8_t met[32] = {};  // A whole vector, of which kSide count.
      for (int j = 0; j < count; ++j) {
        const uint8_t* patch = images + entries[j] + (row - kReach) * columns - kReach;
        add_row<32>(met, patch);
      }
      for (int column = 0; column < kSide; ++column) scores[row * kSide + column] += met[column];
    }
  });
  once(queue, EVRT_LAMBDA() {
    int best = kSide * kSide / 2;
    for (int k = 0; k < kSide * kSide; ++k)
      if (set.work[k] > set.work[best]) best = k;
    for (int k = 2; k < 6; ++k) motion[k] = 0;
    motion[0] = (kReach - best % kSide) * 2 * cell;
    motion[1] = (kReach - best / kSide) * 2 * cell;
  });
  return status();
}

int evrt_fit_choose(void* queue, EvrtPoints set, const int64_t* sums, const float* rival, float least_span,
                    float* motion) {
  clear(queue, set.work, 2 * sizeof(int64_t));
  sum<2>(queue, set.groups, set.work, EVRT_LAMBDA(int tile, int64_t* votes) {
    const int64_t *ours = sums + tile * kSums, *theirs = set.sums + tile * kSums;
    const float points = from_fixed(lesser(ours[kPoints], theirs[kPoints]));
    if (points < 1) return;
    const float a = greater(from_fixed(ours[kContrast]), 0.f) / from_fixed(ours[kPoints]) * points;
    const float b = greater(from_fixed(theirs[kContrast]), 0.f) / from_fixed(theirs[kPoints]) * points;
    votes[b > a] += to_fixed(lesser(fabsf(b - a) / (0.15f * (a + b) + kHalfVotePairs / 4), 1.f));
  });
  once(queue, EVRT_LAMBDA() {
    const bool ours = motion[6] >= least_span, theirs = rival[6] >= least_span;
    const bool beaten = from_fixed(set.work[1]) > 1.25f * from_fixed(set.work[0]) + 0.5f;
    const bool replace = theirs && (beaten || !ours);
    for (int k = 0; k < 7; ++k) motion[k] = replace ? rival[k] : ours ? motion[k] : 0;
  });
  return status();
}
