#include "ui/overview/hr-overview.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/rules/hr-node.h"

#define MAX_EDGES 6
/* An edge with less of the peak than this is left out. */
#define LEAST_EDGE_SHARE 2e-4

static void
block_clear (gpointer data)
{
  HrOverviewBlock *self = data;

  g_free (self->label);
  g_free (self->stack);
  g_free (self->note);
  g_array_unref (self->nodes);
}

/* Named for its tensor if it has just one. */
static void
add_terminal (HrOverview *self, gboolean is_input)
{
  const HrSnapshot *snapshot = self->figures->snapshot;
  guint count;
  const guint *tensors =
      (is_input ? hr_graph_get_inputs : hr_graph_get_outputs) (snapshot->graph, &count);
  HrOverviewBlock block = { .nodes = g_array_new (FALSE, FALSE, sizeof (guint)) };
  const HrTensor *largest = NULL;

  for (guint i = 0; i < count; i++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (snapshot->graph, tensors[i]);

      block.peak.before += hr_program_get_tensor_bytes (snapshot->baseline, tensors[i]);
      largest = largest == NULL || hr_tensor_get_bytes (tensor) > hr_tensor_get_bytes (largest)
                    ? tensor
                    : largest;
    }
  block.peak.after = block.peak.before;
  block.label =
      count == 1
          ? g_strdup (is_input ? _ ("input") : _ ("output"))
          : g_strdup_printf (is_input
                                 ? g_dngettext (GETTEXT_PACKAGE, "%u input", "%u inputs", count)
                                 : g_dngettext (GETTEXT_PACKAGE, "%u output", "%u outputs", count),
                             count);
  block.purpose = largest != NULL ? snapshot->purposes[largest->id] : HR_PURPOSE_OTHER;
  block.note = count == 1 ? hr_tensor_dup_shape_text (largest) : NULL;
  g_array_append_val (self->blocks, block);
}

guint8 *
hr_overview_dup_step_blocks (const HrOverview *self, const HrProgram *program)
{
  const HrOutline *outline = self->figures->outline;
  guint count, reached = 0, owner = 0;
  const HrStep *steps = hr_program_get_steps (program, &count);
  guint8 *blocks = g_new0 (guint8, count + 1);

  for (guint i = 0; i < count; i++)
    {
      guint entry = hr_outline_find_node (outline, steps[i].node),
            place = entry != HR_NONE ? hr_outline_get_entry (outline, entry)->first : 0;

      blocks[i] = place >= reached || owner == 0 ? self->block_of[steps[i].node] : owner;
      if (hr_node_is_costly (hr_graph_get_node (self->figures->snapshot->graph, steps[i].node)) &&
          !steps[i].rebuilt)
        {
          reached = place;
          blocks[i] = owner = self->block_of[steps[i].node];
        }
    }
  return blocks;
}

/* What waits there for other blocks colours a block only if it has little of its own. */
static HrPurpose
find_own_purpose (const HrMix *mix, guint64 bytes)
{
  HrMix own = *mix;

  own.bytes[HR_PURPOSE_CACHE] = own.bytes[HR_PURPOSE_SKIP] = own.bytes[HR_PURPOSE_MASK] =
      own.bytes[HR_PURPOSE_SAVED] = 0;
  return hr_mix_find_largest (own.bytes[hr_mix_find_largest (&own)] > bytes / 10 ? &own : mix);
}

static void
read_peaks (HrOverview *self, const HrProgram *program, const HrMix *mixes)
{
  g_autofree guint8 *owners = hr_overview_dup_step_blocks (self, program);
  guint count;
  const HrStep *steps = hr_program_get_steps (program, &count);

  for (guint i = 0; i < count; i++)
    {
      HrOverviewBlock *block = hr_overview_get_block (self, owners[i]);

      if (owners[i] != 0 && mixes == NULL)
        block->peak.after = MAX (block->peak.after, steps[i].live_bytes);
      if (owners[i] != 0 && mixes != NULL && steps[i].live_bytes > block->peak.before)
        {
          block->peak.before = steps[i].live_bytes;
          block->purpose = find_own_purpose (&mixes[i], steps[i].live_bytes);
          block->purpose_bytes = mixes[i].bytes[block->purpose];
        }
      if (mixes != NULL && i == hr_program_get_peak_step (program))
        self->peak_block = owners[i];
    }
}

