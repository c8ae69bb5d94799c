/* Stands in for the host half of the canary's kernel.cu, which needs nvcc.exe and MSVC's C++ headers.
   It lays the real GPU code out as nvcc does, in the two sections that cuobjdump reads. */
#include <cuda.h>

__attribute__((section(".nv_fatb"), aligned(8))) const unsigned char gpu_code[] = {
#include "gpu_code.inc"
};

__attribute__((section(".nvFatBi"))) const struct {
  int magic, version;
  const void *code, *unused;
} gpu_code_entry = {0x466243b1, 1, gpu_code, 0};

int canary_cuda_version(void) { return CUDA_VERSION; }

const char *canary_run_kernel(void) { return "no driver"; }
