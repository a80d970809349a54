#include "engine/search/hr-regions.h"

#include "engine/base/hr-error.h"
#include "engine/chunk/hr-trace.h"
#include "engine/rules/hr-op.h"
#include "engine/search/hr-marks.h"
#include "engine/search/hr-rebuilds.h"

/* Steps by which a selection may grow or shrink at either end. */
#define SNAP_REACH 24
/* A suggested chunk keeps its largest tensor about this small, so that it stays in the cache. */
#define SUGGESTED_CHUNK_BYTES (8.0 * 1024 * 1024)

/* A range of data nodes, and one trace through it. */
typedef struct
{
  const HrGraph *graph;
  HrPool *pool;
  HrTracer *tracer;
  guint *nodes;
  guint n_nodes;
  HrTrace trace;
  HrRefusal refusal;
} Probe;

static void
probe_clear (Probe *self)
{
  hr_pool_free (self->pool);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Probe, probe_clear)

static Probe
probe_new (const HrGraph *graph, guint first, guint last)
{
  Probe self = { graph, hr_pool_new () };

  self.tracer = hr_pool_adopt (self.pool, hr_tracer_new (graph), (GDestroyNotify) hr_tracer_free);
  self.nodes = hr_pool_new0 (self.pool, guint, hr_graph_get_n_nodes (graph));
  for (guint id = first; id <= last && id < hr_graph_get_n_nodes (graph); id++)
    if (hr_graph_get_node (graph, id)->role == HR_NODE_DATA)
      self.nodes[self.n_nodes++] = id;
  return self;
}

/* Traces nodes[first] to nodes[last]. If the axis does not get back to the first, gives why in
 * self->refusal. */
static gboolean
probe_run (Probe *self, guint first, guint last, const HrSeed *seed)
{
  if (!hr_tracer_run (self->tracer, self->nodes + first, last + 1 - first, seed, self->pool,
                      &self->trace, &self->refusal))
    return FALSE;
  if (self->trace.stops[0] != NULL)
    self->refusal = *self->trace.stops[0];
  return self->trace.stops[0] == NULL;
}

static gboolean
has_legal_axis (Probe *self, guint first, guint last)
{
  const HrNode *node = hr_graph_get_node (self->graph, self->nodes[last]);
  HrSeed seed;

  for (gboolean accumulate = FALSE; accumulate <= TRUE; accumulate++)
    for (int axis = 0;
         hr_seed_init (&seed, self->graph, node, hr_node_get_first_output (node), axis, accumulate);
         axis++)
      {
        HrRefusal earlier = self->refusal;

        if (seed.cut.extent > 1 && probe_run (self, first, last, &seed))
          return TRUE;
        if (accumulate)
          self->refusal = earlier;
      }
  return FALSE;
}

/* Moves an end, a step at a time in @direction, off the hill that the selection lies on. */
static guint
slide_off_hill (const guint64 *live, guint n_places, guint place, int direction, guint64 height)
{
  guint64 low = live[place];

  for (guint i = 0, at = place; i < SNAP_REACH && at < n_places; i++, at += direction)
    low = MIN (low, live[at]);
  while (live[place] > low + (MAX (height, low) - low) / 3)
    place += direction;
  return place;
}

/* Widens the range so that neither end lies on a large intermediate tensor. */
static void
widen (const Probe *probe, HrGraph *graph, guint *first, guint *last)
{
  g_autoptr (HrProgram) program =
      hr_program_new (graph, NULL, &(HrProgramOptions){ .no_reordering = TRUE }, NULL);
  g_autofree guint64 *live = g_new0 (guint64, probe->n_nodes + 2); /* before each step */
  guint n_steps, n_buffers;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  const HrBuffer *buffers = hr_program_get_buffers (program, &n_buffers);
  guint n_stays;
  const HrStay *stays = hr_program_get_stays (program, &n_stays);
  g_autofree guint8 *kept = g_new0 (guint8, n_buffers + 1);
  guint64 height = 0;

  for (guint i = 0; i < n_stays; i++)
    kept[stays[i].buffer] |= stays[i].reason == HR_ALIVE_OUTPUT;
  for (guint i = 0; i < n_buffers; i++)
    {
      if (buffers[i].tensor == HR_NONE)
        continue;
      live[hr_graph_get_tensor (graph, buffers[i].tensor)->kind == HR_TENSOR_INPUT
               ? 0
               : buffers[i].first_step + 1] += buffers[i].bytes;
      if (!kept[i])
        live[buffers[i].last_step + 1] -= buffers[i].bytes;
    }
  for (guint i = 1; i <= n_steps; i++)
    live[i] += live[i - 1];
  for (guint i = *first; i <= *last; i++)
    height = MAX (height, steps[i].live_bytes);

  *first = slide_off_hill (live, n_steps, *first, -1, height);
  *last = slide_off_hill (live, n_steps + 1, *last + 1, 1, height) - 1;
  while (*last > *first && steps[*last].kind == HR_STEP_VIEW)
    --*last;
}

