/* A seeded random walk over every control. $HEADROOM_WALK is its number of actions, and
 * $HEADROOM_WALK_SEED its seed. */
#include "tests/ui/window/hr-window-tests.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/widgets/hr-job-bar.h"

#include <adwaita.h>

#define SHORT_WALK 100
/* One action may make a few edits, and two may come in a burst. */
#define PATIENCE_US (3 * G_TIME_SPAN_SECOND)
#define MAX_UNDOS 6

typedef struct
{
  GRand *random;
  GHashTable *used; /* the names of the controls that were worked */
  guint n_edits;
  gboolean moves_in_history;
} Walk;

typedef struct
{
  HrPlan *plan;
  HrProgramOptions options;
  HrBudgetSetting budget;
} Moment;

static Moment
take_moment (HrDocument *document)
{
  return (Moment){ hr_plan_dup (hr_document_get_plan (document)),
                   *hr_document_get_options (document), hr_document_get_budget (document) };
}

static gboolean
is_now (HrDocument *document, const Moment *moment)
{
  HrBudgetSetting budget = hr_document_get_budget (document);

  return hr_plan_same_regions (hr_document_get_plan (document), moment->plan) &&
         hr_program_options_equal (hr_document_get_options (document), &moment->options) &&
         budget.bytes == moment->budget.bytes &&
         budget.counts_weights == moment->budget.counts_weights;
}

static const char *
get_action (GtkWidget *widget)
{
  const char *action =
      GTK_IS_ACTIONABLE (widget) ? gtk_actionable_get_action_name (GTK_ACTIONABLE (widget)) : NULL;

  return action != NULL ? action : "";
}

static gboolean
is_canvas (GtkWidget *widget)
{
  return gtk_widget_get_focusable (widget) &&
         (gtk_accessible_get_accessible_role (GTK_ACCESSIBLE (widget)) == GTK_ACCESSIBLE_ROLE_IMG ||
          g_strv_contains ((const char *const[]){ "HrGraphCanvas", "HrRowList", NULL },
                           G_OBJECT_TYPE_NAME (widget)));
}

/* What would close the document is left out, with the menu that leads there. */
static gboolean
collect (GtkWidget *widget, gconstpointer controls)
{
  GtkWidget *split = gtk_widget_get_ancestor (widget, ADW_TYPE_SPLIT_BUTTON);

  if (gtk_widget_is_sensitive (widget) && gtk_widget_get_width (widget) > 0 &&
      gtk_widget_get_ancestor (widget, GTK_TYPE_WINDOW_CONTROLS) == NULL &&
      (split == NULL || !g_str_equal (get_action (split), "win.open")) &&
      (GTK_IS_BUTTON (widget) || GTK_IS_CHECK_BUTTON (widget) || GTK_IS_SWITCH (widget) ||
       GTK_IS_SCALE (widget) || GTK_IS_ENTRY (widget) || GTK_IS_SPIN_BUTTON (widget) ||
       GTK_IS_SEARCH_ENTRY (widget) || GTK_IS_DROP_DOWN (widget) || GTK_IS_EXPANDER (widget) ||
       is_canvas (widget) || g_str_equal (G_OBJECT_TYPE_NAME (widget), "GtkModelButton") ||
       (GTK_IS_LIST_BOX_ROW (widget) &&
        gtk_list_box_row_get_activatable (GTK_LIST_BOX_ROW (widget)))) &&
      !GTK_IS_DROP_DOWN (gtk_widget_get_parent (widget)))
    g_ptr_array_add ((GPtrArray *) controls, widget);
  return FALSE;
}

#define PICK(self, list) (list)[g_rand_int_range ((self)->random, 0, G_N_ELEMENTS (list))]

