/* The little that differs between OpenCL and CUDA. Their libraries are loaded on first use. */
#pragma once

#include "engine/devices/hr-device-list.h"
#include "engine/devices/hr-kernel.h"

/* A batch of products as BLAS has them: column-major, with sizes and offsets in elements. */
typedef struct
{
  gpointer memory;
  gint64 offset, leading, batch_stride;
  gboolean transposed;
} HrBlasMatrix;

typedef struct
{
  HrDtype dtype;
  gint64 m, n, k, batches;
  float alpha, beta;
  HrBlasMatrix a, b, c;
  HrView workspace; /* of bytes */
} HrBlasProduct;

/* A grid's second and third dimensions end here, and BLAS lays its batches along one of them. */
#define HR_MAX_BLAS_BATCHES 65535

typedef struct
{
  gpointer function;
  guint groups, group_size;
  gpointer *buffers;
  guint n_buffers;
  gconstpointer args; /* a struct that is passed by value after the buffers */
  gsize args_size;
} HrLaunch;

/* An open device: the first member of each driver's own struct. */
typedef struct
{
  char *identity;         /* changes whenever compiled kernels may no longer fit */
  guint group_size;       /* the largest that a kernel may get: a power of two */
  guint32 blas_dtypes;    /* a bit for each type that its BLAS takes */
  gint64 max_blas_offset; /* the elements into a buffer that its BLAS can reach, */
  gint64 max_blas_depth;  /* and the longest sum that it adds well */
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
  /* The kernel called "run", which lasts as long as the connection, and its largest group. */
  gpointer (*load) (HrConnection *self, GBytes *binary, guint *max_group_size, GError **error);
  gboolean (*launch) (HrConnection *self, const HrLaunch *launch, GError **error);
  gboolean (*multiply) (HrConnection *self, const HrBlasProduct *product, GError **error);
  gboolean (*finish) (HrConnection *self, GError **error);

  /* The rest are optional. This one adds @beta × the output in place of the bias, and takes the
   * scratch as its workspace. FALSE if it has done nothing. */
  gboolean (*convolve) (HrConnection *self, const HrKernel *kernel, float beta);
  /* Between these two, work is not done but noted. The result is NULL if that failed. */
  gboolean (*start_graph) (HrConnection *self);
  gpointer (*end_graph) (HrConnection *self);
  gboolean (*launch_graph) (HrConnection *self, gpointer graph, GError **error);
  void (*release_graph) (HrConnection *self, gpointer graph);
} HrDriver;

#define HR_N_DRIVERS 2

extern const HrDriver hr_driver_cuda, hr_driver_opencl;
extern const HrDriver *const hr_drivers[HR_N_DRIVERS];

/* The HrDeviceInfo of hr_drivers[@driver], of which there is at least one, or NULL. */
const GArray *hr_driver_list (guint driver, GError **error);

/* Sets @error from a compiler's log. */
void hr_fail_build (GError **error, const char *log);
