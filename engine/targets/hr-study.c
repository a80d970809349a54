/* Where each node of a nest runs, and which are fused. */
#include "engine/targets/hr-runtime-private.h"

gboolean
hr_is_listed (const char *names, const char *name)
{
  gsize length = strlen (name);

  for (const char *at = names; length > 0 && (at = strstr (at + 1, name)) != NULL;)
    if (at[-1] == ' ' && at[length] == ' ')
      return TRUE;
  return FALSE;
}

gboolean
hr_study_is_adjacent (const HrStudy *self, const HrNode *reader, guint input)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, reader->inputs[input]);
  const HrNodeSeat *seat = &self->seats[reader->id];

  if (tensor->kind != HR_TENSOR_ACTIVATION || self->habits->nodes[tensor->producer].is_cropped ||
      memcmp (seat->loops, self->seats[tensor->producer].loops, sizeof seat->loops) != 0)
    return FALSE;
  for (guint depth = 0; depth < seat->depth; depth++)
    if (hr_loop_find_member (seat->loops[depth], reader->id)->inputs[input].span !=
        hr_loop_find_member (seat->loops[depth], tensor->producer)->outputs[0].span)
      return FALSE;
  return TRUE;
}

guint
hr_study_find_kernel (const HrStudy *self, guint node)
{
  while (self->habits->nodes[node].kernel != node)
    node = self->habits->nodes[node].kernel;
  return node;
}

void
hr_study_fuse (HrStudy *self, const HrNode *node, const HrNode *kernel)
{
  self->habits->nodes[node->id].kernel = kernel->id;
  self->habits->is_fleeting[node->outputs[0]] = TRUE;
}

void
hr_study_seat (HrStudy *self, const HrBlock *block, const HrNodeSeat *around)
{
  for (const HrItem *item = block->items; item < block->items + block->n_items; item++)
    {
      HrNodeSeat seat = *around;
      const HrNode *node = item->loop == NULL ? hr_graph_get_node (self->graph, item->node) : NULL;

      if (node == NULL)
        {
          self->has_loops = TRUE;
          seat.loops[seat.depth++] = item->loop;
          hr_study_seat (self, &item->loop->body, &seat);
          continue;
        }
      seat.kernel = node->op_type;
      self->seats[node->id] = seat;
      for (guint depth = 0;
           depth < seat.depth && self->is_dense && node->def->chunking >= HR_CHUNKED_BY_SLIDING;
           depth++)
        {
          const HrMember *member = hr_loop_find_member (seat.loops[depth], node->id);

          self->habits->nodes[node->id].is_cropped |=
              member->inputs[0].axis >= 0 && member->inputs[0].span != member->outputs[0].span;
        }
    }
}
