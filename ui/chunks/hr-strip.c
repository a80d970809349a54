#include "ui/chunks/hr-strip.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"
#include "ui/overview/hr-overview.h"

#define MAX_PANELS 5

typedef struct
{
  HrStrip *strip;
  const HrGraph *graph;              /* the nest's */
  const HrLoop *loops[HR_MAX_DEPTH]; /* from the outermost to the strip's own */
  const HrLoop *loop;
} Reader;

static gboolean
find_loop (Reader *self, const HrBlock *block, guint region)
{
  for (guint i = 0; i < block->n_items; i++)
    {
      const HrLoop *loop = block->items[i].loop;

      if (loop == NULL)
        continue;
      self->loops[loop->depth] = self->loop = loop;
      if (loop->region == region || find_loop (self, &loop->body, region))
        return TRUE;
    }
  return FALSE;
}

static guint
choose_region (const HrSnapshot *snapshot)
{
  guint count, best = HR_NONE;
  const HrProgramLoop *loops = hr_program_get_loops (hr_snapshot_get_program (snapshot), &count);

  for (guint i = 0; i < count; i++)
    if (best == HR_NONE ||
        snapshot->regions[loops[i].region].bytes_before >
            snapshot->regions[loops[best].region].bytes_before ||
        (loops[i].parent == best && snapshot->regions[loops[i].region].bytes_before ==
                                        snapshot->regions[loops[best].region].bytes_before))
      best = i;
  return best != HR_NONE ? loops[best].region : HR_NONE;
}

/* Operands are numbered with the inputs first. */
static const HrCut *
get_cut (const HrLoop *loop, const HrNode *node, guint operand)
{
  const HrMember *member = hr_loop_find_member (loop, node->id);

  return operand < node->n_inputs ? &member->inputs[operand]
                                  : &member->outputs[operand - node->n_inputs];
}

/* The span of an operand that a chunk has, with any rows that it carries. */
static guint
get_span (const HrLoop *loop, const HrNode *node, guint operand)
{
  guint held = operand >= node->n_inputs ? hr_loop_find_member (loop, node->id)->held : 0;

  return held != 0 ? held : get_cut (loop, node, operand)->span;
}

static const HrTensor *
get_operand (const Reader *self, const HrNode *node, guint operand)
{
  if (operand >= node->n_inputs)
    return hr_node_get_output (self->graph, node, operand - node->n_inputs);
  return hr_node_reads (node, operand) ? hr_node_get_input (self->graph, node, operand) : NULL;
}

/* As one chunk of the first @depth loops has it. Gives its bytes. */
static guint64
narrow (const Reader *self, const HrNode *node, guint operand, guint depth, HrShape *shape)
{
  const HrTensor *tensor = get_operand (self, node, operand);
  guint64 whole = hr_program_get_tensor_bytes (self->strip->snapshot->baseline, tensor->original);

  *shape = tensor->shape;
  for (guint i = 0; i < depth; i++)
    {
      const HrLoop *loop = self->loops[i];
      const HrCut *cut = get_cut (loop, node, operand);
      g_autofree HrRange *ranges = g_new (HrRange, loop->n_spans);

      hr_spans_get_ranges (loop->spans, loop->n_spans, loop->size,
                           (hr_loop_get_n_chunks (loop) - 1) / 2, ranges);
      if (cut->axis >= 0 && cut->extent > 0)
        shape->dims[cut->axis] =
            shape->dims[cut->axis] / cut->extent * ranges[get_span (loop, node, operand)].size;
    }
  return (guint64) ((double) whole * (double) hr_shape_get_count (shape) /
                    (double) MAX (hr_shape_get_count (&tensor->shape), 1));
}

/* The largest input that the loop cuts, or that it does not; HR_NONE if there is none. */
static guint
find_input (const Reader *self, const HrNode *node, gboolean is_cut)
{
  guint best = HR_NONE;

  for (guint i = 0; i < node->n_inputs; i++)
    if (get_operand (self, node, i) != NULL &&
        (get_cut (self->loop, node, i)->axis >= 0) == is_cut &&
        (best == HR_NONE || hr_tensor_get_bytes (get_operand (self, node, i)) >
                                hr_tensor_get_bytes (get_operand (self, node, best))))
      best = i;
  return best;
}

