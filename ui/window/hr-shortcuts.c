#include "ui/window/hr-shortcuts.h"

#include <adwaita.h>

/* One with no keys begins a group. One with no action is a widget's own, and is only listed. */
static const struct
{
  const char *title, *keys, *action;
} shortcuts[] = {
  { N_ ("Files") },
  { N_ ("Open a model or a plan"), "<Control>o", "win.open" },
  { N_ ("Save the plan"), "<Control>s", "win.save" },
  { N_ ("Save the plan as"), "<Control><Shift>s", "win.save-as" },
  { N_ ("Reload from disk"), "F5", "win.reload" },
  { N_ ("Export a chunked ONNX model"), "<Control>e", "doc.export::onnx" },
  { N_ ("Copy a picture of the curve"), "<Control><Shift>c", "doc.copy-curve" },
  { N_ ("Manual and glossary"), "F1", "win.help" },
  { N_ ("Keyboard shortcuts"), "<Control>question", "win.shortcuts" },
  { N_ ("Quit"), "<Control>q <Control>w", "window.close" },
  { N_ ("Planning") },
  { N_ ("Change the sizes"), "<Control>d", "doc.edit-sizes" },
  { N_ ("Set the budget"), "<Control>b", "doc.edit-budget" },
  { N_ ("Find a plan"), "<Control>p", "doc.find-plan" },
  { N_ ("Accept the proposed plan"), "<Control>y", "doc.accept" },
  { N_ ("Confirm by running"), "<Control>Return", "doc.confirm" },
  { N_ ("Cancel, or select nothing"), "Escape", "doc.escape" },
  { N_ ("Make a region of the selection"), "<Control>r", "doc.new-region" },
  { N_ ("Remove the selected region"), "Delete", "doc.remove-region" },
  { N_ ("Undo"), "<Control>z", "doc.undo" },
  { N_ ("Redo"), "<Control><Shift>z", "doc.redo" },
  { N_ ("Looking Around") },
  { N_ ("Jump to the peak"), "p", "doc.show-peak" },
  { N_ ("Search ops and tensors"), "<Control>f", "doc.search" },
  { N_ ("Go to the graph"), "<Control>l", "doc.focus-graph" },
  { N_ ("Go to the curve"), "<Control>m", "doc.focus-curve" },
  { N_ ("Show the overview"), "<Control>1", "doc.view::overview" },
  { N_ ("Show the ops"), "<Control>2", "doc.view::graph" },
  { N_ ("Show the chunks"), "<Control>3", "doc.view::chunks" },
  { N_ ("Show the table"), "<Control>t <Control>4", "doc.view::table" },
  { N_ ("Show the plan"), "<Alt>1", "doc.page::plan" },
  { N_ ("Show details"), "<Alt>2", "doc.page::details" },
  { N_ ("Show what is alive"), "<Alt>3", "doc.page::alive" },
  { N_ ("Show the mesh of devices"), "<Alt>5", "doc.page::mesh" },
  { N_ ("Show or hide the sidebar"), "F9", "doc.sidebar" },
  { N_ ("Presentation mode"), "F11", "win.present" },
  { N_ ("Lessons") },
  { N_ ("Examples and lessons"), "<Control><Shift>o", "win.gallery" },
  { N_ ("Go to the lesson"), "<Control>j", "doc.focus-lesson" },
  { N_ ("Next step of the lesson"), "<Alt>Page_Down", "doc.lesson-next" },
  { N_ ("Previous step of the lesson"), "<Alt>Page_Up", "doc.lesson-back" },
  { N_ ("Stepping") },
  { N_ ("Show the values of tensors"), "<Alt>4", "doc.page::step" },
  { N_ ("Run one step"), "F7", "doc.step" },
  { N_ ("Step over a module or a loop"), "F8", "doc.step-over" },
  { N_ ("Finish the module or the loop"), "<Shift>F8", "doc.step-out" },
  { N_ ("Finish the chunk"), "<Shift>F7", "doc.step-chunk" },
  { N_ ("Run to the selected op"), "F4", "doc.run-to-here" },
  { N_ ("Run to the peak"), "<Shift>F4", "doc.run-to-peak" },
  { N_ ("Play or pause"), "<Control>space", "doc.play" },
  { N_ ("In the Graph") },
  { N_ ("Step along an edge"), "Left Right Up Down" },
  { N_ ("Extend the selection"), "<Shift>Left <Shift>Right" },
  { N_ ("Pan"), "<Control>Left <Control>Right" },
  { N_ ("Open or close a module"), "Return" },
  { N_ ("Close the module around"), "BackSpace" },
  { N_ ("Open or close all"), "asterisk Home" },
  { N_ ("Zoom in, out or to full size"), "plus minus 0" },
  { N_ ("Fit the graph"), "f" },
  { N_ ("Copy the name"), "<Control>c" },
  { N_ ("In the Curve") },
  { N_ ("Previous or next step"), "Left Right" },
  { N_ ("Select a range"), "<Shift>Left <Shift>Right" },
  { N_ ("Make a region of the range"), "Return" },
  { N_ ("Zoom in or out"), "plus minus" },
  { N_ ("Show the whole curve"), "0" },
};

