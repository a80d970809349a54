/* What each entry of an outline costs under one snapshot. It never changes once made. */
#pragma once

#include "ui/document/hr-snapshot.h"
#include "ui/graph/hr-outline.h"

/* Bytes without the plan and with it. */
typedef struct
{
  guint64 before, after;
} HrChange;

typedef struct
{
  guint tensor;     /* what it gives: an op's largest output, a group's last op's; or HR_NONE */
  HrChange output;  /* all of an op's outputs; a group's last op's */
  HrChange largest; /* the most that one of its ops makes, views aside */
  HrChange peak;    /* the most that is alive, anywhere, while it runs */
  guint64 weights;  /* each counted once */
  double flops;
  gboolean is_view, in_place, is_rebuilt; /* for an op */
  guint n_loops;                          /* that lie wholly inside it */
} HrEntryFigures;

typedef struct
{
  HrOutline *outline;
  HrSnapshot *snapshot;
  HrEntryFigures *entries;
  guint peak_node; /* or HR_NONE */
  /* The op at the peak without a plan, or the one nearby that makes most of that peak. */
  guint first_look;
} HrFigures;

/* @outline must match the snapshot's graph. */
HrFigures *hr_figures_new (HrOutline *outline, HrSnapshot *snapshot);
HrFigures *hr_figures_ref (HrFigures *self);
void hr_figures_unref (HrFigures *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrFigures, hr_figures_unref)

/* A flag for each entry: the groups around the first look, and one that wraps most of the model. */
guint8 *hr_figures_dup_first_open (const HrFigures *self);

/* Counts @child into @group. */
void hr_entry_figures_add (HrEntryFigures *group, const HrEntryFigures *child);

/* The whole tensor, and as much of it as the plan holds at once. */
HrChange hr_figures_get_tensor_bytes (const HrFigures *self, guint tensor);
gboolean hr_figures_is_rebuilt (const HrFigures *self, guint tensor);
/* From 0 to 1, against the model's largest tensor, or half its peak if that is more. */
double hr_figures_get_heat (const HrFigures *self, guint64 bytes);

/* "768 → 4 MiB", or "768 MiB" if there is no change. */
char *hr_change_to_string (HrChange self);
/* "1×12×64", "≤ 1×64" or "?". */
char *hr_tensor_dup_shape_text (const HrTensor *self);
/* The name without its module's path and its exporter's ending: "Softmax". */
char *hr_tensor_dup_short_name (const HrTensor *self);
/* "3.2 G", in FLOPs. */
char *hr_figures_format_flops (double flops);
