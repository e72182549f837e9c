// Draws textured planes and cut-outs, and works out their true velocities and ownership fields.
#include "platform.h"

extern "C" {
#include "scene.h"
}

using namespace evrt;

namespace {

struct Place {
  float u, v, nearness;
};

EVRT_FN Place locate(const EvrtCamera& camera, const EvrtPiece& piece, float column, float row) {
  float x = (column - 0.5f * (camera.width - 1)) * (1 / camera.focal);
  float y = (row - 0.5f * (camera.height - 1)) * (1 / camera.focal);
  const float stretch = 1 + camera.distortion * (x * x + y * y);
  x *= stretch, y *= stretch;
  const float* m = piece.map;
  const float nearness = m[6] * x + m[7] * y + m[8], depth = 1 / greater(nearness, 1e-3f);
  const float u = (m[0] * x + m[1] * y + m[2]) * depth, v = (m[3] * x + m[4] * y + m[5]) * depth;
  return {u + piece.bend[0] * (v * v - 0.5f), v + piece.bend[1] * (u * u - 0.5f), nearness};
}

// Bilinear, from -1 to 1, for one load.
template <int kBits> EVRT_FN float look_up(const uint32_t* picture, float x, float y) {
  constexpr int kMask = (1 << kBits) - 1;
  const int fx = (int)(clamp(x, -1e6f, 1e6f) * 256), fy = (int)(clamp(y, -1e6f, 1e6f) * 256);
  const int32_t word = picture[(fy >> 8 & kMask) << kBits | (fx >> 8 & kMask)];
  const int right = fx & 255, below = fy & 255;
  const int top = (word & 255) * (256 - right) + (word >> 8 & 255) * right;
  const int bottom = (word >> 16 & 255) * (256 - right) + (word >> 24 & 255) * right;
  return (top * (256 - below) + bottom * below) * (1 / (65536 * 127.5f)) - 1;
}

template <bool kOutlined>
void draw(const EvrtCamera camera, const EvrtPiece piece, int number, float* __restrict log_intensity,
          float* __restrict nearness, int32_t* __restrict shown) {
  const uint32_t *texture = camera.textures + (piece.texture << 16), *shape = camera.shapes + (piece.shape << 12);
  const float limit = piece.repeats ? 1e9f : 0.98f;
  for (int y = piece.box[1]; y < piece.box[3]; ++y) {
#pragma omp simd
    for (int x = piece.box[0]; x < piece.box[2]; ++x) {
      const int i = y * camera.width + x;
      const Place p = locate(camera, piece, x, y);
      const float* m = piece.paint;
      const float paint = look_up<8>(texture, m[0] + m[2] * p.u + m[3] * p.v, m[1] + m[4] * p.u + m[5] * p.v);
      const float clear = lesser(p.nearness * (1 / piece.fade), 1.f);
      float opacity = p.nearness > nearness[i];
      if (kOutlined) {
        const float inside = look_up<6>(shape, 32 * p.u + 31.5f, 32 * p.v + 31.5f);
        opacity *= greater(fabsf(p.u), fabsf(p.v)) < limit ? clamp(0.5f + inside * piece.edge, 0.f, 1.f) : 0.f;
      }
      log_intensity[i] += opacity * (piece.level + piece.contrast * clear * clear * paint - log_intensity[i]);
      nearness[i] = opacity > 0.3f ? p.nearness : nearness[i];
      shown[i] = opacity > 0.3f ? number : shown[i];
    }
  }
}

}  // namespace

void evrt_render(EvrtCamera camera, const EvrtPiece* pieces, int32_t count, float* log_intensity, float* nearness,
                 int32_t* piece) {
  const size_t bytes = (size_t)camera.width * camera.height * 4;
  memset(log_intensity, 0, bytes), memset(nearness, 0, bytes), memset(piece, 0, bytes);
  for (int k = 0; k < count; ++k)
    (pieces[k].edge > 0 ? draw<true> : draw<false>)(camera, pieces[k], k, log_intensity, nearness, piece);
}

void evrt_spike_velocities(EvrtCamera camera, const EvrtPiece* before, const EvrtPiece* after, float seconds,
                           EvrtSpike* spikes, int32_t count) {
  for (EvrtSpike* spike = spikes; spike < spikes + count; ++spike) {
    // The same point of the piece stays under the event: (u, v) does not change along its path.
    const float x = spike->pixel % camera.width, y = spike->pixel / camera.width;
    const EvrtPiece& piece = after[spike->piece];
    const Place now = locate(camera, piece, x, y), then = locate(camera, before[spike->piece], x, y);
    const Place right = locate(camera, piece, x + 1, y), below = locate(camera, piece, x, y + 1);
    const float ux = right.u - now.u, vx = right.v - now.v, uy = below.u - now.u, vy = below.v - now.v;
    const float du = then.u - now.u, dv = then.v - now.v, scale = (ux * vy - uy * vx) * seconds;
    spike->vx = scale != 0 ? (vy * du - uy * dv) / scale : 0;
    spike->vy = scale != 0 ? (ux * dv - vx * du) / scale : 0;
  }
}

void evrt_ownership_field(const uint8_t* objects, const float* nearness, int32_t width, int32_t height,
                          int32_t reach, float* __restrict field) {
  const int pixels = width * height;
  for (int i = 0; i < pixels; ++i) field[i] = objects[i] ? reach * reach : 0;
  for (int i = 0; i < pixels; ++i) {
    if (!objects[i]) continue;
    const int x = i % width, y = i / width, own = objects[i];
    const auto hides = [&](int other) { return objects[other] != own && nearness[i] >= nearness[other]; };
    if (!((x > 0 && hides(i - 1)) || (x + 1 < width && hides(i + 1)) || (y > 0 && hides(i - width)) ||
          (y + 1 < height && hides(i + width))))
      continue;
    for (int row = greater(y - reach, 0); row < lesser(y + reach + 1, height); ++row)
      for (int column = greater(x - reach, 0), end = lesser(x + reach + 1, width); column < end; ++column) {
        const int at = row * width + column;
        const float squared = (row - y) * (row - y) + (column - x) * (column - x);
        field[at] = lesser(field[at], objects[at] == own ? squared : 1e9f);
      }
  }
  for (int i = 0; i < pixels; ++i) field[i] = sqrtf(field[i]) * (-10.f / reach);
}
