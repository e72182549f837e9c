// The DCT sharpness map at the one scale that B-CMax uses: patches of 3×3.
#include "saliency/saliency.hpp"

using namespace evrt;

namespace {

constexpr int kLayers = 5;

// An index one step outside [0, size), mirrored about the border pixel.
EVRT_FN int mirror(int i, int size) { return clamp(i < 0 ? -i : i >= size ? 2 * size - 2 - i : i, 0, size - 1); }

// The orthonormal DCT-II of three values, in place.
EVRT_FN void transform(float& a, float& b, float& c) {
  const float mean = (a + b + c) * 0.57735027f, slope = (a - c) * 0.70710678f;
  c = (a - 2 * b + c) * 0.40824829f, a = mean, b = slope;
}

}  // namespace

int evrt_sharpness(void* queue, const float* image, int width, int height, float* layers, int32_t* peaks,
                   float* map) {
  const int pixels = width * height;
  float* smooth = layers + kLayers * pixels;
  float *gradient = map, *strength = smooth;
  clear(queue, peaks, sizeof *peaks * (kLayers + 1));
  for_each_pixel(queue, width, height, EVRT_LAMBDA(int x, int y) {
    constexpr float kSide = 0.10650698f, kMiddle = 1 - 2 * kSide;  // A Gaussian of σ = 0.5.
    auto across = [&](int row) {
      const float* line = image + mirror(row, height) * width;
      return kMiddle * line[x] + kSide * (line[mirror(x - 1, width)] + line[mirror(x + 1, width)]);
    };
    smooth[y * width + x] = kMiddle * across(y) + kSide * (across(y - 1) + across(y + 1));
  });
  for_each_pixel(queue, width, height, EVRT_LAMBDA(int x, int y) {
    auto at = [&](int dx, int dy) {
      return smooth[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    };
    const float falling = at(1, 1) - at(-1, -1), rising = at(1, -1) - at(-1, 1);
    const float gx = falling + rising + 2 * (at(1, 0) - at(-1, 0)), gy = falling - rising + 2 * (at(0, 1) - at(0, -1));
    gradient[y * width + x] = sqrtf(gx * gx + gy * gy);
  });
  scatter(queue, pixels, EVRT_LAMBDA(int i) {
    float p[3][3];
    for (int row = 0; row < 3; ++row) {
      for (int column = 0; column < 3; ++column) {
        const int x = i % width + column - 1, y = i / width + row - 1;
        p[row][column] = x >= 0 && y >= 0 && x < width && y < height ? gradient[y * width + x] : 0;
      }
      transform(p[row][0], p[row][1], p[row][2]);
    }
    for (int column = 0; column < 3; ++column) transform(p[0][column], p[1][column], p[2][column]);
    float high[] = {fabsf(p[0][2]), fabsf(p[1][1]), fabsf(p[1][2]), fabsf(p[2][0]), fabsf(p[2][1]), fabsf(p[2][2])};
    for (int layer = 0; layer < kLayers; ++layer) {
      for (int k = layer + 1; k <= kLayers; ++k) {
        const float low = lesser(high[layer], high[k]);
        high[k] = greater(high[layer], high[k]), high[layer] = low;
      }
      layers[layer * pixels + i] = high[layer];
      raise_peak(peaks + layer, high[layer]);
    }
  });
  for_each(queue, pixels, EVRT_LAMBDA(int i) {
    float most = 0;
    for (int k = 0; k < kLayers; ++k) most = greater(most, layers[k * pixels + i] / (read_peak(peaks + k) + 1e-30f));
    strength[i] = most;
  });
  scatter(queue, pixels, EVRT_LAMBDA(int i) {
    // At the border a repeated pixel leaves each level's share of the window as it is.
    const int left = i % width > 0, up = i >= width ? width : 0, window[] = {i, i - left, i - up, i - left - up};
    float level[4], entropy = 0;
    for (int k = 0; k < 4; ++k) level[k] = rintf(255 * strength[window[k]]);
    for (int k = 0; k < 4; ++k) {
      int same = 0;
      for (int j = 0; j < 4; ++j) same += level[j] == level[k];
      entropy += (same == 1 ? 2 : same == 2 ? 1 : same == 3 ? 0.4150375f : 0) / 4;  // log2(4 / same)
    }
    map[i] = entropy * strength[i];
    raise_peak(peaks + kLayers, map[i]);
  });
  for_each(queue, pixels, EVRT_LAMBDA(int i) { map[i] /= read_peak(peaks + kLayers) + 1e-30f; });
  return status();
}
