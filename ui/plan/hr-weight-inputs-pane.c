#include "ui/plan/hr-weight-inputs-pane.h"

#include "engine/bind/hr-weight-inputs.h"
#include "engine/search/hr-devices.h"
#include "ui/plan/hr-plan-change.h"

struct _HrWeightInputsEntry
{
  HrPane pane;
  GtkWidget *entry, *problem;
  char *shown; /* the plan's names, which must not replace what is being typed until they change */
};

G_DEFINE_FINAL_TYPE (HrWeightInputsEntry, hr_weight_inputs_entry, HR_TYPE_PANE)

static void
update_entry (HrPane *pane)
{
  HrWeightInputsEntry *self = HR_WEIGHT_INPUTS_ENTRY (pane);
  const GPtrArray *names = hr_document_get_plan (pane->document)->weight_inputs;
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < names->len; i++)
    {
      const char *name = names->pdata[i];
      g_autofree char *quoted = strpbrk (name, " \t\n'\"\\#") != NULL ? g_shell_quote (name) : NULL;

      g_string_append_printf (text, "%s%s", i > 0 ? " " : "", quoted != NULL ? quoted : name);
    }
  if (g_strcmp0 (text->str, self->shown) == 0)
    return;
  g_free (self->shown);
  self->shown = g_strdup (text->str);
  gtk_editable_set_text (GTK_EDITABLE (self->entry), text->str);
  hr_text_label_set (self->problem, NULL);
}

static void
on_entered (HrWeightInputsEntry *self)
{
  g_autofree char *text =
      g_strstrip (g_strdup (gtk_editable_get_text (GTK_EDITABLE (self->entry))));
  g_autoptr (HrPlan) plan = hr_pane_dup_plan (&self->pane);
  g_autoptr (GError) error = NULL;
  g_autofree guint8 *marks = NULL;
  g_auto (GStrv) names = NULL;

  g_ptr_array_set_size (plan->weight_inputs, 0);
  if (*text == '\0' || g_shell_parse_argv (text, NULL, &names, &error))
    {
      for (guint i = 0; names != NULL && names[i] != NULL; i++)
        hr_names_set (plan->weight_inputs, names[i], TRUE);
      marks = hr_model_mark_inputs (hr_document_get_model (self->pane.document), plan, &error);
    }
  hr_text_label_set (self->problem, marks == NULL ? error->message : NULL);
  if (marks != NULL)
    hr_pane_change_plan (&self->pane, g_steal_pointer (&plan), 0, NULL);
}

static void
build_entry (HrPane *pane)
{
  HrWeightInputsEntry *self = HR_WEIGHT_INPUTS_ENTRY (pane);

  gtk_box_set_spacing (GTK_BOX (self), 6);
  hr_append (self, hr_line_label_new (_ ("Inputs That Are Weights"), "heading"));
  self->entry =
      hr_append (self, g_object_new (GTK_TYPE_ENTRY, "placeholder-text", "*.weight *.bias", NULL));
  hr_describe (self->entry, _ ("Names of inputs, parted by spaces; * stands for any text"));
  g_signal_connect_swapped (self->entry, "activate", G_CALLBACK (on_entered), self);
  self->problem = hr_append (self, hr_text_label_new ("", "caption error"));
  gtk_label_set_max_width_chars (GTK_LABEL (self->problem), 30);
}

static void
hr_weight_inputs_entry_finalize (GObject *object)
{
  g_free (HR_WEIGHT_INPUTS_ENTRY (object)->shown);
  G_OBJECT_CLASS (hr_weight_inputs_entry_parent_class)->finalize (object);
}

static void
hr_weight_inputs_entry_class_init (HrWeightInputsEntryClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_weight_inputs_entry_finalize;
  HR_PANE_CLASS (klass)->build = build_entry;
  HR_PANE_CLASS (klass)->update = update_entry;
}

static void
hr_weight_inputs_entry_init (HrWeightInputsEntry *self)
{
}

struct _HrWeightInputsOffer
{
  HrPane pane;
  GtkWidget *finding, *button;
  HrGraph *graph; /* that the hint is for */
  HrWeightHint *hint;
};

G_DEFINE_FINAL_TYPE (HrWeightInputsOffer, hr_weight_inputs_offer, HR_TYPE_PANE)

static void
forget_hint (HrWeightInputsOffer *self)
{
  g_clear_pointer (&self->graph, hr_graph_unref);
  g_clear_pointer (&self->hint, hr_weight_hint_free);
}

static void
update_offer (HrPane *pane)
{
  HrWeightInputsOffer *self = HR_WEIGHT_INPUTS_OFFER (pane);
  HrGraph *graph = hr_graph_get_whole (hr_pane_get_snapshot (pane)->graph);
  g_autofree char *options = NULL;

  if (graph == self->graph)
    return;
  forget_hint (self);
  self->graph = hr_graph_ref (graph);
  self->hint = hr_weight_hint_new (graph);
  gtk_widget_set_visible (GTK_WIDGET (self), self->hint != NULL);
  if (self->hint == NULL)
    return;
  hr_text_label_take (self->finding, hr_weight_hint_dup_finding (self->hint));
  gtk_widget_set_tooltip_text (self->button, options = hr_weight_hint_dup_options (self->hint));
}

static void
on_accepted (HrWeightInputsOffer *self)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);

  for (guint i = 0; self->hint != NULL && i < self->hint->patterns->len; i++)
    hr_names_set (plan->weight_inputs, self->hint->patterns->pdata[i], TRUE);
  hr_pane_change_plan (&self->pane, plan, 0, NULL);
}

static void
build_offer (HrPane *pane)
{
  HrWeightInputsOffer *self = HR_WEIGHT_INPUTS_OFFER (pane);

  g_object_set (self, "spacing", 4, "margin-bottom", 4, NULL);
  self->finding = hr_append (self, hr_text_label_new ("", "caption"));
  self->button = hr_append (self, hr_text_button_new (_ ("Count as Weights"), NULL, "small"));
  hr_button_let_shrink (self->button);
  g_signal_connect_swapped (self->button, "clicked", G_CALLBACK (on_accepted), self);
}

static void
hr_weight_inputs_offer_finalize (GObject *object)
{
  forget_hint (HR_WEIGHT_INPUTS_OFFER (object));
  G_OBJECT_CLASS (hr_weight_inputs_offer_parent_class)->finalize (object);
}

static void
hr_weight_inputs_offer_class_init (HrWeightInputsOfferClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_weight_inputs_offer_finalize;
  HR_PANE_CLASS (klass)->build = build_offer;
  HR_PANE_CLASS (klass)->update = update_offer;
}

static void
hr_weight_inputs_offer_init (HrWeightInputsOffer *self)
{
}
