#include "engine/program/hr-saved.h"

#include "engine/base/hr-error.h"
#include "engine/program/hr-program-private.h"
#include "engine/shard/hr-sharding.h"

char *
hr_saved_dup_reader (const HrSaved *self, const HrGraph *graph)
{
  const HrNode *reader = hr_graph_get_node (graph, self->reader);
  const HrNode *node = self->recomputes ? reader : hr_graph_get_node (graph, reader->forward);

  if (*node->module == '\0')
    return g_strdup_printf (self->recomputes ? _ ("recomputing %s") : _ ("the gradient of %s"),
                            node->op_type);
  /* Translators: an op's type and its module. */
  return g_strdup_printf (self->recomputes ? _ ("recomputing %s in %s")
                                           : _ ("the gradient of %s in %s"),
                          node->op_type, node->module);
}

guint
hr_program_get_first_backward_step (const HrProgram *self)
{
  guint step = self->steps->len;

  while (step > 0 && g_array_index (self->steps, HrStep, step - 1).backward)
    step--;
  return step;
}

/* The stays that hold their buffer when the forward pass ends, and are read after that. */
static GPtrArray *
list_stays (const HrProgram *self)
{
  guint turn = hr_program_get_first_backward_step (self);
  GPtrArray *stays = turn > 0 ? hr_program_list_alive (self, turn - 1) : g_ptr_array_new ();

  for (guint i = stays->len; i-- > 0;)
    if (((const HrStay *) stays->pdata[i])->saved_for == HR_NONE)
      g_ptr_array_remove_index (stays, i);
  return stays;
}

GArray *
hr_program_list_saved (const HrProgram *self)
{
  g_autoptr (GPtrArray) stays = list_stays (self);
  GArray *list = g_array_new (FALSE, FALSE, sizeof (HrSaved));

  for (guint i = 0; i < stays->len; i++)
    {
      const HrStay *stay = stays->pdata[i];
      HrSaved saved = { stay, stay->saved_for,
                        !hr_node_is_backward (hr_graph_get_node (self->graph, stay->saved_for),
                                              self->graph) };

      g_array_append_val (list, saved);
    }
  return list;
}

guint64
hr_program_get_saved_bytes (const HrProgram *self)
{
  g_autoptr (GPtrArray) stays = list_stays (self);
  guint64 bytes = 0;

  for (guint i = 0; i < stays->len; i++)
    bytes += ((const HrStay *) stays->pdata[i])->bytes;
  return bytes;
}

/* The devices that have the same part of a tensor as this one. */
static guint64
count_holders (const HrGraph *graph, guint tensor)
{
  const HrDeviceShare *share = hr_graph_get_share (graph);
  const HrSpread *spread = share != NULL ? share->spreads[tensor] : NULL;
  guint64 count = 1;

  for (int axis = 0; spread != NULL && axis < spread->site->mesh.rank; axis++)
    if (spread->axes[axis] < 0)
      count *= (guint64) spread->site->mesh.dims[axis];
  return count;
}

static guint64
sum_gradients (const HrProgram *self, gboolean shared)
{
  guint count;
  const guint *outputs = hr_graph_get_outputs (self->graph, &count);
  guint64 bytes = 0;

  for (guint i = 0; i < count; i++)
    if (hr_graph_get_tensor (self->graph, outputs[i])->outside_arena)
      {
        guint64 holders = shared ? count_holders (self->graph, outputs[i]) : 1;

        bytes += (hr_program_get_tensor_bytes (self, outputs[i]) + holders - 1) / holders;
      }
  return bytes;
}

guint64
hr_program_get_gradient_bytes (const HrProgram *self)
{
  return sum_gradients (self, FALSE);
}

guint64
hr_program_get_optimiser_bytes (const HrProgram *self)
{
  static const guint copies[] = {
    [HR_OPTIMISER_MOMENTUM] = 1, [HR_OPTIMISER_ADAM] = 2, [HR_OPTIMISER_SHARDED_ADAM] = 2
  };

  return copies[self->optimiser] *
         sum_gradients (self, self->optimiser == HR_OPTIMISER_SHARDED_ADAM);
}

guint64
hr_program_get_resting_bytes (const HrProgram *self)
{
  return self->weight_bytes + hr_program_get_gradient_bytes (self) +
         hr_program_get_optimiser_bytes (self);
}

void
hr_program_note_read (HrProgram *self, guint index, const HrNode *reader, gboolean is_view)
{
  HrStay *stay = &g_array_index (self->stays, HrStay, index);
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, stay->tensor);
  gboolean made_forward = tensor->kind == HR_TENSOR_INPUT ||
                          (stay->first_step < self->steps->len &&
                           !g_array_index (self->steps, HrStep, stay->first_step).backward);

  if (!made_forward || !hr_node_is_backward (reader, self->graph) ||
      (stay->saved_for != HR_NONE && !stay->saved_for_view))
    return;
  stay->saved_for = reader->original;
  stay->saved_for_view = is_view;
}

void
hr_program_move_gradients_out (HrProgram *self)
{
  guint count;
  const guint *outputs = hr_graph_get_outputs (self->graph, &count);

  for (guint i = 0; i < count; i++)
    {
      const HrStay *stay = hr_graph_get_tensor (self->graph, outputs[i])->outside_arena
                               ? hr_program_find_stay (self, outputs[i])
                               : NULL;
      HrBuffer *buffer =
          stay != NULL ? &g_array_index (self->buffers, HrBuffer, stay->buffer) : NULL;

      if (buffer != NULL && buffer->bytes > 0)
        {
          buffer->outside_bytes = buffer->bytes;
          buffer->bytes = 0;
        }
    }
}
