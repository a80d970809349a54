#include "ui/train/hr-trained-list.h"

#include "engine/search/hr-devices.h"
#include "engine/train/hr-learning.h"

#define MAX_LINES 500
#define MAX_HEIGHT 160

struct _HrTrainedList
{
  HrPane pane;
  GtkWidget *expanders[2], *labels[2]; /* by whether the weights are trained */
  HrGraph *shown;
};

G_DEFINE_FINAL_TYPE (HrTrainedList, hr_trained_list, HR_TYPE_PANE)

static char *
describe (const GPtrArray *weights, gboolean trained)
{
  GString *text = g_string_new (NULL);
  guint n_lines = MIN (weights->len, MAX_LINES), n_more = weights->len - n_lines;

  for (guint i = 0; i < n_lines; i++)
    {
      const HrTensor *weight = weights->pdata[i];
      g_autofree char *shape = hr_shape_to_string (&weight->shape);

      g_string_append_printf (text, "%s%s", i > 0 ? "\n" : "", weight->name);
      if (weight->shape.rank > 0)
        g_string_append_printf (text, " (%s)", shape);
      if (!trained)
        g_string_append_printf (text, ": %s", hr_learning_get_reason (weight->learning));
    }
  if (n_more > 0)
    g_string_append_printf (g_string_append_c (text, '\n'),
                            ngettext ("and %u more", "and %u more", n_more), n_more);
  return g_string_free (text, FALSE);
}

static void
update (HrPane *pane)
{
  HrTrainedList *self = HR_TRAINED_LIST (pane);
  HrGraph *graph = hr_graph_get_whole (hr_pane_get_snapshot (pane)->graph);

  if (graph == self->shown || hr_graph_get_training (graph) == NULL)
    return;
  g_clear_pointer (&self->shown, hr_graph_unref);
  self->shown = hr_graph_ref (graph);
  for (gboolean trained = FALSE; trained <= TRUE; trained++)
    {
      g_autoptr (GPtrArray) weights = hr_graph_list_learning (graph, trained);
      guint count = weights->len;
      g_autofree char *title = g_strdup_printf (
          trained ? ngettext ("%u weight is trained", "%u weights are trained", count)
                  : ngettext ("%u weight is not trained", "%u weights are not trained", count),
          count);

      gtk_expander_set_label (GTK_EXPANDER (self->expanders[trained]), title);
      gtk_widget_set_visible (self->expanders[trained], count > 0);
      hr_text_label_take (self->labels[trained], describe (weights, trained));
    }
}

static void
build (HrPane *pane)
{
  HrTrainedList *self = HR_TRAINED_LIST (pane);

  for (gboolean trained = TRUE; trained >= FALSE; trained--)
    {
      GtkWidget *scroller;

      self->labels[trained] = hr_text_label_new ("", "caption");
      scroller = hr_scroller_new (self->labels[trained]);
      g_object_set (scroller, "vexpand", FALSE, "propagate-natural-height", TRUE,
                    "max-content-height", MAX_HEIGHT, NULL);
      self->expanders[trained] =
          hr_append (self, g_object_new (GTK_TYPE_EXPANDER, "child", scroller, NULL));
    }
}

static void
hr_trained_list_finalize (GObject *object)
{
  g_clear_pointer (&HR_TRAINED_LIST (object)->shown, hr_graph_unref);
  G_OBJECT_CLASS (hr_trained_list_parent_class)->finalize (object);
}

static void
hr_trained_list_class_init (HrTrainedListClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_trained_list_finalize;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_trained_list_init (HrTrainedList *self)
{
}
