#include "ui/graph/hr-figures.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

#include <math.h>
#include <string.h>

#define NEARBY_OPS 100

static HrEntryFigures *
find_op (const HrFigures *self, guint node)
{
  guint entry = hr_outline_find_node (self->outline, node);

  return entry != HR_NONE ? &self->entries[entry] : NULL;
}

/* A rebuilt op counts towards the op that it is rebuilt for. Returns the node at the peak. */
static guint
read_steps (HrFigures *self, const HrProgram *program, gboolean is_baseline)
{
  guint count, reader = HR_NONE, peak_node = HR_NONE;
  const HrStep *steps = hr_program_get_steps (program, &count);

  for (guint i = count; i-- > 0;)
    {
      HrEntryFigures *op = find_op (self, steps[i].node), *owner;

      reader = steps[i].rebuilt && reader != HR_NONE ? reader : steps[i].node;
      owner = find_op (self, reader);
      if (i == hr_program_get_peak_step (program))
        peak_node = reader;
      if (op == NULL || owner == NULL)
        continue;
      if (is_baseline)
        {
          owner->peak.before = MAX (owner->peak.before, steps[i].live_bytes);
          continue;
        }
      owner->peak.after = MAX (owner->peak.after, steps[i].live_bytes);
      if (steps[i].kind != HR_STEP_OP && steps[i].kind != HR_STEP_VIEW)
        continue;
      op->is_view = steps[i].kind == HR_STEP_VIEW;
      op->in_place = steps[i].in_place;
      op->is_rebuilt |= steps[i].rebuilt;
      op->output.after = MAX (op->output.after, steps[i].output_bytes);
    }
  return peak_node;
}

HrChange
hr_figures_get_tensor_bytes (const HrFigures *self, guint tensor)
{
  const HrProgram *planned = self->snapshot->planned;
  guint64 whole = hr_program_get_tensor_bytes (self->snapshot->baseline, tensor);
  const HrStay *stay = planned != NULL ? hr_program_find_stay (planned, tensor) : NULL;
  const HrEntryFigures *maker =
      find_op (self, hr_graph_get_tensor (self->snapshot->graph, tensor)->producer);
  guint count;

  /* What a loop hands on is whole again, though each step makes only a chunk. */
  if (planned == NULL || maker == NULL || maker->output.after == 0 ||
      (stay != NULL && !maker->is_rebuilt && !maker->is_view &&
       hr_program_get_buffers (planned, &count)[stay->buffer].loop == HR_NONE))
    return (HrChange){ whole, whole };
  if (stay != NULL && !maker->is_rebuilt && !maker->is_view)
    return (HrChange){ whole, MIN (whole, stay->bytes) };
  return (HrChange){ whole, MIN (whole, maker->output.after) };
}

gboolean
hr_figures_is_rebuilt (const HrFigures *self, guint tensor)
{
  const HrEntryFigures *maker =
      find_op (self, hr_graph_get_tensor (self->snapshot->graph, tensor)->producer);

  return maker != NULL && maker->is_rebuilt;
}

static void
read_op (HrFigures *self, HrEntryFigures *op, const HrNode *node)
{
  HrChange total = { 0 };
  guint64 most = 0;

  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      {
        HrChange bytes = hr_figures_get_tensor_bytes (self, node->outputs[i]);

        if (op->tensor == HR_NONE || bytes.before > most)
          op->tensor = node->outputs[i];
        most = MAX (most, bytes.before);
        total.before += bytes.before;
        total.after += bytes.after;
      }
  op->output = total;
  if (node->role != HR_NODE_DATA)
    return;
  op->flops = node->flops;
  if (!op->is_view)
    op->largest = total;
}

