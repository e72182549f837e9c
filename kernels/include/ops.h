/* Device ops. The CPU and CUDA libraries export the same symbols. cffi reads this file, so it holds
   declarations only. Every op takes the device's queue first and returns 0 or a CUDA error code.

   `events` are records of evrt.EVENT_DTYPE. A `motion` is six floats in the order of evrt.Motion, for each unit
   of its points' time. */

/* Sets `bytes` bytes to zero. */
int evrt_clear(void* queue, void* target, size_t bytes);

/* Sends the CPU's helper threads to sleep, before work that has threads of its own. */
void evrt_rest(void);

/* ---- Images of events (grids.cpp) ---- */

/* A run of events in time order, from t_first to t_first + duration. Those off the sensor are skipped. */
typedef struct {
  const void* events;
  int32_t count, width, height;
  int64_t t_first, duration;
  int32_t* unordered; /* NULL, or 2 flags; an op sets one if its result is wrong because they are not in order */
  float* spare;       /* NULL, or room for a second result, which lets a second CPU thread draw half of them */
} EvrtEvents;

/* Each writes every element of its float32 result. */
int evrt_voxel_grid(void* queue, EvrtEvents run, int32_t bins, float* grid);
int evrt_time_surface(void* queue, EvrtEvents run, float decay_us, float* surface); /* 0: no decay */
int evrt_warp(void* queue, EvrtEvents run, float vx, float vy, float* image);

/* ---- Contrast maximisation (contrast.cpp, fit.cpp) ---- */

/* Points with the memory that a fit works in. Tiles are squares of `tile` px, numbered by rows. */
typedef struct {
  float* points; /* 4 planes of `capacity` entries; see points.hpp */
  int32_t* counts; /* 32 entries, of which the first and the last count the points of each polarity */
  int32_t* canvas; /* evrt_canvas_size(width, height, the smallest cell) entries */
  int64_t* sums;   /* groups x 12: what evrt_contrast found; then 16 + groups x 12 more to work in */
  int64_t* work;   /* 320 entries */
  float* spread;   /* the standard deviation of the points' times */
  int32_t capacity, width, height, tile, groups;
} EvrtPoints;

int32_t evrt_canvas_size(int32_t width, int32_t height, float cell);

/* Takes `count` evenly spaced events as dithered points, grouped by tile, with times in `unit_us`. */
int evrt_take_points(void* queue, EvrtEvents run, int32_t count, float unit_us, EvrtPoints set);

/* Shifts times to a mean of zero, over all points or within each group, as the ops below need. */
int evrt_center_points(void* queue, EvrtPoints set, int32_t by_group);

/* Warps the points on to cells of `cell` px, all by one motion or each by the velocity of its group's motion. Sums,
   for each group and in units of 2^-16:
   1, t^2, the contrast (how many other points of its polarity each point meets), half the contrast's
   gradient by the six numbers of the motion, and half its curvature by the velocity (xx, xy, yy, negated). */
int evrt_contrast(void* queue, EvrtPoints set, const float* motion, int32_t by_group, float cell);

/* One Newton step on those sums with 2, 4 or 6 degrees of freedom, in which each tile has about one vote and
   tiles that disagree have less. motion[6] becomes the share of the image that the agreeing tiles span. */
int evrt_fit_step(void* queue, EvrtPoints set, int32_t freedoms, float cell, float* motion);

/* The best of 17 x 17 velocities, 2 * cell px a unit apart, judged on the points within half a unit of time 0. */
int evrt_fit_search(void* queue, EvrtPoints set, float cell, float* motion);

/* Replaces `motion` by `rival` if more tiles are sharper under it; `sums` are the motion's and set.sums the
   rival's. A motion that spans under `least_span` of the image is refused, and if both are, the result is rest. */
int evrt_fit_choose(void* queue, EvrtPoints set, const int64_t* sums, const float* rival, float least_span,
                    float* motion);

/* ---- The ownership method ----
   It works on a canvas, the sensor shrunk by `scale`, and measures time in windows. A cell is 4 x 4 canvas px. */

typedef struct {
  int64_t t_start;
  int32_t count;
  float elapsed; /* windows since the start of the one before */
} EvrtFrame;

typedef struct {
  int32_t count;   /* events sampled */
  int32_t kept[2]; /* those of each polarity that are not from hot pixels */
  float weight;    /* events that each stands for */
  float age;       /* from its end to the newest window's end */
  float cover;     /* the share of the window between its first and last event */
  float middle;    /* halfway between them, from the window's end */
  float motion[6]; /* the background's, during it */
  float to_now[6]; /* the affine map that carries the background from its end to the newest window's end */
} EvrtSlot;

