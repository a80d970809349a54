/* The calls of CUDA's driver, NVRTC, cuBLAS and cuDNN that Headroom makes, so that building needs
 * none of their headers. Each returns 0 on success. */
#pragma once

#include <stddef.h>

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
  HR_CUDA_CAPTURE_THIS_THREAD = 1,
  /* cuBLAS's types and modes. */
  HR_CUDA_F32 = 0,
  HR_CUDA_F16 = 2,
  HR_CUDA_BF16 = 14,
  HR_CUBLAS_COMPUTE_F32 = 68,
  HR_CUBLAS_ANY_ALGORITHM = -1,
  HR_CUBLAS_SUM_IN_FULL = 16,
  /* cuDNN's. */
  HR_CUDNN_F32 = 0,
  HR_CUDNN_F16 = 2,
  HR_CUDNN_BF16 = 9,
  HR_CUDNN_CHANNELS_FIRST = 0,
  HR_CUDNN_CHANNELS_LAST = 1,
  HR_CUDNN_CORRELATION = 1,
  HR_CUDNN_TENSOR_CORES = 1,
  HR_CUDNN_NO_TENSOR_CORES = 3,
  HR_CUDNN_FFT = 4,
  HR_CUDNN_N_ALGORITHMS = 8,
};

typedef struct
{
  int algorithm, status;
  float time;
  size_t workspace_bytes;
  int determinism, math, reserved[3];
} HrCudnnChoice;

/* For a struct called Api, and for the HrSymbol that fill it. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define HR_API_MEMBER(name, parameters) int (*name) parameters;
#define HR_API_SYMBOL(name, parameters) { #name, offsetof (Api, name) },

/* clang-format off */
#define HR_CUDA_FUNCTIONS(X) \
  X (cuInit, (guint flags)) \
  X (cuDriverGetVersion, (int *version)) \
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
  X (cuStreamCreate, (gpointer *stream, guint flags)) \
  X (cuStreamDestroy_v2, (gpointer stream)) \
  X (cuStreamBeginCapture_v2, (gpointer stream, int mode)) \
  X (cuStreamEndCapture, (gpointer stream, gpointer *graph)) \
  X (cuGraphInstantiateWithFlags, (gpointer *ready, gpointer graph, unsigned long long flags)) \
  X (cuGraphUpload, (gpointer ready, gpointer stream)) \
  X (cuGraphLaunch, (gpointer ready, gpointer stream)) \
  X (cuGraphExecDestroy, (gpointer ready)) \
  X (cuGraphDestroy, (gpointer graph)) \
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
    X (cublasSetStream_v2, (gpointer handle, gpointer stream)) \
  X (cublasSetMathMode, (gpointer handle, int mode)) \
  X (cublasSetWorkspace_v2, (gpointer handle, gpointer workspace, size_t bytes)) \
  X (cublasGemmStridedBatchedEx, (gpointer handle, int a_transposed, int b_transposed, int m, \
                                  int n, int k, const float *alpha, \
                                  gpointer a, int a_type, int a_leading, long long a_stride, \
                                  gpointer b, int b_type, int b_leading, long long b_stride, \
                                  const float *beta, \
                                  gpointer c, int c_type, int c_leading, long long c_stride, \
                                  int batches, int compute_type, int algorithm))

#define HR_CUDNN_FUNCTIONS(X) \
  X (cudnnCreate, (gpointer *handle)) \
  X (cudnnDestroy, (gpointer handle)) \
  X (cudnnSetStream, (gpointer handle, gpointer stream)) \
  X (cudnnCreateTensorDescriptor, (gpointer *tensor)) \
  X (cudnnCreateFilterDescriptor, (gpointer *filter)) \
  X (cudnnCreateConvolutionDescriptor, (gpointer *conv)) \
  X (cudnnDestroyTensorDescriptor, (gpointer tensor)) \
  X (cudnnDestroyFilterDescriptor, (gpointer filter)) \
  X (cudnnDestroyConvolutionDescriptor, (gpointer conv)) \
  X (cudnnSetTensorNdDescriptor, (gpointer tensor, int type, int rank, const int *dims, \
                                  const int *strides)) \
  X (cudnnSetFilterNdDescriptor, (gpointer filter, int type, int format, int rank, \
                                  const int *dims)) \
  X (cudnnSetConvolutionNdDescriptor, (gpointer conv, int rank, const int *pads, \
                                       const int *strides, const int *dilations, int mode, \
                                       int compute_type)) \
  X (cudnnSetConvolutionGroupCount, (gpointer conv, int groups)) \
  X (cudnnSetConvolutionMathType, (gpointer conv, int math)) \
  X (cudnnGetConvolutionForwardAlgorithm_v7, (gpointer handle, gpointer in, gpointer filter, \
                                              gpointer conv, gpointer out, int wanted, \
                                              int *count, HrCudnnChoice *choices)) \
  X (cudnnGetConvolutionForwardWorkspaceSize, (gpointer handle, gpointer in, gpointer filter, \
                                               gpointer conv, gpointer out, int algorithm, \
                                               size_t *bytes)) \
  X (cudnnConvolutionForward, (gpointer handle, const float *alpha, gpointer in, gpointer x, \
                               gpointer filter, gpointer w, gpointer conv, int algorithm, \
                               gpointer workspace, size_t workspace_bytes, const float *beta, \
                               gpointer out, gpointer y))
/* clang-format on */
