#include "ui/plan/hr-outputs-entry.h"

#include "engine/plan/hr-slice.h"
#include "ui/plan/hr-plan-change.h"

struct _HrOutputsEntry
{
  HrPane pane;
  GtkWidget *slices, *dropped, *problem;
};

G_DEFINE_FINAL_TYPE (HrOutputsEntry, hr_outputs_entry, HR_TYPE_PANE)

/* What is being typed stays until the plan's list changes. */
static void
show_list (GtkWidget *entry, const GPtrArray *list)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < list->len; i++)
    g_string_append_printf (text, "%s%s", i > 0 ? "; " : "", (const char *) list->pdata[i]);
  if (g_strcmp0 (text->str, g_object_get_data (G_OBJECT (entry), "shown")) != 0)
    gtk_editable_set_text (GTK_EDITABLE (entry), text->str);
  g_object_set_data_full (G_OBJECT (entry), "shown", g_string_free (text, FALSE), g_free);
}

static void
update (HrPane *pane)
{
  show_list (HR_OUTPUTS_ENTRY (pane)->slices, hr_document_get_plan (pane->document)->slices);
  show_list (HR_OUTPUTS_ENTRY (pane)->dropped, hr_document_get_plan (pane->document)->dropped);
}

static void
on_entered (HrOutputsEntry *self, GtkWidget *entry)
{
  g_auto (GStrv) items = g_strsplit (gtk_editable_get_text (GTK_EDITABLE (entry)), ";", -1);
  g_autoptr (HrPlan) plan = hr_pane_dup_plan (&self->pane);
  g_autoptr (GError) error = NULL;

  g_ptr_array_set_size (entry == self->slices ? plan->slices : plan->dropped, 0);
  for (guint i = 0; items[i] != NULL && error == NULL; i++)
    if (*g_strstrip (items[i]) != '\0' && entry == self->slices)
      hr_slices_set (plan->slices, items[i], &error);
    else if (*items[i] != '\0')
      hr_names_set (plan->dropped, items[i], TRUE);
  hr_text_label_set (self->problem, error != NULL ? error->message : NULL);
  if (error == NULL)
    hr_pane_change_plan (&self->pane, g_steal_pointer (&plan), 0, NULL);
}

static GtkWidget *
add_entry (HrOutputsEntry *self, const char *heading, const char *example, const char *description)
{
  GtkWidget *entry = g_object_new (GTK_TYPE_ENTRY, "placeholder-text", example, NULL);

  hr_append (self, hr_line_label_new (heading, "heading"));
  hr_describe (hr_append (self, entry), description);
  g_signal_connect_swapped (entry, "activate", G_CALLBACK (on_entered), self);
  return entry;
}

static void
build (HrPane *pane)
{
  HrOutputsEntry *self = HR_OUTPUTS_ENTRY (pane);

  gtk_box_set_spacing (GTK_BOX (self), 6);
  self->slices = add_entry (self, _ ("Parts of Outputs"), "logits[:, -1:]",
                            _ ("The parts to compute, in NumPy’s notation, parted by semicolons"));
  self->dropped = add_entry (self, _ ("Outputs to Leave Out"), "present.*",
                             _ ("Names of outputs, parted by semicolons; * stands for any text"));
  self->problem = hr_append (self, hr_text_label_new ("", "caption error"));
  gtk_label_set_max_width_chars (GTK_LABEL (self->problem), 30);
}

static void
hr_outputs_entry_class_init (HrOutputsEntryClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_outputs_entry_init (HrOutputsEntry *self)
{
}
