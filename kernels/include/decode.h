/* Host-side work on event streams. cffi reads this file, so it holds declarations only.
   An event is 13 packed bytes: int64 t, uint16 x, uint16 y, uint8 p. Records `stride` bytes apart start with one. */

typedef enum {
  EVRT_EVT2,
  EVRT_EVT21,
  EVRT_EVT21_LEGACY,
  EVRT_EVT3,
  EVRT_DAT1,
  EVRT_DAT2,
  EVRT_DAVIS,
  EVRT_DVS128,
  EVRT_LIBCAER,
  EVRT_LIBCAER_CMP,
  EVRT_MONO,
  EVRT_ES_DVS,
  EVRT_ES_ATIS,
  EVRT_ENCODINGS
} evrt_encoding;

/* Set the first three fields, and `line` and `base` to 0x8000: off the sensor until a word sets them. */
typedef struct {
  evrt_encoding encoding;
  uint16_t width, height; /* For the encodings that count from the far corner. */
  uint64_t base_ns;       /* Where a ROS packet's times count from. */
  uint64_t time_us;
  int32_t started; /* Whether a word has given the time. */
  uint32_t line, base, polarity; /* The current row or column, and where along it the next vector starts. */
} evrt_decoder;

/* The length of a word that holds events. */
size_t evrt_word_bytes(evrt_encoding encoding);

/* Decodes whole words while `events` has room for 32 more. Returns how many events it wrote, and sets `used` to the
   bytes that it read. Any bytes are safe. */
size_t evrt_decode(evrt_decoder* decoder, const uint8_t* bytes, size_t size, size_t* used, void* events,
                   size_t capacity);

/* 1 if the events are on the sensor, have a polarity of 0 or 1, and each follows the one before it (the first
   follows `previous_us`) by 0 to `jump_us`. */
int evrt_is_regular(const void* records, size_t count, size_t stride, int width, int height, int64_t previous_us,
                    int64_t jump_us);

typedef struct {
  int64_t hold_us;   /* How far behind the latest time an event may be and keep its own. */
  int64_t jump_us;   /* A longer step is a gap, a reset or a stray: the events that follow tell which. */
  int64_t started;
  int64_t latest_us;
  int64_t floor_us;  /* Events up to here have been handed out. */
  int64_t offset_us; /* What resets have added to the clock. */
  int64_t late_run;  /* Events in a row that came too late. */
  int64_t retimed;
  int64_t resets;
} evrt_clock;

/* Mends times in place, so that only sorting is left to do. Returns how many events it settled: the rest wait
   for more to follow them, unless `final` is set. */
size_t evrt_mend_times(evrt_clock* clock, void* records, size_t count, size_t stride, int final);

typedef struct {
  char field; /* t, x, y or p */
  char kind;  /* As in NumPy: i, u, b or f. */
  int32_t bytes;
  const void* in;
  void* out;
  ptrdiff_t in_stride, out_stride;
  int64_t unit_ns, offset_us; /* For times. */
} evrt_column;

/* Fills in the fields. Times go to the nearest microsecond, but whole nanoseconds down. Coordinates go to the nearest
   pixel, or to 65535 if 16 bits cannot hold them. Returns 0, or the field in which a time is beyond any clock or a
   polarity is not -1, 0 or 1. */
char evrt_convert_columns(const evrt_column* columns, size_t width, size_t rows);
