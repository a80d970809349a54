#include "ui/plan/hr-why-banner.h"

#include "engine/base/hr-error.h"
#include "ui/plan/hr-weight-inputs-pane.h"
#include "ui/widgets/hr-widgets.h"

#define MAX_DIMS_NAMED 8

struct _HrWhyBanner
{
  HrPane pane;
  GtkWidget *sentences, *cause, *outlook, *unchosen, *unchosen_label, *problem, *outputs,
      *outputs_label;
  gboolean is_quiet;
};

G_DEFINE_FINAL_TYPE (HrWhyBanner, hr_why_banner, HR_TYPE_PANE)

/* A size that the model's file suggests was chosen by its maker. */
static gboolean
is_unchosen (const HrGraph *graph, const HrDim *dim)
{
  return dim->is_default &&
         hr_model_get_default_size (hr_graph_get_model (graph), dim->name) <= 0 &&
         strpbrk (dim->name, "+*") == NULL;
}

char *
hr_graph_describe_dims (const HrGraph *graph, gboolean unchosen_only)
{
  guint count, n_named = 0;
  const HrDim *dims = hr_graph_get_dims (graph, &count);
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < count && n_named < MAX_DIMS_NAMED; i++)
    if (!unchosen_only || is_unchosen (graph, &dims[i]))
      g_string_append_printf (text, "%s%s %lld%s", n_named++ > 0 ? " · " : "", dims[i].name,
                              (long long) dims[i].size,
                              !unchosen_only && is_unchosen (graph, &dims[i]) ? "?" : "");
  return g_string_free (text, text->len == 0);
}

static void
update_outputs (HrWhyBanner *self, const HrPlan *plan)
{
  const GPtrArray *names = plan->outputs->len > 0  ? plan->outputs
                           : plan->slices->len > 0 ? plan->slices
                                                   : plan->dropped;
  const char *first = names->len > 0 ? names->pdata[0] : NULL;
  guint more = names->len - 1;

  gtk_widget_set_visible (self->outputs, first != NULL);
  if (first != NULL)
    hr_text_label_take (self->outputs_label,
                        names != plan->outputs
                            ? g_strdup_printf (_ ("Not every output is computed whole: %s"), first)
                        : more == 0
                            ? g_strdup_printf (_ ("Computing only %s"), first)
                            : g_strdup_printf (ngettext ("Computing only %s and %u more",
                                                         "Computing only %s and %u more", more),
                                               first, more));
}

static void
update (HrPane *pane)
{
  HrWhyBanner *self = HR_WHY_BANNER (pane);
  const HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  const HrOutlook *outlook =
      self->is_quiet ? NULL : hr_document_get_outlook (pane->document, FALSE);
  g_autofree char *cause = hr_why_dup_cause (snapshot->baseline, snapshot->purposes),
                  *dims = self->is_quiet ? NULL : hr_graph_describe_dims (snapshot->graph, TRUE);

  gtk_widget_set_visible (self->sentences, cause != NULL && !self->is_quiet);
  hr_text_label_take (self->cause, cause != NULL && snapshot->planned != NULL
                                       /* Translators: a whole sentence follows. */
                                       ? g_strdup_printf (_ ("Without the plan: %s"), cause)
                                       : g_steal_pointer (&cause));
  /* The old sentence keeps its room until the new one is there. */
  gtk_widget_set_opacity (self->outlook, outlook != NULL);
  if (outlook != NULL)
    g_object_set (self->outlook, "label", outlook->outlook, "tooltip-text", outlook->outlook, NULL);
  gtk_widget_set_visible (self->unchosen, dims != NULL);
  if (dims != NULL)
    hr_text_label_take (
        self->unchosen_label,
        g_strdup_printf (_ ("Which sizes do you run? These are guesses: %s."), dims));
  update_outputs (self, hr_document_get_plan (pane->document));
  hr_text_label_set (self->problem, hr_document_get_problem (pane->document));
}

void
hr_why_banner_set_quiet (HrWhyBanner *self, gboolean is_quiet)
{
  self->is_quiet = is_quiet;
  hr_pane_update (&self->pane);
}

static void
on_keep (HrWhyBanner *self)
{
  const HrGraph *graph = hr_pane_get_snapshot (&self->pane)->graph;
  HrPlan *plan = hr_pane_dup_plan (&self->pane);
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);

  for (guint i = 0; i < count; i++)
    if (is_unchosen (graph, &dims[i]))
      hr_plan_set_dim (plan, dims[i].name, dims[i].size);
  hr_document_edit (self->pane.document, plan, NULL);
}

static void
build (HrPane *pane)
{
  g_signal_connect_object (pane->document, "explained", G_CALLBACK (hr_pane_update), pane,
                           G_CONNECT_SWAPPED);
}

static void
hr_why_banner_class_init (HrWhyBannerClass *klass)
{
  static const HrChildName children[] = { HR_CHILD_NAME (HrWhyBanner, sentences),
                                          HR_CHILD_NAME (HrWhyBanner, cause),
                                          HR_CHILD_NAME (HrWhyBanner, outlook),
                                          HR_CHILD_NAME (HrWhyBanner, unchosen),
                                          HR_CHILD_NAME (HrWhyBanner, unchosen_label),
                                          HR_CHILD_NAME (HrWhyBanner, problem),
                                          HR_CHILD_NAME (HrWhyBanner, outputs),
                                          HR_CHILD_NAME (HrWhyBanner, outputs_label),
                                          { NULL } };

  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  g_type_ensure (HR_TYPE_WEIGHT_INPUTS_OFFER);
  hr_class_set_template (klass, "plan/hr-why-banner.ui", children);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), on_keep);
}

static void
hr_why_banner_init (HrWhyBanner *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
