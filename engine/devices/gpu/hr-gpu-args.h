/* What each GPU kernel is passed after its buffers. The kernels are compiled with this text too, so
 * members of 4 bytes come in pairs, and no array has two dimensions, which Rusticl refuses. OpenCL
 * promises room for 1,024 bytes. */
#ifndef HR_GPU_ARGS_H
#define HR_GPU_ARGS_H

#ifndef HR_DEVICE_CODE
#include "engine/devices/hr-window-axis.h"
#endif

#define HR_GPU_RANK 6
#define HR_GPU_OPERANDS 10
#define HR_GPU_INDICES 4
#define HR_GPU_CONSTANTS 16
#define HR_GPU_MAP_ITEMS 4 /* elements for each thread */
#define HR_GPU_TILE 32     /* the side of a group's part of a product */

typedef struct
{
  gint64 offsets[HR_GPU_OPERANDS]; /* in bytes */
  int dtypes[HR_GPU_OPERANDS];     /* 0 for one that is left out */
} HrGpuOperands;

typedef struct
{
  gint64 rank, count;
} HrGpuWalk;

/* For kernels that go through the positions of @inner for each of @outer. */
typedef struct
{
  HrGpuOperands operands;
  HrGpuWalk outer, inner;
  gint64 dims[HR_GPU_RANK + 1]; /* the inner axes, and then the outer ones */
  gint64 strides[(HR_GPU_RANK + 1) * HR_GPU_OPERANDS];
  union
  {
    struct
    {
      gint64 constants[HR_GPU_CONSTANTS]; /* each an integer, or a float's bits */
      gint64 first_row;                   /* of this launch */
      int team;                           /* threads for each row, a power of two */
      int across;                         /* neighbouring threads take neighbouring rows */
    } rows;
    struct
    {
      gint64 sizes[HR_GPU_INDICES], strides[HR_GPU_INDICES];
      gint64 count, scatters;
      gint64 op; /* HR_MAP_INPUT to replace */
    } index;
    struct
    {
      gint64 exclusive, reverse, wanted;
    } line;
    struct
    {
      gint64 taps, stride;
      float fill, unused;
    } resample;
    struct
    {
      gint64 m, n, k;
      gint64 first_tile; /* of this launch */
      gint64 row_strides[4], column_strides[4];
      float alpha, beta;
    } product;
  } u;
} HrGpuArgs;

typedef struct
{
  HrGpuOperands operands; /* output, input, weights or positions, bias */
  gint64 batch_strides[4], channel_strides[4];
  HrWindowAxis axes[3];
  gint64 count, channels, in_channels, groups, taps, in_pixels;
  gint64 op, transposed, count_pad, column_major;
} HrGpuWindowArgs;

/* One tap of a resampled position. */
typedef struct
{
  gint64 position; /* under 0 to fill */
  float weight, unused;
} HrGpuTap;

/* The first index that was out of range. */
typedef struct
{
  gint64 failed, index, size;
} HrGpuFault;

#endif