/* An input of a product that makes or takes scores has a name of its own. */
static const char *
name_input (const Reader *self, const HrNode *node, guint index)
{
  const guint8 *purposes = self->strip->snapshot->purposes;
  const HrTensor *tensor = get_operand (self, node, index), *first = get_operand (self, node, 0),
                 *made = get_operand (self, node, node->n_inputs);

  if (!hr_tensor_is_transient (tensor))
    return _ ("weights");
  if (node->def->op_class == HR_OP_CLASS_PRODUCT && made != NULL &&
      purposes[made->original] == HR_PURPOSE_SCORES)
    return index == 0 ? _ ("queries") : _ ("keys");
  if (node->def->op_class == HR_OP_CLASS_PRODUCT && index == 1 && first != NULL &&
      purposes[first->original] == HR_PURPOSE_SCORES)
    /* Translators: those of attention, as in queries, keys and values. */
    return _ ("values");
  return purposes[tensor->original] != HR_PURPOSE_OTHER
             ? hr_purpose_get_name (purposes[tensor->original])
             : _ ("input");
}

static void
add_panel (Reader *self, const HrNode *node, guint operand, HrPanelKind kind)
{
  const HrTensor *tensor = get_operand (self, node, operand);
  const HrCut *cut = get_cut (self->loop, node, operand);
  HrPurpose purpose = self->strip->snapshot->purposes[tensor->original];
  guint whole =
      kind != HR_PANEL_READ && hr_node_is_costly (node) ? find_input (self, node, FALSE) : HR_NONE;
  HrPanel panel = { cut->axis < 0 ? HR_PANEL_SUMMED : kind,
                    .op = kind != HR_PANEL_READ ? node->op_type : NULL, .purpose = purpose,
                    .span = get_span (self->loop, node, operand),
                    .extent = cut->axis < 0 ? self->loop->extent : cut->extent };
  HrShape shape;

  panel.alive =
      narrow (self, node, operand, self->loop->depth + (kind == HR_PANEL_PASSING), &shape);
  panel.bytes = narrow (self, node, operand, self->loop->depth, &shape);
  panel.shape = hr_shape_to_string (&shape);
  panel.title =
      g_strdup (kind == HR_PANEL_READ                        ? name_input (self, node, operand)
                : panel.kind == HR_PANEL_SUMMED              ? _ ("running sum")
                : kind == HR_PANEL_WRITTEN                   ? _ ("result")
                : node->def->op_class == HR_OP_CLASS_SOFTMAX ? _ ("softmax")
                                                             : hr_purpose_get_name (purpose));
  if (whole != HR_NONE)
    {
      g_autofree char *size =
          hr_format_bytes (narrow (self, node, whole, self->loop->depth, &shape));

      panel.whole = g_strdup_printf ("%s · %s", name_input (self, node, whole), size);
    }
  g_array_append_val (self->strip->panels, panel);
}

static HrMistake
find_mistake (const HrNode *node)
{
  switch (node->def->op_class)
    {
    case HR_OP_CLASS_SOFTMAX:
      return HR_MISTAKE_SOFTMAX;
    case HR_OP_CLASS_CONV:
      return HR_MISTAKE_HALO;
    case HR_OP_CLASS_NORMALISE:
      return HR_MISTAKE_NORM;
    case HR_OP_CLASS_PRODUCT:
    case HR_OP_CLASS_REDUCE:
      return HR_MISTAKE_SUM;
    default:
      return HR_MISTAKE_NONE;
    }
}

/* Costly ops first, and of those the ones that make most. */
static int
compare_interest (gconstpointer a, gconstpointer b, gpointer data)
{
  const HrNode *left = *(HrNode *const *) a, *right = *(HrNode *const *) b;
  guint64 left_bytes = hr_tensor_get_bytes (get_operand (data, left, left->n_inputs)),
          right_bytes = hr_tensor_get_bytes (get_operand (data, right, right->n_inputs));

  if (hr_node_is_costly (left) != hr_node_is_costly (right))
    return hr_node_is_costly (right) - hr_node_is_costly (left);
  return (left_bytes < right_bytes) - (left_bytes > right_bytes);
}

static int
compare_order (gconstpointer a, gconstpointer b)
{
  return hr_compare_ids (&(*(HrNode *const *) a)->id, &(*(HrNode *const *) b)->id);
}