static void
work_canvas (Walk *self, GtkWidget *widget)
{
  static const char *const keys[] = { "Left",  "Right", "shift+Right", "Return", "plus",
                                      "minus", "Up",    "Escape",      "ctrl+r", "Delete",
                                      "p",     "F7",    "F8",          "ctrl+f" };
  double x = g_rand_double_range (self->random, 0.1, 0.9) * gtk_widget_get_width (widget),
         y = g_rand_double_range (self->random, 0.05, 0.95) * gtk_widget_get_height (widget);
  int how = g_rand_int_range (self->random, 0, 3);

  /* A widget that is scrolled out of sight would let the pointer hit something else. */
  if (how == 0 || gtk_widget_get_ancestor (widget, GTK_TYPE_VIEWPORT) != NULL)
    {
      gtk_widget_grab_focus (widget);
      hr_driver_send_keys (PICK (self, keys));
    }
  else if (how == 1)
    hr_driver_click_at (widget, x, y);
  else
    hr_driver_drag (widget, x, y, x * 0.7, y);
}

static void
work (Walk *self, GtkWidget *widget)
{
  static const char *const texts[] = { "",      "2",    "4", "2x2",  "30%", "300 KiB",
                                       "1 GiB", "Soft", "0", "<b>&", "-1",  "*.weight" };
  static const double sizes[] = { 1, 2, 7, 16, 33, 64 };

  if (is_canvas (widget))
    work_canvas (self, widget);
  else if (GTK_IS_SPIN_BUTTON (widget) && g_rand_boolean (self->random))
    gtk_spin_button_spin (
        GTK_SPIN_BUTTON (widget),
        g_rand_boolean (self->random) ? GTK_SPIN_STEP_FORWARD : GTK_SPIN_STEP_BACKWARD, 0);
  else if (GTK_IS_SPIN_BUTTON (widget))
    gtk_spin_button_set_value (GTK_SPIN_BUTTON (widget), PICK (self, sizes));
  else if (GTK_IS_EDITABLE (widget))
    {
      gtk_editable_set_text (GTK_EDITABLE (widget), PICK (self, texts));
      g_signal_emit_by_name (widget, "activate");
    }
  else if (GTK_IS_RANGE (widget))
    gtk_range_set_value (
        GTK_RANGE (widget),
        floor (g_rand_double (self->random) *
               (1 + gtk_adjustment_get_upper (gtk_range_get_adjustment (GTK_RANGE (widget))))));
  else if (GTK_IS_DROP_DOWN (widget))
    gtk_drop_down_set_selected (
        GTK_DROP_DOWN (widget),
        g_rand_int_range (
            self->random, 0,
            (int) MAX (g_list_model_get_n_items (gtk_drop_down_get_model (GTK_DROP_DOWN (widget))),
                       1)));
  else if (GTK_IS_BUTTON (widget))
    g_signal_emit_by_name (widget, "clicked");
  else if (GTK_IS_SWITCH (widget))
    gtk_switch_set_active (GTK_SWITCH (widget), !gtk_switch_get_active (GTK_SWITCH (widget)));
  else
    gtk_widget_activate (widget);
}

static const char *
find_text (GtkWidget *widget)
{
  const char *text = GTK_IS_LABEL (widget) ? gtk_label_get_text (GTK_LABEL (widget)) : NULL;

  for (GtkWidget *child = gtk_widget_get_first_child (widget); text == NULL && child != NULL;
       child = gtk_widget_get_next_sibling (child))
    text = find_text (child);
  return text;
}

/* An open menu has the pointer to itself. Of two controls, one that is new to the walk is taken. */
static void
act (Walk *self)
{
  g_autoptr (GPtrArray) controls = g_ptr_array_new ();
  GtkWindow *dialog = hr_driver_get_dialog ();
  GtkWidget *popover = hr_driver_find_type (GTK_TYPE_POPOVER), *widget = NULL;
  g_autofree char *name = NULL;

  hr_driver_visit (collect, controls);
  for (guint i = controls->len; popover != NULL && i-- > 0;)
    if (!gtk_widget_is_ancestor (controls->pdata[i], popover))
      g_ptr_array_remove_index (controls, i);
  if (dialog != NULL && (GTK_IS_FILE_CHOOSER (dialog) || ADW_IS_ABOUT_WINDOW (dialog) ||
                         g_rand_int_range (self->random, 0, 5) == 0))
    {
      hr_driver_settle ();
      gtk_window_close (dialog);
      return;
    }
  if (popover != NULL && (controls->len == 0 || g_rand_int_range (self->random, 0, 4) == 0))
    {
      gtk_popover_popdown (GTK_POPOVER (popover));
      return;
    }
  for (int tries = 0;
       tries < 2 && controls->len > 0 && (name == NULL || g_hash_table_contains (self->used, name));
       tries++)
    {
      g_free (name);
      widget = controls->pdata[g_rand_int_range (self->random, 0, (int) controls->len)];
      name = g_strjoin (" ", gtk_widget_get_name (widget), find_text (widget), NULL);
    }
  if (widget == NULL)
    return;
  g_test_message ("%s", name);
  self->moves_in_history |= strstr (name, "Undo") != NULL || strstr (name, "Redo") != NULL;
  g_hash_table_add (self->used, g_steal_pointer (&name));
  g_object_ref (widget);
  work (self, widget);
  g_object_unref (widget);
}

