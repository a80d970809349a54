#include "ui/plan/hr-device-chooser.h"

#include "engine/base/hr-units.h"
#include "engine/devices/hr-cards.h"
#include "engine/devices/hr-device-list.h"
#include "engine/targets/hr-runtime.h"
#include "ui/document/hr-worker.h"

typedef struct
{
  GArray *devices; /* HrDeviceInfo */
  GStrv notes;
} Listing;

struct _HrDeviceChooser
{
  HrPane pane;
  GtkWidget *list, *notes, *cards, *runtimes[HR_N_RUNTIMES];
  GPtrArray *radios;
  HrWorker *worker;
  Listing *listing; /* NULL until the drivers have answered */
};

G_DEFINE_FINAL_TYPE (HrDeviceChooser, hr_device_chooser, HR_TYPE_PANE)

static void
listing_free (gpointer data)
{
  Listing *self = data;

  g_array_unref (self->devices);
  g_strfreev (self->notes);
  g_free (self);
}

static const HrDeviceInfo *
get_device (HrDeviceChooser *self, guint index)
{
  return &g_array_index (self->listing->devices, HrDeviceInfo, index);
}

static char *
dup_card_label (const char *name)
{
  HrDeviceInfo card;
  g_autofree char *size =
      hr_card_find (name, &card, NULL) ? hr_format_bytes (card.memory_bytes) : NULL;

  return g_strjoin (" · ", name, size, NULL);
}

/* The list's first item stands for none. A card that is only a size is added to it. */
static void
select_card (HrDeviceChooser *self, const char *name)
{
  GtkStringList *names = GTK_STRING_LIST (gtk_drop_down_get_model (GTK_DROP_DOWN (self->cards)));
  g_autofree char *label = name != NULL ? dup_card_label (name) : NULL;
  guint index = name != NULL;

  while (name != NULL && g_strcmp0 (gtk_string_list_get_string (names, index), label) != 0)
    if (gtk_string_list_get_string (names, index) == NULL)
      gtk_string_list_append (names, label);
    else
      index++;
  gtk_drop_down_set_selected (GTK_DROP_DOWN (self->cards), index);
}

/* Its memory becomes the budget, in the same edit. */
static void
on_card_chosen (HrDeviceChooser *self)
{
  g_auto (GStrv) label = g_strsplit (
      gtk_string_object_get_string (gtk_drop_down_get_selected_item (GTK_DROP_DOWN (self->cards))),
      " · ", 2);
  HrDeviceInfo card;
  HrPlan *plan;

  if (self->pane.updating)
    return;
  plan = hr_pane_dup_plan (&self->pane);
  g_clear_pointer (&plan->device, g_free);
  if (gtk_drop_down_get_selected (GTK_DROP_DOWN (self->cards)) > 0 &&
      hr_card_find (label[0], &card, NULL))
    plan->device = g_strdup (card.name);
  hr_document_end_merging (self->pane.document);
  hr_document_edit (self->pane.document, plan, "card");
  if (plan->device != NULL)
    hr_document_set_budget (self->pane.document, (HrBudgetSetting){ card.memory_bytes, TRUE },
                            "card");
}

static void
add_cards (HrDeviceChooser *self)
{
  g_autoptr (GArray) cards = hr_card_list (NULL);
  GtkStringList *names = gtk_string_list_new ((const char *[]){ _ ("None"), NULL });

  for (guint i = 0; cards != NULL && i < cards->len; i++)
    gtk_string_list_take (names, dup_card_label (g_array_index (cards, HrCard, i).device.name +
                                                 strlen (HR_CARD_PREFIX)));
  hr_append (self, hr_line_label_new (_ ("A Card That Is Not Here"), "heading"));
  self->cards = hr_append (self, gtk_drop_down_new (G_LIST_MODEL (names), NULL));
  hr_describe (self->cards, _ ("Predict for a GPU that this machine lacks"));
  g_signal_connect_swapped (self->cards, "notify::selected", G_CALLBACK (on_card_chosen), self);
}

static void
update (HrPane *pane)
{
  HrDeviceChooser *self = HR_DEVICE_CHOOSER (pane);
  const char *chosen = hr_program_get_target (hr_pane_get_snapshot (pane)->baseline)->name;
  const HrPlan *plan = hr_document_get_plan (pane->document);

  for (HrRuntime runtime = 0; runtime < HR_N_RUNTIMES; runtime++)
    g_object_set (self->runtimes[runtime], "active", runtime == plan->runtime, "sensitive",
                  hr_plan_can_aim_at (plan, runtime), NULL);
  if (self->cards != NULL)
    select_card (self,
                 hr_device_is_card (plan->device) ? plan->device + strlen (HR_CARD_PREFIX) : NULL);
  for (guint i = 0; i < self->radios->len && (hr_document_is_current (pane->document) ||
                                              hr_document_get_problem (pane->document) != NULL);
       i++)
    gtk_check_button_set_active (self->radios->pdata[i],
                                 g_str_equal (get_device (self, i)->name, chosen));
}

static void
on_chosen (HrDeviceChooser *self, GtkCheckButton *radio)
{
  guint index = hr_get_index (radio);
  HrPlan *plan;

  if (self->pane.updating || !gtk_check_button_get_active (radio))
    return;
  plan = hr_pane_dup_plan (&self->pane);
  g_free (plan->device);
  plan->device = index > 0 ? g_strdup (get_device (self, index)->name) : NULL;
  hr_document_edit (self->pane.document, plan, NULL);
}

static void
on_runtime_chosen (HrDeviceChooser *self, GtkToggleButton *toggle)
{
  if (!self->pane.updating && gtk_toggle_button_get_active (toggle))
    hr_document_edit (
        self->pane.document,
        hr_plan_dup_for (hr_document_get_plan (self->pane.document), hr_get_index (toggle)), NULL);
}

