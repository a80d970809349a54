#include "engine/rules/hr-lowering.h"

#include "engine/rules/hr-expr.h"
#include "engine/rules/hr-node.h"

/* A cache line, and enough for any vector load. */
#define SCRATCH_ALIGNMENT ((guint64) 64)

HrView
hr_lowering_take_scratch (HrLowering *self, HrDtype dtype, const HrShape *shape)
{
  guint64 bytes = hr_dtype_get_bytes (dtype, hr_shape_get_count (shape));
  HrView view;

  hr_view_init (&view, self->scratch_memory, self->scratch_offset + (gint64) self->scratch_used,
                dtype, shape);
  self->scratch_used += (bytes + SCRATCH_ALIGNMENT - 1) & ~(SCRATCH_ALIGNMENT - 1);
  return view;
}

const HrView *
hr_lowering_input (const HrLowering *self, guint index)
{
  return index < self->node->n_inputs && hr_view_is_present (&self->in[index]) ? &self->in[index]
                                                                               : NULL;
}

const HrView *
hr_lowering_output (const HrLowering *self, guint index)
{
  return index < self->node->n_outputs && hr_view_is_present (&self->out[index]) ? &self->out[index]
                                                                                 : NULL;
}

void
hr_lowering_copy (HrLowering *self, const HrView *from, const HrView *to)
{
  HrKernel kernel = hr_expr_start (to);

  hr_expr_input (&kernel, from, to->dtype);
  hr_lowering_emit (self, &kernel);
}

void
hr_lowering_fill (HrLowering *self, const HrView *to, double value)
{
  HrKernel kernel = hr_expr_start (to);

  hr_expr_real (&kernel, to->dtype, value);
  hr_lowering_emit (self, &kernel);
}

void
hr_lowering_combine (HrLowering *self, HrMapOp op, const HrView *a, const HrView *b,
                     const HrView *to)
{
  HrKernel k = hr_expr_start (to);
  HrTerm value = hr_expr_input (&k, a, to->dtype);

  if (b != NULL)
    hr_expr_binary (&k, op, value, hr_expr_input (&k, b, to->dtype));
  hr_lowering_emit (self, &k);
}

void
hr_lowering_multiply (HrLowering *self, const HrView *a, const HrView *b, const HrView *addend,
                      const HrView *out, double alpha, double beta)
{
  HrKernel kernel = {
    HR_KERNEL_MATMUL, 2, 1, .in = { *a, *b }, .out = { *out }, .matmul = { alpha }
  };
  HrView *result = &kernel.out[0];

  if (b->shape.rank == 1)
    {
      hr_view_insert_axis (&kernel.in[1], 1, 1);
      hr_view_insert_axis (result, result->shape.rank, 1);
    }
  if (a->shape.rank == 1)
    hr_view_insert_axis (result, result->shape.rank - 1, 1);
  for (int i = 0; i < 2; i++)
    {
      HrShape shape = result->shape;

      shape.dims[shape.rank - 1 - i] = a->shape.dims[a->shape.rank - 1];
      hr_view_broadcast (&kernel.in[i], &shape);
    }
  if (addend != NULL)
    {
      kernel.in[kernel.n_inputs++] = *addend;
      kernel.matmul.beta = beta;
      hr_view_broadcast (&kernel.in[2], &result->shape);
    }
  hr_lowering_emit (self, &kernel);
}

void
hr_lowering_reduce (HrLowering *self, HrReduceOp op, guint32 axes, const HrView *from,
                    const HrView *to)
{
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_REDUCE, *from, *to), .reduce = { op, axes } };

  hr_lowering_emit (self, &kernel);
}

/* Drops the axes of one element, and joins neighbours whose strides allow it. */
static HrView
simplify (const HrView *view)
{
  HrView result = *view;
  int rank = 0;

  for (int i = 0; i < view->shape.rank; i++)
    {
      gint64 size = view->shape.dims[i];

      if (size == 1)
        continue;
      if (rank > 0 && result.strides[rank - 1] == view->strides[i] * size)
        size *= result.shape.dims[--rank];
      result.shape.dims[rank] = size;
      result.strides[rank++] = view->strides[i];
    }
  result.shape.rank = rank;
  return result;
}

/* Moves the innermost @size positions of @rest to a new outermost axis of @block. */
static void
move_inner (HrView *rest, HrView *block, gint64 size)
{
  int last = rest->shape.rank - 1;

  hr_view_insert_axis (block, 0, size);
  block->strides[0] = rest->strides[last];
  rest->strides[last] *= size;
  rest->shape.dims[last] /= size;
  if (rest->shape.dims[last] == 1)
    rest->shape.rank--;
}

/* @block repeated @count times along the last axis of @rest, from row-major position @start. */
static HrView
place_block (const HrView *rest, const HrView *block, gint64 start, gint64 count)
{
  HrView view = *rest;
  HrView placed = *block;

  for (int i = rest->shape.rank - 1; i >= 0; i--)
    {
      hr_view_narrow (&view, i, start % rest->shape.dims[i], 1);
      start /= rest->shape.dims[i];
    }
  placed.offset = view.offset;
  hr_view_insert_axis (&placed, 0, count);
  placed.strides[0] = rest->strides[rest->shape.rank - 1];
  return placed;
}

void
hr_lowering_copy_flat (HrLowering *self, const HrView *from, const HrView *to)
{
  HrView source = simplify (from);
  HrView target = simplify (to);
  HrView source_block = *from;
  HrView target_block = *to;

  if (hr_shape_get_count (&to->shape) == 0)
    return;
  source_block.shape.rank = target_block.shape.rank = 0;
  while (source.shape.rank > 0 && source_block.shape.rank < HR_MAX_RANK - 1)
    {
      gint64 a = source.shape.dims[source.shape.rank - 1];
      gint64 b = target.shape.dims[target.shape.rank - 1];

      if (MAX (a, b) % MIN (a, b) != 0)
        break;
      move_inner (&source, &source_block, MIN (a, b));
      move_inner (&target, &target_block, MIN (a, b));
    }
  if (source.shape.rank == 0)
    {
      hr_lowering_copy (self, &source_block, &target_block);
      return;
    }
  /* No one shape describes both, so each stretch that is even in both is a copy of its own. */
  for (gint64 start = 0, end = hr_shape_get_count (&source.shape); start < end;)
    {
      gint64 a = source.shape.dims[source.shape.rank - 1];
      gint64 b = target.shape.dims[target.shape.rank - 1];
      gint64 count = MIN (a - start % a, b - start % b);
      HrView source_part = place_block (&source, &source_block, start, count);
      HrView target_part = place_block (&target, &target_block, start, count);

      hr_lowering_copy (self, &source_part, &target_part);
      start += count;
    }
}

void
hr_lowering_run (HrLowering *self)
{
  const HrNode *node = self->node;

  if (node->def->lower != NULL)
    {
      node->def->lower (self);
      return;
    }
  for (guint i = 0; i < node->n_outputs; i++)
    if (hr_view_is_present (&self->out[i]))
      {
        HrView view = self->out[i];
        gboolean viewed = node->def->view (self->graph, node, i, &self->in[0], &view);

        g_assert (viewed);
        hr_lowering_copy (self, &view, &self->out[i]);
      }
}
