/* The whole model as a row of a few blocks, from its inputs to its outputs. It never changes once
 * made. */
#pragma once

#include "ui/document/hr-selection.h"
#include "ui/draw/hr-palette.h"
#include "ui/graph/hr-figures.h"
#include "ui/graph/hr-scene.h"

typedef struct
{
  char *label;
  guint repeats;     /* how many alike ones it stands for; 0 for the inputs and the outputs */
  char *stack;       /* "layer ×12", shared by the neighbours that repeat together; or NULL */
  GArray *nodes;     /* guint */
  guint n_first;     /* of those, in its first repeat */
  HrChange peak;     /* the most that is alive while it runs; an input's or output's own bytes */
  HrPurpose purpose; /* the main kind of tensor then, */
  guint64 purpose_bytes; /* and its share */
  gint64 area;           /* of the pictures that it works on, or 0 */
  guint level;           /* 0 for the largest pictures */
  char *note;            /* the pictures' size, or an input's or output's shape; or NULL */
} HrOverviewBlock;

/* Tensors of one kind that pass blocks by, or wait for a later one. */
typedef struct
{
  guint from, to; /* blocks */
  HrPurpose purpose;
  guint64 bytes;
  guint tensor; /* the largest */
} HrOverviewEdge;

typedef struct
{
  HrFigures *figures;
  GArray *blocks;  /* HrOverviewBlock: the first is the inputs, and the last the outputs */
  GArray *edges;   /* HrOverviewEdge, the shortest first */
  guint *block_of; /* by node; 0 for one that is no step */
  guint peak_block, n_levels;
} HrOverview;

HrOverview *hr_overview_new (HrFigures *figures);
HrOverview *hr_overview_ref (HrOverview *self);
void hr_overview_unref (HrOverview *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrOverview, hr_overview_unref)

static inline HrOverviewBlock *
hr_overview_get_block (const HrOverview *self, guint index)
{
  return &g_array_index (self->blocks, HrOverviewBlock, index);
}

/* The block that is running at each step. An op that is rebuilt or put off counts where it runs. */
guint8 *hr_overview_dup_step_blocks (const HrOverview *self, const HrProgram *program);
/* A few lines, for a tooltip and a screen reader. */
char *hr_overview_describe_block (const HrOverview *self, guint index);

/* Appends the blocks between the inputs and the outputs, with their labels and nodes. */
void hr_overview_find_blocks (const HrFigures *figures, GArray *blocks);
/* "attention", "convolutions": what these nodes mostly do. Translated. */
const char *hr_nodes_name_work (const HrSnapshot *snapshot, const guint *nodes, guint count);
/* The positions of the picture that a convolution takes. 0 for another op. */
gint64 hr_node_get_picture_area (const HrGraph *graph, const HrNode *node);

/* Fills @width × @height. @boxes, which may be NULL, gets an HrRect for each block. @selection may
 * be NULL. */
void hr_overview_paint (const HrOverview *self, cairo_t *cr, const HrPalette *palette,
                        HrSelection *selection, double width, double height, GArray *boxes);
