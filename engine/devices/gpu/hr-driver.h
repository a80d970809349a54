/* The little that differs between OpenCL and CUDA. Their libraries are loaded on first use. */
#pragma once

#include "engine/devices/hr-device-list.h"

/* A batch of float32 products as BLAS has them: column-major, with sizes and offsets in elements.
 */
typedef struct
{
  gpointer memory;
  gint64 offset, leading, batch_stride;
  gboolean transposed;
} HrBlasMatrix;

typedef struct
{
  gint64 m, n, k, batches;
  float alpha, beta;
  HrBlasMatrix a, b, c;
} HrBlasProduct;

typedef struct
{
  gpointer function;
  guint groups; /* each of the connection's group_size threads */
  gpointer *buffers;
  guint n_buffers;
  gconstpointer args; /* a struct that is passed by value after the buffers */
  gsize args_size;
} HrLaunch;

/* An open device: the first member of each driver's own struct. */
typedef struct
{
  char *identity;   /* changes whenever compiled kernels may no longer fit */
  guint group_size; /* a power of two, at least 16 */
  gboolean has_blas;
  gint64 max_blas_offset; /* the elements into a buffer that its BLAS can reach */
} HrConnection;

/* Work runs in order. Only write, read and finish wait for it. */
typedef struct
{
  const char *prefix; /* of its devices' names */
  const char *title;
  /* Appends HrDeviceInfo, or fails with a whole sentence. Called once, before anything else. */
  gboolean (*list) (GArray *devices, GError **error);
  HrConnection *(*open) (guint index, GError **error);
  void (*close) (HrConnection *self);
  gpointer (*alloc) (HrConnection *self, guint64 bytes, GError **error);
  void (*release) (HrConnection *self, gpointer memory);
  gboolean (*write) (HrConnection *self, gpointer memory, guint64 offset, gconstpointer data,
                     guint64 bytes, GError **error);
  gboolean (*read) (HrConnection *self, gpointer memory, guint64 offset, gpointer data,
                    guint64 bytes, GError **error);
  GBytes *(*compile) (HrConnection *self, const char *source, GError **error);
  /* The kernel called "run", which lasts as long as the connection. */
  gpointer (*load) (HrConnection *self, GBytes *binary, GError **error);
  gboolean (*launch) (HrConnection *self, const HrLaunch *launch, GError **error);
  gboolean (*multiply) (HrConnection *self, const HrBlasProduct *product, GError **error);
  gboolean (*finish) (HrConnection *self, GError **error);
  /* FALSE if the driver does not say. */
  gboolean (*get_free_bytes) (HrConnection *self, guint64 *bytes);
} HrDriver;

#define HR_N_DRIVERS 2

extern const HrDriver hr_driver_cuda, hr_driver_opencl;
extern const HrDriver *const hr_drivers[HR_N_DRIVERS];

/* The HrDeviceInfo of hr_drivers[@driver], of which there is at least one, or NULL. */
const GArray *hr_driver_list (guint driver, GError **error);

/* Sets @error from a compiler's log. */
void hr_fail_build (GError **error, const char *log);

/* Needs NVRTC but no GPU. @architecture is 90 for sm_90. HR_ERROR_UNSUPPORTED without NVRTC. */
GBytes *hr_cuda_compile (const char *source, int architecture, GError **error);
