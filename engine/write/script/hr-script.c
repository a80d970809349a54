/* Writes a script again and again, each time without the region that stopped the last one. */
#include "engine/base/hr-stop.h"
#include "engine/write/script/hr-reference.h"
#include "engine/write/script/hr-scripter.h"

#include "engine/bind/hr-weight-inputs.h"
#include "engine/chunk/hr-trace.h"

/* The regions left out, or started later, for one reason. */
typedef struct
{
  char *reason;
  const char *first; /* the last tensor of the first of them */
  guint count;
  gboolean shortens;
} Omission;

static void
omission_clear (gpointer data)
{
  g_free (((Omission *) data)->reason);
}

static void
note_omission (GArray *omissions, const HrRegion *region, gboolean shortens, const char *reason)
{
  Omission omission = { NULL, region->to, 1, shortens };

  for (guint i = 0; i < omissions->len; i++)
    if (g_str_equal (g_array_index (omissions, Omission, i).reason, reason) &&
        g_array_index (omissions, Omission, i).shortens == shortens)
      {
        g_array_index (omissions, Omission, i).count++;
        return;
      }
  omission.reason = g_strdup (reason);
  g_array_append_val (omissions, omission);
}

/* Starts @region at the first op after the node @obstacle, or leaves it out if that would leave
 * only one op, which saves nothing. FALSE if the obstacle is not in it. */
static gboolean
start_after (const HrGraph *graph, HrRegion *region, guint obstacle)
{
  const HrTensor *from = hr_graph_find_tensor (graph, region->from),
                 *to = hr_graph_find_tensor (graph, region->to);

  if (region->disabled || from == NULL || to == NULL || from->producer > obstacle ||
      obstacle > to->producer)
    return FALSE;
  for (guint id = obstacle + 1; id < to->producer; id++)
    if (hr_graph_get_node (graph, id)->role == HR_NODE_DATA &&
        hr_graph_get_node (graph, id)->outputs[0] != HR_NONE)
      {
        g_free (region->from);
        region->from =
            g_strdup (hr_node_get_output (graph, hr_graph_get_node (graph, id), 0)->name);
        return TRUE;
      }
  return region->disabled = TRUE;
}

