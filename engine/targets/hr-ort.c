/* ONNX Runtime with its default options. */
#include "engine/targets/hr-runtime-private.h"

#include "engine/base/hr-error.h"

#define MIB ((guint64) 1 << 20)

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
  const HrSeat *seat = &self->seats[reader->id];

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

static void
seat_block (HrStudy *self, const HrBlock *block, const HrSeat *around)
{
  for (const HrItem *item = block->items; item < block->items + block->n_items; item++)
    {
      HrSeat seat = *around;
      const HrNode *node = item->loop == NULL ? hr_graph_get_node (self->graph, item->node) : NULL;

      if (node == NULL)
        {
          self->has_loops = TRUE;
          seat.loops[seat.depth++] = item->loop;
          seat_block (self, &item->loop->body, &seat);
          continue;
        }
      seat.kernel = node->op_type;
      self->seats[node->id] = seat;
      for (guint depth = 0; depth < seat.depth && node->def->chunking >= HR_CHUNKED_BY_SLIDING;
           depth++)
        {
          const HrMember *member = hr_loop_find_member (seat.loops[depth], node->id);

          self->habits->nodes[node->id].is_cropped |=
              member->inputs[0].axis >= 0 && member->inputs[0].span != member->outputs[0].span;
        }
    }
}

static void
study (HrNest *nest, const HrTarget *target, gboolean takes_apart, HrHabits *habits)
{
  const HrGraph *graph = hr_nest_get_graph (nest);
  guint n_nodes = hr_graph_get_n_nodes (graph);
  g_autofree HrSeat *seats = g_new0 (HrSeat, n_nodes + 1);
  HrStudy self = { graph, target, habits, seats };

  hr_nest_keep_edges (nest);
  seat_block (&self, hr_nest_get_block (nest), &(HrSeat){ 0 });
  hr_study_composites (&self, takes_apart);
  hr_study_likenesses (&self);
  for (guint id = 0; id < n_nodes; id++)
    if (seats[id].kernel != NULL && !habits->nodes[id].is_whole)
      {
        const HrNode *node = hr_graph_get_node (graph, id);

        if (hr_study_is_idle (&self, node))
          {
            habits->nodes[id].is_view = TRUE;
            habits->nodes[id].is_blocked = habits->nodes[id].reads_blocks =
                hr_study_is_blocked (&self, node, 0);
            continue;
          }
        hr_study_fusions (&self, node);
        hr_study_kernel (&self, node);
        if (target->is_cpu && seats[id].depth == 0)
          hr_study_layout (&self, node);
      }
  for (guint id = n_nodes; id-- > 0;)
    habits->nodes[id].kernel = hr_study_find_kernel (&self, id);
}

/* A power of two, and twice the last one unless that had to grow for its request. Above 1 GiB it
 * stops doubling. */
static guint64
grow_arena (guint64 bytes, guint64 *next)
{
  guint64 size = MAX (*next, MIB);

  *next = MIN (2 * size, 1024 * MIB);
  while (size < bytes && size < G_MAXINT64)
    *next = size *= 2;
  return MAX (size, bytes);
}

static const HrAllocatorRules arena = { 256, grow_arena, 128 * MIB };

const HrRuntimeTable hr_onnxruntime_table = {
  N_ ("ONNX Runtime"),     .is_dense = TRUE,
  .has_pattern = TRUE,     .packs_weights = TRUE,
  .widens_halves = TRUE,   .channel_block = HR_ORT_CHANNEL_BLOCK,
  .op_seconds = 4e-6,      .reorder = hr_ort_reorder,
  .study = study,          .keeps_whole = hr_ort_keeps_whole,
  .cpu_allocator = &arena, .gpu_allocator = &arena,
};