gboolean
hr_region_snap (HrGraph *graph, const guint *nodes, guint n_nodes, guint *first, guint *last,
                GError **error)
{
  g_auto (Probe) probe = probe_new (graph, 0, HR_NONE);
  g_autofree char *why = NULL;
  guint low = HR_NONE, high = 0, start = 0, end;

  for (guint i = 0; i < n_nodes; i++)
    if (hr_graph_get_node (graph, nodes[i])->role == HR_NODE_DATA)
      {
        low = MIN (low, nodes[i]);
        high = MAX (high, nodes[i]);
      }
  if (low == HR_NONE)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("The selection holds only constants and shape arithmetic, which take no "
                       "memory to speak of."));
  while (probe.nodes[start] < low)
    start++;
  for (end = start; probe.nodes[end] < high;)
    end++;
  widen (&probe, graph, &start, &end);

  /* The nearest pair of ends, by the steps that both move. */
  for (int distance = 0; distance <= SNAP_REACH; distance++)
    for (int shift = distance; shift >= -distance; shift--)
      {
        gint64 to = (gint64) end + shift, from = start + distance - ABS (shift);

        if (to < from || to >= probe.n_nodes || from > end)
          continue;
        if (has_legal_axis (&probe, (guint) from, (guint) to))
          {
            *first = probe.nodes[from];
            *last = probe.nodes[to];
            return TRUE;
          }
        if (why == NULL && probe.refusal.kind != HR_REFUSAL_NONE)
          why = hr_refusal_dup_text (&probe.refusal, graph);
      }
  return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                  _ ("No axis can be split across the selection. %s"),
                  why != NULL ? why : _ ("Its tensors have no axis longer than 1."));
}

static void
axis_choice_clear (gpointer data)
{
  HrAxisChoice *choice = data;

  g_free (choice->region.from);
  g_free (choice->region.to);
  g_free (choice->name);
  g_free (choice->refusal);
  g_ptr_array_unref (choice->rebuilt);
}

static guint64
get_height (const HrProgram *program, guint first, guint last)
{
  guint n_steps = 0;
  const HrStep *steps = program != NULL ? hr_program_get_steps (program, &n_steps) : NULL;
  guint64 height = 0;

  for (guint i = 0; i < n_steps; i++)
    if (steps[i].node >= first && steps[i].node <= last && !steps[i].rebuilt)
      height = MAX (height, steps[i].live_bytes);
  return height;
}

static gint64
suggest_size (const Probe *probe, gint64 extent)
{
  double largest = 0;
  gint64 size = 1;

  for (guint i = 0; i < probe->n_nodes; i++)
    {
      const HrNode *node = hr_graph_get_node (probe->graph, probe->nodes[i]);

      if (probe->trace.places[i] == HR_PLACE_INSIDE)
        largest = MAX (largest, (double) hr_tensor_get_bytes (hr_graph_get_tensor (
                                    probe->graph, node->outputs[hr_node_get_first_output (node)])));
    }
  /* Thinner chunks than 64 rows slow products and halos down. */
  while (size * 16 <= extent &&
         (size < 64 || 2 * largest * (double) size / (double) extent <= SUGGESTED_CHUNK_BYTES))
    size *= 2;
  return size;
}

