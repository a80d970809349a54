/* Running one op on a device. */
#pragma once

#include "engine/rules/hr-lowering.h"
#include "engine/run/hr-executor.h"

/* Sends a lowering's kernels to a device, and keeps the first failure. */
typedef struct
{
  HrDevice *device;
  const HrExecutor *executor; /* NULL outside an arena */
  HrView scratch;
  GError *error;
  gboolean adds;     /* a product is added to what its output holds */
  HrTensorFunc load; /* gives a streamed weight whose file is missing; may be NULL */
  gpointer load_data;
} HrLauncher;

void hr_launcher_attach (HrLauncher *self, HrLowering *lowering);
/* hr-reading.c: for HrLowering.read. */
void hr_launcher_read (HrLowering *lowering);
/* Hands the failure on, naming @node. */
void hr_launcher_propagate (const HrLauncher *self, const HrGraph *graph, const HrNode *node,
                            GError **error);

gboolean hr_node_check_runnable (const HrGraph *graph, const HrNode *node, GError **error);
/* Runs a lowering outside any program, in scratch of its own, and waits for it. */
gboolean hr_lowering_run_on_device (HrLowering *lowering, HrDevice *device, GError **error);
/* A row-major copy, in host memory, of a view of @device's, or with NULL of the host's. */
HrArray *hr_view_dup_array (const HrView *view, HrDevice *device, GError **error);