/* The size of picture that most of its convolutions take. */
static void
read_area (const HrGraph *graph, HrOverviewBlock *block)
{
  const HrNode *chosen = NULL;
  guint lead = 0;

  for (guint i = 0; i < block->nodes->len; i++)
    {
      const HrNode *node = hr_graph_get_node (graph, g_array_index (block->nodes, guint, i));
      gint64 area = hr_node_get_picture_area (graph, node);

      if (area > 1 && lead == 0)
        chosen = node;
      if (area > 1)
        lead += area == hr_node_get_picture_area (graph, chosen) ? 1 : -1;
    }
  if (chosen != NULL)
    {
      const HrShape *whole = &hr_node_get_input (graph, chosen, 0)->shape;
      HrShape sides = { whole->rank - 2 };

      memcpy (sides.dims, whole->dims + 2, sides.rank * sizeof (gint64));
      block->area = hr_node_get_picture_area (graph, chosen);
      block->note = hr_shape_to_string (&sides);
    }
}

/* There are levels if most blocks work on pictures. One that has none keeps the level before it. */
static void
find_levels (HrOverview *self)
{
  g_autoptr (GHashTable) areas = g_hash_table_new (g_int64_hash, g_int64_equal);
  guint n_pictured = 0, level = HR_NONE;

  for (guint i = 0; i < self->blocks->len; i++)
    if (hr_overview_get_block (self, i)->area > 0)
      {
        g_hash_table_add (areas, &hr_overview_get_block (self, i)->area);
        n_pictured++;
      }
  self->n_levels = 2 * n_pictured > self->blocks->len - 2 ? g_hash_table_size (areas) : 1;
  for (guint i = 0; i < self->blocks->len && self->n_levels > 1; i++)
    {
      HrOverviewBlock *block = hr_overview_get_block (self, i);
      gboolean is_first = level == HR_NONE;
      GHashTableIter iter;
      gpointer other;

      if (block->area > 0)
        for (level = 0, g_hash_table_iter_init (&iter, areas);
             g_hash_table_iter_next (&iter, &other, NULL);)
          level += *(gint64 *) other > block->area;
      for (guint k = is_first ? 0 : i; k <= i && level != HR_NONE; k++)
        hr_overview_get_block (self, k)->level = level;
    }
}

static void
add_edge (HrOverview *self, HrOverviewEdge edge)
{
  const HrGraph *graph = self->figures->snapshot->graph;

  for (guint i = 0; i < self->edges->len; i++)
    {
      HrOverviewEdge *other = &g_array_index (self->edges, HrOverviewEdge, i);

      if (other->from != edge.from || other->to != edge.to || other->purpose != edge.purpose)
        continue;
      other->bytes += edge.bytes;
      if (edge.bytes > hr_tensor_get_bytes (hr_graph_get_tensor (graph, other->tensor)))
        other->tensor = edge.tensor;
      return;
    }
  g_array_append_val (self->edges, edge);
}