static void
read_loop (Reader *self)
{
  const HrLoop *loop = self->loop;
  g_autoptr (GPtrArray) shown = g_ptr_array_new ();
  g_autoptr (GArray) originals = g_array_new (FALSE, FALSE, sizeof (guint));
  const HrNode *last = NULL, *first;
  guint count = 0;

  for (guint i = 0; i < loop->n_members; i++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, loop->members[i].node);

      if (node->original != node->position || get_operand (self, node, node->n_inputs) == NULL)
        continue;
      g_array_append_val (originals, node->original);
      self->strip->mistake = MAX (self->strip->mistake, find_mistake (node));
      if (last != NULL && get_cut (loop, last, last->n_inputs)->axis >= 0)
        g_ptr_array_add (shown, (gpointer) last);
      last = node;
    }
  if (last == NULL)
    return;
  g_ptr_array_sort_with_data (shown, compare_interest, self);
  while (count < MIN (shown->len, MAX_PANELS - 2) &&
         (count == 0 || hr_node_is_costly (shown->pdata[count])))
    count++;
  g_ptr_array_set_size (shown, (int) count);
  g_ptr_array_sort (shown, compare_order);
  first = count > 0 ? shown->pdata[0] : last;
  while (find_input (self, first, TRUE) != HR_NONE)
    {
      guint maker = get_operand (self, first, find_input (self, first, TRUE))->producer;

      if (hr_loop_find_member (loop, maker) == NULL)
        break;
      first = hr_graph_get_node (self->graph, maker);
    }
  if (find_input (self, first, TRUE) != HR_NONE)
    add_panel (self, first, find_input (self, first, TRUE), HR_PANEL_READ);
  for (guint i = 0; i < count; i++)
    add_panel (self, shown->pdata[i], ((const HrNode *) shown->pdata[i])->n_inputs,
               HR_PANEL_PASSING);
  add_panel (self, last, last->n_inputs, HR_PANEL_WRITTEN);
  /* Translators: such as “attention”, an axis's name, and a count of its positions. */
  self->strip->title =
      g_strdup_printf (_ ("%s, in chunks along %s, %lld at a time"),
                       hr_nodes_name_work (self->strip->snapshot,
                                           (guint *) (gpointer) originals->data, originals->len),
                       self->strip->axis_name, (long long) loop->size);
}

static void
panel_clear (gpointer data)
{
  g_free (((HrPanel *) data)->title);
  g_free (((HrPanel *) data)->shape);
  g_free (((HrPanel *) data)->whole);
}

HrStrip *
hr_strip_new (HrSnapshot *snapshot, guint region)
{
  g_autoptr (HrNest) nest =
      snapshot->planned != NULL ? hr_nest_new (snapshot->graph, snapshot->plan, NULL) : NULL;
  g_autoptr (HrStrip) self = NULL;
  Reader reader = { 0 };

  region = region != HR_NONE ? region : choose_region (snapshot);
  if (nest == NULL || !find_loop (&reader, hr_nest_get_block (nest), region))
    return NULL;
  reader.strip = self = g_atomic_rc_box_new (HrStrip);
  reader.graph = hr_nest_get_graph (nest);
  *self = (HrStrip){ hr_snapshot_ref (snapshot),
                     region,
                     NULL,
                     snapshot->regions[region].axis_name,
                     reader.loop->extent,
                     reader.loop->size,
                     hr_loop_get_n_chunks (reader.loop),
                     g_array_new (FALSE, FALSE, sizeof (HrSpan)),
                     g_array_new (FALSE, FALSE, sizeof (HrPanel)) };
  g_array_append_vals (self->spans, reader.loop->spans, reader.loop->n_spans);
  g_array_set_clear_func (self->panels, panel_clear);
  read_loop (&reader);
  return self->panels->len > 0 ? g_steal_pointer (&self) : NULL;
}

HrStrip *
hr_strip_ref (HrStrip *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
strip_clear (gpointer data)
{
  HrStrip *self = data;

  hr_snapshot_unref (self->snapshot);
  g_free (self->title);
  g_array_unref (self->spans);
  g_array_unref (self->panels);
}

void
hr_strip_unref (HrStrip *self)
{
  g_atomic_rc_box_release_full (self, strip_clear);
}

void
hr_strip_get_ranges (const HrStrip *self, const HrPanel *panel, gint64 chunk, HrRange *held,
                     HrRange *own)
{
  g_autofree HrRange *ranges = g_new (HrRange, self->spans->len);
  double scale = (double) panel->extent / (double) self->extent;
  gint64 end;

  hr_spans_get_ranges ((HrSpan *) (gpointer) self->spans->data, self->spans->len, self->size, chunk,
                       ranges);
  *held = ranges[panel->kind != HR_PANEL_SUMMED ? panel->span : 0];
  end = held->start + held->size;
  if (hr_spans_carry ((HrSpan *) (gpointer) self->spans->data))
    {
      *own = g_array_index (self->spans, HrSpan, panel->span).kind == HR_SPAN_HELD
                 ? ranges[panel->span - 1]
                 : *held;
      return;
    }
  own->start = CLAMP ((gint64) ((double) ranges[0].start * scale), held->start, end);
  own->size =
      CLAMP ((gint64) ((double) (ranges[0].start + ranges[0].size) * scale), own->start, end) -
      own->start;
}

char *
hr_strip_dup_summary (const HrStrip *self)
{
  const HrRegionInfo *info = &self->snapshot->regions[self->region];
  g_autofree char *now = hr_format_bytes (info->bytes_after),
                  *whole = hr_format_bytes (info->bytes_before);

  return g_strdup_printf (_ ("Alive here: %s, where the whole would take %s."), now, whole);
}
