#include "engine/program/hr-part.h"

void
hr_part_init_whole (HrPart *self)
{
  for (int depth = 0; depth < HR_MAX_DEPTH; depth++)
    self->cuts[depth] = HR_CUT_WHOLE;
}

static gboolean
cut_equal (const HrCut *a, const HrCut *b)
{
  return hr_cut_same_factor (a, b) && (a->axis < 0 || a->span == b->span);
}

gboolean
hr_part_equal (const HrPart *a, const HrPart *b)
{
  for (int depth = 0; depth < HR_MAX_DEPTH; depth++)
    if (!cut_equal (&a->cuts[depth], &b->cuts[depth]))
      return FALSE;
  return TRUE;
}

static void
set_origin (const HrPart *self, const HrPosition *position, HrView *view)
{
  for (int depth = 0; depth < HR_MAX_DEPTH; depth++)
    {
      const HrCut *cut = &self->cuts[depth];

      if (cut->axis >= 0 && cut->outer == 1)
        view->origin[cut->axis] += position->ranges[depth][cut->span].start * cut->inner;
    }
}

HrShape
hr_part_get_shape (const HrPart *self, const HrShape *whole, const HrPosition *position)
{
  HrShape shape = *whole;

  for (int depth = 0; depth < HR_MAX_DEPTH; depth++)
    {
      const HrCut *cut = &self->cuts[depth];

      if (cut->axis >= 0)
        shape.dims[cut->axis] =
            shape.dims[cut->axis] / cut->extent * position->ranges[depth][cut->span].size;
    }
  return shape;
}

void
hr_part_init_view (const HrPart *self, HrDtype dtype, const HrShape *whole,
                   const HrPosition *position, HrView *view)
{
  HrShape shape = hr_part_get_shape (self, whole, position);

  hr_view_init (view, NULL, 0, dtype, &shape);
  set_origin (self, position, view);
}

/* Orders the cuts of one axis outwards, even those with an extent of 1. */
static gint64
get_height (const HrCut *cut)
{
  return cut->inner + cut->inner * cut->extent;
}

/* The loop whose cut of @axis is the next outwards from the last @below positions, or -1. */
static int
find_next_cut (const HrPart *part, int axis, gint64 below, guint done)
{
  int found = -1;

  for (int depth = 0; depth < HR_MAX_DEPTH; depth++)
    {
      const HrCut *cut = &part->cuts[depth];

      if (cut->axis == axis && !(done >> depth & 1) && cut->inner >= below &&
          (found < 0 || get_height (cut) < get_height (&part->cuts[found])))
        found = depth;
    }
  return found;
}

typedef struct
{
  int count;
  gint64 dims[3 * HR_MAX_RANK], strides[3 * HR_MAX_RANK]; /* innermost first */
} Pieces;

static void
add_piece (Pieces *pieces, gint64 size, gint64 stride)
{
  if (size == 1)
    return;
  pieces->dims[pieces->count] = size;
  pieces->strides[pieces->count++] = stride;
}

gboolean
hr_part_narrow_unmerged (const HrPart *have, const HrPart *want, const HrShape *whole,
                         const HrPosition *position, HrView *view)
{
  gint64 element_bytes = hr_dtype_get_bits (view->dtype) / 8;
  Pieces pieces = { 0 };
  guint done = 0;

  for (int axis = whole->rank - 1; axis >= 0; axis--)
    {
      gint64 stride = view->strides[axis];
      gint64 below = 1; /* positions of the whole axis inside the next piece */

      for (int depth; (depth = find_next_cut (want, axis, below, done)) >= 0; done |= 1u << depth)
        {
          const HrCut *cut = &want->cuts[depth];
          HrRange wanted = position->ranges[depth][cut->span];
          HrRange held = have->cuts[depth].axis >= 0
                             ? position->ranges[depth][have->cuts[depth].span]
                             : (HrRange){ 0, cut->extent };

          add_piece (&pieces, cut->inner / below, stride);
          stride *= cut->inner / below;
          add_piece (&pieces, wanted.size, stride);
          if (wanted.size > 0)
            view->offset += (wanted.start - held.start) * stride * element_bytes;
          stride *= held.size;
          below = cut->inner * cut->extent;
        }
      add_piece (&pieces, whole->dims[axis] / below, stride);
    }

  if (pieces.count > HR_MAX_RANK)
    return FALSE;
  view->shape.rank = pieces.count;
  for (int i = 0; i < pieces.count; i++)
    {
      view->shape.dims[i] = pieces.dims[pieces.count - 1 - i];
      view->strides[i] = pieces.strides[pieces.count - 1 - i];
      view->origin[i] = 0;
    }
  return TRUE;
}

gboolean
hr_part_narrow (const HrPart *have, const HrPart *want, const HrShape *whole,
                const HrPosition *position, HrView *view)
{
  HrShape shape;

  if (hr_part_equal (have, want))
    return TRUE;
  shape = hr_part_get_shape (want, whole, position);
  if (!hr_part_narrow_unmerged (have, want, whole, position, view) ||
      !hr_view_reshape (view, &shape))
    return FALSE;
  set_origin (want, position, view);
  return TRUE;
}
