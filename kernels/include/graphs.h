/* What only the CUDA library has, because PyCUDA lacks it. cffi reads this file, so it holds declarations
   only. A function that returns int returns 0 or a CUDA error code. */

/* Launches an empty kernel and waits for it. The library loads even where it cannot run: this tells. */
int evrt_probe(void* stream);
const char* evrt_error_text(int status);

/* Work queued on `stream` between these two is recorded into `graph`, and does not run. */
int evrt_capture_begin(void* stream);
int evrt_capture_end(void* stream, void** graph);
int evrt_graph_launch(void* stream, void* graph);
void evrt_graph_destroy(void* graph);

/* Named ranges for Nsight Systems. */
void evrt_range_push(const char* name);
void evrt_range_pop(void);
