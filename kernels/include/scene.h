/* The simulator's work on pixels, on the host. cffi reads this file, so it holds declarations only. */

/* A flat piece of a scene at one instant. A picture is a square of 2^n x 2^n words, each holding the bytes of the
   four texels round a point, and it repeats. */
typedef struct {
  float map[9];       /* from a pixel's ray (x, y, 1) to (u, v, 1) / depth on the piece */
  float paint[6];     /* from (u, v) to texels, laid out like a motion */
  float level;        /* log intensity */
  float contrast;     /* log intensity for each unit of the texture, which runs from -1 to 1 */
  float edge;         /* opacity for each unit of the shape, which also does; 0 for a piece with no outline */
  float bend[2];      /* non-rigid: u gains bend[0] * (v^2 - 1/2), and v gains bend[1] * (u^2 - 1/2) */
  float fade;         /* the texture fades where 1 / depth is less than this, so that it does not alias */
  int32_t box[4];     /* the pixels to try: left, top, right, bottom */
  int32_t repeats;    /* whether the shape goes on beyond u, v = +-1 */
  int32_t texture, shape; /* numbers of 256 x 256 and 64 x 64 pictures */
} EvrtPiece;

typedef struct {
  int32_t width, height;
  float focal, distortion;
  const uint32_t *textures, *shapes;
} EvrtCamera;

/* Draws pieces, the far ones first. `piece` gets the number of the one that each pixel shows. */
void evrt_render(EvrtCamera camera, const EvrtPiece* pieces, int32_t count, float* log_intensity, float* nearness,
                 int32_t* piece);

typedef struct {
  int32_t t, pixel;
  int16_t on, piece;
  float vx, vy;
} EvrtSpike;

/* Gives spikes the velocity, in px/s, of their piece between two instants `seconds` apart. */
void evrt_spike_velocities(EvrtCamera camera, const EvrtPiece* before, const EvrtPiece* after, float seconds,
                           EvrtSpike* spikes, int32_t count);

/* An event sensor. Arrays have an entry for each pixel. */
typedef struct {
  int32_t pixels, refractory_us;
  float lag_us;   /* the photoreceptor's time constant */
  float dimming; /* from 0 to 1: how much the lag grows in the dark */
  float overshoot; /* 1 if change during the refractory time is lost, as in real pixels; 0 if none is */
  const float *on_threshold, *off_threshold;
  float *signal, *reference, *before;
  int32_t *ready_us, *cause, *cause_us;
} EvrtRetina;

/* Moves the sensor on to a new frame, and writes at most `room` spikes. Returns how many. A spike belongs to the
   piece at its pixel or, if that one is still, to a moving piece that has only just left. */
int32_t evrt_expose(EvrtRetina retina, const float* log_intensity, const int32_t* piece, const int32_t* object,
                    int32_t t_before, int32_t t, EvrtSpike* spikes, int32_t room);

/* Inside each object: minus the distance to the nearest border that it owns, as a share of `reach` px, times 10.
   Of two touching pixels of different objects, the nearer one owns the border. */
void evrt_ownership_field(const uint8_t* objects, const float* nearness, int32_t width, int32_t height,
                          int32_t reach, float* field);
