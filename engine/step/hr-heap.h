/* A device's memory as the eager evaluator uses it: an allocation for each buffer, released with
 * its last reference. Evaluators on one heap share its weights. One thread at a time. */
#pragma once

#include "engine/devices/hr-device.h"
#include "engine/graph/hr-graph.h"

typedef struct _HrHeap HrHeap;

typedef struct
{
  HrHeap *heap;
  gpointer memory;
  guint64 bytes;
  guint refs;
  guint overwrites; /* how often it was written in place */
} HrAllocation;

/* A tensor, or a chunk of one. */
typedef struct
{
  HrView view;
  HrAllocation *allocation; /* NULL if there is no value */
} HrValue;

typedef struct
{
  guint64 bytes;                        /* allocated now, weights included */
  guint64 weight_uploads, weight_bytes; /* since the heap was made */
} HrHeapCounts;

/* Takes @device. */
HrHeap *hr_heap_new (HrDevice *device);
HrHeap *hr_heap_ref (HrHeap *self);
/* The last reference outlives every allocation. */
void hr_heap_unref (HrHeap *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrHeap, hr_heap_unref)

HrDevice *hr_heap_get_device (const HrHeap *self);
HrHeapCounts hr_heap_get_counts (const HrHeap *self);

HrAllocation *hr_heap_allocate (HrHeap *self, guint64 bytes, GError **error);
HrAllocation *hr_allocation_ref (HrAllocation *self);
void hr_allocation_unref (HrAllocation *self);

/* These fill @value, which the caller clears. A new value is row-major. */
gboolean hr_heap_make_value (HrHeap *self, HrDtype dtype, const HrShape *shape, HrValue *value,
                             GError **error);
gboolean hr_heap_upload (HrHeap *self, const HrArray *array, HrValue *value, GError **error);
/* @replacement is what stands in the weight's place, or NULL. FALSE if it is not there. */
gboolean hr_heap_find_weight (HrHeap *self, const HrTensor *weight, const HrArray *replacement,
                              HrValue *value);
/* Uploads @array as that weight, and keeps it for as long as the heap lives. */
gboolean hr_heap_add_weight (HrHeap *self, const HrTensor *weight, HrArray *array,
                             gboolean is_replacement, HrValue *value, GError **error);

/* Another reference. */
HrValue hr_value_copy (const HrValue *self);
void hr_value_clear (HrValue *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrValue, hr_value_clear)
/* Waits for the device. The array may share the value's memory, so it must not outlive the heap. */
HrArray *hr_value_dup_array (const HrValue *self, GError **error);

/* The bytes of a set of allocations, each counted once however often it is added. */
typedef struct
{
  GHashTable *counts;
  guint64 bytes;
} HrFootprint;

void hr_footprint_init (HrFootprint *self);
void hr_footprint_clear (HrFootprint *self);
/* These take no reference. */
void hr_footprint_add (HrFootprint *self, HrAllocation *allocation);
void hr_footprint_remove (HrFootprint *self, HrAllocation *allocation);
guint hr_footprint_get_count (const HrFootprint *self, const HrAllocation *allocation);
