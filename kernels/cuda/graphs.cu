#include <cuda_runtime.h>
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else  // NVTX is a package of its own in a minimal toolkit.
static void nvtxRangePushA(const char*) {}
static void nvtxRangePop() {}
#endif

extern "C" {
#include "graphs.h"
}

// CUDA also keeps each error for cudaGetLastError, where the next op would take it for its own.
static int reported(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status;
}

static __global__ void nothing() {}

int evrt_probe(void* stream) {
  nothing<<<1, 1, 0, (cudaStream_t)stream>>>();
  if (cudaError_t status = cudaGetLastError()) return status;
  return reported(cudaStreamSynchronize((cudaStream_t)stream));
}

const char* evrt_error_text(int status) { return cudaGetErrorString((cudaError_t)status); }

// Thread-local mode, so that PyTorch may go on allocating on other threads meanwhile.
int evrt_capture_begin(void* stream) {
  return reported(cudaStreamBeginCapture((cudaStream_t)stream, cudaStreamCaptureModeThreadLocal));
}

int evrt_capture_end(void* stream, void** graph) {
  cudaGraph_t recorded = nullptr;
  cudaError_t status = cudaStreamEndCapture((cudaStream_t)stream, &recorded);
  if (status == cudaSuccess) status = cudaGraphInstantiateWithFlags((cudaGraphExec_t*)graph, recorded, 0);
  if (recorded) cudaGraphDestroy(recorded);
  return reported(status);
}

int evrt_graph_launch(void* stream, void* graph) {
  return reported(cudaGraphLaunch((cudaGraphExec_t)graph, (cudaStream_t)stream));
}

void evrt_graph_destroy(void* graph) { reported(cudaGraphExecDestroy((cudaGraphExec_t)graph)); }

void evrt_range_push(const char* name) { nvtxRangePushA(name); }
void evrt_range_pop(void) { nvtxRangePop(); }