/* Lists the tensors of @worthy that the loop would read in chunks, and those behind them. */
static void
suggest_rebuilds (const Probe *probe, const HrPlan *worthy, GPtrArray *names)
{
  g_autoptr (GPtrArray) nodes = g_ptr_array_new ();

  for (guint i = 0; i < probe->n_nodes; i++)
    if (probe->trace.places[i] == HR_PLACE_INSIDE)
      g_ptr_array_add (nodes, (gpointer) hr_graph_get_node (probe->graph, probe->nodes[i]));
  for (guint at = 0, n_members = nodes->len, index = 0; worthy->rebuilt->len > 0 && at < nodes->len;
       at++)
    {
      const HrNode *node = nodes->pdata[at];

      while (at < n_members && probe->nodes[index] != node->id)
        index++;
      for (guint i = 0; i < node->n_inputs; i++)
        {
          const HrTensor *input =
              hr_node_reads (node, i) ? hr_graph_get_tensor (probe->graph, node->inputs[i]) : NULL;

          if (input == NULL || (at < n_members && probe->trace.members[index].inputs[i].axis < 0) ||
              !g_ptr_array_find_with_equal_func (worthy->rebuilt, input->name, g_str_equal, NULL) ||
              g_ptr_array_find_with_equal_func (names, input->name, g_str_equal, NULL))
            continue;
          g_ptr_array_add (names, g_strdup (input->name));
          g_ptr_array_add (nodes, (gpointer) hr_graph_get_node (probe->graph, input->producer));
        }
    }
}

typedef struct
{
  HrGraph *graph;
  const HrPlan *plan;
  const HrPlan *worthy; /* has the tensors worth rebuilding */
  const HrProgramOptions *options;
  guint first, last;
} Lister;

static void
weigh_choice (const Lister *self, Probe *probe, const HrSeed *seed, HrAxisChoice *choice)
{
  g_autoptr (HrPlan) trial = NULL;
  g_autoptr (HrProgram) program = NULL;
  g_autoptr (GError) error = NULL;

  if (choice->extent <= 1)
    {
      choice->refusal =
          g_strdup (_ ("This axis has a single position, so there is nothing to split."));
      return;
    }
  if (probe_run (probe, 0, probe->n_nodes - 1, seed))
    {
      choice->region.size = suggest_size (probe, choice->extent);
      suggest_rebuilds (probe, self->worthy, choice->rebuilt);
    }
  else if (probe->refusal.straddle == 0)
    {
      choice->refusal = hr_refusal_dup_text (&probe->refusal, self->graph);
      choice->blocker = probe->refusal.node;
      return;
    }

  trial = hr_plan_dup (self->plan);
  hr_plan_add_region (trial, &choice->region);
  for (guint i = 0; i < choice->rebuilt->len; i++)
    hr_plan_set_rebuilt (trial, choice->rebuilt->pdata[i], TRUE);
  program = hr_program_new (self->graph, trial, self->options, &error);
  if (program != NULL)
    choice->bytes_after = get_height (program, self->first, self->last);
  else
    choice->refusal = g_strdup (error->message);
}

static int
compare_choices (gconstpointer pa, gconstpointer pb)
{
  const HrAxisChoice *a = pa, *b = pb;

  if ((a->refusal == NULL) != (b->refusal == NULL))
    return a->refusal == NULL ? -1 : 1;
  if (a->refusal != NULL)
    return (a->blocker == HR_NONE) - (b->blocker == HR_NONE);
  /* A running total costs time, so it has to save clearly more. */
  return (double) a->bytes_after * (a->region.accumulate ? 1.25 : 1) <=
                 (double) b->bytes_after * (b->region.accumulate ? 1.25 : 1)
             ? -1
             : 1;
}

static gboolean
is_summed (const HrNode *node, int axis)
{
  int factor = node->rule != NULL && !node->rule->regroups ? node->rule->inputs[0].factors[axis]
                                                           : HR_NO_FACTOR;

  return factor != HR_NO_FACTOR && node->rule->factors[factor].kind == HR_FACTOR_REDUCED;
}

