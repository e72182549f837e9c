// Converts columns of any number type into the fields of events. NumPy would take a dozen passes over them.
#include <math.h>

#include <algorithm>
#include <type_traits>

#include "event.hpp"

using namespace evrt;

namespace {

constexpr size_t kTileRows = 512;  // All fields of these rows are converted while they are in the first cache.
constexpr int64_t kFarUs = int64_t{1} << 60;

// `convert(value, fits)` gives a field, and clears `fits` if the value has none. Nothing branches on the values.
template <class In, class Convert> bool each(const evrt_column& column, size_t first, size_t count, Convert convert) {
  const ptrdiff_t in_stride = column.in_stride, out_stride = column.out_stride;
  const uint8_t* in = (const uint8_t*)column.in + (ptrdiff_t)first * in_stride;
  uint8_t* out = (uint8_t*)column.out + first * out_stride;
  bool fits = true;
#pragma GCC unroll 4
  for (; count; --count, in += in_stride, out += out_stride) {
    const auto field = convert(load<In>(in), fits);
    memcpy(out, &field, sizeof field);
  }
  return fits;
}

template <class In> bool is_within(In value, int64_t limit) {
  if constexpr (std::is_signed_v<In>) return (uint64_t)value + (limit - 1) < 2 * (uint64_t)limit - 1;
  else return value < (uint64_t)limit;
}

template <class In> bool times(const evrt_column& column, size_t first, size_t count) {
  const uint64_t offset = column.offset_us;
  if constexpr (std::is_floating_point_v<In>) {
    return each<In>(column, first, count, [=, scale = column.unit_ns / 1000.](In value, bool& fits) {
      return fits &= fabs(value * scale) < kFarUs, llrint(value * scale) + offset;
    });
  } else if (column.unit_ns == 1) {
    return each<In>(column, first, count, [=](In value, bool&) {
      return (int64_t)(value / 1000) - ((int64_t)(value % 1000) < 0) + offset;
    });
  } else {
    const uint64_t scale = column.unit_ns / 1000;
    return each<In>(column, first, count, [=, limit = kFarUs / scale](In value, bool& fits) {
      return fits &= is_within(value, limit), value * scale + offset;
    });
  }
}

template <class In> uint16_t pixel(In value) {
  if constexpr (std::is_floating_point_v<In>) return pixel(llrint(value > -1 ? value : -1));  // NaN too.
  else return std::min<uint64_t>(value, 65535);  // Unsigned, a negative number is a huge one.
}

template <class In> bool convert(const evrt_column& column, size_t first, size_t count) {
  if (column.field == 't') return times<In>(column, first, count);
  if (column.field != 'p') return each<In>(column, first, count, [](In value, bool&) { return pixel(value); });
  return each<In>(column, first, count, [](In value, bool& fits) {
    fits &= (value == 0) | (value == 1) | (std::is_signed_v<In> && value == (In)-1);
    return (uint8_t)(value > 0);
  });
}

template <class Signed> bool convert_integers(const evrt_column& column, size_t first, size_t count) {
  return (column.kind == 'i' ? convert<Signed> : convert<std::make_unsigned_t<Signed>>)(column, first, count);
}

bool convert_any(const evrt_column& column, size_t first, size_t count) {
  if (column.kind == 'f') return (column.bytes == 4 ? convert<float> : convert<double>)(column, first, count);
  switch (column.bytes) {
    case 1: return convert_integers<int8_t>(column, first, count);
    case 2: return convert_integers<int16_t>(column, first, count);
    case 4: return convert_integers<int32_t>(column, first, count);
    default: return convert_integers<int64_t>(column, first, count);
  }
}

}  // namespace

char evrt_convert_columns(const evrt_column* columns, size_t width, size_t rows) {
  for (size_t first = 0; first < rows; first += kTileRows)
    for (const evrt_column* column = columns; column < columns + width; ++column)
      if (!convert_any(*column, first, std::min(kTileRows, rows - first))) return column->field;
  return 0;
}
