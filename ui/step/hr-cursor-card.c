#include "ui/step/hr-cursor-card.h"

#include "engine/base/hr-units.h"
#include "ui/draw/hr-text.h"
#include "ui/memory/hr-labels.h"
#include "ui/widgets/hr-theme.h"

#include <math.h>

struct _HrCursorCard
{
  HrStepPane base;
  GtkWidget *place, *title, *module, *memory, *explanation, *note, *stale;
  GtkWidget *loop_labels[HR_MAX_DEPTH], *strips[HR_MAX_DEPTH];
  gboolean lacks_weights;
};

G_DEFINE_FINAL_TYPE (HrCursorCard, hr_cursor_card, HR_TYPE_STEP_PANE)

/* A loop's axis: what has been written, the chunks in hand, and what is to come. */
static void
draw_strip (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  const HrOutcome *outcome = hr_stepper_get_outcome (hr_step_pane_get_stepper (data));
  const HrPalette *palette = hr_theme_get_palette ();
  const HrCursorLoop *loop;
  double scale, chunk;

  if (outcome == NULL || hr_get_index (area) >= outcome->findings.cursor.depth)
    return;
  loop = &outcome->findings.cursor.loops[hr_get_index (area)];
  scale = width / (double) loop->extent;
  chunk = (double) loop->chunk_size * scale;
  hr_cairo_rounded_rectangle (cr, 0, 0, width, height, 3);
  cairo_clip (cr);
  hr_cairo_set_color (cr, palette->text, 0.12);
  cairo_paint (cr);
  cairo_rectangle (cr, 0, 0, (double) loop->start * scale, height);
  hr_cairo_set_color (cr, palette->planned, 0.85);
  cairo_fill (cr);
  cairo_rectangle (cr, fmin ((double) loop->start * scale, width - 2), 0,
                   fmax ((double) loop->size * scale, 2), height);
  hr_cairo_set_color (cr, palette->measured, 1);
  cairo_fill (cr);
  for (gint64 i = 1; chunk >= 4 && i < loop->n_chunks; i++)
    cairo_rectangle (cr, floor ((double) i * chunk), 0, 1, height);
  cairo_set_operator (cr, CAIRO_OPERATOR_CLEAR);
  cairo_fill (cr);
}

static char *
describe_loop (const HrSnapshot *snapshot, const HrCursorLoop *loop)
{
  const char *axis = snapshot->regions[loop->region].axis_name;
  long long first = loop->chunk + 1, count = loop->n_chunks, start = loop->start,
            end = loop->start + loop->size;

  if (loop->lanes > 1)
    return g_strdup_printf (_ ("Chunks %lld–%lld of %lld: %s %lld:%lld"), first,
                            first + loop->lanes - 1, count, axis, start, end);
  return g_strdup_printf (_ ("Chunk %lld of %lld: %s %lld:%lld"), first, count, axis, start, end);
}

static char *
describe_memory (const HrCursor *cursor)
{
  g_autofree char *alive = hr_format_bytes (cursor->live_bytes),
                  *taken = hr_format_bytes (cursor->taken_bytes),
                  *freed = hr_format_bytes (cursor->freed_bytes);

  if (cursor->taken_bytes > 0 && cursor->freed_bytes > 0)
    return g_strdup_printf (_ ("%s alive: %s freed, then %s taken"), alive, freed, taken);
  if (cursor->taken_bytes + cursor->freed_bytes == 0)
    return g_strdup_printf (_ ("%s alive"), alive);
  return cursor->taken_bytes > 0 ? g_strdup_printf (_ ("%s alive: %s taken"), alive, taken)
                                 : g_strdup_printf (_ ("%s alive: %s freed"), alive, freed);
}

static void
show_step (HrCursorCard *self, const HrOutcome *outcome, const HrProgram *program)
{
  const HrCursor *cursor = &outcome->findings.cursor;
  guint n_steps;
  const HrStep *step = &hr_program_get_steps (program, &n_steps)[cursor->step];
  const char *module = hr_graph_get_node (hr_program_get_graph (program), step->node)->module;
  g_autofree char *reads = g_strdup_printf (_ ("Reads %s"), outcome->inputs),
                  *makes = g_strdup_printf (_ ("Makes %s"), outcome->outputs);
  g_autofree char *operands =
      g_strjoin ("\n", *outcome->inputs != '\0' ? reads : makes,
                 *outcome->inputs != '\0' && *outcome->outputs != '\0' ? makes : NULL, NULL);

  hr_text_label_take (self->place, g_strdup_printf (_ ("step %u of %u"), cursor->step, n_steps));
  hr_text_label_set (self->title, outcome->title);
  hr_text_label_take (self->module, *module != '\0' ? hr_label_module (module) : NULL);
  gtk_widget_set_tooltip_text (self->title, operands);
  hr_text_label_set (self->explanation,
                     *outcome->explanation != '\0' ? outcome->explanation : NULL);
}

static char *
describe_end (const HrCursor *cursor, const HrProgram *program)
{
  g_autofree char *counted = hr_format_bytes (cursor->peak_bytes),
                  *predicted = hr_label_bytes (program, hr_program_get_peak_bytes (program));

  return g_strdup_printf (_ ("The counted peak was %s; the prediction is %s."), counted, predicted);
}