/* The stored tensor behind a transposed or cast weight. */
static const HrTensor *
find_weight (const HrGraph *graph, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (graph, id);

  while (tensor->kind == HR_TENSOR_DERIVED)
    {
      const HrNode *maker = hr_graph_get_node (graph, tensor->producer);
      const HrTensor *source = maker->n_inputs > 0 && maker->inputs[0] != HR_NONE
                                   ? hr_graph_get_tensor (graph, maker->inputs[0])
                                   : NULL;

      if (source == NULL ||
          hr_shape_get_count (&source->shape) != hr_shape_get_count (&tensor->shape))
        return tensor;
      tensor = source;
    }
  return tensor->kind == HR_TENSOR_WEIGHT ? tensor : NULL;
}

/* A weight that two ops share is taken off again at the group that holds both; the sums wrap around
 * to the right totals. @last_reader is by tensor. */
static void
read_weights (HrFigures *self, guint entry, const HrNode *node, guint *last_reader)
{
  for (guint i = 0; i < node->n_inputs && node->role == HR_NODE_DATA; i++)
    {
      const HrTensor *weight =
          hr_node_reads (node, i) ? find_weight (self->snapshot->graph, node->inputs[i]) : NULL;
      guint64 bytes;

      if (weight == NULL)
        continue;
      bytes = hr_program_get_tensor_bytes (self->snapshot->baseline, weight->id);
      self->entries[entry].weights += bytes;
      if (last_reader[weight->id] != 0)
        self->entries[hr_outline_find_common (
                          self->outline, (guint[]){ node->id, last_reader[weight->id] - 1 }, 2)]
            .weights -= bytes;
      last_reader[weight->id] = node->id + 1;
    }
}

static void
count_loops (HrFigures *self, const HrProgram *program)
{
  guint n_loops, n_steps;
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint i = 0; i < n_loops; i++)
    {
      guint entry;

      g_array_set_size (nodes, 0);
      for (guint k = loops[i].first_step; k <= loops[i].last_step; k++)
        if (!steps[k].rebuilt)
          g_array_append_val (nodes, steps[k].node);
      entry = hr_outline_find_common (self->outline, (guint *) nodes->data, nodes->len);
      if (entry != HR_NONE)
        self->entries[entry].n_loops++;
    }
}

static HrChange
take_larger (HrChange a, HrChange b)
{
  return (HrChange){ MAX (a.before, b.before), MAX (a.after, b.after) };
}

void
hr_entry_figures_add (HrEntryFigures *group, const HrEntryFigures *child)
{
  if (group->tensor == HR_NONE)
    {
      group->tensor = child->tensor;
      group->output = child->output;
    }
  group->largest = take_larger (group->largest, child->largest);
  group->peak = take_larger (group->peak, child->peak);
  group->weights += child->weights;
  group->flops += child->flops;
  group->n_loops += child->n_loops;
}

static guint
find_first_look (const HrFigures *self, guint peak_node)
{
  const HrProgram *baseline = self->snapshot->baseline;
  g_autoptr (GPtrArray) alive =
      peak_node != HR_NONE ? hr_program_list_alive (baseline, hr_program_get_peak_step (baseline))
                           : NULL;
  const HrStay *largest = alive != NULL && alive->len > 0 ? alive->pdata[0] : NULL;
  guint maker = largest != NULL
                    ? hr_graph_get_tensor (self->snapshot->graph, largest->tensor)->producer
                    : HR_NONE;

  if (find_op (self, maker) == NULL || largest->bytes < hr_program_get_peak_bytes (baseline) / 2)
    return peak_node;
  if (hr_outline_get_entry (
          self->outline, hr_outline_find_common (self->outline, (guint[]){ maker, peak_node }, 2))
          ->count > NEARBY_OPS)
    return peak_node;
  return maker;
}

guint8 *
hr_figures_dup_first_open (const HrFigures *self)
{
  const HrOutlineEntry *root = hr_outline_get_entry (self->outline, 0);
  guint8 *open = g_new0 (guint8, root->end);

  for (guint i = 1; i < root->end; i = hr_outline_get_entry (self->outline, i)->end)
    {
      const HrOutlineEntry *entry = hr_outline_get_entry (self->outline, i);

      open[i] = entry->kind == HR_ENTRY_MODULE && entry->caption == NULL &&
                entry->count > root->count * 0.9;
    }
  hr_outline_open_to (self->outline, open, hr_outline_find_node (self->outline, self->first_look));
  return open;
}