/* Every region over @obstacle gives way, so that they still nest. */
static void
give_way (HrScript *self, guint culprit, guint obstacle, const char *reason)
{
  gboolean found = FALSE;

  for (guint i = 0; i < self->plan->regions->len; i++)
    {
      HrRegion *region = hr_plan_get_region (self->plan, i);

      if (!start_after (self->reference, region, obstacle))
        continue;
      note_omission (self->omissions, region, !region->disabled, reason);
      found = TRUE;
    }
  if (found)
    return;
  hr_plan_get_region (self->plan, culprit)->disabled = TRUE;
  note_omission (self->omissions, hr_plan_get_region (self->plan, culprit), FALSE, reason);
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
dup_for_reference (const HrScript *self, gint64 *lengths, gboolean *lacks_region)
{
  HrPlan *plan = hr_plan_dup (self->plan);

  for (guint i = 0; i < plan->regions->len; i++)
    {
      HrRegion *region = hr_plan_get_region (plan, i);
      gint64 length = get_length (self->reference, region);

      lengths[i] = get_length (self->planned, region);
      region->disabled |= lengths[i] <= region->size;
      *lacks_region |= !region->disabled && length < 2;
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

static void
write_body (HrScripter *self, const HrNest *nest)
{
  const HrGraph *reference = self->shapes->graph;
  const HrSourceGraph *source = hr_graph_get_source (reference);
  g_autoptr (GPtrArray) inputs = hr_graph_list_given (reference);
  guint n_outputs;
  const guint *outputs = hr_graph_get_outputs (reference, &n_outputs);

  for (guint i = 0; i < source->n_nodes; i++)
    for (guint k = 0; k < source->nodes[i].n_outputs; k++)
      if (source->nodes[i].outputs[k][0] != '\0')
        g_hash_table_insert (self->makers, (gpointer) source->nodes[i].outputs[k],
                             (gpointer) &source->nodes[i]);
  hr_scripter_survey (self, hr_nest_get_block (nest));
  for (guint i = 0; i < inputs->len; i++)
    g_ptr_array_add (self->script->inputs,
                     (gpointer) hr_scripter_need_whole (self, inputs->pdata[i])->operand);
  hr_scripter_add_sections (self, hr_nest_get_block (nest));
  if (self->dialect->keeps_source && !hr_plan_changes_outputs (self->script->plan))
    for (guint i = 0; i < source->n_outputs; i++)
      hr_scripter_need_name (self, source->outputs[i].name);
  else
    for (guint i = 0; i < n_outputs; i++)
      g_ptr_array_add (self->script->outputs, (gpointer) hr_scripter_need_whole (
                                                  self, hr_graph_get_tensor (reference, outputs[i]))
                                                  ->operand);
}

/* Takes @reference. */
static void
set_reference (HrScript *self, HrGraph *reference)
{
  g_autoptr (GHashTable) followed = g_hash_table_new (NULL, NULL);

  g_clear_pointer (&self->pool, hr_pool_free);
  g_clear_pointer (&self->shapes, hr_shapes_free);
  g_clear_pointer (&self->guarded, hr_shapes_free);
  g_clear_pointer (&self->reference, hr_graph_unref);
  self->reference = reference;
  for (guint i = 0; i < self->plan->regions->len; i++)
    {
      const HrRegion *region = hr_plan_get_region (self->plan, i);
      const HrTensor *from = hr_graph_find_tensor (reference, region->from),
                     *to = hr_graph_find_tensor (reference, region->to);

      for (guint id = from != NULL && to != NULL && !region->disabled ? from->producer : HR_NONE;
           id != HR_NONE && id <= to->producer && to->producer != HR_NONE; id++)
        if (hr_graph_get_node (reference, id)->role == HR_NODE_DATA)
          g_hash_table_add (followed, (gpointer) hr_graph_get_node (reference, id)->source);
    }
  for (guint i = 0; i < self->plan->rebuilt->len; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (reference, self->plan->rebuilt->pdata[i]);

      if (tensor != NULL && tensor->producer != HR_NONE)
        g_hash_table_add (followed,
                          (gpointer) hr_graph_get_node (reference, tensor->producer)->source);
    }
  self->guarded = hr_shapes_new (reference, followed);
  self->shapes = hr_shapes_new_plain (self->guarded);
}

static GHashTable *
new_table (HrPool *pool, GHashFunc hash, GEqualFunc equal)
{
  return hr_pool_adopt (pool, g_hash_table_new (hash, equal), (GDestroyNotify) g_hash_table_unref);
}

/* Returns FALSE, with no error, if it has only learnt something and must be called again. */
static gboolean
attempt (HrScripter *self, HrNest *nest)
{
  HrScript *script = self->script;
  HrPool *pool;

  g_clear_pointer (&script->pool, hr_pool_free);
  script->pool = pool = hr_pool_new ();
  hr_pool_adopt (pool, nest, (GDestroyNotify) hr_nest_free);
  script->body = hr_scripter_open_frame (self, script->shapes)->body;
  script->inputs = hr_scripter_new_list (self);
  script->outputs = hr_scripter_new_list (self);
  script->n_loops = 0;
  script->demander = NULL;
  self->graph = hr_nest_get_graph (nest);
  self->chunks = hr_pool_new0 (pool, HrChunk *, hr_graph_get_n_tensors (self->graph));
  self->fates = hr_pool_new0 (pool, HrFate, hr_graph_get_n_nodes (script->reference));
  self->habits = hr_habits_new (self->graph, pool);
  hr_runtime_get_table (self->dialect->keeps_source ? HR_RUNTIME_ONNXRUNTIME : HR_RUNTIME_PYTORCH)
      ->study (nest, &(HrTarget){ .is_cpu = TRUE }, FALSE, &self->habits);
  self->calls = new_table (pool, NULL, NULL);
  self->makers = new_table (pool, g_str_hash, g_str_equal);
  self->parted = new_table (pool, NULL, NULL);
  self->guarded = new_table (pool, NULL, NULL);
  self->given = new_table (pool, NULL, NULL);
  self->proofs = new_table (pool, NULL, NULL);
  if (self->dialect->unrolls && hr_scripter_limit_unrolling (self, hr_nest_get_block (nest)))
    return FALSE;
  if (self->error == NULL)
    write_body (self, nest);
  return self->error == NULL && !self->lacks;
}

/* With the plan's own sizes for a reference, the regions hold at least there. */
static void
start_over (HrScript *self, const HrPlan *plan, guint n_omissions)
{
  g_array_set_size (self->omissions, n_omissions);
  for (guint i = 0; i < plan->regions->len; i++)
    {
      HrRegion *region = hr_plan_get_region (self->plan, i);

      g_free (region->from);
      region->from = g_strdup (hr_plan_get_region (plan, i)->from);
      region->disabled = hr_plan_get_region (plan, i)->disabled;
    }
  set_reference (self, hr_graph_ref (self->planned));
}

gboolean
hr_script_write (HrScript *self, const HrDialect *dialect, const HrProgress *progress,
                 GError **error)
{
  g_autoptr (GHashTable) wanted = g_hash_table_new (NULL, NULL);
  g_autofree gint64 *lengths = g_new (gint64, self->plan->regions->len + 1);
  g_autoptr (HrPlan) given = hr_plan_dup (self->plan);
  guint n_omissions = self->omissions->len;

  while (!hr_progress_is_cancelled (progress, error))
    {
      HrScripter scripter = { self,
                              dialect,
                              .lengths = lengths,
                              .wanted = wanted,
                              .module = "",
                              .culprit = HR_NONE,
                              .obstacle = HR_NONE };
      gboolean lacks_region = FALSE;
      g_autoptr (HrPlan) plan = dup_for_reference (self, lengths, &lacks_region);
      HrNest *nest = hr_nest_new (self->reference, plan, &scripter.error);
      gboolean done = nest != NULL && attempt (&scripter, nest);
      g_autoptr (GError) problem = scripter.error;
      gboolean starts_over = self->reference != self->planned &&
                             (scripter.misses_plan || lacks_region ||
                              (nest == NULL && self->omissions->len == n_omissions));

      if (done && !starts_over)
        return TRUE;
      if (nest == NULL && !starts_over)
        scripter.culprit = find_illegal_region (self->reference, plan);
      if (problem != NULL && scripter.culprit == HR_NONE && !starts_over)
        {
          g_propagate_error (error, g_steal_pointer (&problem));
          break;
        }
      if (starts_over)
        start_over (self, given, n_omissions);
      else if (problem != NULL)
        give_way (self, scripter.culprit, scripter.obstacle, problem->message);
      if (starts_over || problem != NULL)
        g_hash_table_remove_all (wanted);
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
          g_strdup_printf (
              omission->shortens
                  ? g_dngettext (GETTEXT_PACKAGE, "Shortened %u region, which ends at “%s”. %s",
                                 "Shortened %u regions, of which the first ends at “%s”. %s",
                                 omission->count)
                  : g_dngettext (GETTEXT_PACKAGE, "Left out %u region, which ends at “%s”. %s",
                                 "Left out %u regions, of which the first ends at “%s”. %s",
                                 omission->count),
              omission->count, omission->first, omission->reason));
    }
  hr_script_report_enlarged (self, result->notes);
  if (self->demander != NULL)
    g_ptr_array_add (result->notes,
                     g_strdup_printf (_ ("%s “%s” is written only for some sizes, among them the "
                                         "plan’s. At others the module raises an error."),
                                      self->demander->op_type, self->demander->source->outputs[0]));
}

HrScript *
hr_script_new (HrGraph *graph, const HrPlan *plan, const HrProgress *progress, GError **error)
{
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = hr_stop_scope_new (progress);
  g_autoptr (HrScript) self = g_new0 (HrScript, 1);
  HrGraph *general;
  /* A plan that is illegal even at its own sizes is a mistake, not something to leave out. */
  g_autoptr (HrNest) own = hr_nest_new (graph, plan, error);

  self->omissions = g_array_new (FALSE, FALSE, sizeof (Omission));
  g_array_set_clear_func (self->omissions, omission_clear);
  hr_progress_report (progress, 0, _ ("Exporting"));
  if (own == NULL || (self->planned = hr_bind_planned (graph, plan, error)) == NULL)
    return NULL;
  self->plan = hr_plan_dup (plan);
  general = hr_bind_general (self->planned, plan);
  set_reference (self, general != NULL ? general : hr_graph_ref (self->planned));
  self->enlarged = g_new0 (guint8, plan->regions->len + 1);
  return g_steal_pointer (&self);
}

void
hr_script_free (HrScript *self)
{
  g_clear_pointer (&self->pool, hr_pool_free);
  g_clear_pointer (&self->plan, hr_plan_free);
  g_clear_pointer (&self->shapes, hr_shapes_free);
  g_clear_pointer (&self->guarded, hr_shapes_free);
  g_clear_pointer (&self->reference, hr_graph_unref);
  g_clear_pointer (&self->planned, hr_graph_unref);
  g_array_unref (self->omissions);
  g_free (self->enlarged);
  g_free (self);
}