/* The ops whose results are stale. */
static GArray *
list_stale (HrCursorCard *self)
{
  const HrOutcome *outcome = hr_stepper_get_outcome (self->base.stepper);
  const HrGraph *graph = hr_pane_get_snapshot (&self->base.pane)->graph;
  GArray *nodes = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint id = 0; outcome != NULL && id < outcome->tensors->len; id++)
    if (g_array_index (outcome->tensors, HrTensorStatus, id).state == HR_VALUE_STALE &&
        hr_graph_get_tensor (graph, id)->producer != HR_NONE)
      g_array_append_vals (nodes, &hr_graph_get_tensor (graph, id)->producer, 1);
  return nodes;
}

static void
select_stale (HrCursorCard *self)
{
  g_autoptr (GArray) nodes = list_stale (self);

  hr_selection_select (self->base.pane.selection, (const guint *) nodes->data, nodes->len, HR_NONE);
}

static void
update_notes (HrCursorCard *self, const HrOutcome *outcome)
{
  g_autoptr (GArray) stale = list_stale (self);
  g_autofree char *count = g_strdup_printf (
      ngettext ("%u tensor is stale", "%u tensors are stale", stale->len), stale->len);

  gtk_button_set_label (GTK_BUTTON (self->stale), count);
  gtk_widget_set_visible (self->stale, stale->len > 0);
  if (outcome != NULL && outcome->findings.is_resolved)
    hr_text_label_set (
        self->note,
        _ ("Shapes and branches that depend on the data were worked out from these inputs."));
  else
    hr_text_label_set (
        self->note,
        self->lacks_weights ? _ ("The weights’ file is absent, so seeded values stand in.") : NULL);
}

static void
update (HrPane *pane)
{
  HrCursorCard *self = HR_CURSOR_CARD (pane);
  const HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  const HrOutcome *outcome = hr_stepper_get_outcome (self->base.stepper);
  const HrCursor *cursor = outcome != NULL ? &outcome->findings.cursor : NULL;
  const char *obstacle = hr_stepper_get_obstacle (self->base.stepper);

  for (guint i = 0; i < HR_MAX_DEPTH; i++)
    {
      gboolean is_inside = cursor != NULL && i < cursor->depth;

      hr_text_label_take (self->loop_labels[i],
                          is_inside ? describe_loop (snapshot, &cursor->loops[i]) : NULL);
      gtk_widget_set_visible (self->strips[i], is_inside);
      gtk_widget_queue_draw (self->strips[i]);
    }
  hr_text_label_take (self->memory,
                      cursor != NULL && (cursor->live_bytes > 0 || cursor->step != HR_NONE)
                          ? describe_memory (cursor)
                          : NULL);
  update_notes (self, outcome);
  if (cursor != NULL && cursor->step != HR_NONE)
    {
      show_step (self, outcome, hr_snapshot_get_program (snapshot));
      return;
    }
  hr_text_label_set (self->place, NULL);
  hr_text_label_set (self->module, NULL);
  gtk_widget_set_tooltip_text (self->title, NULL);
  hr_text_label_set (self->title,
                     cursor != NULL && cursor->finished ? _ ("Finished") : _ ("At the Start"));
  if (cursor != NULL && cursor->finished)
    hr_text_label_take (self->explanation,
                        describe_end (cursor, hr_snapshot_get_program (snapshot)));
  else
    hr_text_label_set (self->explanation,
                       obstacle != NULL ? obstacle
                                        : _ ("Each step really runs an op: it takes memory for its "
                                             "outputs, and frees what it was the last to read."));
}

static void
build (HrPane *pane)
{
  HrCursorCard *self = HR_CURSOR_CARD (pane);
  GtkWidget *card = hr_append (self, hr_card_new ());
  GtkWidget *top = hr_append (card, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));

  gtk_box_set_spacing (GTK_BOX (card), 4);
  self->lacks_weights = !hr_model_check_weights (hr_document_get_model (pane->document), NULL);
  self->title = hr_append (top, hr_line_label_new ("", "heading"));
  self->place = hr_append (top, gtk_label_new (""));
  hr_add_classes (self->place, "caption dim-label numeric");
  self->module = hr_append (card, hr_line_label_new ("", "caption dim-label"));
  self->memory = hr_append (card, hr_text_label_new ("", "numeric"));
  for (guint i = 0; i < HR_MAX_DEPTH; i++)
    {
      self->loop_labels[i] = hr_append (card, hr_line_label_new ("", "caption numeric"));
      self->strips[i] =
          hr_append (card, g_object_new (GTK_TYPE_DRAWING_AREA, "content-height", 10, NULL));
      hr_set_index (self->strips[i], i);
      hr_theme_follow (self->strips[i]);
      gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->strips[i]), draw_strip, self, NULL);
    }
  self->explanation = hr_append (card, hr_text_label_new ("", "caption"));
  self->note = hr_append (card, hr_text_label_new ("", "caption dim-label"));
  self->stale = hr_append (card, hr_text_button_new ("", NULL, "small"));
  gtk_widget_set_tooltip_text (self->stale,
                               _ ("Select the ops that a replaced value has put out of date"));
  g_signal_connect_swapped (self->stale, "clicked", G_CALLBACK (select_stale), self);
}

static void
hr_cursor_card_class_init (HrCursorCardClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_cursor_card_init (HrCursorCard *self)
{
}
