/* What people call a region's axis and its module. */
#include "engine/search/hr-regions.h"

#include "engine/base/hr-error.h"
#include "engine/chunk/hr-trace.h"
#include "engine/rules/hr-op.h"
#include "engine/search/hr-repeats.h"
#include "engine/shard/hr-sharding.h"

/* For a single region. Those of a plan share their walks, and so go all the way. */
#define MAX_STEPS_BACK 4096
/* A walk leaves its clues this far apart, for later ones that join it. */
#define STEPS_PER_LEG 32

/* What is seen while following an axis back towards where it comes from. */
typedef struct
{
  const char *dim;    /* the input dimension that it is */
  const char *factor; /* the first name that an op's rule gives it */
  gboolean normalised, batches_product, rows_of_product, from_features, grouped;
} Clues;

const char *
hr_input_find_dim_name (const HrGraph *graph, const HrTensor *input, int axis)
{
  const HrSourceGraph *source = hr_graph_get_source (graph);

  for (guint i = 0; i < source->n_inputs; i++)
    if (g_str_equal (source->inputs[i].name, input->name) && axis < source->inputs[i].rank)
      return source->inputs[i].dim_names[axis];
  return NULL;
}

static void
note_factor (Clues *clues, const HrNode *node, int factor)
{
  if (factor == HR_NO_FACTOR)
    return;
  clues->normalised |= node->rule->factors[factor].combiner == HR_COMBINE_SOFTMAX;
  if (clues->factor == NULL && node->def->op_class != HR_OP_CLASS_PRODUCT)
    clues->factor = node->rule->factors[factor].name;
}

/* The largest input that has the axis, or NULL. Unlike a split, this passes ops that keep it whole.
 */
static const HrTensor *
step_back (const HrGraph *graph, const HrTensor *tensor, HrCut *cut, Clues *clues)
{
  const HrNode *node =
      tensor->producer != HR_NONE ? hr_graph_get_node (graph, tensor->producer) : NULL;
  const HrTensor *best = NULL;
  guint output = 0, n_sharing = 0;
  int factor;

  if (node == NULL || node->rule == NULL)
    return NULL;
  while (node->outputs[output] != tensor->id)
    output++;
  /* An axis of one position could be any of a reshape's. */
  if (node->rule->regroups && cut->extent == 1)
    {
      const HrTensor *input = hr_graph_get_tensor (graph, node->inputs[0]);

      return cut->axis == 0 && input->shape.rank > 0 && input->shape.dims[0] == 1 ? input : NULL;
    }
  if (node->rule->regroups)
    {
      g_autofree HrCut *cuts = g_new (HrCut, node->n_inputs + node->n_outputs);
      HrMember member = { node->id, cuts, cuts + node->n_inputs };
      HrRefusal refusal;

      if (!hr_cut_backward (graph, &member, 0, cut, NULL, &refusal))
        {
          clues->grouped = TRUE;
          return NULL;
        }
      *cut = cuts[0];
      clues->grouped |= cut->inner > 1;
      return hr_graph_get_tensor (graph, node->inputs[0]);
    }

  factor = (int) node->rule->outputs[output].factors[cut->axis];
  note_factor (clues, node, factor);
  for (guint i = 0; i < node->n_inputs && factor != HR_NO_FACTOR; i++)
    {
      const HrTensor *input =
          hr_node_reads (node, i) ? hr_graph_get_tensor (graph, node->inputs[i]) : NULL;

      for (int axis = 0; input != NULL && axis < input->shape.rank; axis++)
        {
          if (node->rule->inputs[i].factors[axis] != factor)
            continue;
          n_sharing++;
          if (best != NULL && hr_tensor_get_bytes (input) * hr_tensor_is_transient (input) <=
                                  hr_tensor_get_bytes (best) * hr_tensor_is_transient (best))
            continue;
          best = input;
          *cut = input->shape.dims[axis] == cut->outer * cut->extent * cut->inner
                     ? (HrCut){ axis, 0, cut->outer, cut->extent, cut->inner }
                     : (HrCut){ axis, 0, 1, MAX (input->shape.dims[axis], 1), 1 };
        }
    }
  if (node->def->op_class == HR_OP_CLASS_PRODUCT && best != NULL)
    {
      clues->batches_product |= n_sharing > 1 && hr_tensor_is_transient (best);
      clues->rows_of_product |= n_sharing == 1;
      clues->from_features |= !hr_tensor_is_transient (best);
    }
  return best;
}

