/* Making regions by hand: what can be split where, what it is called, and what it would save. */
#pragma once

#include "engine/program/hr-program.h"

/* The ends of the nearest legal region that holds @nodes, as nodes. It may be wider, so that it
 * does not end on a large intermediate tensor. Fails, saying why, if nothing there can be split. */
gboolean hr_region_snap (HrGraph *graph, const guint *nodes, guint n_nodes, guint *first,
                         guint *last, GError **error);

/* One way to split a range of nodes. */
typedef struct
{
  HrRegion region; /* ready to add to the plan, with a suggested size */
  char *name;      /* "seq", "heads", "keys" */
  gint64 extent;
  char *refusal;      /* a sentence, or NULL if it is legal */
  guint blocker;      /* the node that the refusal is about, or HR_NONE */
  GPtrArray *rebuilt; /* names of tensors worth rebuilding along with it */
  /* The most bytes alive over these nodes with the plan as it is, and with this region and those
   * rebuilt. */
  guint64 bytes_before, bytes_after;
} HrAxisChoice;

/* Every axis of the last node's output, and each that it sums over: HrAxisChoice, best first. */
GArray *hr_region_list_axes (HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options,
                             guint first, guint last);

typedef struct
{
  guint tensor;
  int axis;
} HrTensorAxis;

/* The HrTensorAxis that the region's axis is in each tensor that it cuts, as far as it gets. */
GArray *hr_region_trace (HrGraph *graph, const HrRegion *region);
/* The axis's name. Its length goes to @extent, which may be NULL. */
char *hr_region_dup_axis_name (HrGraph *graph, const HrRegion *region, gint64 *extent);

/* The same for many regions of one graph, which it borrows, in time that is linear in the graph. */
typedef struct _HrAxisNamer HrAxisNamer;

HrAxisNamer *hr_axis_namer_new (HrGraph *graph);
char *hr_axis_namer_dup_name (HrAxisNamer *self, const HrRegion *region, gint64 *extent);
void hr_axis_namer_free (HrAxisNamer *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrAxisNamer, hr_axis_namer_free)

/* The module that holds most of the region's work, or "". */
char *hr_region_dup_module (HrGraph *graph, const HrRegion *region);
/* The same region in every other repeat of its block: HrRegion, in an array that owns their
 * strings. */
GArray *hr_region_find_repeats (HrGraph *graph, const HrRegion *region);
/* Whether @b is @a in another repeat of its block, whatever their sizes. */
gboolean hr_region_is_repeat (HrGraph *graph, const HrRegion *a, const HrRegion *b);

/* Adds @tensor to the plan's rebuilt ones, with the cheap producers behind it that are as large, or
 * takes them out. Fails, saying why, if it cannot be rebuilt. */
gboolean hr_plan_rebuild_chain (HrPlan *plan, HrGraph *graph, const char *tensor, gboolean rebuilt,
                                GError **error);

/* The name that the file gives an axis of an input, or NULL. */
const char *hr_input_find_dim_name (const HrGraph *graph, const HrTensor *input, int axis);
