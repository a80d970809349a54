#include "engine/search/hr-rebuilds.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/chunk/hr-recompute.h"
#include "engine/rules/hr-op.h"
#include "engine/search/hr-regions.h"

/* A tensor is small beside one this many times its size. */
#define SMALL_RATIO 8
/* A tensor under this share of the baseline's peak never stands in a plan's way. */
#define TRIFLE_RATIO 512
#define MAX_CHAIN 40
#define MAX_SHADOW_CHAIN 4
/* Steps within which a region can take in a producer with its one reader. */
#define NEARBY_STEPS 8

/* A roll reads both ends of a tensor in one chunk, so a loop can make that only for each apart. */
static gboolean
is_rolled (const HrGraph *graph, const HrTensor *tensor)
{
  guint n_slices = 0;

  for (guint i = 0; i < tensor->n_readers; i++)
    n_slices += hr_graph_get_node (graph, tensor->readers[i])->def->chunking == HR_CHUNKED_BY_SLICE;
  return n_slices == 2 && tensor->n_readers == 2;
}

static const HrNode *
get_cheap_producer (const HrGraph *graph, const HrTensor *tensor)
{
  const HrNode *node =
      hr_rebuild_check (graph, tensor, NULL) ? hr_graph_get_node (graph, tensor->producer) : NULL;

  /* A convolution from a few channels to many is little more than an expansion. */
  return node != NULL &&
                 (node->def->flags & HR_OP_CHEAP ||
                  (node->def->op_class == HR_OP_CLASS_NORMALISE && is_rolled (graph, tensor)) ||
                  (node->def->op_class == HR_OP_CLASS_CONV &&
                   hr_graph_get_tensor (graph, node->inputs[0])->kind == HR_TENSOR_INPUT &&
                   hr_tensor_get_bytes (hr_graph_get_tensor (graph, node->inputs[0])) *
                           SMALL_RATIO <=
                       hr_tensor_get_bytes (tensor)))
             ? node
             : NULL;
}

/* Lists @top and the cheap producers behind it that have about as many elements, and adds up the
 * bytes of everything else that they read. FALSE if there are too many. */
static gboolean
find_chain (const HrGraph *graph, const HrTensor *top, GPtrArray *chain, guint64 *source_bytes)
{
  g_ptr_array_set_size (chain, 0);
  g_ptr_array_add (chain, (gpointer) top);
  *source_bytes = 0;
  for (guint at = 0; at < chain->len; at++)
    {
      const HrNode *node =
          hr_graph_get_node (graph, ((const HrTensor *) chain->pdata[at])->producer);

      for (guint i = 0; i < node->n_inputs; i++)
        {
          const HrTensor *input =
              hr_node_reads (node, i) ? hr_graph_get_tensor (graph, node->inputs[i]) : NULL;

          if (input == NULL || g_ptr_array_find (chain, input, NULL))
            continue;
          if (get_cheap_producer (graph, input) == NULL ||
              hr_shape_get_count (&input->shape) * 4 * SMALL_RATIO * SMALL_RATIO <
                  hr_shape_get_count (&top->shape))
            *source_bytes += hr_tensor_get_bytes (input);
          else if (chain->len == MAX_CHAIN)
            return FALSE;
          else
            g_ptr_array_add (chain, (gpointer) input);
        }
    }
  return TRUE;
}

gboolean
hr_plan_rebuild_chain (HrPlan *plan, HrGraph *graph, const char *name, gboolean rebuilt,
                       GError **error)
{
  const HrTensor *tensor = hr_graph_find_tensor (graph, name);
  g_autoptr (GPtrArray) chain = g_ptr_array_new ();
  guint64 source_bytes;

  if (tensor == NULL)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION, _ ("The model has no tensor “%s” to rebuild."),
                    name);
  if (!rebuilt)
    hr_plan_set_rebuilt (plan, name, FALSE);
  if (!hr_rebuild_check (graph, tensor, rebuilt ? error : NULL))
    return !rebuilt;
  /* Going further back pays only if it ends on small tensors. */
  if (!find_chain (graph, tensor, chain, &source_bytes) ||
      source_bytes * SMALL_RATIO > hr_tensor_get_bytes (tensor))
    g_ptr_array_set_size (chain, 1);
  for (guint i = chain->len; i-- > 0;)
    hr_plan_set_rebuilt (plan, ((const HrTensor *) chain->pdata[i])->name, rebuilt);
  return TRUE;
}

