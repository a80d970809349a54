#include "ui/step/hr-step-page.h"

#include "ui/step/hr-cursor-card.h"
#include "ui/step/hr-mark-lists.h"
#include "ui/step/hr-passes-dialog.h"
#include "ui/step/hr-step-status.h"
#include "ui/step/hr-tensor-card.h"

static const guint paces[] = { 1, 5, 30 };

struct _HrStepPage
{
  HrStepPane base;
  GActionMap *actions;
  HrChartArea *chart;
  GtkWidget *play, *exact, *pace, *more, *tools, *expander, *cards;
};

G_DEFINE_FINAL_TYPE (HrStepPage, hr_step_page, HR_TYPE_STEP_PANE)

/* Where the selected step is, or else the first step of the last selected op; or HR_NONE. */
static guint
find_selected_step (HrStepPage *self)
{
  HrPane *pane = &self->base.pane;
  const HrProgram *program = hr_snapshot_get_program (hr_pane_get_snapshot (pane));
  guint count, step = hr_selection_get_step (pane->selection);
  const guint *nodes = hr_selection_get_nodes (pane->selection, &count);

  while (step == HR_NONE && count-- > 0)
    if (nodes[count] < hr_graph_get_n_nodes (hr_program_get_graph (program)))
      step = hr_program_find_step (program, nodes[count]);
  return step;
}

static void
come_forward (HrStepPage *self)
{
  GtkWidget *parent = gtk_widget_get_parent (GTK_WIDGET (self));

  if (GTK_IS_STACK (parent))
    gtk_stack_set_visible_child (GTK_STACK (parent), GTK_WIDGET (self));
}

static const struct
{
  const char *name;
  HrMove move;
} moves[] = {
  { "step", HR_MOVE_STEP },        { "step-over", HR_MOVE_OVER }, { "step-out", HR_MOVE_OUT },
  { "step-chunk", HR_MOVE_CHUNK }, { "run-to-here", HR_MOVE_TO }, { "run-to-peak", HR_MOVE_PEAK },
  { "run-to-end", HR_MOVE_END },   { "restart", HR_MOVE_START },
};

static void
on_move (HrStepPage *self, GVariant *unused, GSimpleAction *action)
{
  come_forward (self);
  if (hr_stepper_is_playing (self->base.stepper))
    hr_stepper_pause (self->base.stepper);
  hr_stepper_move (self->base.stepper, moves[hr_get_index (action)].move,
                   find_selected_step (self));
}

static void
on_play (HrStepPage *self)
{
  HrStepper *stepper = self->base.stepper;

  come_forward (self);
  if (hr_stepper_is_playing (stepper) || hr_stepper_is_running (stepper))
    hr_stepper_pause (stepper);
  else
    hr_stepper_play (stepper);
}

static void
on_stop (HrStepPage *self)
{
  hr_stepper_stop (self->base.stepper);
}

static void
on_compare (HrStepPage *self, GVariant *unused, GSimpleAction *action)
{
  hr_stepper_compare (self->base.stepper, hr_get_index (action),
                      gtk_check_button_get_active (GTK_CHECK_BUTTON (self->exact)));
}

static void
on_passes (HrStepPage *self)
{
  hr_passes_dialog_show (GTK_WIDGET (self), self->base.stepper);
}

static void
add_action (HrStepPage *self, const char *name, GCallback activate, guint index)
{
  g_autoptr (GSimpleAction) action = g_simple_action_new (name, NULL);

  hr_set_index (action, index);
  g_signal_connect_object (action, "activate", activate, self, G_CONNECT_SWAPPED);
  g_action_map_add_action (self->actions, G_ACTION (action));
}

static void
enable (HrStepPage *self, const char *name, gboolean enabled)
{
  g_simple_action_set_enabled (G_SIMPLE_ACTION (g_action_map_lookup_action (self->actions, name)),
                               enabled);
}

static void
update_actions (HrStepPage *self)
{
  HrStepper *stepper = self->base.stepper;
  const HrSnapshot *snapshot = hr_pane_get_snapshot (&self->base.pane);
  const HrOutcome *outcome = hr_stepper_get_outcome (stepper);
  gboolean runs = hr_stepper_get_obstacle (stepper) == NULL,
           finished = outcome != NULL && outcome->findings.cursor.finished;
  guint n_steps, n_loops;

  hr_program_get_steps (hr_snapshot_get_program (snapshot), &n_steps);
  hr_program_get_loops (hr_snapshot_get_program (snapshot), &n_loops);
  enable (self, "step", runs && !finished);
  enable (self, "step-over", runs && !finished);
  enable (self, "step-out", runs && !finished);
  enable (self, "step-chunk", runs && !finished && n_loops > 0);
  enable (self, "run-to-end", runs && !finished);
  enable (self, "run-to-here", runs && find_selected_step (self) != HR_NONE);
  enable (self, "run-to-peak", runs && n_steps > 0);
  enable (self, "restart", runs && outcome != NULL);
  enable (self, "play", runs);
  enable (self, "stop", hr_stepper_get_counts (stepper) != NULL);
  enable (self, "compare-unplanned", runs && snapshot->planned != NULL);
  enable (self, "compare-devices", runs);
}

