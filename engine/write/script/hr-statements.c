#include "engine/base/hr-limits.h"
#include "engine/base/hr-scalar.h"
#include "engine/write/script/hr-reference.h"
#include "engine/write/script/hr-scripter.h"

/* Each may become several nodes. */
#define MAX_STATEMENTS (HR_MAX_NODES / 4)

void
hr_scripter_fail (HrScripter *self, guint region, GError *error)
{
  if (self->error != NULL)
    {
      g_error_free (error);
      return;
    }
  self->error = error;
  self->culprit = region;
  if (region == HR_NONE && self->depth > 0)
    self->culprit = self->levels[self->depth - 1].loop->region;
  for (const HrFrame *frame = self->frame; frame != NULL && self->culprit == HR_NONE;
       frame = frame->parent)
    if (frame->guard != NULL)
      self->culprit = frame->section->region;
}

gint64
hr_scripter_get_planned (const HrScripter *self, const HrSize *size)
{
  gint64 value = size->value;

  hr_size_evaluate (size, self->script->reference, self->script->planned, &value);
  return value;
}

GPtrArray *
hr_scripter_new_list (HrScripter *self)
{
  return hr_pool_adopt (self->script->pool, g_ptr_array_new (), (GDestroyNotify) g_ptr_array_unref);
}

GPtrArray *
hr_scripter_get_body (HrScripter *self, guint depth)
{
  return depth > 0 ? self->levels[depth - 1].body : self->frame->body;
}

HrOperand *
hr_scripter_new_operand (HrScripter *self, HrDtype dtype, int rank, const HrTensor *tensor,
                         const char *role)
{
  HrOperand *operand = hr_pool_new0 (self->script->pool, HrOperand, 1);

  *operand =
      (HrOperand){ HR_OPERAND_COMPUTED, dtype, rank,
                   tensor != NULL ? hr_graph_get_tensor (self->shapes->graph, tensor->original)
                                  : NULL,
                   .role = role };
  return operand;
}

HrStatement *
hr_scripter_add (HrScripter *self, guint depth, const HrNode *node, const HrOperand *const *inputs,
                 guint n_inputs, guint n_outputs)
{
  HrPool *pool = self->script->pool;
  HrStatement *statement = hr_pool_new0 (pool, HrStatement, 1);

  *statement = (HrStatement){ .node = node,
                              .n_inputs = n_inputs,
                              .n_outputs = n_outputs,
                              .inputs = hr_pool_dup (pool, inputs, n_inputs, sizeof *inputs),
                              .outputs = hr_pool_new0 (pool, const HrOperand *, n_outputs) };
  g_ptr_array_add (hr_scripter_get_body (self, depth), statement);
  if (++self->n_statements > MAX_STATEMENTS && self->dialect->unrolls && self->depth > 0)
    hr_scripter_fail (self, HR_NONE,
                      g_error_new_literal (HR_ERROR, HR_ERROR_LIMIT,
                                           _ ("Unrolled, it would have too many nodes.")));
  return statement;
}

HrOperand *
hr_scripter_add_op (HrScripter *self, guint depth, const char *op_type, const HrAttr *attrs,
                    const HrOperand *const *inputs, guint n_inputs)
{
  HrPool *pool = self->script->pool;
  HrNode *node = hr_pool_new0 (pool, HrNode, 1);
  HrOperand *output = hr_scripter_new_operand (self, inputs[0]->dtype, inputs[0]->rank,
                                               inputs[0]->tensor, inputs[0]->role);
  HrAttr *copies;

  *node = (HrNode){ HR_NONE,
                    "",
                    op_type,
                    self->module,
                    hr_op_find (NULL, op_type),
                    .opset = HR_NEWEST_OPSET,
                    .expanded = TRUE };
  while (attrs != NULL && attrs[node->n_attrs].name != NULL)
    node->n_attrs++;
  node->attrs = copies = hr_pool_dup (pool, attrs, node->n_attrs, sizeof (HrAttr));
  for (guint i = 0; i < node->n_attrs; i++)
    copies[i].ints = hr_pool_dup (pool, copies[i].ints, copies[i].count, sizeof (gint64));
  hr_scripter_add (self, depth, node, inputs, n_inputs, 1)->outputs[0] = output;
  return output;
}

void
hr_scripter_need_size (HrScripter *self, const HrSize *size)
{
  if (size == NULL || size->op == HR_SIZE_NUMBER ||
      !g_hash_table_add (self->frame->done, (gpointer) size))
    return;
  if (!self->dialect->has_sizes)
    hr_scripter_fail (
        self, HR_NONE,
        g_error_new_literal (
            HR_ERROR, HR_ERROR_UNSUPPORTED,
            _ ("Chunks of an open size need opset 11 or later; convert the model to that first.")));
  if (hr_size_is_reading (size))
    hr_scripter_need_reading (self, size);
  hr_scripter_need_size (self, size->a);
  hr_scripter_need_size (self, size->b);
  hr_scripter_need_size (self, size->c);
}

