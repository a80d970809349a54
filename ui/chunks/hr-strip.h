/* A region as a strip of pictures: its main tensors from left to right, each with the cut axis
 * running down. It never changes once made. */
#pragma once

#include "engine/chunk/hr-nest.h"
#include "engine/explain/hr-wrong-split.h"
#include "ui/document/hr-snapshot.h"
#include "ui/draw/hr-palette.h"

typedef enum
{
  HR_PANEL_READ,    /* it is there whole, and each chunk reads a part */
  HR_PANEL_PASSING, /* only the chunk exists */
  HR_PANEL_WRITTEN, /* each chunk writes its part */
  HR_PANEL_SUMMED,  /* each chunk adds to all of it */
} HrPanelKind;

typedef struct
{
  HrPanelKind kind;
  char *title, *shape;
  const char *op; /* that makes it; NULL for the first */
  HrPurpose purpose;
  guint span;    /* of the loop, unless it is summed */
  gint64 extent; /* its positions along the axis */
  guint64 bytes; /* of all that this loop goes through: one chunk of any loop around it */
  guint64 alive; /* of those, at once */
  char *whole;   /* "keys · 1 MiB": what that op reads whole; or NULL */
} HrPanel;

typedef struct
{
  HrSnapshot *snapshot;
  guint region;
  char *title;
  const char *axis_name;
  gint64 extent, size, n_chunks;
  GArray *spans;  /* HrSpan */
  GArray *panels; /* HrPanel */
  HrMistake mistake;
} HrStrip;

/* Slow. A @region of HR_NONE stands for the innermost at the highest peak. NULL if that has no
 * loop. */
HrStrip *hr_strip_new (HrSnapshot *snapshot, guint region);
HrStrip *hr_strip_ref (HrStrip *self);
void hr_strip_unref (HrStrip *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrStrip, hr_strip_unref)

/* The positions of a panel that a chunk has, and of those the ones that are not its halo. */
void hr_strip_get_ranges (const HrStrip *self, const HrPanel *panel, gint64 chunk, HrRange *held,
                          HrRange *own);
/* "Alive now: 12 MiB, where the whole would take 68 MiB." */
char *hr_strip_dup_summary (const HrStrip *self);

/* Each fills @width × @height, with no background. */
void hr_strip_paint (const HrStrip *self, cairo_t *cr, const HrPalette *palette, gint64 chunk,
                     double width, double height);
void hr_mistake_paint (HrMistake mistake, cairo_t *cr, const HrPalette *palette, double width,
                       double height);
