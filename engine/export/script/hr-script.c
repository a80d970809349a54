/* Writes a script again and again, each time without the region that stopped the last one. */
#include "engine/export/script/hr-scripter.h"

#include "engine/passes/hr-rebuild.h"
#include "engine/passes/hr-trace.h"
#include "engine/passes/hr-weight-inputs.h"

/* The regions left out for one reason. */
typedef struct
{
  char *reason;
  const char *first; /* the last tensor of the first of them */
  guint count;
} Omission;

static void
omission_clear (gpointer data)
{
  g_free (((Omission *) data)->reason);
}

static void
omit (GArray *omissions, HrRegion *region, const char *reason)
{
  Omission omission = { NULL, region->to, 1 };

  region->disabled = TRUE;
  for (guint i = 0; i < omissions->len; i++)
    if (g_str_equal (g_array_index (omissions, Omission, i).reason, reason))
      {
        g_array_index (omissions, Omission, i).count++;
        return;
      }
  omission.reason = g_strdup (reason);
  g_array_append_val (omissions, omission);
}

/* The length of the region's axis, or 0 if it makes no loop. */
static gint64
get_length (const HrGraph *graph, const HrRegion *region)
{
  const HrTensor *to = hr_graph_find_tensor (graph, region->to);
  const HrNode *node =
      to != NULL && to->producer != HR_NONE ? hr_graph_get_node (graph, to->producer) : NULL;
  guint output = 0;
  HrSeed seed;

  if (node == NULL || node->role != HR_NODE_DATA)
    return 0;
  while (node->outputs[output] != to->id)
    output++;
  return hr_seed_init (&seed, graph, node, output, region->axis, region->accumulate)
             ? seed.cut.extent
             : 0;
}

/* The plan for the reference, whose merged axes may be longer. @lengths gets the plan's own. */
static HrPlan *
dup_for_reference (const HrScript *self, gint64 *lengths)
{
  HrPlan *plan = hr_plan_dup (self->plan);

  for (guint i = 0; i < plan->regions->len; i++)
    {
      HrRegion *region = hr_plan_get_region (plan, i);
      gint64 length = get_length (self->probes->graphs[0], region);

      lengths[i] = get_length (self->probes->graphs[self->probes->planned], region);
      region->disabled |= lengths[i] <= region->size;
      if (!region->disabled)
        region->size =
            CLAMP ((gint64) ((double) region->size * (double) length / (double) lengths[i]), 1,
                   MAX (length - 1, 1));
    }
  return plan;
}

/* The first region that the nest refuses, given those before it. */
static guint
find_illegal_region (HrGraph *graph, const HrPlan *plan)
{
  guint legal = 0, illegal = plan->regions->len; /* counts of regions */

  while (illegal - legal > 1)
    {
      guint middle = legal + (illegal - legal) / 2;
      g_autoptr (HrPlan) start = hr_plan_dup (plan);
      g_autoptr (HrNest) nest = NULL;

      g_array_set_size (start->regions, middle);
      nest = hr_nest_new (graph, start, NULL);
      *(nest != NULL ? &legal : &illegal) = middle;
    }
  while (legal < plan->regions->len && hr_plan_get_region (plan, legal)->disabled)
    legal++;
  return legal < plan->regions->len ? legal : HR_NONE;
}

/* Marks what the loops compute, and counts them. */
static void
survey (HrScripter *self, const HrBlock *block, const HrLoop *around)
{
  for (guint i = 0; i < block->n_items; i++)
    {
      const HrLoop *loop = block->items[i].loop;
      const HrNode *node =
          loop == NULL ? hr_graph_get_node (self->graph, block->items[i].node) : NULL;

      if (loop != NULL)
        {
          self->script->n_loops++;
          survey (self, &loop->body, loop);
        }
      else if (around != NULL && !hr_node_is_hoisted (node))
        {
          if (!hr_node_is_rebuilt (node))
            self->regions[node->original] = around->region;
          if (node->expanded)
            g_hash_table_insert (self->parted, (gpointer) node->source,
                                 GUINT_TO_POINTER (around->region + 1));
        }
    }
}

