#include "ui/plan/hr-frontier-card.h"

#include "engine/base/hr-units.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/widgets/hr-mini-plot.h"

struct _HrFrontierCard
{
  HrPane pane;
  HrMiniPlot *plot;
};

G_DEFINE_FINAL_TYPE (HrFrontierCard, hr_frontier_card, HR_TYPE_PANE)

static char *
format_memory (double bytes)
{
  return hr_format_bytes ((guint64) bytes);
}

static char *
format_time (double ratio)
{
  return g_strdup_printf ("%.2f×", ratio);
}

static void
update (HrPane *pane)
{
  HrFrontierCard *self = HR_FRONTIER_CARD (pane);
  const HrSearchResult *search = hr_document_get_search (pane->document);
  guint count = search != NULL && search->frontier != NULL ? search->frontier->len : 0,
        marked = HR_NONE;
  g_autoptr (GArray) points = hr_plot_points_new ();

  for (guint i = 0; i < count; i++)
    {
      const HrChoice *choice = &g_array_index (search->frontier, HrChoice, i);
      g_autofree char *size = hr_format_bytes (choice->arena_bytes);
      HrPlotPoint point = { (double) choice->arena_bytes, choice->time_ratio,
                            .text = g_strdup_printf (_ ("%s, in about %.2f times the time"), size,
                                                     choice->time_ratio) };

      g_array_append_val (points, point);
      if (hr_plan_same_program (choice->plan, hr_document_get_plan (pane->document)))
        marked = i;
    }
  hr_mini_plot_set_points (self->plot, points, marked);
  gtk_widget_set_visible (GTK_WIDGET (self), count > 1);
}

static void
on_picked (HrFrontierCard *self, guint index)
{
  const HrSearchResult *search = hr_document_get_search (self->pane.document);

  hr_document_preview (self->pane.document,
                       hr_plan_dup (g_array_index (search->frontier, HrChoice, index).plan));
}

static void
build (HrPane *pane)
{
  static const HrPlotAxes axes = { format_memory, format_time, .log_x = TRUE };
  HrFrontierCard *self = HR_FRONTIER_CARD (pane);
  GtkWidget *header = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));

  hr_add_classes (GTK_WIDGET (self), "card padded");
  hr_append (header, hr_line_label_new (_ ("Memory against Time"), "heading"));
  hr_add_classes (hr_append (header, gtk_label_new (_ ("pick a point"))), "caption dim-label");
  self->plot = hr_mini_plot_new (_ ("Plans by memory and time"), &axes);
  hr_append (self, GTK_WIDGET (self->plot));
  g_signal_connect_swapped (self->plot, "picked", G_CALLBACK (on_picked), self);
}

static void
hr_frontier_card_class_init (HrFrontierCardClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_frontier_card_init (HrFrontierCard *self)
{
}
