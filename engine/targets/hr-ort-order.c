/* ONNX Runtime walks a graph depth first from its ends, and takes the latest node first. Its
 * optimiser numbers the nodes that it makes after all others. */
#include "engine/targets/hr-runtime-private.h"

typedef struct
{
  const HrGraph *graph;
  const HrHabits *habits;
  guint *places; /* by node: its item in the block under way, or HR_NONE */
  guint *ranks;  /* by item */
  guint
      *sources; /* by node: itself, or for shape arithmetic the latest step whose sizes it reads */
} Walker;

/* On the stack: the item's operands have been seen to. */
#define LEAVES ((guint) 1 << 31)

static guint
count_nodes (const HrItem *item)
{
  return item->loop != NULL ? item->loop->n_members : 1;
}

static guint
get_node (const HrItem *item, guint index)
{
  return item->loop != NULL ? item->loop->members[index].node : item->node;
}

static int
compare_ranks (gconstpointer a, gconstpointer b, gpointer data)
{
  const guint *ranks = data;

  return hr_compare_ids (&ranks[*(const guint *) a], &ranks[*(const guint *) b]);
}

/* Appends the items that @index reads from, by rising rank. */
static void
push_operands (const Walker *self, const HrItem *items, guint index, GArray *stack)
{
  guint first = stack->len;

  for (guint k = 0; k < count_nodes (&items[index]); k++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, get_node (&items[index], k));

      for (guint i = 0; i < node->n_inputs; i++)
        {
          guint producer = node->inputs[i] != HR_NONE
                               ? hr_graph_get_tensor (self->graph, node->inputs[i])->producer
                               : HR_NONE;

          producer = producer != HR_NONE ? self->sources[producer] : HR_NONE;
          if (producer != HR_NONE &&
              self->habits->nodes[producer].kernel != self->habits->nodes[node->id].kernel &&
              self->places[self->habits->nodes[producer].kernel] != HR_NONE)
            producer = self->habits->nodes[producer].kernel;
          if (producer != HR_NONE && self->places[producer] < index)
            g_array_append_val (stack, self->places[producer]);
        }
      /* A kernel runs after all its parts, even those that it does not read. */
      if (index > 0 && items[index - 1].loop == NULL && items[index].loop == NULL &&
          self->habits->nodes[node->id].is_whole &&
          self->habits->nodes[items[index - 1].node].kernel == self->habits->nodes[node->id].kernel)
        g_array_append_vals (stack, &(guint){ index - 1 }, 1);
    }
  g_qsort_with_data (&g_array_index (stack, guint, first), (int) (stack->len - first),
                     sizeof (guint), compare_ranks, self->ranks);
}

static void
place_items (Walker *self, const HrBlock *block, gboolean placed)
{
  for (guint i = 0; i < block->n_items; i++)
    for (guint k = 0; k < count_nodes (&block->items[i]); k++)
      self->places[get_node (&block->items[i], k)] = placed ? i : HR_NONE;
}

/* What the optimiser makes is numbered in the order that it had by then. */
static void
rank_items (Walker *self, const HrBlock *block, gboolean is_optimised)
{
  for (guint i = 0; i < block->n_items; i++)
    self->ranks[i] = get_node (&block->items[i], count_nodes (&block->items[i]) - 1);
  for (guint i = 0; i < block->n_items && is_optimised; i++)
    {
      const HrItem *item = &block->items[i];
      const HrHabit *habit = item->loop == NULL ? &self->habits->nodes[item->node] : NULL;

      if (habit != NULL && !habit->is_whole && (habit->is_blocked || habit->kernel != item->node))
        self->ranks[i] = self->ranks[self->places[habit->kernel]] =
            hr_graph_get_n_nodes (self->graph) + i;
    }
}

/* The items that no other reads. */
static void
push_ends (const Walker *self, const HrBlock *block, GArray *stack)
{
  g_autofree guint8 *is_read = g_new0 (guint8, block->n_items + 1);

  for (guint i = 0; i < block->n_items; i++)
    push_operands (self, block->items, i, stack);
  for (guint i = 0; i < stack->len; i++)
    is_read[g_array_index (stack, guint, i)] = TRUE;
  g_array_set_size (stack, 0);
  for (guint i = 0; i < block->n_items; i++)
    if (!is_read[i])
      g_array_append_val (stack, i);
  g_array_sort_with_data (stack, compare_ranks, self->ranks);
}

static void
walk_block (Walker *self, HrBlock *block, gboolean is_optimised)
{
  g_autofree HrItem *given = g_memdup2 (block->items, block->n_items * sizeof (HrItem));
  g_autofree guint8 *seen = g_new0 (guint8, block->n_items + 1);
  g_autoptr (GArray) stack = g_array_sized_new (FALSE, FALSE, sizeof (guint), 1);
  guint n_done = 0;

  place_items (self, block, TRUE);
  rank_items (self, block, is_optimised);
  push_ends (self, block, stack);
  while (stack->len > 0)
    {
      guint *top = &g_array_index (stack, guint, stack->len - 1), index = *top & ~LEAVES;

      if (*top & LEAVES)
        block->items[n_done++] = given[index];
      if (seen[index])
        {
          g_array_set_size (stack, stack->len - 1);
          continue;
        }
      seen[index] = TRUE;
      *top |= LEAVES;
      push_operands (self, given, index, stack);
    }
  place_items (self, block, FALSE);
}

static void
reorder_block (Walker *self, HrBlock *block)
{
  walk_block (self, block, FALSE);
  walk_block (self, block, TRUE);
  for (guint i = 0; i < block->n_items; i++)
    if (block->items[i].loop != NULL)
      reorder_block (self, &block->items[i].loop->body);
}

void
hr_ort_reorder (HrNest *nest, const HrHabits *habits)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  const HrGraph *graph = hr_nest_get_graph (nest);
  Walker self = { graph, habits, hr_pool_new_ids (pool, hr_graph_get_n_nodes (graph)),
                  hr_pool_new0 (pool, guint, hr_graph_get_n_nodes (graph)) };

  self.sources = hr_pool_new_ids (pool, hr_graph_get_n_nodes (graph));
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      if (node->role == HR_NODE_DATA)
        self.sources[id] = id;
      for (guint i = 0; node->role == HR_NODE_FOLDED && i < node->n_inputs; i++)
        {
          guint producer = node->inputs[i] != HR_NONE
                               ? hr_graph_get_tensor (graph, node->inputs[i])->producer
                               : HR_NONE;

          if (producer < id && self.sources[producer] + 1 > self.sources[id] + 1)
            self.sources[id] = self.sources[producer];
        }
    }
  reorder_block (&self, hr_nest_get_block (nest));
}
