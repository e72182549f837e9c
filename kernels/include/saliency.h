/* The saliency method's ops; see ops.h for the rules. Images are planar float, with colours from 0 to 255. */

/* A banded matrix: row i holds `taps` weights, for the columns from first[i] on. */
typedef struct {
  const int32_t* first;
  const float* weights;
  int rows, columns, taps;
} evrt_band;

/* Multiplies the middle axis of (outer, columns, inner) by the band, to give (outer, rows, inner). */
int evrt_filter_axis(void* queue, const float* source, evrt_band band, int outer, int inner, float* target);

/* Paints a signed time surface. */
int evrt_colour_surface(void* queue, const float* surface, int pixels, float* image);

/* Paints planar flow with the Middlebury wheel, at full strength for its largest speed. `peak` is scratch. */
int evrt_colour_flow(void* queue, const float* flow, int pixels, int32_t* peak, float* image);

/* Stores `count` components of unit vectors in fixed point, as frame `slot` of `store`. */
int evrt_pack_features(void* queue, const float* features, int count, int slot, int16_t* store);

/* edges (nodes, nodes) is 1 where the fused cosine similarity of two patches exceeds `threshold`.
   `fusion` is 0 for flow only, 1 for image only, 2 for the mean, 3 for the larger and 4 for the smaller. */
int evrt_connect_patches(void* queue, const int16_t* image_keys, const int16_t* flow_keys, int nodes, int depth,
                         int fusion, float threshold, uint8_t* edges);

typedef struct {
  float* scale;     /* (nodes): D^-1/2, and 0 for a node that is left out */
  float* basis;     /* (steps + 2, nodes): orthonormal, the trivial eigenvector first */
  float* projected; /* (steps + 1, steps + 1): the matrix in that basis, its lower triangle */
  float* scratch;   /* (nodes + steps + 2) */
} evrt_krylov;

/* Lanczos steps on D^-1/2 W D^-1/2, over the nodes whose `active` is 1. W is `edges`, with 1e-5 for 0. */
int evrt_lanczos(void* queue, const uint8_t* edges, const float* active, int nodes, int steps, evrt_krylov space);

/* Carries labels (frames, rows, columns) to frame `target` from its best matches in the `context` frames. */
int evrt_propagate_labels(void* queue, const int16_t* tokens, const float* labels, const int32_t* context,
                          int context_count, int target, int columns, int rows, int depth, float* result);

typedef struct {
  int32_t* cell;       /* (pixels): each pixel's colour cell */
  int32_t* vertex;     /* (pixels): the first pixel that shares its cell in space and colour */
  int32_t* neighbours; /* (pixels, 10) */
  float* vectors;      /* (8, pixels + 1), zeroed once */
  int64_t* sums;       /* (64) */
} evrt_bilateral;

/* The fast bilateral solver (Barron and Poole 2016): smooths `mask` in place, within the image's colours. */
int evrt_solve_bilateral(void* queue, const float* image, int width, int height, evrt_bilateral work, float* mask);

/* A grid (rows, columns, shades) over a time surface's place and colour. */
typedef struct {
  const float* image;
  int width, height, columns, rows, shades;
  float pixels_per_cell, colours_per_cell;
} evrt_colour_grid;

/* Adds each pixel's value to its cell. `totals` is scratch of the grid's size. */
int evrt_splat_grid(void* queue, evrt_colour_grid grid, const float* values, int32_t* totals, float* cells);

/* Gives each pixel its cell's value. */
int evrt_slice_grid(void* queue, evrt_colour_grid grid, const float* cells, float* values);

/* One mean-field step of a two-class dense CRF. `near` and `alike` come in as the spatial and the colour
   kernel's filtered messages and leave as the next ones to filter; each `mass` is its kernel's filtered ones. */
int evrt_mean_field(void* queue, const float* mask, const float* near_mass, const float* alike_mass, int pixels,
                    float* near, float* alike, float* belief);

/* The DCT sharpness map (Golestaneh and Karam 2017) of an image, from 0 to 1.
   `layers` (6, height, width) and `peaks` (6) are scratch. */
int evrt_sharpness(void* queue, const float* image, int width, int height, float* layers, int32_t* peaks,
                   float* map);

/* ---- Which motion explains which events ---- */

/* An evrt.Motion. */
typedef struct {
  float vx, vy, xx, xy, yx, yy;
} evrt_motion;

/* The events around a frame, and a grid (rows, columns) of `cell` px over their sensor at the frame's time.
   A motion takes an event to where its point of the scene is at that time. */
typedef struct {
  float* points; /* (4, capacity): dithered x and y, seconds after the frame's time, and polarity */
  int capacity, count, width, height, columns, rows;
  float cell;
  float start, seconds; /* when the events begin, and how long they last */
} evrt_chunk;

/* Makes the chunk's points from its `count` events. */
int evrt_fill_chunk(void* queue, const void* events, int64_t t_frame, evrt_chunk chunk);

/* Marks the events of pixels that fire far more often than their neighbours. `counts` is scratch, one a pixel. */
int evrt_mark_hot_events(void* queue, const void* events, evrt_chunk chunk, int32_t* counts, uint8_t* hot);

typedef struct {
  float x, y;   /* where the motion takes it */
  float phase;  /* its time, from -0.5 to 0.5 over the chunk */
  float weight; /* undoes how the border cuts its view short; 0 where too little is left */
  int32_t event, polarity;
} evrt_carried;

typedef struct {
  evrt_carried* list; /* (count): the events that the motion takes into the box of cells */
  int32_t* listed;    /* how many */
  int32_t* canvas;    /* (2, canvas_rows, canvas_columns, 4), zeroed once; its sides are powers of two */
  int canvas_columns, canvas_rows;
  int left, top, right, bottom; /* the box; the last two lie outside it */
} evrt_focus;

/* For each event that the motion takes into the box, the density of its polarity there, counting other events
   by the square of how much earlier or later they came. It is -1 where the motion soon leaves the sensor. */
int evrt_event_support(void* queue, evrt_chunk chunk, evrt_motion motion, evrt_focus focus, float* support);

/* After that, compares each event's `support` with its `baseline`, with `floor` added to both. `maps` is
   (3, rows, columns): each cell's sum of log ratios, its count, and the mean ratio around it as if there were
   `prior` more events of ratio 0. `totals` and `blurred` are scratch of (2, rows + 12, columns + 12). */
int evrt_gather_gains(void* queue, evrt_chunk chunk, evrt_focus focus, const float* support, const float* baseline,
                      float floor, float prior, int32_t* totals, float* blurred, float* maps);

/* The image (rows, columns) of the events under the motion. `totals` is scratch of that size. */
int evrt_focus_events(void* queue, evrt_chunk chunk, evrt_motion motion, int32_t* totals, float* image);

/* The value of a map (rows, columns) where the motion takes each event. */
int evrt_sample_map(void* queue, evrt_chunk chunk, evrt_motion motion, const uint8_t* map, uint8_t* values);

/* Block matching. With `background` taken out, the events around the frame's time are cut into 10 slices,
   and each tile of 8 x 8 cells is compared with the slices `lag` (2 to 9) earlier, at every shift of up to 8 cells.
   `best` (tile rows, tile columns, 3) is the shift in cells that fits best around a tile, and how much better
   than none. `counts` is 20 a cell and `stacks` 32, on the tiles' grid with a border of 8 cells; `sums` is
   2 x 17 x 17 a tile. */
int evrt_match_tiles(void* queue, evrt_chunk chunk, evrt_motion background, float slice_seconds, int lag,
                     int32_t* counts, int16_t* stacks, int32_t* sums, float* best);
