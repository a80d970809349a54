/* Pinned tensors: keeping them, and what that costs. */
#include "engine/step/hr-evaluator-private.h"

void
hr_evaluator_uncount (HrEvaluator *self, HrValueEntry *entry)
{
  if (!entry->counted)
    return;
  entry->counted = FALSE;
  hr_footprint_remove (hr_walker_get_footprint (self->walker), entry->value.allocation);
  hr_allocation_unref (entry->value.allocation);
}

void
hr_evaluator_set_pinned (HrEvaluator *self, guint tensor, gboolean pinned)
{
  HrValueEntry *entry = &self->entries[tensor];

  if (entry->pinned == pinned || !hr_tensor_is_transient (hr_evaluator_get_tensor (self, tensor)))
    return;
  entry->pinned = pinned;
  if (pinned)
    {
      g_array_append_val (self->pins, tensor);
      hr_evaluator_find (self, tensor);
      return;
    }
  for (guint i = 0; i < self->pins->len; i++)
    if (g_array_index (self->pins, guint, i) == tensor)
      g_array_remove_index (self->pins, i);
  hr_evaluator_uncount (self, entry);
  hr_evaluator_trim (self);
}

/* For a tensor that the program never holds whole: the outermost instruction before which a pin
 * computes it. */
static guint
find_first_place (const HrProgram *program, guint tensor)
{
  guint step =
      hr_program_find_step (program, hr_graph_get_tensor (program->graph, tensor)->producer);

  return step != HR_NONE ? hr_program_find_place (program, step) : 0;
}

static gboolean
is_due (const HrEvaluator *self, guint tensor)
{
  guint slot = self->program->outer_slots[tensor], place = hr_walker_get_place (self->walker);

  if (slot == HR_NONE)
    return place >= find_first_place (self->program, tensor);
  return self->flow->maker[slot] == HR_NONE || place > self->flow->maker[slot];
}

gboolean
hr_evaluator_count_pins (HrEvaluator *self, const HrProgress *progress, GError **error)
{
  for (guint i = 0; i < self->pins->len; i++)
    {
      guint tensor = g_array_index (self->pins, guint, i);
      HrValueEntry *entry = &self->entries[tensor];

      if (entry->counted || !is_due (self, tensor))
        continue;
      if (!hr_evaluator_find (self, tensor))
        {
          hr_evaluator_request (self, tensor);
          if (!hr_evaluator_flush (self, progress, error))
            return FALSE;
          hr_evaluator_drop_shared (self);
        }
      entry->counted = TRUE;
      hr_footprint_add (hr_walker_get_footprint (self->walker),
                        hr_allocation_ref (entry->value.allocation));
    }
  return TRUE;
}

/* The first step at which a stay's memory is no longer there for it anyway. */
static guint
find_end (const HrProgram *program, guint stay)
{
  const HrStay *stays = (const HrStay *) program->stays->data;

  for (guint next = stay + 1; next < program->stays->len; next++)
    if (stays[next].buffer == stays[stay].buffer)
      return stays[next].first_step;
  return stays[stay].last_step + 1;
}

guint64 *
hr_program_dup_pin_costs (const HrProgram *program, const guint *tensors, guint count)
{
  guint64 *costs = g_new0 (guint64, program->steps->len + 1);
  g_autofree guint8 *seen = g_new0 (guint8, program->stays->len + 1);

  for (guint i = 0; program->nest != NULL && program->steps->len > 0 && i < count; i++)
    {
      guint stay = program->tensor_stays[tensors[i]], first;
      guint64 bytes = hr_program_get_tensor_bytes (program, tensors[i]);

      if (!hr_tensor_is_transient (hr_graph_get_tensor (program->graph, tensors[i])))
        continue;
      if (program->outer_slots[tensors[i]] == HR_NONE)
        {
          guint place = find_first_place (program, tensors[i]);

          first = place > 0 ? program->code.instructions[place - 1].step + 1 : 0;
        }
      else if (stay == HR_NONE || seen[stay])
        continue;
      else
        {
          seen[stay] = TRUE;
          bytes = g_array_index (program->stays, HrStay, stay).bytes;
          first = find_end (program, stay);
        }
      for (guint step = first; step < program->steps->len; step++)
        costs[step] += bytes;
    }
  return costs;
}
