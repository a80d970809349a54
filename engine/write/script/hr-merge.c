/* A loop's rule for what it carries, as statements. */
#include "engine/write/script/hr-scripter.h"

static const char *const roles[] = { [HR_CARRY_TOTAL] = "total",
                                     [HR_CARRY_OWN_MAXIMUM] = "scale",
                                     [HR_CARRY_OWN_SUM] = "scale",
                                     [HR_CARRY_MAXIMUM] = "maximum",
                                     [HR_CARRY_SUM] = "sums" };

/* NULL unless the operand is carried. */
static const HrOperand *
new_start (HrScripter *self, HrCombiner combiner, HrCarryOperand operand, HrDtype dtype)
{
  const HrOperand *start = hr_scripter_scalar (self, dtype, 0);

  return hr_combiner_get_start (combiner, operand, dtype, start->array->data) ? start : NULL;
}

const HrOperand *
hr_scripter_run_softmax (HrScripter *self, const HrOperand *scores, int axis)
{
  HrLevel *level = &self->levels[self->depth - 1];
  const HrOperand *weights =
      hr_scripter_op (self, "ReduceMax", HR_ATTRS (HR_INTS ("axes", axis)), scores);

  level->maxima =
      hr_scripter_op (self, "Max", NULL, weights,
                      new_start (self, HR_COMBINE_SOFTMAX, HR_CARRY_MAXIMUM, scores->dtype));
  weights = hr_scripter_op (self, "Sub", NULL, scores, level->maxima);
  weights = hr_scripter_op (self, "Exp", NULL, weights);
  level->sums = hr_scripter_op (self, "ReduceSum", HR_ATTRS (HR_INTS ("axes", axis)), weights);
  return weights;
}

/* Lays a value for each of the softmax's rows out so that it broadcasts to the total. */
static const HrOperand *
align_rows (const HrMerger *self, const HrOperand *rows, const HrChunk *part)
{
  const gint8 *targets = self->level->loop->softmax_axes;
  int rank = part->tensor->shape.rank, count = 0;
  const HrSize *dims[HR_MAX_RANK];
  gint64 order[HR_MAX_RANK];
  gboolean turns = FALSE;

  hr_scripter_get_dims (self->scripter, part, dims);
  for (int axis = 0; axis < rows->rank; axis++)
    if (targets[axis] < 0)
      order[count++] = axis;
  for (int target = 0, last = -1; target < rank; target++)
    {
      const gint8 *found = memchr (targets, target, (gsize) rows->rank);

      if (found == NULL)
        {
          dims[target] = hr_scripter_number (self->scripter, 1);
          continue;
        }
      turns |= found - targets < last;
      order[count++] = last = (int) (found - targets);
    }
  if (turns)
    rows = hr_scripter_op (self->scripter, "Transpose", HR_ATTRS (HR_INTS_N ("perm", order, count)),
                           rows);
  rows = hr_scripter_reshape (self->scripter, self->scripter->depth, rows, dims, rank);
  return self->level == self->scripter->levels && self->scripter->depth > 0
             ? hr_scripter_veil (self->scripter, rows)
             : rows;
}

/* The op of two values, or of one. A chunk's merging, from statement @first, writes each once. */
static const HrOperand *
add_op (HrScripter *self, HrMapOp op, const HrOperand *a, const HrOperand *b, guint first,
        const char *role)
{
  static const char *const op_types[] = {
    [HR_MAP_EXP] = "Exp", [HR_MAP_ADD] = "Add", [HR_MAP_SUB] = "Sub", [HR_MAP_MUL] = "Mul",
    [HR_MAP_DIV] = "Div", [HR_MAP_MIN] = "Min", [HR_MAP_MAX] = "Max"
  };
  const char *op_type = a->dtype != HR_BOOL ? op_types[op] : op == HR_MAP_MAX ? "Or" : "And";
  const GPtrArray *body = hr_scripter_get_body (self, self->depth);
  int opset = hr_model_get_opset (hr_graph_get_model (self->graph), "");
  HrOperand *result;

  /* Min and Max broadcast from opset 8, and take integers from 12. */
  if ((op == HR_MAP_MIN || op == HR_MAP_MAX) && self->dialect->keeps_source &&
      opset < (hr_dtype_is_float (a->dtype) ? 8 : 12))
    hr_scripter_fail (
        self, HR_NONE,
        g_error_new_literal (
            HR_ERROR, HR_ERROR_UNSUPPORTED,
            _ ("Merging its chunks needs a later opset; convert the model to that first.")));
  for (guint i = first; i < body->len; i++)
    {
      const HrStatement *done = body->pdata[i];

      if (done->node->op_type == op_type && done->inputs[0] == a &&
          (b == NULL || done->inputs[1] == b))
        return done->outputs[0];
    }
  result = hr_scripter_add_op (self, self->depth, op_type, NULL, (const HrOperand *[]){ a, b },
                               b != NULL ? 2 : 1);
  if (b != NULL && b->rank > a->rank)
    *result = *hr_scripter_new_operand (self, b->dtype, b->rank, b->tensor, NULL);
  result->role = role;
  return result;
}