static void
add_runtimes (HrDeviceChooser *self)
{
  GtkWidget *box;

  hr_append (self, hr_line_label_new (_ ("Runtime"), "heading"));
  box = hr_append (self, g_object_new (GTK_TYPE_BOX, "margin-bottom", 6, NULL));
  hr_add_classes (box, "linked");
  for (HrRuntime runtime = 0; runtime < HR_N_RUNTIMES; runtime++)
    {
      self->runtimes[runtime] =
          hr_append (box, g_object_new (GTK_TYPE_TOGGLE_BUTTON, "label",
                                        hr_runtime_get_title (runtime), "hexpand", TRUE, "group",
                                        runtime > 0 ? self->runtimes[0] : NULL, NULL));
      hr_set_index (self->runtimes[runtime], runtime);
      g_signal_connect_swapped (self->runtimes[runtime], "toggled", G_CALLBACK (on_runtime_chosen),
                                self);
    }
}

static void
on_take_budget (HrDeviceChooser *self, GtkWidget *button)
{
  guint index = hr_get_index (button);

  gtk_check_button_set_active (self->radios->pdata[index], TRUE);
  hr_document_set_budget (self->pane.document,
                          (HrBudgetSetting){ get_device (self, index)->memory_bytes, TRUE }, NULL);
  gtk_popover_popdown (GTK_POPOVER (gtk_widget_get_ancestor (button, GTK_TYPE_POPOVER)));
}

static void
add_row (HrDeviceChooser *self, guint index)
{
  const HrDeviceInfo *device = get_device (self, index);
  const char *kind = device->kind == HR_DEVICE_GPU   ? _ ("GPU")
                     : device->kind == HR_DEVICE_CPU ? _ ("CPU")
                                                     : _ ("Accelerator");
  g_autofree char *memory = hr_format_bytes (device->memory_bytes);
  g_autofree char *details =
      index == 0 ? g_strdup_printf ("%s · %s", kind, memory)
                 : g_strdup_printf (_ ("%s through %s · %s"), kind, device->driver, memory);
  GtkWidget *row = hr_row_new (device->description, details),
            *button = hr_text_button_new (_ ("Use as Budget"), NULL, "small");
  GtkWidget *radio =
      g_object_new (GTK_TYPE_CHECK_BUTTON, "group", index > 0 ? self->radios->pdata[0] : NULL,
                    "valign", GTK_ALIGN_CENTER, NULL);

  hr_set_index (radio, index);
  hr_set_index (button, index);
  hr_set_name (radio, device->name);
  gtk_widget_set_tooltip_text (row, device->description);
  adw_action_row_add_prefix (ADW_ACTION_ROW (row), radio);
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), button);
  adw_action_row_set_activatable_widget (ADW_ACTION_ROW (row), radio);
  g_signal_connect_swapped (radio, "toggled", G_CALLBACK (on_chosen), self);
  g_signal_connect_swapped (button, "clicked", G_CALLBACK (on_take_budget), self);
  gtk_list_box_append (GTK_LIST_BOX (self->list), row);
  g_ptr_array_add (self->radios, radio);
}

static gpointer
list_devices (gpointer input, const HrProgress *progress, GError **error)
{
  Listing *listing = g_new0 (Listing, 1);

  listing->devices = hr_device_list (&listing->notes);
  return listing;
}

static void
show_devices (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrDeviceChooser *self = owner;
  g_autofree char *notes = NULL;
  gboolean has_gpu = FALSE;

  self->listing = result;
  for (guint i = 0; i < self->listing->devices->len; i++)
    {
      add_row (self, i);
      has_gpu |= get_device (self, i)->kind == HR_DEVICE_GPU;
    }
  if (!has_gpu && self->listing->notes != NULL && self->listing->notes[0] != NULL)
    notes = g_strjoinv (" ", self->listing->notes);
  hr_text_label_set (self->notes, notes);
  hr_pane_update (&self->pane);
}

static void
on_map (HrDeviceChooser *self)
{
  static const HrWorkFuncs work = { list_devices, show_devices, NULL, listing_free };

  if (self->cards == NULL)
    {
      add_cards (self);
      hr_pane_update (&self->pane);
    }
  if (self->listing == NULL && !hr_worker_is_busy (self->worker))
    hr_worker_submit (self->worker, &work, NULL);
}

static void
build (HrPane *pane)
{
  HrDeviceChooser *self = HR_DEVICE_CHOOSER (pane);

  self->worker = hr_worker_new (self);
  self->radios = g_ptr_array_new ();
  add_runtimes (self);
  hr_append (self, hr_line_label_new (_ ("Device"), "heading"));
  self->list = hr_append (self, hr_boxed_list_new ());
  self->notes =
      hr_append (self, hr_text_label_new (_ ("Looking for devices…"), "caption dim-label"));
  gtk_label_set_max_width_chars (GTK_LABEL (self->notes), 44);
  hr_set_name (self->list, _ ("Devices"));
  hr_add_classes (GTK_WIDGET (self), "popover-page");
  g_signal_connect (self, "map", G_CALLBACK (on_map), NULL);
}

static void
hr_device_chooser_dispose (GObject *object)
{
  HrDeviceChooser *self = HR_DEVICE_CHOOSER (object);

  g_clear_pointer (&self->worker, hr_worker_free);
  g_clear_pointer (&self->listing, listing_free);
  g_clear_pointer (&self->radios, g_ptr_array_unref);
  G_OBJECT_CLASS (hr_device_chooser_parent_class)->dispose (object);
}

static void
hr_device_chooser_class_init (HrDeviceChooserClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_device_chooser_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_device_chooser_init (HrDeviceChooser *self)
{
}