static int
compare_bytes (gconstpointer a, gconstpointer b)
{
  const HrOverviewEdge *left = a, *right = b;

  return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

static int
compare_lengths (gconstpointer a, gconstpointer b)
{
  const HrOverviewEdge *left = a, *right = b;

  return (int) (left->to - left->from) - (int) (right->to - right->from);
}

static void
find_edges (HrOverview *self)
{
  const HrSnapshot *snapshot = self->figures->snapshot;
  guint n_stays, n_steps, kept = 0;
  const HrStay *stays = hr_program_get_stays (snapshot->baseline, &n_stays);
  const HrStep *steps = hr_program_get_steps (snapshot->baseline, &n_steps);

  for (const HrStay *stay = stays; stay < stays + n_stays && n_steps > 0; stay++)
    {
      guint producer = hr_graph_get_tensor (snapshot->graph, stay->tensor)->producer,
            reader = stay->last_reader != HR_NONE ? stay->last_reader
                                                  : steps[MIN (stay->last_step, n_steps - 1)].node;
      HrOverviewEdge edge = { producer != HR_NONE ? self->block_of[producer] : 0,
                              stay->reason == HR_ALIVE_OUTPUT ? self->blocks->len - 1
                                                              : self->block_of[reader],
                              hr_stay_get_purpose (stay, snapshot->purposes), stay->bytes,
                              stay->tensor };
      const HrOverviewBlock *from = hr_overview_get_block (self, edge.from),
                            *to = hr_overview_get_block (self, edge.to);

      /* What passes within a stack lasts for one repeat. */
      if (edge.to > edge.from && (from->stack == NULL || to->stack == NULL) &&
          (edge.to > edge.from + 1 || (edge.purpose == HR_PURPOSE_MASK && to->stack != NULL)) &&
          (to->stack == NULL || edge.purpose == HR_PURPOSE_MASK ||
           edge.purpose == HR_PURPOSE_CACHE))
        add_edge (self, edge);
    }
  g_array_sort (self->edges, compare_bytes);
  while (kept < MIN (self->edges->len, MAX_EDGES) &&
         (double) g_array_index (self->edges, HrOverviewEdge, kept).bytes >=
             LEAST_EDGE_SHARE * (double) hr_program_get_peak_bytes (snapshot->baseline))
    kept++;
  g_array_sort (g_array_set_size (self->edges, kept), compare_lengths);
}

HrOverview *
hr_overview_new (HrFigures *figures)
{
  HrOverview *self = g_atomic_rc_box_new0 (HrOverview);
  const HrSnapshot *snapshot = figures->snapshot;

  self->figures = hr_figures_ref (figures);
  self->blocks = g_array_new (FALSE, FALSE, sizeof (HrOverviewBlock));
  self->edges = g_array_new (FALSE, FALSE, sizeof (HrOverviewEdge));
  self->block_of = g_new0 (guint, hr_graph_get_n_nodes (snapshot->graph) + 1);
  g_array_set_clear_func (self->blocks, block_clear);
  add_terminal (self, TRUE);
  hr_overview_find_blocks (figures, self->blocks);
  for (guint i = 1; i < self->blocks->len; i++)
    {
      HrOverviewBlock *block = hr_overview_get_block (self, i);

      for (guint k = 0; k < block->nodes->len; k++)
        self->block_of[g_array_index (block->nodes, guint, k)] = i;
      read_area (snapshot->graph, block);
    }
  add_terminal (self, FALSE);
  read_peaks (self, snapshot->baseline, snapshot->baseline_mixes);
  read_peaks (self, hr_snapshot_get_program (snapshot), NULL);
  find_levels (self);
  find_edges (self);
  return self;
}

HrOverview *
hr_overview_ref (HrOverview *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
overview_clear (gpointer data)
{
  HrOverview *self = data;

  hr_figures_unref (self->figures);
  g_array_unref (self->blocks);
  g_array_unref (self->edges);
  g_free (self->block_of);
}

void
hr_overview_unref (HrOverview *self)
{
  g_atomic_rc_box_release_full (self, overview_clear);
}

char *
hr_overview_describe_block (const HrOverview *self, guint index)
{
  const HrOverviewBlock *block = hr_overview_get_block (self, index);
  g_autofree char *bytes = hr_change_to_string (block->peak),
                  *part = hr_purpose_dup_amount (block->purpose, block->purpose_bytes);
  GString *text = g_string_new (block->stack);

  g_string_append_printf (text, "%s%s\n", block->stack != NULL ? " › " : "", block->label);
  if (block->repeats == 0)
    g_string_append (text, bytes);
  else
    /* Translators: a size, and such as “2 GiB of attention scores”. */
    g_string_append_printf (text, _ ("While it runs, up to %s is alive, with %s."), bytes, part);
  return g_string_free (text, FALSE);
}
