/* The copies that stand between a tensor and an op that cannot read it as it lies. */
#include "engine/program/hr-compiler.h"

#include "engine/program/hr-cost.h"

void
hr_compiler_block (HrCompiler *self, guint index)
{
  const HrSlot *slot = hr_compiler_get_slot (self, index);
  HrShape shape = hr_part_get_shape (&slot->part, slot->whole, &self->largest);
  int block = self->program->table->channel_block;

  shape.dims[1] = (shape.dims[1] + block - 1) / block * block;
  hr_compiler_get_slot_state (self, index)->is_blocked = TRUE;
  g_array_index (self->program->buffers, HrBuffer, slot->buffer).bytes =
      hr_program_count_bytes (self->program, slot->dtype, hr_shape_get_count (&shape));
}

gboolean
hr_compiler_add_copy (HrCompiler *self, const HrNode *node, HrAccess *access, HrCopyReason reason,
                      GError **error)
{
  HrPool *pool = self->program->pool;
  HrSlot source = *hr_compiler_get_slot (self, access->slot);
  HrInstruction cut = {
    .kind = HR_STEP_CUT, .node = node, .n_inputs = 1, .n_outputs = 1, .scratch = HR_NONE
  };
  double bytes = (double) hr_compiler_count_bytes (self, &source, &access->part, &self->mean);
  double whole_bytes = (double) hr_compiler_count_bytes (self, &source, &source.part, &self->mean);

  if (!hr_compiler_check_copy (self, access, error))
    return FALSE;
  cut.inputs = hr_pool_dup (pool, access, 1, sizeof *access);
  access->slot = hr_compiler_add_slot (self, source.tensor, source.whole, &access->part);
  cut.outputs = hr_pool_dup (pool, &access->slot, 1, sizeof (guint));
  hr_compiler_allocate (self, access->slot, NULL);
  hr_compiler_emit (self, &cut,
                    hr_cost_get_copy_seconds (&self->program->calibration, bytes, whole_bytes,
                                              hr_compiler_get_scope (self)->threads))
      ->copy_reason = reason;
  return TRUE;
}

static gboolean
is_in_reach (const HrCompiler *self, guint slot)
{
  guint buffer = hr_compiler_get_slot (self, slot)->buffer,
        depth = hr_compiler_get_buffer_state (self, buffer)->depth;

  return depth <= self->depth &&
         self->scopes[depth].index == g_array_index (self->program->buffers, HrBuffer, buffer).loop;
}

/* Turns @slot into one that has @part in that layout. */
static gboolean
convert (HrCompiler *self, const HrNode *node, guint *slot, const HrPart *part, gboolean blocked,
         GError **error)
{
  HrAccess access = { *slot, *part };
  gboolean was_blocked = hr_compiler_get_slot_state (self, *slot)->is_blocked;

  if (was_blocked == blocked && hr_part_equal (&hr_compiler_get_slot (self, *slot)->part, part))
    return TRUE;
  for (guint next = hr_compiler_get_slot_state (self, *slot)->last_copy; next != 0;
       next = hr_compiler_get_slot_state (self, next - 1)->earlier_copy)
    if (hr_compiler_get_slot_state (self, next - 1)->is_blocked == blocked &&
        hr_part_equal (&hr_compiler_get_slot (self, next - 1)->part, part) &&
        is_in_reach (self, next - 1))
      {
        *slot = next - 1;
        return TRUE;
      }
  if (!hr_compiler_add_copy (self, node, &access,
                             was_blocked != blocked ? HR_COPY_BLOCKS : HR_COPY_DENSE, error))
    return FALSE;
  if (blocked)
    hr_compiler_block (self, access.slot);
  hr_compiler_get_slot_state (self, access.slot)->earlier_copy =
      hr_compiler_get_slot_state (self, *slot)->last_copy;
  hr_compiler_get_slot_state (self, *slot)->last_copy = access.slot + 1;
  *slot = access.slot;
  return TRUE;
}

gboolean
hr_compiler_fetch (HrCompiler *self, const HrNode *node, HrAccess *access, gboolean blocked,
                   GError **error)
{
  HrPart part = hr_compiler_get_slot (self, access->slot)->part;

  if (self->program->habits.is_fleeting[hr_compiler_get_slot (self, access->slot)->tensor])
    return TRUE;
  if (!hr_part_equal (&part, &access->part) &&
      !convert (self, node, &access->slot, &part, FALSE, error))
    return FALSE;
  for (guint depth = 0; depth < self->depth; depth++)
    if (!hr_part_equal (&part, &access->part))
      {
        part.cuts[depth] = access->part.cuts[depth];
        if (!convert (self, node, &access->slot, &part, FALSE, error))
          return FALSE;
      }
  return convert (self, node, &access->slot, &part, blocked, error);
}

gboolean
hr_compiler_carry_rows (HrCompiler *self, const HrNode *node, GError **error)
{
  const HrCodeScope *scope = hr_compiler_get_scope (self);
  const HrMember *member = scope->loop != NULL ? hr_loop_find_member (scope->loop, node->id) : NULL;
  HrInstruction cut = {
    .kind = HR_STEP_CUT, .node = node, .n_inputs = 2, .n_outputs = 1, .scratch = HR_NONE
  };
  HrAccess inputs[2];
  HrPart part;
  guint held, tail;
  double bytes;

  if (member == NULL || hr_compiler_count_carried (self, self->depth - 1, member) == 0)
    return TRUE;
  tail = scope->tails[member - scope->loop->members];
  inputs[0].slot = hr_compiler_find_slot (self, node->outputs[0]);
  part = inputs[0].part = hr_compiler_get_slot (self, inputs[0].slot)->part;
  inputs[1] = (HrAccess){ tail, hr_compiler_get_slot (self, tail)->part };
  if (self->program->table->is_dense && !hr_compiler_fetch (self, node, &inputs[0], FALSE, error))
    return FALSE;
  part.cuts[self->depth - 1].span = member->held;
  held = hr_compiler_add_slot (self, node->outputs[0],
                               hr_compiler_get_slot (self, inputs[0].slot)->whole, &part);
  hr_view_get_order (&hr_compiler_get_slot_state (self, inputs[0].slot)->probe,
                     hr_compiler_get_slot (self, tail)->order);
  hr_compiler_allocate (self, held, hr_compiler_get_slot (self, tail)->order);
  hr_compiler_publish (self, held);
  cut.inputs = hr_pool_dup (self->program->pool, inputs, 2, sizeof *inputs);
  cut.outputs = hr_pool_dup (self->program->pool, &held, 1, sizeof held);
  bytes = (double) hr_compiler_count_bytes (self, hr_compiler_get_slot (self, held), &part,
                                            &self->mean);
  part.cuts[self->depth - 1].span++;
  bytes += (double) hr_compiler_count_bytes (self, hr_compiler_get_slot (self, held), &part,
                                             &self->mean);
  hr_compiler_emit (
      self, &cut,
      hr_cost_get_copy_seconds (&self->program->calibration, bytes, bytes, scope->threads))
      ->copy_reason = HR_COPY_CARRY;
  return TRUE;
}