void
hr_shortcuts_install (GtkApplicationWindow *window)
{
  GtkEventController *plain_keys = gtk_shortcut_controller_new ();

  for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++)
    {
      g_auto (GStrv) keys =
          shortcuts[i].action != NULL ? g_strsplit (shortcuts[i].keys, " ", -1) : NULL;

      if (keys == NULL)
        continue;
      /* A key that an entry could want reaches the window only if nothing took it. */
      if (keys[0][0] == '<' || keys[0][0] == 'F')
        gtk_application_set_accels_for_action (gtk_window_get_application (GTK_WINDOW (window)),
                                               shortcuts[i].action, (const char *const *) keys);
      else
        gtk_shortcut_controller_add_shortcut (
            GTK_SHORTCUT_CONTROLLER (plain_keys),
            gtk_shortcut_new (gtk_shortcut_trigger_parse_string (keys[0]),
                              gtk_named_action_new (shortcuts[i].action)));
    }
  gtk_widget_add_controller (GTK_WIDGET (window), plain_keys);
}

void
hr_shortcuts_extend_to (GtkPopover *popover)
{
  GtkEventController *controller = gtk_shortcut_controller_new ();

  for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++)
    {
      g_auto (GStrv) keys =
          g_strsplit (shortcuts[i].action != NULL ? shortcuts[i].keys : "", " ", 2);
      g_autofree char *action = NULL;
      g_autoptr (GVariant) target = NULL;
      GtkShortcut *shortcut;

      if (keys[0] == NULL || (keys[0][0] != '<' && keys[0][0] != 'F'))
        continue;
      g_action_parse_detailed_name (shortcuts[i].action, &action, &target, NULL);
      shortcut = gtk_shortcut_new (gtk_shortcut_trigger_parse_string (keys[0]),
                                   gtk_named_action_new (action));
      gtk_shortcut_set_arguments (shortcut, target);
      gtk_shortcut_controller_add_shortcut (GTK_SHORTCUT_CONTROLLER (controller), shortcut);
    }
  gtk_event_controller_set_propagation_phase (controller, GTK_PHASE_CAPTURE);
  gtk_widget_add_controller (GTK_WIDGET (popover), controller);
}

void
hr_shortcuts_show (GtkWindow *parent)
{
  /* GtkShortcutsWindow shuffles its groups in GTK 4.8, and does not scroll on a small screen. */
  GtkWidget *window = adw_preferences_window_new (), *page = adw_preferences_page_new ();
  AdwPreferencesGroup *group = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++)
    {
      GtkWidget *row, *keys;

      if (shortcuts[i].keys == NULL)
        {
          group = ADW_PREFERENCES_GROUP (adw_preferences_group_new ());
          adw_preferences_group_set_title (group, _ (shortcuts[i].title));
          adw_preferences_page_add (ADW_PREFERENCES_PAGE (page), group);
          continue;
        }
      row = g_object_new (ADW_TYPE_ACTION_ROW, "use-markup", FALSE, "title", _ (shortcuts[i].title),
                          NULL);
      keys = gtk_shortcut_label_new (shortcuts[i].keys);
      gtk_widget_set_valign (keys, GTK_ALIGN_CENTER);
      adw_action_row_add_suffix (ADW_ACTION_ROW (row), keys);
      adw_preferences_group_add (group, row);
    }
  adw_preferences_window_add (ADW_PREFERENCES_WINDOW (window), ADW_PREFERENCES_PAGE (page));
  gtk_window_set_title (GTK_WINDOW (window), _ ("Keyboard shortcuts"));
  gtk_window_set_default_size (GTK_WINDOW (window), 640, 620);
  gtk_window_set_transient_for (GTK_WINDOW (window), parent);
  gtk_window_present (GTK_WINDOW (window));
}