GArray *
hr_region_list_axes (HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options,
                     guint first, guint last)
{
  GArray *choices = g_array_new (FALSE, FALSE, sizeof (HrAxisChoice));
  g_auto (Probe) probe = probe_new (graph, first, last);
  g_autoptr (HrPlan) worthy = plan != NULL ? hr_plan_dup_sizes (plan) : hr_plan_new ();
  g_autoptr (HrPlan) start = hr_plan_dup (plan != NULL ? plan : worthy);
  g_autoptr (HrProgram) baseline =
      hr_program_new (graph, worthy, &(HrProgramOptions){ .no_reordering = TRUE }, NULL);
  g_autoptr (HrProgram) current = hr_program_new (graph, start, options, NULL);
  Lister self = { graph, start, worthy, options, first, last };
  const HrNode *from, *to;
  HrSeed seed;

  g_array_set_clear_func (choices, axis_choice_clear);
  if (probe.n_nodes == 0 || baseline == NULL)
    return choices;
  hr_plan_rebuild_expanded (worthy, baseline);
  from = hr_graph_get_node (
      graph, hr_graph_skip_exchanges (graph, probe.nodes[0], probe.nodes[probe.n_nodes - 1]));
  to = hr_graph_get_node (graph, probe.nodes[probe.n_nodes - 1]);

  for (gboolean accumulate = FALSE; accumulate <= TRUE; accumulate++)
    for (int axis = 0;
         hr_seed_init (&seed, graph, to, hr_node_get_first_output (to), axis, accumulate); axis++)
      {
        HrAxisChoice choice = { .region = { .axis = axis,
                                            .size = MAX (seed.cut.extent / 8, 1),
                                            .accumulate = accumulate },
                                .blocker = HR_NONE };

        if (accumulate && !is_summed (to, axis))
          continue;
        choice.region.from = g_strdup (hr_node_get_plan_name (from, graph));
        choice.region.to = g_strdup (hr_node_get_plan_name (to, graph));
        choice.name = hr_region_dup_axis_name (graph, &choice.region, &choice.extent);
        choice.rebuilt = g_ptr_array_new_with_free_func (g_free);
        choice.bytes_before = choice.bytes_after = get_height (current, first, last);
        weigh_choice (&self, &probe, &seed, &choice);
        g_array_append_val (choices, choice);
      }
  g_array_sort (choices, compare_choices);
  return choices;
}

static void
add_axis (GArray *axes, guint8 *seen, guint tensor, int axis)
{
  HrTensorAxis entry = { tensor, axis };

  if (axis < 0 || seen[tensor])
    return;
  seen[tensor] = TRUE;
  g_array_append_val (axes, entry);
}

GArray *
hr_region_trace (HrGraph *graph, const HrRegion *region)
{
  GArray *axes = g_array_new (FALSE, FALSE, sizeof (HrTensorAxis));
  const HrTensor *from = hr_graph_find_tensor (graph, region->from),
                 *to = hr_graph_find_tensor (graph, region->to);
  g_auto (Probe) probe =
      probe_new (graph, from != NULL ? from->producer : HR_NONE, to != NULL ? to->producer : 0);
  guint8 *seen = hr_pool_new0 (probe.pool, guint8, hr_graph_get_n_tensors (graph));
  const HrNode *last;
  guint output = 0;
  HrSeed seed;

  if (to == NULL || probe.n_nodes == 0 || probe.nodes[probe.n_nodes - 1] != to->producer)
    return axes;
  last = hr_graph_get_node (graph, to->producer);
  while (last->outputs[output] != to->id)
    output++;
  if (!hr_seed_init (&seed, graph, last, output, region->axis, region->accumulate))
    return axes;
  add_axis (axes, seen, region->accumulate ? last->inputs[0] : to->id, seed.cut.axis);
  if (seed.cut.extent <= 1 || !hr_tracer_run (probe.tracer, probe.nodes, probe.n_nodes, &seed,
                                              probe.pool, &probe.trace, &probe.refusal))
    return axes;

  for (guint k = 0; k < probe.n_nodes; k++)
    {
      const HrNode *node = hr_graph_get_node (graph, probe.nodes[k]);

      if (probe.trace.places[k] != HR_PLACE_INSIDE)
        continue;
      for (guint i = 0; i < node->n_inputs; i++)
        add_axis (axes, seen, node->inputs[i], probe.trace.members[k].inputs[i].axis);
      for (guint i = 0; i < node->n_outputs; i++)
        add_axis (axes, seen, node->outputs[i], probe.trace.members[k].outputs[i].axis);
    }
  return axes;
}