static const HrOperand *
add_term (HrMerger *self, const HrCarryTerm *term, HrCarryOperand target, const HrChunk *part,
          guint first)
{
  HrScripter *scripter = self->scripter;
  const HrOperand *a, *b;

  if (term->op != HR_MAP_INPUT)
    {
      a = add_term (self, term->a, target, part, first);
      b = term->b != NULL ? add_term (self, term->b, target, part, first) : NULL;
      return add_op (scripter, term->op, a, b, first, roles[target]);
    }
  if (term->operand != HR_CARRY_SHARE)
    return term->operand > HR_CARRY_TOTAL && target == HR_CARRY_TOTAL
               ? align_rows (self, self->values[term->operand], part)
               : self->values[term->operand];
  a = hr_scripter_cast_size (scripter, self->level->weight, part->tensor->dtype);
  b = hr_scripter_cast_size (scripter, self->level->proof->extent, part->tensor->dtype);
  return add_op (scripter, HR_MAP_DIV, a, b, first, "share");
}

void
hr_merger_begin (HrMerger *self, HrScripter *scripter, HrScriptLoop *record,
                 const HrLoopOutput *output)
{
  *self = (HrMerger){ scripter, &scripter->levels[scripter->depth - 1], record, output->combiner };
  for (HrCarryOperand i = 0; i < HR_N_CARRY_OPERANDS; i++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (scripter->graph, output->tensor);
      HrCarry carry = { self->values[i] = new_start (scripter, self->combiner, i, tensor->dtype) };

      self->carries[i] = carry.initial == NULL ? HR_NONE
                         : record != NULL      ? record->carries->len
                                               : 0;
      if (carry.initial == NULL || record == NULL)
        continue;
      if (i != HR_CARRY_TOTAL)
        tensor = hr_node_get_output (
            scripter->graph, hr_graph_get_node (scripter->graph, self->level->loop->softmax), 0);
      self->values[i] = carry.before =
          hr_scripter_new_operand (scripter, tensor->dtype, tensor->shape.rank, tensor, roles[i]);
      carry.is_sum = self->combiner == HR_COMBINE_SUM || self->combiner == HR_COMBINE_MEAN;
      carry.result = hr_pool_dup (scripter->script->pool, carry.before, 1, sizeof *carry.before);
      g_array_append_val (record->carries, carry);
    }
}

void
hr_merger_add_chunk (HrMerger *self, const HrChunk *part)
{
  HrScripter *scripter = self->scripter;
  const HrCarryRule *rule = hr_combiner_get_rule (self->combiner);
  guint first = hr_scripter_get_body (scripter, scripter->depth)->len;
  const HrSize *counts = hr_size_reaches (self->level->weight, 1);
  const HrMerger before = *self;

  self->values[HR_CARRY_PART] = hr_scripter_veil (scripter, part->operand);
  self->values[HR_CARRY_OWN_MAXIMUM] = hr_scripter_veil (scripter, self->level->maxima);
  self->values[HR_CARRY_OWN_SUM] = hr_scripter_veil (scripter, self->level->sums);
  for (const HrCarryUpdate *step = rule->updates; step->value != NULL; step++)
    self->values[step->target] = add_term (self, step->value, step->target, part, first);
  for (HrCarryOperand i = 0; i < HR_N_CARRY_OPERANDS; i++)
    if (self->carries[i] != HR_NONE && self->record != NULL)
      g_array_index (self->record->carries, HrCarry, self->carries[i]).after = self->values[i];
    /* An unrolled chunk that lies past the end repeats the last position. */
    else if (self->carries[i] != HR_NONE && !rule->may_repeat && !hr_size_is (counts, TRUE) &&
             !hr_size_is (self->level->start, 0))
      {
        HrOperand *chosen = hr_scripter_op (scripter, "Where", NULL,
                                            hr_scripter_cast_size (scripter, counts, HR_BOOL),
                                            self->values[i], before.values[i]);

        *chosen = *self->values[i];
        self->values[i] = chosen;
      }
}

const HrOperand *
hr_merger_finish (HrMerger *self, const HrChunk *part)
{
  HrScripter *scripter = self->scripter;
  const HrCarryTerm *result = hr_combiner_get_rule (self->combiner)->result;

  for (HrCarryOperand i = 0; i < HR_N_CARRY_OPERANDS && self->record != NULL; i++)
    if (self->carries[i] != HR_NONE)
      self->values[i] = g_array_index (self->record->carries, HrCarry, self->carries[i]).result;
  if (result != NULL)
    return add_term (self, result, HR_CARRY_TOTAL, part, G_MAXUINT);
  /* The loop may be taken out of its arm, and the name must stay. */
  return scripter->dialect->keeps_source
             ? hr_scripter_op (scripter, "Identity", NULL, self->values[HR_CARRY_TOTAL])
             : self->values[HR_CARRY_TOTAL];
}