/* A stretch of a walk. Once the walk is over, its clues are those from its start to the very end.
 */
typedef struct
{
  guint64 start; /* a hash of the tensor and the cut */
  Clues clues;
} Leg;

struct _HrAxisNamer
{
  HrGraph *graph;
  GHashTable *legs; /* a set, by start */
};

static guint64
hash_place (const HrTensor *tensor, const HrCut *cut)
{
  guint64 hash = hr_hash_mix (hr_hash_mix (1, tensor->id), (guint64) cut->axis);

  return hr_hash_mix (hr_hash_mix (hash, (guint64) cut->outer), (guint64) cut->extent);
}

static void
add_clues (Clues *self, const Clues *further)
{
  self->dim = further->dim;
  self->factor = self->factor != NULL ? self->factor : further->factor;
  self->normalised |= further->normalised;
  self->batches_product |= further->batches_product;
  self->rows_of_product |= further->rows_of_product;
  self->from_features |= further->from_features;
  self->grouped |= further->grouped;
}

/* @known may be NULL. */
static Clues
find_clues (const HrGraph *graph, const HrTensor *tensor, HrCut cut, GHashTable *known)
{
  g_autoptr (GArray) legs = g_array_new (FALSE, FALSE, sizeof (Leg));
  const Leg *joined = NULL;
  Clues clues = { 0 };

  for (guint i = 0; tensor != NULL && tensor->kind == HR_TENSOR_ACTIVATION &&
                    (known != NULL || i < MAX_STEPS_BACK);
       i++)
    {
      Leg leg = { hash_place (tensor, &cut) };

      if (known != NULL && (joined = g_hash_table_lookup (known, &leg)) != NULL)
        break;
      if (i % STEPS_PER_LEG == 0)
        g_array_append_val (legs, leg);
      tensor = step_back (graph, tensor, &cut, &g_array_index (legs, Leg, legs->len - 1).clues);
    }
  if (joined != NULL)
    clues = joined->clues;
  else if (tensor != NULL && tensor->kind == HR_TENSOR_INPUT)
    clues.dim = hr_input_find_dim_name (graph, tensor, cut.axis);
  for (guint i = legs->len; i-- > 0;)
    {
      Leg *leg = &g_array_index (legs, Leg, i);

      add_clues (&leg->clues, &clues);
      clues = leg->clues;
      if (known != NULL)
        g_hash_table_add (known, g_memdup2 (leg, sizeof (Leg)));
    }
  return clues;
}