HrFigures *
hr_figures_new (HrOutline *outline, HrSnapshot *snapshot)
{
  HrFigures *self = g_atomic_rc_box_new0 (HrFigures);
  guint n_entries = hr_outline_get_n_entries (outline);
  g_autofree guint *last_reader = g_new0 (guint, hr_graph_get_n_tensors (snapshot->graph) + 1);

  self->outline = hr_outline_ref (outline);
  self->snapshot = hr_snapshot_ref (snapshot);
  self->entries = g_new0 (HrEntryFigures, n_entries);
  self->first_look = find_first_look (self, read_steps (self, snapshot->baseline, TRUE));
  self->peak_node = read_steps (self, hr_snapshot_get_program (snapshot), FALSE);
  count_loops (self, hr_snapshot_get_program (snapshot));
  for (guint i = 0; i < n_entries; i++)
    {
      const HrOutlineEntry *entry = hr_outline_get_entry (outline, i);
      HrEntryFigures *figures = &self->entries[i];

      figures->tensor = HR_NONE;
      if (entry->kind == HR_ENTRY_OP)
        {
          read_op (self, figures, hr_graph_get_node (snapshot->graph, entry->id));
          read_weights (self, i, hr_graph_get_node (snapshot->graph, entry->id), last_reader);
        }
      else if (!hr_outline_entry_is_group (entry))
        {
          figures->tensor = entry->id;
          figures->largest = figures->output = hr_figures_get_tensor_bytes (self, entry->id);
        }
    }
  for (guint i = n_entries; i-- > 1;)
    hr_entry_figures_add (&self->entries[hr_outline_get_entry (outline, i)->parent],
                          &self->entries[i]);
  return self;
}

HrFigures *
hr_figures_ref (HrFigures *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  HrFigures *self = data;

  hr_outline_unref (self->outline);
  hr_snapshot_unref (self->snapshot);
  g_free (self->entries);
}

void
hr_figures_unref (HrFigures *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

double
hr_figures_get_heat (const HrFigures *self, guint64 bytes)
{
  guint64 most = MAX (self->entries[0].largest.before, self->entries[0].peak.before / 2);

  return MIN (sqrt ((double) bytes / (double) MAX (most, 1)), 1);
}

char *
hr_change_to_string (HrChange self)
{
  g_autofree char *before = hr_format_bytes (self.before);
  g_autofree char *after = hr_format_bytes (self.after);
  gsize digits = strspn (before, "0123456789.,");

  if (g_str_equal (before, after))
    return g_steal_pointer (&before);
  if (g_str_equal (before + digits, after + strspn (after, "0123456789.,")))
    before[digits] = '\0';
  return g_strdup_printf ("%s → %s", before, after);
}

char *
hr_tensor_dup_shape_text (const HrTensor *self)
{
  g_autofree char *shape = hr_shape_to_string (&self->shape);

  if (self->size_kind == HR_SIZE_UNKNOWN)
    return g_strdup ("?");
  return g_strconcat (self->size_kind == HR_SIZE_AT_MOST ? "≤ " : "", shape, NULL);
}

char *
hr_tensor_dup_short_name (const HrTensor *self)
{
  const char *slash = strrchr (self->name, '/');
  const char *name = slash != NULL && slash[1] != '\0' ? slash + 1 : self->name;
  gsize ending = strlen ("_output_0"), length = strlen (name);

  return g_strndup (name, length > ending && g_str_has_suffix (name, "_output_0") ? length - ending
                                                                                  : length);
}

char *
hr_figures_format_flops (double flops)
{
  static const char *const prefixes[] = { "", " k", " M", " G", " T", " P" };
  guint power = 0;

  for (; flops >= 999.5 && power + 1 < G_N_ELEMENTS (prefixes); power++)
    flops /= 1000;
  return g_strdup_printf ("%.*f%s", power > 0 && flops < 9.95 ? 1 : 0, flops, prefixes[power]);
}
