/* Device ops. The CPU and CUDA libraries export the same symbols. cffi reads this file, so it holds
   declarations only. Every op takes the device's queue first and returns 0 or a CUDA error code. */

/* Sets `bytes` bytes to zero. */
int evrt_clear(void* queue, void* target, size_t bytes);
