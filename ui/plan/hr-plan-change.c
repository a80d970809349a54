#include "ui/plan/hr-plan-change.h"

#include "ui/document/hr-plan-carry.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/document/hr-worker.h"
#include "ui/widgets/hr-dialogs.h"

/* Counted by references: the worker has it, and then the dialog. */
typedef struct
{
  HrSnapshot *snapshot;
  HrPlan *before; /* the document's */
  HrPlan *wanted;
  HrPlan *kept; /* what applies of @wanted; NULL until known */
  char *reason;
  guint n_pins_replaced;
  HrChangeDone done;
} Change;

static void
change_clear (gpointer data)
{
  Change *self = data;

  hr_snapshot_unref (self->snapshot);
  hr_plan_free (self->before);
  hr_plan_free (self->wanted);
  g_clear_pointer (&self->kept, hr_plan_free);
  g_free (self->reason);
}

static void
change_unref (gpointer self)
{
  g_rc_box_release_full (self, change_clear);
}

static void
finish (HrPane *pane, const Change *change, gboolean agreed)
{
  const HrPlan *now = hr_document_get_plan (pane->document);

  if (gtk_widget_get_root (GTK_WIDGET (pane)) == NULL)
    return;
  if (agreed && !hr_plan_same_regions (now, change->before))
    {
      hr_show_toast (GTK_WIDGET (pane), _ ("The plan changed meanwhile, and was left as it is"),
                     NULL, NULL);
      agreed = FALSE;
    }
  if (agreed && !hr_plan_same_regions (now, change->kept))
    hr_document_edit (pane->document, hr_plan_dup (change->kept), NULL);
  else
    hr_pane_update (pane);
  if (change->done != NULL)
    change->done (pane, agreed);
}

static void
on_answered (HrPane *pane, const char *response, GObject *dialog)
{
  g_signal_handlers_disconnect_by_data (dialog, pane);
  finish (pane, g_object_get_data (dialog, "change"), g_str_equal (response, "drop"));
}

/* A line for each kind of part that would go; empty if none would. */
static GString *
list_losses (const Change *change)
{
  const HrPlan *all = change->wanted, *kept = change->kept;
  guint n_regions = all->regions->len, n_rebuilt = all->rebuilt->len,
        n_ranges = all->recomputed->len, n_frozen = all->training.frozen->len,
        n_probes = all->training.probes->len, n_pins = change->n_pins_replaced;
  const struct
  {
    const char *format;
    guint count, n_kept;
  } kinds[] = {
    { ngettext ("%u of %u region", "%u of %u regions", n_regions), n_regions, kept->regions->len },
    { ngettext ("%u of %u rebuilt tensor", "%u of %u rebuilt tensors", n_rebuilt), n_rebuilt,
      kept->rebuilt->len },
    { ngettext ("%u of %u recomputed range", "%u of %u recomputed ranges", n_ranges), n_ranges,
      kept->recomputed->len },
    { ngettext ("%u of %u frozen weight or module", "%u of %u frozen weights or modules", n_frozen),
      n_frozen, kept->training.frozen->len },
    { ngettext ("%u of %u probe", "%u of %u probes", n_probes), n_probes,
      kept->training.probes->len },
    { ngettext ("%u of %u pin of the sharding", "%u of %u pins of the sharding", n_pins), n_pins },
  };
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++)
    if (kinds[i].count > kinds[i].n_kept)
      {
        g_string_append_printf (text, kinds[i].format, kinds[i].count - kinds[i].n_kept,
                                kinds[i].count);
        g_string_append_c (text, '\n');
      }
  return text;
}

static void
ask (HrPane *pane, Change *change, const char *losses)
{
  g_autofree char *reason = g_utf8_make_valid (
      change->reason != NULL ? change->reason : _ ("A starting point sets its own pins."), -1);
  g_autofree char *body = g_strdup_printf ("%s\n%s\n\n%s", losses, reason,
                                           _ ("The rest stays, and Undo brings it all back."));
  AdwMessageDialog *dialog = ADW_MESSAGE_DIALOG (
      adw_message_dialog_new (GTK_WINDOW (gtk_widget_get_root (GTK_WIDGET (pane))),
                              _ ("Drop What No Longer Applies?"), body));

  adw_message_dialog_add_responses (dialog, "cancel", _ ("_Cancel"), "drop", _ ("_Drop"), NULL);
  adw_message_dialog_set_response_appearance (dialog, "drop", ADW_RESPONSE_DESTRUCTIVE);
  adw_message_dialog_set_default_response (dialog, "cancel");
  adw_message_dialog_set_close_response (dialog, "cancel");
  g_object_set_data_full (G_OBJECT (dialog), "change", g_rc_box_acquire (change), change_unref);
  g_signal_connect_object (dialog, "response", G_CALLBACK (on_answered), pane, G_CONNECT_SWAPPED);
  gtk_window_present (GTK_WINDOW (dialog));
}

static gpointer
carry_work (gpointer input, const HrProgress *progress, GError **error)
{
  Change *change = input;

  return hr_plan_carry (change->wanted, change->snapshot, &change->reason, progress, error);
}

static void
carry_done (gpointer pane, gpointer input, gpointer result, const GError *error)
{
  Change *change = input;
  g_autoptr (GString) losses = NULL;

  change->kept = result;
  losses = list_losses (change);
  if (losses->len == 0)
    finish (pane, change, TRUE);
  else if (gtk_widget_get_root (pane) != NULL)
    ask (pane, change, losses->str);
}

void
hr_pane_change_plan (HrPane *self, HrPlan *plan, guint n_pins_replaced, HrChangeDone done)
{
  static const HrWorkFuncs work = { carry_work, carry_done, change_unref,
                                    (GDestroyNotify) hr_plan_free };
  Change *change = g_rc_box_new (Change);
  HrWorker *worker = hr_worker_new (self);

  *change = (Change){ hr_snapshot_ref (hr_pane_get_snapshot (self)), hr_pane_dup_plan (self), plan,
                      .n_pins_replaced = n_pins_replaced, .done = done };
  g_object_set_data_full (G_OBJECT (self), "change-worker", worker,
                          (GDestroyNotify) hr_worker_free);
  if (hr_plan_has_parts (plan))
    hr_worker_submit (worker, &work, change);
  else
    {
      carry_done (self, change, hr_plan_dup (plan), NULL);
      change_unref (change);
    }
}
