/* The calls of CUDA's driver, NVRTC and cuBLAS that Headroom makes, so that building needs none of
 * their headers. Each returns 0 on success. */
#pragma once

#include <glib.h>

enum
{
  HR_CUDA_OUT_OF_MEMORY = 2,
  HR_CUDA_NO_DEVICE = 100,
  HR_CUBLAS_OUT_OF_MEMORY = 3,
  /* Attributes of a device. */
  HR_CUDA_MULTIPROCESSORS = 16,
  HR_CUDA_INTEGRATED = 18,
  HR_CUDA_MAJOR = 75,
  HR_CUDA_MINOR = 76,
};

/* clang-format off */
#define HR_CUDA_FUNCTIONS(X) \
  X (cuInit, (guint flags)) \
  X (cuGetErrorString, (int status, const char **text)) \
  X (cuDeviceGetCount, (int *count)) \
  X (cuDeviceGet, (int *device, int ordinal)) \
  X (cuDeviceGetName, (char *name, int size, int device)) \
  X (cuDeviceGetAttribute, (int *value, int attribute, int device)) \
  X (cuDeviceTotalMem_v2, (size_t *bytes, int device)) \
  X (cuDevicePrimaryCtxRetain, (gpointer *context, int device)) \
  X (cuDevicePrimaryCtxRelease_v2, (int device)) \
  X (cuCtxSetCurrent, (gpointer context)) \
  X (cuCtxSynchronize, (void)) \
  X (cuMemGetInfo_v2, (size_t *free_bytes, size_t *total_bytes)) \
  X (cuMemAlloc_v2, (gpointer *address, size_t bytes)) \
  X (cuMemFree_v2, (gpointer address)) \
  X (cuMemcpyHtoD_v2, (gpointer to, gconstpointer from, size_t bytes)) \
  X (cuMemcpyDtoH_v2, (gpointer to, gpointer from, size_t bytes)) \
  X (cuModuleLoadData, (gpointer *module, gconstpointer image)) \
  X (cuModuleUnload, (gpointer module)) \
  X (cuModuleGetFunction, (gpointer *function, gpointer module, const char *name)) \
  X (cuLaunchKernel, (gpointer function, guint grid_x, guint grid_y, guint grid_z, guint block_x, \
                      guint block_y, guint block_z, guint shared_bytes, gpointer stream, \
                      gpointer *params, gpointer *extra))

#define HR_NVRTC_FUNCTIONS(X) \
  X (nvrtcVersion, (int *major, int *minor)) \
  X (nvrtcGetNumSupportedArchs, (int *count)) \
  X (nvrtcGetSupportedArchs, (int *architectures)) \
  X (nvrtcCreateProgram, (gpointer *program, const char *source, const char *name, int n_headers, \
                          const char *const *headers, const char *const *header_names)) \
  X (nvrtcDestroyProgram, (gpointer *program)) \
  X (nvrtcCompileProgram, (gpointer program, int n_options, const char *const *options)) \
  X (nvrtcGetProgramLogSize, (gpointer program, size_t *size)) \
  X (nvrtcGetProgramLog, (gpointer program, char *log)) \
  X (nvrtcGetCUBINSize, (gpointer program, size_t *size)) \
  X (nvrtcGetCUBIN, (gpointer program, char *binary)) \
  X (nvrtcGetPTXSize, (gpointer program, size_t *size)) \
  X (nvrtcGetPTX, (gpointer program, char *text))

#define HR_CUBLAS_FUNCTIONS(X) \
  X (cublasCreate_v2, (gpointer *handle)) \
  X (cublasDestroy_v2, (gpointer handle)) \
  X (cublasSgemmStridedBatched, (gpointer handle, int a_transposed, int b_transposed, int m, \
                                 int n, int k, const float *alpha, const float *a, int a_leading, \
                                 long long a_stride, const float *b, int b_leading, \
                                 long long b_stride, const float *beta, float *c, int c_leading, \
                                 long long c_stride, int batches))
/* clang-format on */
