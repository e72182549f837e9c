/* Host-side work on event streams. cffi reads this file, so it holds declarations only.
   An event is 13 packed bytes: int64 t, uint16 x, uint16 y, uint8 p. Records `stride` bytes apart start with one. */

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
  int64_t retimed;
  int64_t resets;
} evrt_clock;

/* Mends times in place, so that only sorting is left to do. Returns how many events it settled: the rest wait
   for more to follow them, unless `final` is set. */
size_t evrt_mend_times(evrt_clock* clock, void* records, size_t count, size_t stride, int final);
