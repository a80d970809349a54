/* The requests that size ONNX Runtime's arena. No output needs their nodes, so other runtimes drop
 * them. ONNX Runtime runs them, and begins with the last node that nothing reads. */
#include "engine/write/onnx/hr-onnx-writer.h"

#include "engine/write/script/hr-reference.h"

#include <math.h>

/* The primers are stated in so many parts of the tensors that they grow with. */
#define PARTS 1024
#define GAP_ELEMENTS 16384

/* Whether it can be worked out before anything has run, at any sizes. */
static gboolean
is_safe (const HrGraph *graph, const HrSize *size)
{
  if (size == NULL)
    return TRUE;
  if (hr_size_is_reading (size))
    return size->op == HR_SIZE_DIM &&
           hr_graph_get_tensor (graph, size->tensor)->kind == HR_TENSOR_INPUT;
  return ((size->op != HR_SIZE_DIVIDE && size->op != HR_SIZE_MODULO) ||
          size->b->op == HR_SIZE_NUMBER) &&
         size->op != HR_SIZE_VARIABLE && is_safe (graph, size->a) && is_safe (graph, size->b) &&
         is_safe (graph, size->c);
}

const HrSize *
hr_onnx_find_primer_scale (const HrScript *script, const HrProgram *program, gint64 *value)
{
  const HrGraph *graph = hr_program_get_graph (program);
  const HrSize *sum = hr_size_number (script->guarded->algebra, 0);
  guint n_inputs;
  const HrPrimers *primers = hr_program_get_primers (program);
  g_autoptr (GPtrArray) alive = hr_program_list_alive (program, primers->step);

  hr_graph_get_inputs (graph, &n_inputs);
  for (guint i = 0; i < alive->len && hr_primers_are_needed (primers) && n_inputs > 0; i++)
    {
      const HrStay *stay = alive->pdata[i];
      const HrTensor *own = hr_graph_get_tensor (graph, stay->tensor),
                     *tensor = hr_graph_find_tensor (script->reference, own->name);
      const HrSize *count = hr_size_number (sum->algebra, 1);

      if (tensor == NULL || own->kind != HR_TENSOR_ACTIVATION ||

          !hr_shape_equal (&own->shape, &stay->shape))
        continue;
      for (int axis = 0; axis < tensor->shape.rank; axis++)
        count = hr_size_multiply (count, hr_shapes_get_dims (script->guarded, tensor)[axis]);
      if (is_safe (script->reference, count))
        sum = hr_size_add (sum, count);
    }
  return hr_size_evaluate (sum, script->reference, script->planned, value) && *value >= PARTS
             ? sum
             : NULL;
}

static const char *
add_step (HrOnnxWriter *self, const char *op_type, const char *a, const char *b)
{
  return hr_onnx_add_simple (self, 0, op_type, NULL, HR_NAMES (a, b),
                             hr_onnx_new_name (self, "primer"));
}

/* Allocates @count floats, once @zero is known. */
static const char *
add_request (HrOnnxWriter *self, const char *zero, const HrSize *count)
{
  return add_step (self, "ConstantOfShape",
                   add_step (self, "Add", zero, hr_onnx_name_size (self, count)), NULL);
}

/* Leaves a gap for small tensors, which would otherwise lie in the way of large ones. The length of
 * what filled it holds it open, until the first end of the graph, which runs last. Gives a zero
 * that rests on data, and so is not made a constant. */
static const char *
add_gap (HrOnnxWriter *self, const char *input, const HrSize *count)
{
  const HrSize *none = hr_size_number (count->algebra, 0);
  const char *zero =
      add_step (self, "Mul", add_step (self, "Size", input, NULL), hr_onnx_name_size (self, none));
  const char *length =
      add_step (self, "Size", add_request (self, zero, hr_size_plus (count, GAP_ELEMENTS)), NULL);

  add_step (self, "Neg", length, NULL);
  return add_step (self, "Mul", length, hr_onnx_name_size (self, none));
}

/* Rounded up, since a few bytes less can halve the region. */
static const HrSize *
scale_primer (guint64 bytes, const HrSize *scale, gint64 value)
{
  return hr_size_max (
      hr_size_times (hr_size_over (hr_size_plus (scale, PARTS - 1), PARTS),
                     (gint64) ceil ((double) bytes / sizeof (float) / (double) value * PARTS)),
      hr_size_number (scale->algebra, 0));
}

/* Frees @filled, and gives a zero. A small result would lie above it, and stay in the way. */
static const char *
add_release (HrOnnxWriter *self, const char *filled, const char *nothing)
{
  return add_step (
      self, "Size",
      hr_onnx_add_simple (self, 0, "Slice", NULL, HR_NAMES (filled, nothing, nothing), NULL), NULL);
}

/* The same in a branch, whose tensors are not in the main graph's pattern. */
static const char *
add_loose (HrOnnxWriter *self, const char *zero, const HrSize *count, const char *nothing)
{
  HrRope *outer = self->graphs[0], *branches[2];
  const char *results[2], *result = hr_onnx_new_name (self, "primer");

  if (hr_size_is (count, 0))
    return zero;
  hr_onnx_name_size (self, count);
  for (guint i = 0; i < 2; i++)
    {
      self->graphs[0] = branches[i] = hr_rope_new ();
      results[i] = i == 0 ? add_step (self, "Size", zero, NULL)
                          : add_step (self, "Size", add_request (self, zero, count), NULL);
    }
  self->graphs[0] = outer;
  hr_onnx_add_choice (self, hr_onnx_cast (self, 0, zero, HR_BOOL), branches, results, result);
  return add_step (self, "Mul", result, nothing);
}

static const char *
add_both (HrOnnxWriter *self, const char *zero, const HrSize *block, const HrSize *loose,
          gboolean is_loose_first)
{
  const char *nothing = hr_onnx_name_size (self, hr_size_number (block->algebra, 0)), *filled;

  if (is_loose_first)
    return add_release (self, add_request (self, add_loose (self, zero, loose, nothing), block),
                        nothing);
  filled = add_request (self, zero, block);
  return add_release (
      self, filled,
      add_loose (self, add_step (self, "Mul", add_step (self, "Size", filled, NULL), nothing),
                 loose, nothing));
}

void
hr_onnx_add_primers (HrOnnxWriter *self, const HrProgram *program)
{
  const HrGraph *graph = hr_program_get_graph (program);
  guint n_inputs;
  const guint *inputs = hr_graph_get_inputs (graph, &n_inputs);
  const HrPrimers *primers = hr_program_get_primers (program);
  gint64 value;
  const HrSize *scale = hr_onnx_find_primer_scale (self->script, program, &value),
               *none = hr_size_number (self->script->guarded->algebra, 0);
  const char *zero;

  if (n_inputs == 0 || self->script->n_loops == 0 || self->opset < 11)
    return;
  zero = add_gap (self, hr_graph_get_tensor (graph, inputs[0])->name,
                  scale != NULL ? scale_primer (primers->gap, scale, value) : none);
  /* The optimiser numbers its own nodes last, so none of those may be an end. */
  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);

      if (tensor->is_output && tensor->n_readers == 0 &&
          g_hash_table_contains (self->defined, tensor->name))
        add_step (self, "Size", tensor->name, NULL);
    }
  if (scale != NULL && primers->block + primers->loose > 0)
    zero = add_both (self, zero, scale_primer (primers->block, scale, value),
                     scale_primer (primers->loose, scale, value), primers->loose < primers->block);
  add_step (self, "Neg", zero, NULL);
}