static char *
dup_axis_name (HrGraph *graph, const HrRegion *region, gint64 *extent, GHashTable *known)
{
  const HrTensor *to = hr_graph_find_tensor (graph, region->to);
  const HrNode *node =
      to != NULL && to->producer != HR_NONE ? hr_graph_get_node (graph, to->producer) : NULL;
  Clues clues = { 0 };
  HrSeed seed = { 0 };
  guint output = 0;
  int rank = 0;

  while (node != NULL && node->outputs[output] != to->id)
    output++;
  if (node != NULL && hr_seed_init (&seed, graph, node, output, region->axis, region->accumulate) &&
      seed.cut.extent > 0)
    {
      const HrTensor *tensor =
          region->accumulate ? hr_graph_get_tensor (graph, node->inputs[0]) : to;

      if (hr_graph_get_whole (graph) == graph)
        clues = find_clues (graph, tensor, seed.cut, known);
      rank = tensor->shape.rank;
    }
  if (extent != NULL)
    *extent = seed.cut.extent;
  /* The clues lie before the exchanges too. */
  if (hr_graph_get_whole (graph) != graph)
    return dup_axis_name (hr_graph_get_whole (graph), region, NULL, known);

  if (clues.normalised && clues.rows_of_product && !clues.from_features)
    /* Translators: those of attention, as in queries, keys and values. */
    return g_strdup (_ ("keys"));
  if (clues.dim != NULL)
    return g_strdup (clues.dim);
  if (clues.batches_product && clues.grouped)
    return g_strdup (_ ("heads"));
  if (clues.from_features)
    return g_strdup (_ ("features"));
  if (clues.factor != NULL)
    return g_strdup (_ (clues.factor));
  if (seed.cut.axis > 0 && seed.cut.axis == rank - 1 && !clues.rows_of_product)
    return g_strdup (_ ("features"));
  if (clues.rows_of_product)
    return g_strdup (_ ("rows"));
  return g_strdup_printf (_ ("axis %d"), region->axis);
}

char *
hr_region_dup_axis_name (HrGraph *graph, const HrRegion *region, gint64 *extent)
{
  return dup_axis_name (graph, region, extent, NULL);
}

HrAxisNamer *
hr_axis_namer_new (HrGraph *graph)
{
  HrAxisNamer *self = g_new (HrAxisNamer, 1);

  *self = (HrAxisNamer){ graph, g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, NULL) };
  return self;
}

char *
hr_axis_namer_dup_name (HrAxisNamer *self, const HrRegion *region, gint64 *extent)
{
  return dup_axis_name (self->graph, region, extent, self->legs);
}

void
hr_axis_namer_free (HrAxisNamer *self)
{
  g_hash_table_unref (self->legs);
  g_free (self);
}

/* Lengthens the first @length bytes of @module by a child that holds @needed of the work, if one
 * does. */
static gsize
extend_module (const HrGraph *graph, guint first, guint last, const char **module, gsize length,
               double needed)
{
  g_autoptr (GHashTable) sums = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);

  for (guint id = first; id <= last; id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      gsize end;
      char *path;
      double *sum;

      if (node->role != HR_NODE_DATA || strncmp (node->module, *module, length) != 0 ||
          node->module[length] == '\0' || (length > 0 && node->module[length] != '/'))
        continue;
      end = length + 1 + strcspn (node->module + length + 1, "/");
      path = g_strndup (node->module, end);
      sum = g_hash_table_lookup (sums, path);
      if (sum == NULL)
        g_hash_table_insert (sums, path, sum = g_new0 (double, 1));
      else
        g_free (path);
      *sum += node->flops + 1;
      if (*sum >= needed)
        {
          *module = node->module;
          return end;
        }
    }
  return length;
}

char *
hr_region_dup_module (HrGraph *graph, const HrRegion *region)
{
  const HrTensor *from = hr_graph_find_tensor (graph, region->from),
                 *to = hr_graph_find_tensor (graph, region->to);
  const char *module = "";
  gsize length = 0, longer;
  double total = 0;

  if (hr_graph_get_whole (graph) != graph)
    return hr_region_dup_module (hr_graph_get_whole (graph), region);
  if (from == NULL || to == NULL || from->producer == HR_NONE || to->producer == HR_NONE)
    return g_strdup ("");
  for (guint id = from->producer; id <= to->producer; id++)
    if (hr_graph_get_node (graph, id)->role == HR_NODE_DATA)
      total += hr_graph_get_node (graph, id)->flops + 1;
  while ((longer = extend_module (graph, from->producer, to->producer, &module, length,
                                  0.75 * total)) > length)
    length = longer;
  return g_strndup (module, length);
}