static void
write_body (HrScripter *self, const HrNest *nest)
{
  const HrGraph *reference = self->shapes->graph;
  const HrSourceGraph *source = hr_model_get_graph (hr_graph_get_model (reference));
  g_autoptr (GPtrArray) inputs = hr_graph_list_given (reference);
  guint n_outputs;
  const guint *outputs = hr_graph_get_outputs (reference, &n_outputs);

  for (guint i = 0; i < source->n_nodes; i++)
    for (guint k = 0; k < source->nodes[i].n_outputs; k++)
      if (source->nodes[i].outputs[k][0] != '\0')
        g_hash_table_insert (self->makers, (gpointer) source->nodes[i].outputs[k],
                             (gpointer) &source->nodes[i]);
  memset (self->regions, 0xff, hr_graph_get_n_nodes (reference) * sizeof (guint));
  survey (self, hr_nest_get_block (nest), NULL);
  for (guint i = 0; i < inputs->len; i++)
    g_ptr_array_add (self->script->inputs,
                     (gpointer) hr_scripter_need_whole (self, inputs->pdata[i])->operand);
  hr_scripter_add_block (self, hr_nest_get_block (nest));
  if (self->dialect->keeps_source && self->script->plan->outputs->len == 0)
    for (guint i = 0; i < source->n_outputs; i++)
      hr_scripter_need_name (self, source->outputs[i].name);
  else
    for (guint i = 0; i < n_outputs; i++)
      g_ptr_array_add (self->script->outputs, (gpointer) hr_scripter_need_whole (
                                                  self, hr_graph_get_tensor (reference, outputs[i]))
                                                  ->operand);
}

/* On failure, @culprit is the region to leave out, or HR_NONE. It fails with no error if it has
 * changed the plan. */
static gboolean
attempt (HrScript *script, const HrDialect *dialect, guint *culprit, GError **error)
{
  HrGraph *reference = script->probes->graphs[0];
  g_autofree gint64 *lengths = g_new (gint64, script->plan->regions->len + 1);
  g_autoptr (HrPlan) plan = dup_for_reference (script, lengths);
  HrNest *nest = hr_nest_new (reference, plan, NULL);
  g_autoptr (GHashTable)
      makers = g_hash_table_new (g_str_hash, g_str_equal),
      parted = g_hash_table_new (NULL, NULL), passed = g_hash_table_new (NULL, NULL),
      ready = g_hash_table_new (NULL, NULL), proofs = g_hash_table_new (NULL, NULL);
  HrScripter self = { script,           dialect,          script->shapes,   .lengths = lengths,
                      .makers = makers, .parted = parted, .passed = passed, .ready = ready,
                      .proofs = proofs, .module = "" };
  HrPool *pool;

  if (nest == NULL)
    {
      *culprit = find_illegal_region (reference, plan);
      return hr_fail (error, HR_ERROR_UNSUPPORTED,
                      _ ("The split is legal only while a dimension is 1."));
    }
  g_clear_pointer (&script->pool, hr_pool_free);
  script->pool = pool = hr_pool_new ();
  hr_pool_adopt (pool, nest, (GDestroyNotify) hr_nest_free);
  script->body = hr_pool_adopt (pool, g_ptr_array_new (), (GDestroyNotify) g_ptr_array_unref);
  script->inputs = hr_pool_adopt (pool, g_ptr_array_new (), (GDestroyNotify) g_ptr_array_unref);
  script->outputs = hr_pool_adopt (pool, g_ptr_array_new (), (GDestroyNotify) g_ptr_array_unref);
  script->readings = hr_pool_adopt (pool, g_ptr_array_new (), (GDestroyNotify) g_ptr_array_unref);
  script->n_loops = 0;
  self.graph = hr_nest_get_graph (nest);
  self.wholes = hr_pool_new0 (pool, HrChunk *, hr_graph_get_n_tensors (reference));
  self.chunks = hr_pool_new0 (pool, HrChunk *, hr_graph_get_n_tensors (self.graph));
  self.regions = hr_pool_new0 (pool, guint, hr_graph_get_n_nodes (reference));
  if (dialect->unrolls && hr_scripter_limit_unrolling (&self, hr_nest_get_block (nest)))
    return FALSE;
  if (self.error == NULL)
    write_body (&self, nest);
  *culprit = self.culprit;
  if (self.error != NULL)
    g_propagate_error (error, self.error);
  return self.error == NULL;
}

