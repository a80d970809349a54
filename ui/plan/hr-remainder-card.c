#include "ui/plan/hr-remainder-card.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/program/hr-saved.h"
#include "ui/widgets/hr-glossary.h"
#include "ui/widgets/hr-theme.h"
#include "ui/widgets/hr-widgets.h"

/* The parts are the kinds of tensor, and then these. */
enum
{
  PART_OVERHEAD = HR_N_PURPOSES,
  PART_HELD,
  PART_WEIGHTS,
  N_PARTS,
};

struct _HrRemainderCard
{
  HrPane pane;
  GtkWidget *heading, *bar, *rows, *floor, *advice;
  GtkWidget *names[N_PARTS], *sizes[N_PARTS];
  guint64 bytes[N_PARTS], total;
};

G_DEFINE_FINAL_TYPE (HrRemainderCard, hr_remainder_card, HR_TYPE_PANE)

static HrColor
get_color (guint part)
{
  const HrPalette *palette = hr_theme_get_palette ();

  return part == PART_WEIGHTS    ? palette->weights
         : part == PART_HELD     ? palette->dim_text
         : part == PART_OVERHEAD ? palette->border
                                 : palette->purposes[part];
}

static void
draw_bar (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  HrRemainderCard *self = data;
  double x = 0;

  for (guint part = N_PARTS; part-- > 0;)
    {
      double share = width * (double) self->bytes[part] / (double) MAX (self->total, 1);

      cairo_rectangle (cr, x, 0, MAX (share - 1, 0), height);
      hr_cairo_set_color (cr, get_color (part), 1);
      cairo_fill (cr);
      x += share;
    }
}

static void
draw_swatch (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer unused)
{
  hr_cairo_set_color (cr, get_color (hr_get_index (area)), 1);
  cairo_paint (cr);
}

static char *
dup_advice (HrRemainderCard *self, const HrSnapshot *snapshot)
{
  const HrOutlook *outlook = gtk_widget_get_mapped (GTK_WIDGET (self))
                                 ? hr_document_get_outlook (self->pane.document, TRUE)
                                 : NULL;
  g_autofree char *cause = hr_why_dup_cause (snapshot->planned, snapshot->purposes);

  if (2 * self->bytes[PART_WEIGHTS] > self->total)
    return g_strdup (_ ("The weights are most of it, and regions do not shrink those. A smaller "
                        "type would, and so would streaming them."));
  return cause != NULL ? g_strjoin (" ", cause, outlook != NULL ? outlook->outlook : NULL, NULL)
                       : NULL;
}

static void
update (HrPane *pane)
{
  HrRemainderCard *self = HR_REMAINDER_CARD (pane);
  const HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  const HrProgram *program = hr_snapshot_get_program (snapshot);
  guint step = hr_program_get_peak_step (program);
  gboolean is_engine = hr_program_get_runtime (program) == HR_RUNTIME_ENGINE;
  g_autofree char *floor = hr_format_bytes (hr_program_get_floor_bytes (program));

  /* Training has its own sum. */
  gtk_widget_set_visible (GTK_WIDGET (self), step != HR_NONE && !snapshot->plan->training.enabled);
  if (!gtk_widget_get_visible (GTK_WIDGET (self)))
    return;
  memcpy (self->bytes, snapshot->mixes[step].bytes, sizeof (HrMix));
  self->bytes[PART_OVERHEAD] =
      hr_program_get_arena_bytes (program) -
      MIN (hr_program_get_peak_bytes (program), hr_program_get_arena_bytes (program));
  self->bytes[PART_WEIGHTS] = hr_program_get_resting_bytes (program);
  self->bytes[PART_HELD] = hr_program_get_held_input_bytes (program);
  self->total = hr_program_get_total_bytes (program) + self->bytes[PART_HELD];
  hr_text_label_set (self->heading, snapshot->planned != NULL
                                        ? _ ("What Is Left at the Peak")
                                        : _ ("At the Peak, With the Weights"));
  hr_text_label_set (self->names[PART_OVERHEAD],
                     is_engine ? _ ("gaps and scratch") : _ ("the runtime’s own"));
  for (guint part = 0; part < N_PARTS; part++)
    {
      hr_text_label_take (self->sizes[part], hr_format_bytes (self->bytes[part]));
      gtk_widget_set_visible (gtk_widget_get_parent (self->sizes[part]),
                              self->bytes[part] > self->total / 1000);
    }
  hr_text_label_take (self->floor,
                      g_strdup_printf (is_engine ? _ ("Inputs or outputs alone take %s")
                                                 : _ ("Inputs and outputs alone take %s"),
                                       floor));
  hr_text_label_take (self->advice, snapshot->planned != NULL ? dup_advice (self, snapshot) : NULL);
  gtk_widget_queue_draw (self->bar);
}

static void
build (HrPane *pane)
{
  HrRemainderCard *self = HR_REMAINDER_CARD (pane);

  for (guint part = N_PARTS; part-- > 0;)
    {
      GtkWidget *row = hr_append (self->rows, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 8));
      GtkWidget *swatch =
          hr_append (row, g_object_new (GTK_TYPE_DRAWING_AREA, "content-width", 11,
                                        "content-height", 11, "valign", GTK_ALIGN_CENTER, NULL));

      hr_set_index (swatch, part);
      gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (swatch), draw_swatch, NULL, NULL);
      hr_theme_follow (swatch);
      self->names[part] = hr_append (
          row, hr_line_label_new (part < HR_N_PURPOSES ? hr_purpose_get_name (part) : _ ("weights"),
                                  NULL));
      self->sizes[part] = hr_append (row, gtk_label_new (""));
      gtk_widget_set_tooltip_text (
          row, part < HR_N_PURPOSES ? hr_purpose_get_meaning (part)
                                    : hr_term_get_meaning (part == PART_WEIGHTS ? HR_TERM_WEIGHTS
                                                                                : HR_TERM_SCRATCH));
    }
  hr_text_label_set (self->names[PART_HELD], _ ("inputs, if kept"));
  gtk_widget_set_tooltip_text (gtk_widget_get_parent (self->names[PART_HELD]),
                               _ ("The working memory reuses an input’s place. A caller that keeps "
                                  "its inputs needs this much more."));
  hr_explain (self->heading, HR_TERM_PEAK);
  hr_explain (self->floor, HR_TERM_FLOOR);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->bar), draw_bar, self, NULL);
  hr_theme_follow (self->bar);
  g_signal_connect_object (pane->document, "explained", G_CALLBACK (hr_pane_update), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_after (self, "map", G_CALLBACK (hr_pane_update), NULL);
}

static void
hr_remainder_card_class_init (HrRemainderCardClass *klass)
{
  static const HrChildName children[] = {
    HR_CHILD_NAME (HrRemainderCard, heading), HR_CHILD_NAME (HrRemainderCard, bar),
    HR_CHILD_NAME (HrRemainderCard, rows),    HR_CHILD_NAME (HrRemainderCard, floor),
    HR_CHILD_NAME (HrRemainderCard, advice),  { NULL }
  };

  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  hr_class_set_template (klass, "plan/hr-remainder-card.ui", children);
}

static void
hr_remainder_card_init (HrRemainderCard *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