/* Accepting a proposal makes one edit of the whole search, so that goes back to before the search.
 */
static void
check_undo (Walk *self, HrDocument *document, const Moment *before, gboolean was_accepted)
{
  Moment after = take_moment (document);
  guint count = 0;

  self->n_edits++;
  while (count == 0 ||
         !(is_now (document, before) || (was_accepted && !hr_document_has_preview (document))))
    {
      g_assert_true (hr_document_can_undo (document));
      g_assert_cmpuint (count++, <, MAX_UNDOS);
      hr_document_undo (document);
    }
  while (count-- > 0)
    hr_document_redo (document);
  g_assert_true (is_now (document, &after));
  hr_plan_free (after.plan);
  hr_driver_settle ();
}

/* The walk may come to sizes at which a run takes minutes. */
static void
cancel_long_job (void)
{
  gint64 end = g_get_monotonic_time () + PATIENCE_US;
  GtkWidget *bar;

  hr_wait_until (!hr_worker_any_running () || g_get_monotonic_time () > end);
  if ((bar = hr_driver_find_type (HR_TYPE_JOB_BAR)) != NULL &&
      hr_job_bar_is_busy (HR_JOB_BAR (bar)))
    hr_job_bar_cancel (HR_JOB_BAR (bar));
}

static guint
read_setting (const char *name, guint fallback)
{
  return g_getenv (name) != NULL ? (guint) g_ascii_strtoull (g_getenv (name), NULL, 10) : fallback;
}

static void
test_walk (void)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (read_setting ("HEADROOM_WALK_SEED", 1));
  g_autoptr (GHashTable) used = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  HrOpenRequest *request = hr_open_request_new (HR_EXAMPLE);
  guint count = read_setting ("HEADROOM_WALK", SHORT_WALK);
  Walk self = { random, used };

  /* For the children, which have their own tests. */
  g_setenv ("ASAN_OPTIONS", "detect_leaks=0:allocator_may_return_null=1:use_sigaltstack=0", TRUE);
  hr_plan_set_dim (request->start, "tokens", 128);
  hr_open_with_every_control (request);
  for (guint done = 0; done < count; done++)
    {
      g_autoptr (HrDocument) document = g_object_ref (hr_driver_get_document ());
      Moment before = take_moment (document);
      gboolean had_preview = hr_document_has_preview (document);

      hr_document_end_merging (document);
      self.moves_in_history = FALSE;
      act (&self);
      if (g_rand_int_range (random, 0, 3) == 0)
        {
          g_main_context_iteration (NULL, FALSE);
          act (&self);
          done++;
        }
      cancel_long_job ();
      hr_driver_settle ();
      if (document == hr_driver_get_document () && !self.moves_in_history &&
          !is_now (document, &before))
        check_undo (&self, document, &before, had_preview && !hr_document_has_preview (document));
      hr_plan_free (before.plan);
    }
  g_test_message ("%u actions on %u controls made %u edits", count, g_hash_table_size (used),
                  self.n_edits);
  g_assert_cmpuint (g_hash_table_size (used), >, 30);
  g_assert_cmpuint (self.n_edits, >, 3);
  hr_driver_close ();
}

void
hr_add_walk_tests (void)
{
  g_test_add_func ("/walk/every-control", test_walk);
}
