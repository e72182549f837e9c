// Edge refinement: the bilateral solver, and the parts of a dense CRF that are not linear filters.
#include "saliency/saliency.hpp"

using namespace evrt;

namespace {

constexpr int kCell = 2;  // The side of a bilateral cell, in pixels and in levels of Y, U and V.
constexpr int kNeighbours = 10, kIterations = 25;
constexpr float kSmoothness = 256, kConfidence = 0.999f;
constexpr double kFixedPoint = 1 << 28;  // The solver's dot products are integer sums, so that runs repeat.

// The first pixel of that colour cell in the spatial cell at (x, y), or the spare index width·height.
EVRT_FN int find_vertex(const int32_t* cells, int width, int height, int x, int y, int32_t colour) {
  if (x >= 0 && y >= 0)
    for (int row = y; row < lesser(y + kCell, height); ++row)
      for (int column = x; column < lesser(x + kCell, width); ++column)
        if (cells[row * width + column] == colour) return row * width + column;
  return width * height;
}

// A spatial cell has four pixels, so looking through them takes the place of the usual hash table.
void build_vertices(void* queue, const float* image, int width, int height, evrt_bilateral work) {
  const int pixels = width * height;
  for_each(queue, pixels, EVRT_LAMBDA(int i) {
    const double r = image[i], g = image[pixels + i], b = image[2 * pixels + i];
    const int y = (0.299 * r + 0.587 * g + 0.114 * b) / kCell;
    const int u = (128 - 0.168736 * r - 0.331264 * g + 0.5 * b) / kCell;
    const int v = (128 + 0.5 * r - 0.418688 * g - 0.081312 * b) / kCell;
    work.cell[i] = y | u << 8 | v << 16;
  });
  for_each_task(queue, pixels, EVRT_LAMBDA(int i) {
    auto find = [&](int dx, int dy, int step) {
      const int x = (i % width / kCell + dx) * kCell, y = (i / width / kCell + dy) * kCell;
      return find_vertex(work.cell, width, height, x, y, work.cell[i] + step);
    };
    work.vertex[i] = find(0, 0, 0);
    if (work.vertex[i] != i) return;
    int32_t* next = work.neighbours + (int64_t)i * kNeighbours;
    for (int sign = -1; sign <= 1; sign += 2) {
      *next++ = find(sign, 0, 0), *next++ = find(0, sign, 0);
      for (int shift = 0; shift < 24; shift += 8) *next++ = find(0, 0, sign * (1 << shift));
    }
  });
}

EVRT_FN float around(evrt_bilateral work, int vertex, const float* values) {
  float total = 0;
  for (int k = 0; k < kNeighbours; ++k) total += values[work.neighbours[(int64_t)vertex * kNeighbours + k]];
  return total;
}

EVRT_FN float ratio(int64_t above, int64_t below) { return below > 0 ? (double)above / below : 0; }

// A time surface's colours lie on two rays from grey, so one signed distance stands for all three channels.
EVRT_FN int grid_cell(evrt_colour_grid grid, int i) {
  const int pixels = grid.width * grid.height;
  const float r = grid.image[i] - kGrey, g = grid.image[pixels + i] - kGrey, b = grid.image[2 * pixels + i] - kGrey;
  const float shade = copysignf(sqrtf(r * r + g * g + b * b), r - b) / grid.colours_per_cell;
  const int column = i % grid.width / grid.pixels_per_cell, row = i / grid.width / grid.pixels_per_cell;
  return (row * grid.columns + column) * grid.shades + clamp((int)rintf(shade) + grid.shades / 2, 0, grid.shades - 1);
}

}  // namespace

