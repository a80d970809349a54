/* Holds back runs of elementwise and row-wise kernels, to pass over memory once for all of them. */
#pragma once

#include "engine/devices/cpu/hr-cpu.h"

typedef struct _HrQueue HrQueue;

/* @cpu is borrowed. */
HrQueue *hr_queue_new (const HrCpu *cpu);
/* What is still queued is dropped. */
void hr_queue_free (HrQueue *self);

/* Runs @kernel, now or by the next flush. A kernel that is held back cannot fail. */
gboolean hr_queue_push (HrQueue *self, const HrKernel *kernel, GError **error);
void hr_queue_flush (HrQueue *self);
/* As hr_device_discard(). */
void hr_queue_discard (HrQueue *self, gconstpointer memory, guint64 offset, guint64 bytes);