static void
update_chart (HrStepPage *self)
{
  const HrOutcome *outcome = hr_stepper_get_outcome (self->base.stepper);
  g_autofree guint64 *pin_costs = hr_stepper_dup_pin_costs (self->base.stepper);
  HrTrack track = { hr_snapshot_get_program (hr_pane_get_snapshot (&self->base.pane)),
                    .pin_costs = pin_costs, .cursor.step = HR_NONE };

  if (outcome != NULL)
    {
      track.cursor = outcome->findings.cursor;
      track.n_counted = outcome->curve->len;
      track.counted = (const guint64 *) outcome->curve->data;
    }
  hr_chart_area_set_track (self->chart, &track);
}

static void
update (HrPane *pane)
{
  HrStepPage *self = HR_STEP_PAGE (pane);
  gboolean goes =
      hr_stepper_is_playing (self->base.stepper) || hr_stepper_is_running (self->base.stepper);

  gtk_button_set_icon_name (GTK_BUTTON (self->play), goes ? "media-playback-pause-symbolic"
                                                          : "media-playback-start-symbolic");
  hr_describe (self->play, goes ? _ ("Pause") : _ ("Play"));
  if (self->actions == NULL)
    return;
  update_actions (self);
  update_chart (self);
}

static void
selection_changed (HrPane *pane, guint parts)
{
  if (parts & (HR_SELECTION_NODES | HR_SELECTION_STEP))
    update_actions (HR_STEP_PAGE (pane));
}

static void
on_pace (HrStepPage *self, GParamSpec *property, GtkDropDown *choice)
{
  hr_stepper_set_pace (self->base.stepper,
                       paces[MIN (gtk_drop_down_get_selected (choice), G_N_ELEMENTS (paces) - 1)]);
}

static void
on_mapped (HrStepPage *self)
{
  hr_stepper_set_watched (self->base.stepper, gtk_widget_get_mapped (GTK_WIDGET (self)));
}

static void
build (HrPane *pane)
{
  HrStepPage *self = HR_STEP_PAGE (pane);
  g_autoptr (GtkStringList) names =
      gtk_string_list_new ((const char *const[]){ _ ("Slow"), _ ("Steady"), _ ("Fast"), NULL });

  g_object_set (self->pace, "model", names, "selected", 1, NULL);
  g_signal_connect_swapped (self->pace, "notify::selected", G_CALLBACK (on_pace), self);
  g_object_bind_property (self->expander, "expanded", self->more, "visible", G_BINDING_SYNC_CREATE);
  g_object_bind_property (self->expander, "expanded", self->tools, "visible",
                          G_BINDING_SYNC_CREATE);
  hr_append (self->cards, hr_step_pane_new (HR_TYPE_CURSOR_CARD, self->base.stepper));
  hr_append (self->cards, hr_step_pane_new (HR_TYPE_TENSOR_CARD, self->base.stepper));
  hr_append (self->cards, hr_step_pane_new (HR_TYPE_MARK_LISTS, self->base.stepper));
  hr_append (self, hr_step_pane_new (HR_TYPE_STEP_STATUS, self->base.stepper));
  g_signal_connect_after (self, "map", G_CALLBACK (on_mapped), NULL);
  g_signal_connect_after (self, "unmap", G_CALLBACK (on_mapped), NULL);
}

GtkWidget *
hr_step_page_new (HrDocument *document, GActionMap *actions, HrChartArea *chart)
{
  g_autoptr (HrStepper) stepper = hr_stepper_new (document);
  HrStepPage *self = HR_STEP_PAGE (hr_step_pane_new (HR_TYPE_STEP_PAGE, stepper));

  self->actions = g_object_ref (actions);
  self->chart = g_object_ref (chart);
  for (guint i = 0; i < G_N_ELEMENTS (moves); i++)
    add_action (self, moves[i].name, G_CALLBACK (on_move), i);
  add_action (self, "play", G_CALLBACK (on_play), 0);
  add_action (self, "stop", G_CALLBACK (on_stop), 0);
  add_action (self, "compare-unplanned", G_CALLBACK (on_compare), HR_RIVAL_NO_PLAN);
  add_action (self, "compare-devices", G_CALLBACK (on_compare), HR_RIVAL_OTHER_DEVICE);
  add_action (self, "passes", G_CALLBACK (on_passes), 0);
  hr_pane_update (&self->base.pane);
  return GTK_WIDGET (self);
}

/* Whatever still holds the page, its child process goes with the window. */
static void
hr_step_page_unroot (GtkWidget *widget)
{
  HrStepPage *self = HR_STEP_PAGE (widget);

  GTK_WIDGET_CLASS (hr_step_page_parent_class)->unroot (widget);
  hr_stepper_stop (self->base.stepper);
}

static void
hr_step_page_finalize (GObject *object)
{
  g_object_unref (HR_STEP_PAGE (object)->actions);
  g_object_unref (HR_STEP_PAGE (object)->chart);
  G_OBJECT_CLASS (hr_step_page_parent_class)->finalize (object);
}

static void
hr_step_page_class_init (HrStepPageClass *klass)
{
  static const HrChildName children[] = {
    HR_CHILD_NAME (HrStepPage, play),  HR_CHILD_NAME (HrStepPage, exact),
    HR_CHILD_NAME (HrStepPage, pace),  HR_CHILD_NAME (HrStepPage, more),
    HR_CHILD_NAME (HrStepPage, tools), HR_CHILD_NAME (HrStepPage, expander),
    HR_CHILD_NAME (HrStepPage, cards), { NULL }
  };

  G_OBJECT_CLASS (klass)->finalize = hr_step_page_finalize;
  GTK_WIDGET_CLASS (klass)->unroot = hr_step_page_unroot;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
  hr_class_set_template (klass, "step/hr-step-page.ui", children);
}

static void
hr_step_page_init (HrStepPage *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