static gboolean
is_sizeable (const HrProgram *baseline, const HrTensor *tensor)
{
  return get_cheap_producer (hr_program_get_graph (baseline), tensor) != NULL &&
         tensor->n_readers > 0 &&
         hr_program_get_tensor_bytes (baseline, tensor->id) * TRIFLE_RATIO >=
             hr_program_get_peak_bytes (baseline);
}

/* Whether a sizeable tensor is worth rebuilding. If so, @chain gets it and what comes with it. */
typedef gboolean (*ChainFunc) (const HrProgram *baseline, const HrTensor *top, GPtrArray *chain);

static void
rebuild_chains (HrPlan *plan, const HrProgram *baseline, ChainFunc find)
{
  const HrGraph *graph = hr_program_get_graph (baseline);
  g_autoptr (GPtrArray) chain = g_ptr_array_new ();
  /* By tensor: whether the plan rebuilds it. Looking through its names would be quadratic. */
  g_autofree guint8 *marks = g_new0 (guint8, hr_graph_get_n_tensors (graph) + 1);

  for (guint i = 0; i < plan->rebuilt->len; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (graph, plan->rebuilt->pdata[i]);

      if (tensor != NULL)
        marks[tensor->id] = TRUE;
    }
  for (guint id = 0; id < hr_graph_get_n_tensors (graph) && !hr_should_stop (NULL); id++)
    {
      const HrTensor *top = hr_graph_get_tensor (graph, id);

      if (!is_sizeable (baseline, top) || !find (baseline, top, chain))
        continue;
      for (guint i = chain->len; i-- > 0;)
        {
          const HrTensor *tensor = chain->pdata[i];

          if (!marks[tensor->id])
            g_ptr_array_add (plan->rebuilt, g_strdup (tensor->name));
          marks[tensor->id] = TRUE;
        }
    }
}

static guint
get_last_read (const HrProgram *baseline, const HrTensor *tensor)
{
  return hr_program_find_step (baseline, tensor->readers[tensor->n_readers - 1]);
}

static gboolean
find_expanded_chain (const HrProgram *baseline, const HrTensor *top, GPtrArray *chain)
{
  guint64 source_bytes;

  return get_last_read (baseline, top) >
             hr_program_find_step (baseline, top->producer) + NEARBY_STEPS &&
         find_chain (hr_program_get_graph (baseline), top, chain, &source_bytes) &&
         source_bytes * SMALL_RATIO <= hr_tensor_get_bytes (top);
}

void
hr_plan_rebuild_expanded (HrPlan *plan, const HrProgram *baseline)
{
  rebuild_chains (plan, baseline, find_expanded_chain);
}

/* Lists @top and its private producers, back to tensors that are small or outlive it. */
static gboolean
find_shadow_chain (const HrProgram *baseline, const HrTensor *top, GPtrArray *chain)
{
  const HrGraph *graph = hr_program_get_graph (baseline);
  const HrStay *own = hr_program_find_stay (baseline, top->id);

  if (top->n_readers <= 1 || own == NULL || own->tensor != top->id)
    return FALSE;
  g_ptr_array_set_size (chain, 0);
  g_ptr_array_add (chain, (gpointer) top);
  for (guint at = 0; at < chain->len; at++)
    {
      const HrNode *node =
          hr_graph_get_node (graph, ((const HrTensor *) chain->pdata[at])->producer);

      for (guint i = 0; i < node->n_inputs; i++)
        {
          const HrTensor *input =
              hr_node_reads (node, i) ? hr_graph_get_tensor (graph, node->inputs[i]) : NULL;
          const HrStay *stay = input != NULL ? hr_program_find_stay (baseline, input->id) : NULL;

          if (stay == NULL ||
              stay->bytes * SMALL_RATIO <= hr_program_get_tensor_bytes (baseline, top->id) ||
              stay->last_step >= get_last_read (baseline, top))
            continue;
          if (input->n_readers > 1 || get_cheap_producer (graph, input) == NULL ||
              chain->len == MAX_SHADOW_CHAIN)
            return FALSE;
          g_ptr_array_add (chain, (gpointer) input);
        }
    }
  return TRUE;
}

void
hr_plan_rebuild_shadows (HrPlan *plan, const HrProgram *baseline)
{
  rebuild_chains (plan, baseline, find_shadow_chain);
}
