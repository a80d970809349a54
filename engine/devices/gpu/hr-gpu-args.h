/* What each GPU kernel is passed after its buffers. The kernels are compiled with this text too, so
 * every member is 8 bytes or one of a pair of floats. OpenCL promises room for 1,024 bytes. */
#ifndef HR_GPU_ARGS_H
#define HR_GPU_ARGS_H

#ifndef HR_DEVICE_CODE
#include "engine/devices/hr-window-axis.h"
#endif

#define HR_GPU_RANK 6
#define HR_GPU_OPERANDS 6
#define HR_GPU_INDICES (HR_GPU_OPERANDS - 2)
#define HR_GPU_MAP_OPERANDS 10
#define HR_GPU_MAP_CONSTANTS 16
#define HR_GPU_MAP_ITEMS 4 /* elements for each thread */
#define HR_GPU_TILE 32     /* the side of a group's part of a product */

typedef struct
{
  gint64 offset; /* in bytes */
  gint64 dtype;  /* 0 if it is left out */
} HrGpuOperand;

/* As HrWalk. */
typedef struct
{
  gint64 rank, count;
  gint64 dims[HR_GPU_RANK];
  gint64 strides[HR_GPU_RANK][HR_GPU_OPERANDS];
} HrGpuWalk;

typedef struct
{
  gint64 offsets[HR_GPU_MAP_OPERANDS]; /* in bytes */
  gint64 rank, rows, columns;
  gint64 dims[HR_GPU_RANK];
  gint64 row_strides[HR_GPU_RANK][HR_GPU_MAP_OPERANDS];
  gint64 column_strides[HR_GPU_MAP_OPERANDS];
  gint64 constants[HR_GPU_MAP_CONSTANTS]; /* an integer, or a float's bits */
} HrGpuMapArgs;

/* For kernels that go through the positions of @inner for each of @outer. */
typedef struct
{
  HrGpuOperand operands[HR_GPU_OPERANDS];
  HrGpuWalk outer, inner;
  union
  {
    struct
    {
      gint64 team;      /* threads for each row, a power of two */
      gint64 across;    /* neighbouring threads take neighbouring rows */
      gint64 first_row; /* of this launch */
      gint64 op, flag;
      float epsilon, unused;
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
  HrGpuOperand operands[4]; /* output, input, weights or positions, bias */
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