int evrt_solve_bilateral(void* queue, const float* image, int width, int height, evrt_bilateral work, float* mask) {
  const int pixels = width * height, stride = pixels + 1;
  float *count = work.vectors, *scale = count + stride, *diagonal = scale + stride, *solution = diagonal + stride;
  float *residual = solution + stride, *direction = residual + stride, *scaled = direction + stride;
  float* product = scaled + stride;
  build_vertices(queue, image, width, height, work);
  clear(queue, work.vectors, 8 * sizeof(float) * stride);
  clear(queue, work.sums, sizeof(int64_t) * (2 * kIterations + 1));
  scatter(queue, pixels, EVRT_LAMBDA(int i) {
    atomic_add(count + work.vertex[i], 1.f);
    atomic_add(residual + work.vertex[i], mask[i] > 0.5f ? 1.f : 0.f);
    if (work.vertex[i] == i) scale[i] = 1;
  });

  // Scale the blur K so that its rows and columns sum to the vertices' pixel counts.
  for (int round = 0; round < 10; ++round) {
    const float* from = round % 2 ? product : scale;
    float* to = round % 2 ? scale : product;
    for_each_task(queue, pixels, EVRT_LAMBDA(int i) {
      if (count[i]) to[i] = sqrtf(from[i] * count[i] / (kNeighbours * from[i] + around(work, i, from)));
    });
  }
  for_each_task(queue, pixels, EVRT_LAMBDA(int i) {
    if (!count[i]) return;
    diagonal[i] = kSmoothness * scale[i] * around(work, i, scale) + kConfidence * count[i];
    solution[i] = residual[i] / count[i];
    scaled[i] = scale[i] * solution[i];
  });

  // Conjugate gradients with a Jacobi preconditioner. `scaled` is scale times the vector to multiply.
  auto times = EVRT_LAMBDA(int i, const float* vector) {
    return diagonal[i] * vector[i] - kSmoothness * scale[i] * around(work, i, scaled);
  };
  sum<1>(queue, pixels, work.sums, EVRT_LAMBDA(int i, int64_t* sums) {
    if (!count[i]) return;
    residual[i] = kConfidence * residual[i] - times(i, solution);
    sums[0] += (int64_t)(kFixedPoint * residual[i] * residual[i] / diagonal[i]);
  });
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    int64_t* error = work.sums + 2 * iteration;  // Then the curvature along `direction`, then the next error.
    for_each(queue, pixels, EVRT_LAMBDA(int i) {
      if (!count[i]) return;
      direction[i] = residual[i] / diagonal[i] + (iteration ? ratio(error[0], error[-2]) : 0) * direction[i];
      scaled[i] = scale[i] * direction[i];
    });
    sum<1>(queue, pixels, error + 1, EVRT_LAMBDA(int i, int64_t* sums) {
      if (!count[i]) return;
      product[i] = times(i, direction);
      sums[0] += (int64_t)(kFixedPoint * direction[i] * product[i]);
    });
    sum<1>(queue, pixels, error + 2, EVRT_LAMBDA(int i, int64_t* sums) {
      if (!count[i]) return;
      const float length = ratio(error[0], error[1]);
      solution[i] += length * direction[i];
      residual[i] -= length * product[i];
      sums[0] += (int64_t)(kFixedPoint * residual[i] * residual[i] / diagonal[i]);
    });
  }
  for_each(queue, pixels, EVRT_LAMBDA(int i) { mask[i] = solution[work.vertex[i]]; });
  return status();
}

int evrt_splat_grid(void* queue, evrt_colour_grid grid, const float* values, int32_t* totals, float* cells) {
  constexpr float kOne = 1 << 16;
  const int size = grid.rows * grid.columns * grid.shades;
  clear(queue, totals, sizeof *totals * size);
  scatter(queue, grid.width * grid.height,
          EVRT_LAMBDA(int i) { atomic_add(totals + grid_cell(grid, i), (int32_t)rintf(values[i] * kOne)); });
  for_each(queue, size, EVRT_LAMBDA(int i) { cells[i] = totals[i] / kOne; });
  return status();
}

int evrt_slice_grid(void* queue, evrt_colour_grid grid, const float* cells, float* values) {
  for_each(queue, grid.width * grid.height, EVRT_LAMBDA(int i) { values[i] = cells[grid_cell(grid, i)]; });
  return status();
}

int evrt_mean_field(void* queue, const float* mask, const float* near_mass, const float* alike_mass, int pixels,
                    float* near, float* alike, float* belief) {
  for_each_task(queue, pixels, EVRT_LAMBDA(int i) {
    // An object has the same colours as the rest of a time surface, so the colour kernel votes against it with
    // most of its weight. The paper's log odds of 1 for the mask lose that vote, and the object is erased.
    constexpr float kMaskOdds = 6, kNearWeight = 7, kAlikeWeight = 10;
    const float near_scale = 1 / sqrtf(near_mass[i]), alike_scale = 1 / sqrtf(alike_mass[i]);
    const float odds = (mask[i] > 0.5f ? kMaskOdds : -kMaskOdds) + kNearWeight * near_scale * near[i] +
                       kAlikeWeight * alike_scale * alike[i];
    belief[i] = 1 / (1 + expf(-odds));
    near[i] = near_scale * (2 * belief[i] - 1);
    alike[i] = alike_scale * (2 * belief[i] - 1);
  });
  return status();
}