HrOperand *
hr_scripter_list (HrScripter *self, const HrSize *const *sizes, guint count)
{
  HrOperand *operand = hr_scripter_new_operand (self, HR_I64, 1, NULL, NULL);

  operand->kind = HR_OPERAND_SIZES;
  operand->sizes =
      (HrSizeList){ count, hr_pool_dup (self->script->pool, sizes, count, sizeof *sizes) };
  for (guint i = 0; i < count; i++)
    hr_scripter_need_size (self, sizes[i]);
  return operand;
}

const HrOperand *
hr_scripter_scalar (HrScripter *self, HrDtype dtype, double value)
{
  HrOperand *operand = hr_scripter_new_operand (self, dtype, 0, NULL, NULL);
  HrArray *array = hr_array_new (dtype, &(HrShape){ 0 }, NULL);

  hr_scalar_set_real (dtype, array->data, 0, value);
  operand->kind = HR_OPERAND_ARRAY;
  operand->array = hr_pool_adopt (self->script->pool, array, (GDestroyNotify) hr_array_unref);
  return operand;
}

const HrOperand *
hr_scripter_cast_size (HrScripter *self, const HrSize *size, HrDtype dtype)
{
  HrOperand *operand;

  if (size->op == HR_SIZE_NUMBER)
    return hr_scripter_scalar (self, dtype, (double) size->number);
  operand = hr_scripter_list (self, &size, 1);
  operand->rank = 0;
  if (dtype != HR_I64)
    operand = hr_scripter_op (self, "Cast", HR_ATTRS (HR_INT ("to", dtype)), operand);
  operand->dtype = dtype;
  return operand;
}

HrOperand *
hr_scripter_reshape (HrScripter *self, guint depth, const HrOperand *operand,
                     const HrSize *const *dims, int rank)
{
  const HrOperand *shape = hr_scripter_list (self, dims, (guint) rank);
  HrOperand *output = hr_scripter_op_at (self, depth, "Reshape", HR_ATTRS (HR_INT ("allowzero", 1)),
                                         operand, shape);

  output->rank = rank;
  return output;
}

const HrOperand *
hr_scripter_slice (HrScripter *self, guint depth, const HrOperand *operand, const HrSliceAxis *axes)
{
  const HrSize *lists[4][HR_MAX_RANK + 2];
  const HrOperand *inputs[5] = { operand };
  guint count = 0, n_inputs = 4;

  for (int axis = 0; axis < operand->rank; axis++)
    if (axes[axis].start != NULL)
      {
        lists[0][count] = axes[axis].start;
        lists[1][count] = axes[axis].end;
        lists[2][count] = hr_scripter_number (self, axis);
        lists[3][count++] = hr_scripter_number (self, axes[axis].step);
        n_inputs = axes[axis].step != 1 ? 5 : n_inputs;
      }
  if (count == 0)
    return operand;
  for (guint i = 1; i < n_inputs; i++)
    inputs[i] = hr_scripter_list (self, lists[i - 1], count);
  return hr_scripter_add_op (self, depth, "Slice", NULL, inputs, n_inputs);
}

const HrOperand *
hr_scripter_slice_axis (HrScripter *self, guint depth, const HrOperand *operand, int axis,
                        const HrSize *start, const HrSize *end)
{
  HrSliceAxis axes[HR_MAX_RANK + 2] = { 0 };

  axes[axis] = (HrSliceAxis){ start, end, 1 };
  return hr_scripter_slice (self, depth, operand, axes);
}

const HrNode *
hr_scripter_replace_attr (HrScripter *self, const HrNode *node, HrAttr attr)
{
  HrNode *copy = hr_pool_dup (self->script->pool, node, 1, sizeof *node);
  HrAttr *attrs = hr_pool_new0 (self->script->pool, HrAttr, node->n_attrs + 1);

  copy->attrs = attrs;
  copy->n_attrs = 0;
  for (guint i = 0; i < node->n_attrs; i++)
    if (!g_str_equal (node->attrs[i].name, attr.name))
      attrs[copy->n_attrs++] = node->attrs[i];
  if (attr.type != HR_ATTR_OTHER)
    attrs[copy->n_attrs++] = attr;
  return copy;
}

const HrOperand *
hr_scripter_floats (HrScripter *self, const double *values, int count)
{
  HrOperand *list = hr_scripter_new_operand (self, HR_F32, 1, NULL, NULL);
  HrArray *array = hr_array_new (HR_F32, HR_SHAPE (count), NULL);

  hr_scalar_convert (HR_F64, values, HR_F32, array->data, count);
  list->kind = HR_OPERAND_ARRAY;
  list->array = hr_pool_adopt (self->script->pool, array, (GDestroyNotify) hr_array_unref);
  return list;
}
