#include "ui/plan/hr-advice-card.h"

#include "engine/plan/hr-slice.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/plan/hr-plan-change.h"

struct _HrAdviceCard
{
  HrPane pane;
  GtkWidget *heading, *text, *show, *drop, *undo;
};

G_DEFINE_FINAL_TYPE (HrAdviceCard, hr_advice_card, HR_TYPE_PANE)

static void
update (HrPane *pane)
{
  HrAdviceCard *self = HR_ADVICE_CARD (pane);
  const char *refusal = hr_pane_get_snapshot (pane)->refusal;
  const HrSearchResult *search = refusal == NULL ? hr_document_get_search (pane->document) : NULL;
  const char *text = search != NULL ? search->advice : refusal;

  if (text != NULL && !gtk_widget_get_visible (GTK_WIDGET (self)))
    hr_scroll_to (GTK_WIDGET (self), GTK_WIDGET (self));
  gtk_widget_set_visible (GTK_WIDGET (self), text != NULL);
  hr_text_label_set (self->text, text);
  hr_text_label_set (self->heading, search == NULL ? _ ("This Plan Cannot Be Used")
                                    : search->fits ? _ ("What Stands in the Way")
                                                   : _ ("The Budget Cannot Be Met"));
  hr_set_class (self->heading, "error", search == NULL || !search->fits);
  gtk_widget_set_visible (self->undo, search == NULL && hr_document_can_undo (pane->document));
  gtk_widget_set_visible (
      self->show, search != NULL && search->obstacles != NULL &&
                      hr_plan_same_sizes (search->best.plan, hr_pane_get_snapshot (pane)->plan) &&
                      search->obstacles->len > 0);
  gtk_widget_set_visible (self->drop, search != NULL && search->output_to_drop != NULL);
  gtk_button_set_label (GTK_BUTTON (self->drop), search != NULL && search->slice_instead != NULL
                                                     ? _ ("Only the Last Position")
                                                     : _ ("Leave the Output Out"));
}

static void
on_show (HrAdviceCard *self)
{
  const GArray *obstacles = hr_document_get_search (self->pane.document)->obstacles;
  const HrTensor *tensor = hr_graph_get_tensor (hr_pane_get_snapshot (&self->pane)->graph,
                                                g_array_index (obstacles, guint, 0));

  /* Each press moves on to the next one. */
  for (guint i = 0; i + 1 < obstacles->len; i++)
    if (g_array_index (obstacles, guint, i) == hr_selection_get_tensor (self->pane.selection))
      tensor = hr_graph_get_tensor (hr_pane_get_snapshot (&self->pane)->graph,
                                    g_array_index (obstacles, guint, i + 1));
  hr_selection_select (self->pane.selection, &tensor->producer, 1, tensor->id);
  hr_selection_reveal (self->pane.selection);
}

static void
search_again (HrPane *pane, gboolean was_made)
{
  if (was_made)
    gtk_widget_activate_action (GTK_WIDGET (pane), "doc.find-plan", NULL);
}

static void
on_drop (HrAdviceCard *self)
{
  const HrSearchResult *search = hr_document_get_search (self->pane.document);
  const HrSnapshot *snapshot = hr_pane_get_snapshot (&self->pane);
  HrPlan *plan = hr_pane_dup_plan (&self->pane);
  guint count;
  const guint *outputs = hr_graph_get_outputs (hr_graph_get_whole (snapshot->graph), &count);

  if (search->slice_instead != NULL)
    hr_slices_set (plan->slices, search->slice_instead, NULL);
  else
    {
      g_ptr_array_set_size (plan->outputs, 0);
      g_ptr_array_set_size (plan->dropped, 0);
    }
  for (guint i = 0; i < count && search->slice_instead == NULL; i++)
    {
      const char *name = hr_graph_get_tensor (snapshot->graph, outputs[i])->name;

      if (g_str_equal (name, search->output_to_drop))
        name = search->output_instead;
      if (name != NULL)
        hr_names_set (plan->outputs, name, TRUE);
    }
  hr_pane_change_plan (&self->pane, plan, 0, search_again);
}

static void
build (HrPane *pane)
{
  HrAdviceCard *self = HR_ADVICE_CARD (pane);
  GtkWidget *buttons;

  hr_add_classes (GTK_WIDGET (self), "card padded");
  self->heading = hr_append (self, hr_text_label_new ("", "heading"));
  self->text = hr_append (self, hr_text_label_new ("", "caption"));
  buttons = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
  self->show = hr_append (buttons, hr_text_button_new (_ ("Show"), NULL, "small"));
  self->drop = hr_append (buttons, hr_text_button_new (_ ("Leave the Output Out"), NULL, "small"));
  self->undo = hr_append (buttons, hr_text_button_new (_ ("Undo"), "doc.undo", "small"));
  g_signal_connect_swapped (self->show, "clicked", G_CALLBACK (on_show), self);
  g_signal_connect_swapped (self->drop, "clicked", G_CALLBACK (on_drop), self);
}

static void
hr_advice_card_class_init (HrAdviceCardClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_advice_card_init (HrAdviceCard *self)
{
}
