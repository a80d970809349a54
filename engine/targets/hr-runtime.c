#include "engine/targets/hr-runtime-private.h"

#include "engine/base/hr-error.h"

static const HrRuntimeTable engine = { N_ ("Headroom’s engine"), .is_own = TRUE };

const HrRuntimeTable *
hr_runtime_get_table (HrRuntime self)
{
  static const HrRuntimeTable *const tables[HR_N_RUNTIMES] = { &engine, &hr_onnxruntime_table,
                                                               &hr_pytorch_table };

  return tables[self];
}

const char *
hr_runtime_get_title (HrRuntime self)
{
  return _ (hr_runtime_get_table (self)->title);
}

HrHabits
hr_habits_new (const HrGraph *graph, HrPool *pool)
{
  HrHabits self = { hr_pool_new0 (pool, HrHabit, hr_graph_get_n_nodes (graph)),
                    hr_pool_new0 (pool, guint8, hr_graph_get_n_tensors (graph)),
                    hr_pool_new0 (pool, guint64, hr_graph_get_n_tensors (graph)) };

  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    self.nodes[id].kernel = id;
  return self;
}

/* Copies that are rebuilt for a part stand before it. */
static gboolean
is_among_parts (const HrGraph *graph, const HrMember *member, const HrSourceNode *source)
{
  const HrNode *node = hr_graph_get_node (graph, member->node);

  return node->source == source || hr_node_is_rebuilt (node);
}

guint
hr_members_find_parts (const HrGraph *graph, const HrMember *members, guint n_members, guint index,
                       guint *first)
{
  const HrSourceNode *source = hr_graph_get_node (graph, members[index].node)->source;
  guint end = index + 1;

  for (*first = index; *first > 0 && is_among_parts (graph, &members[*first - 1], source);)
    --*first;
  while (end < n_members && is_among_parts (graph, &members[end], source))
    end++;
  while (hr_graph_get_node (graph, members[*first].node)->source != source)
    ++*first;
  while (hr_graph_get_node (graph, members[end - 1].node)->source != source)
    end--;
  return end - *first;
}