gboolean
hr_script_write (HrScript *self, const HrDialect *dialect, const HrProgress *progress,
                 GError **error)
{
  while (!hr_progress_is_cancelled (progress, error))
    {
      g_autoptr (GError) problem = NULL;
      guint culprit = HR_NONE;

      if (attempt (self, dialect, &culprit, &problem))
        return TRUE;
      if (problem == NULL)
        continue;
      if (culprit == HR_NONE)
        {
          g_propagate_error (error, g_steal_pointer (&problem));
          break;
        }
      omit (self->omissions, hr_plan_get_region (self->plan, culprit), problem->message);
    }
  return FALSE;
}

void
hr_script_report (const HrScript *self, HrExportResult *result)
{
  result->n_regions = self->n_loops;
  result->plan = self->n_loops > 0 ? hr_plan_dup (self->plan) : hr_plan_dup_sizes (self->plan);
  for (guint i = 0; i < self->omissions->len; i++)
    {
      const Omission *omission = &g_array_index (self->omissions, Omission, i);

      /* Translators: the last %s is a whole sentence, which gives the reason. */
      g_ptr_array_add (
          result->notes,
          g_strdup_printf (g_dngettext (GETTEXT_PACKAGE,
                                        "Left out %u region, which ends at “%s”. %s",
                                        "Left out %u regions, of which the first ends at “%s”. %s",
                                        omission->count),
                           omission->count, omission->first, omission->reason));
    }
  hr_script_report_enlarged (self, result->notes);
  for (guint i = 0; i < self->probes->pinned->len; i++)
    {
      const HrDim *dim = &g_array_index (self->probes->pinned, HrDim, i);

      g_ptr_array_add (
          result->notes,
          g_strdup_printf (
              _ ("The model took no size of “%s” but %lld, so the export holds only for that."),
              dim->name, (long long) dim->size));
    }
}

HrScript *
hr_script_new (HrGraph *graph, const HrPlan *plan, const HrProgress *progress, GError **error)
{
  g_autoptr (HrScript) self = g_new0 (HrScript, 1);
  /* A plan that is illegal even at its own sizes is a mistake, not something to leave out. */
  g_autoptr (HrNest) own = hr_nest_new (graph, plan, error);

  self->omissions = g_array_new (FALSE, FALSE, sizeof (Omission));
  g_array_set_clear_func (self->omissions, omission_clear);
  hr_progress_report (progress, 0, _ ("Checking the plan at other sizes"));
  if (own == NULL || (self->probes = hr_probes_new (graph, plan, progress, error)) == NULL)
    return NULL;
  self->shapes = hr_shapes_new (self->probes);
  self->plan = hr_plan_dup (plan);
  self->enlarged = g_new0 (guint8, plan->regions->len + 1);
  return g_steal_pointer (&self);
}

void
hr_script_free (HrScript *self)
{
  g_clear_pointer (&self->pool, hr_pool_free);
  g_clear_pointer (&self->plan, hr_plan_free);
  g_clear_pointer (&self->shapes, hr_shapes_free);
  g_clear_pointer (&self->probes, hr_probes_free);
  g_array_unref (self->omissions);
  g_free (self->enlarged);
  g_free (self);
}
