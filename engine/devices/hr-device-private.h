/* What a device implements. */
#pragma once

#include "engine/devices/hr-device.h"

/* As the public functions of the same names. Those marked optional may be NULL. */
typedef struct
{
  void (*free) (HrDevice *self);
  gpointer (*alloc) (HrDevice *self, guint64 bytes, GError **error);
  void (*release) (HrDevice *self, gpointer memory);
  gboolean (*write) (HrDevice *self, gpointer memory, guint64 offset, gconstpointer data,
                     guint64 bytes, GError **error);
  gboolean (*read) (HrDevice *self, gpointer memory, guint64 offset, gpointer data, guint64 bytes,
                    GError **error);
  gboolean (*launch) (HrDevice *self, const HrKernel *kernel, GError **error);
  gboolean (*finish) (HrDevice *self, GError **error);
  /* Optional: without it, lanes take turns. */
  gboolean (*run_lanes) (HrDevice *self, guint n_lanes, HrLaneFunc func, gpointer user_data,
                         GError **error);
  void (*discard) (HrDevice *self, gpointer memory, guint64 offset, guint64 bytes); /* optional */
  gpointer (*record) (HrDevice *self, HrWorkFunc func, gpointer user_data);         /* optional */
  gboolean (*replay) (HrDevice *self, gpointer recording, GError **error);
  void (*forget) (HrDevice *self, gpointer recording);
} HrDeviceFuncs;

/* The first member of each device's own struct. */
struct _HrDevice
{
  const HrDeviceFuncs *funcs;
  HrTarget target;
  HrDeviceUsage usage;
};

HrDevice *hr_cpu_device_new (const HrTarget *target);

/* TRUE if the kernel has nothing to write. */
gboolean hr_kernel_is_empty (const HrKernel *kernel);
/* TRUE for a map that only copies in[a] to an output of the same type. */
gboolean hr_kernel_is_copy (const HrKernel *kernel);
/* TRUE for a copy, a gather, and a scatter that replaces. */
gboolean hr_kernel_only_moves (const HrKernel *kernel);
/* The bytes [@start, @end) of its memory that the kernel can reach through one of its own views,
 * which has elements. */
void hr_kernel_get_span (const HrKernel *kernel, const HrView *view, gint64 *start, gint64 *end);
/* Sets @error for an index that a gather or a scatter met, and returns FALSE. */
gboolean hr_fail_index (GError **error, gint64 index, gint64 size);

/* Input or output @i, or NULL if it is left out. */
static inline const HrView *
hr_kernel_get_input (const HrKernel *kernel, guint i)
{
  return i < kernel->n_inputs && hr_view_is_present (&kernel->in[i]) ? &kernel->in[i] : NULL;
}

static inline const HrView *
hr_kernel_get_output (const HrKernel *kernel, guint i)
{
  return i < kernel->n_outputs && hr_view_is_present (&kernel->out[i]) ? &kernel->out[i] : NULL;
}

/* How many earlier values an instruction reads. */
static inline int
hr_map_op_get_arity (HrMapOp op)
{
  return op < HR_MAP_CAST ? 0 : op < HR_MAP_ADD ? 1 : op < HR_MAP_SELECT ? 2 : 3;
}

static inline gboolean
hr_map_op_compares (HrMapOp op)
{
  return op >= HR_MAP_EQUAL && op <= HR_MAP_LESS_EQUAL;
}

static inline HrDtype
hr_map_get_dtype (const HrMap *map, guint value)
{
  return hr_map_op_compares (map->code[value].op) ? HR_BOOL : map->code[value].dtype;
}

/* The inputs and then the outputs, present or not, for @i under their number together. */
static inline const HrView *
hr_kernel_get_operand (const HrKernel *kernel, guint i)
{
  return i < kernel->n_inputs ? &kernel->in[i] : &kernel->out[i - kernel->n_inputs];
}

static inline gint64
hr_divide_up (gint64 count, gint64 size)
{
  return (count + size - 1) / size;
}
