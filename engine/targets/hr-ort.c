/* ONNX Runtime with its default options. */
#include "engine/targets/hr-runtime-private.h"

#include "engine/base/hr-error.h"

#define MIB ((guint64) 1 << 20)

static void
study (HrNest *nest, const HrTarget *target, gboolean takes_apart, HrHabits *habits)
{
  const HrGraph *graph = hr_nest_get_graph (nest);
  guint n_nodes = hr_graph_get_n_nodes (graph);
  g_autofree HrNodeSeat *seats = g_new0 (HrNodeSeat, n_nodes + 1);
  HrStudy self = { graph, target, habits, seats, &hr_ort_kernels, .is_dense = TRUE };

  hr_nest_keep_edges (nest);
  hr_study_seat (&self, hr_nest_get_block (nest), &(HrNodeSeat){ 0 });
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
  .study = study,          .keeps_whole = hr_composite_stays_whole,
  .cpu_allocator = &arena, .gpu_allocator = &arena,
};
