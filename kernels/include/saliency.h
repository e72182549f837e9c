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
