/* Loops that carry their last rows. Runtimes refuse empty tensors in many ops, so unlike the
 * engine's these have no lead: the first chunk takes every layer as far ahead as it has to be, and
 * a layer that has come to its end makes its last position again. */
#include "engine/write/script/hr-scripter.h"

static gboolean
carries (const HrScripter *self, const HrLevel *level, guint m)
{
  return level->loop->members[m].held != 0 &&
         !hr_scripter_keeps_whole (self, level->proof->members[m].node);
}

/* By member: the positions that it holds for later chunks, once the loop has come to @position. */
static HrOpenRange *
find_tails (HrScripter *self, const HrSize *position)
{
  const HrLevel *level = &self->levels[self->depth - 1];
  HrOpenRange *tails = g_new0 (HrOpenRange, level->loop->n_members), own = { position, position };
  HrOpenRange **so_far = hr_scripter_find_ranges (
      self, own, (HrOpenRange){ hr_scripter_number (self, 0), position }, NULL);

  for (guint m = 0; m < level->loop->n_members; m++)
    if (carries (self, level, m))
      {
        tails[m].end = so_far[m][level->proof->members[m].node->n_inputs].end;
        tails[m].start = hr_size_plus (tails[m].end, -1);
      }
  hr_scripter_find_ranges (self, own, (HrOpenRange){ hr_size_plus (position, -1), position },
                           tails);
  /* With one more, what a chunk takes of them is never empty. */
  for (HrOpenRange *tail = tails; tail < tails + level->loop->n_members; tail++)
    if (tail->start != NULL)
      tail->start = hr_size_min (tail->start, hr_size_plus (tail->end, -2));
  return tails;
}

HrOpenRange **
hr_scripter_find_fresh_ranges (HrScripter *self, HrOpenRange own, HrOpenRange filled)
{
  HrLevel *level = &self->levels[self->depth - 1];
  const HrSize *has_begun = hr_size_min (own.start, hr_scripter_number (self, 1));
  g_autofree HrOpenRange *given = find_tails (self, hr_size_at_least (own.start, 1)),
                         *fresh = find_tails (self, own.end);

  if (level->tails == NULL)
    level->tails = hr_pool_new0 (self->script->pool, HrTail, level->loop->n_members);
  for (guint m = 0; m < level->loop->n_members; m++)
    if (carries (self, level, m))
      {
        level->tails[m].start =
            hr_size_plus (hr_size_multiply (hr_size_plus (given[m].start, 1), has_begun), -1);
        level->tails[m].next_start = fresh[m].start;
        fresh[m].start = hr_size_min (hr_size_multiply (given[m].end, has_begun),
                                      hr_size_plus (fresh[m].end, -1));
      }
  return hr_scripter_find_ranges (self, own, filled, fresh);
}

/* The first chunk is given a single value, which it broadcasts to a row at position −1. */
static const HrOperand *
broadcast_rows (HrScripter *self, const HrOperand *rows, const HrChunk *made, int axis)
{
  const HrSize *dims[HR_MAX_RANK];
  const HrOperand *shape;
  HrOperand *result;

  hr_scripter_get_dims (self, made, dims);
  dims[axis] = hr_scripter_number (self, 1);
  shape = hr_scripter_list (self, dims, (guint) made->tensor->shape.rank);
  result = hr_scripter_op (self, "Expand", NULL, rows, shape);
  result->rank = made->tensor->shape.rank;
  return result;
}

void
hr_scripter_carry_rows (HrScripter *self, HrScriptLoop *record, const HrNode *node)
{
  const HrLevel *level = &self->levels[self->depth - 1];
  guint m = (guint) (hr_loop_find_member (level->loop, node->id) - level->loop->members);
  HrChunk *held;
  HrOpenPart *part;
  HrTail *tail;
  HrCarry carry = { NULL };
  const HrOperand *rows;

  if (level->tails == NULL || !carries (self, level, m) || self->error != NULL)
    return;
  held = self->chunks[node->outputs[0]];
  part = &held->parts[self->depth - 1];
  tail = &level->tails[m];
  carry.initial = hr_scripter_scalar (self, held->tensor->dtype, 0);
  carry.before = hr_scripter_new_operand (self, held->tensor->dtype, held->tensor->shape.rank,
                                          held->tensor, "rows");
  carry.result = hr_pool_dup (self->script->pool, carry.before, 1, sizeof *carry.before);
  rows = record == NULL && tail->operand != NULL
             ? tail->operand
             : broadcast_rows (self, record != NULL ? carry.before : carry.initial, held,
                               part->cut.axis);
  rows =
      hr_scripter_slice_axis (self, self->depth, rows, part->cut.axis, hr_scripter_number (self, 0),
                              hr_size_subtract (part->range.start, tail->start));
  held->operand = hr_scripter_op (self, "Concat", HR_ATTRS (HR_INT ("axis", part->cut.axis)), rows,
                                  held->operand);
  part->range.start = tail->start;
  tail->operand = hr_scripter_slice_axis (self, self->depth, held->operand, part->cut.axis,
                                          hr_size_subtract (tail->next_start, part->range.start),
                                          hr_open_range_get_length (part->range));
  if (record == NULL)
    return;
  /* In PyTorch a slice would keep all of the chunk. */
  carry.after = self->dialect->keeps_source
                    ? hr_scripter_veil (self, tail->operand)
                    : hr_scripter_op (self, "Concat", HR_ATTRS (HR_INT ("axis", 0)), tail->operand);
  record->carries_rows = TRUE;
  g_array_append_val (record->carries, carry);
}