typedef struct {
  EvrtSlot slots[8]; /* newest first */
  int32_t halves[2]; /* the newest window's events, in two parts */
  int32_t newest;    /* the ring position of slots[0] */
  float span;        /* how far back the background is fitted */
} EvrtHistory;

typedef struct {
  const void* events;
  const EvrtFrame* frame;
  EvrtHistory* history;
  float* points;     /* a ring of 8 lists, each of 4 planes of `capacity` entries */
  int32_t* activity; /* (width + 2) x (height + 2): a fading count, to find hot pixels */
  int32_t* moving;   /* for each cell: 1 if the background's fit is to leave it out, as an object's */
  int32_t capacity, window_us, scale;
  int32_t width, height; /* of the canvas */
  int32_t columns, rows; /* cells, with padding */
  int32_t compensate;    /* whether the network sees events with the background's motion taken out */
} EvrtStream;

/* Adds the window to the history (history.cpp). */
int evrt_remember(void* queue, EvrtStream stream);

/* Points for the background's fit, at most about `most` a tile: the newest window's, or those of history.span. */
int evrt_background_points(void* queue, EvrtStream stream, int32_t newest_only, int32_t most, EvrtPoints set);

/* Records the fitted motion and works out each slot's map to the present. */
int evrt_stabilize(void* queue, EvrtStream stream, const float* motion);

/* The network's input (features.cpp). `counts` and `work` have 40 and 16 entries a cell of a canvas one cell
   larger on every side, and start as zeros. `features` has 48 a cell. */
int evrt_motion_features(void* queue, EvrtStream stream, int32_t* counts, float* work, float* features);

/* Time surfaces of the last window and, if there are 2 channels, of the last three, on the padded canvas. */
int evrt_surface_features(void* queue, EvrtStream stream, int32_t* latest, int32_t channels, float* features);

/* Where the network sees each event: x and y in canvas px, and its phase in the window from 0 to 1. */
int evrt_event_places(void* queue, EvrtStream stream, float* places);

/* What the network said about a window, and the objects made of it. Objects are numbered from 1 to 63. */
typedef struct {
  const float* output; /* 13 planes of cells; see evrt_export.model */
  int32_t* instances;  /* each cell's object, or 0; it lasts until the next window, as do `tally` and `motions` */
  uint32_t* trails;    /* for each canvas px, when it fired of late; it lasts too */
  int32_t* work;       /* 5 entries a cell */
  void* tally;         /* evrt_tally_size() bytes */
  float* motions;      /* 64 motions: each object's */
} EvrtObjects;

/* A row of evrt.OBJECT_DTYPE. */
typedef struct {
  uint32_t id;
  int32_t x, y, w, h;
  float vx, vy;
  uint32_t events;
  float score;
  uint32_t occluder;
} EvrtRow;

int32_t evrt_tally_size(void);

/* Splits the mask into objects along the borders that they own (instances.cpp). */
int evrt_split_instances(void* queue, EvrtStream stream, EvrtObjects objects);

/* Gives each event its object's number, or 0 (labels.cpp). */
int evrt_label_events(void* queue, EvrtStream stream, EvrtObjects objects, uint8_t* labels);

/* The recent points of each object, at most about `most`, grouped by object (objects.cpp). */
int evrt_object_points(void* queue, EvrtStream stream, EvrtObjects objects, int32_t most, EvrtPoints set);

/* One Newton step of each object's velocity, on the sums of evrt_contrast. */
int evrt_object_step(void* queue, EvrtObjects objects, EvrtPoints set, float cell);

/* Joins pieces that move as one, and adds this window's evidence to each object's trust (trust.cpp). `set.sums`
   are those of the last evrt_object_step. */
int evrt_judge_objects(void* queue, EvrtStream stream, EvrtObjects objects, EvrtPoints set);

/* Works out which of two objects that touch is in front (order.cpp). */
int evrt_order_objects(void* queue, EvrtStream stream, EvrtObjects objects);

/* Writes a row for each trusted object that has events, from rows[1] on, with their count as rows[0].id. Labels and
   occluders become row numbers, and an id is the object's row in the window before, or 0.
   Velocities are in sensor px/s. */
int evrt_report(void* queue, EvrtStream stream, EvrtObjects objects, EvrtRow* rows, uint8_t* labels, float* vx,
                float* vy);

/* After evrt_report: each sensor pixel's row number at the window's end, and its ownership field. */
int evrt_dense_masks(void* queue, EvrtStream stream, EvrtObjects objects, int32_t width, int32_t height,
                     uint8_t* mask, float* ownership);
