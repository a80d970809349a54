#include "ui/window/hr-shortcuts.h"

/* One with no keys begins a group. One with no action is a widget's own, and is only listed. */
static const struct
{
  const char *title, *keys, *action;
} shortcuts[] = {
  { N_("Files") },
    { N_("Open a model or a plan"), "<Control>o", "win.open" },
      { N_("Save the plan"), "<Control>s", "win.save" },
        { N_("Save the plan as"), "<Control><Shift>s", "win.save-as" },
          { N_("Reload from disk"), "F5", "win.reload" },
            { N_("Export a chunked ONNX model"), "<Control>e", "doc.export::onnx" },
              { N_("Copy a picture of the curve"), "<Control><Shift>c", "doc.copy-curve" },
                { N_("Keyboard shortcuts"), "<Control>question", "win.shortcuts" },
                  { N_("Quit"), "<Control>q <Control>w", "window.close" },
                    { N_("Planning") },
                      { N_("Change the sizes"), "<Control>d", "doc.edit-sizes" },
                        { N_("Set the budget"), "<Control>b", "doc.edit-budget" },
                          { N_("Find a plan"), "<Control>p", "doc.find-plan" },
                            { N_("Accept the proposed plan"), "<Control>y", "doc.accept" },
                              { N_("Confirm by running"), "<Control>Return", "doc.confirm" },
                                { N_("Cancel, or select nothing"), "Escape", "doc.escape" },
                                  { N_("Make a region of the selection"), "<Control>r",
                                        "doc.new-region" },
                                    { N_("Remove the selected region"), "Delete",
                                          "doc.remove-region" },
                                      { N_("Undo"), "<Control>z", "doc.undo" },
                                        { N_("Redo"), "<Control><Shift>z", "doc.redo" },
                                          { N_("Looking Around") },
                                            { N_("Jump to the peak"), "p", "doc.show-peak" },
                                              { N_("Search ops and tensors"), "<Control>f",
                                                    "doc.search" },
                                                { N_("Go to the graph"), "<Control>l",
                                                      "doc.focus-graph" },
                                                  { N_("Go to the curve"), "<Control>m",
                                                        "doc.focus-curve" },
                                                    { N_("Show the table"), "<Control>t",
                                                          "doc.table" },
                                                      { N_("Show the plan"), "<Alt>1",
                                                            "doc.page::plan" },
                                                        { N_("Show details"), "<Alt>2",
                                                              "doc.page::details" },
                                                          { N_("Show what is alive"), "<Alt>3",
                                                                "doc.page::alive" },
                                                            { N_("Show the mesh of devices"),
                                                                  "<Alt>5", "doc.page::mesh" },
                                                              { N_("Show or hide the sidebar"),
                                                                    "F9", "doc.sidebar" },
                                                                { N_("Stepping") },
                                                                  { N_("Show the values of tensors"),
                                                                        "<Alt>4",
                                                                        "doc.page::step" },
                                                                    { N_("Run one step"), "F7",
                                                                          "doc.step" },
                                                                      { N_("Step over a module or a loop"),
                                                                            "F8", "doc.step-over" },
                                                                        { N_("Finish the module or the loop"),
                                                                              "<Shift>F8",
                                                                              "doc.step-out" },
                                                                          { N_("Finish the chunk"),
                                                                                "<Shift>F7",
                                                                                "doc.step-chunk" },
                                                                            { N_("Run to the selected op"),
                                                                                  "F4",
                                                                                  "doc.run-to-"
                                                                                  "here" },
                                                                              { N_("Run to the peak"),
                                                                                    "<Shift>F4",
                                                                                    "doc.run-to-"
                                                                                    "peak" },
                                                                                { N_("Play or pause"),
                                                                                      "<Control>"
                                                                                      "space",
                                                                                      "doc.play" },
                                                                                  { N_("In the Graph") },
                                                                                    { N_("Step along an edge"),
                                                                                          "Left "
                                                                                          "Right "
                                                                                          "Up "
                                                                                          "Down" },
                                                                                      { N_("Extend the selection"),
                                                                                            "<Shift"
                                                                                            ">"
                                                                                            "Left "
                                                                                            "<Shift"
                                                                                            ">"
                                                                                            "Righ"
                                                                                            "t" },
                                                                                        { N_("Pan"),
                                                                                              "<Con"
                                                                                              "tr"
                                                                                              "ol>"
                                                                                              "Left"
                                                                                              " "
                                                                                              "<Con"
                                                                                              "tr"
                                                                                              "ol>"
                                                                                              "Righ"
                                                                                              "t" },
                                                                                          { N_("Open or close a module"),
                                                                                                "Re"
                                                                                                "tu"
                                                                                                "r"
                                                                                                "n" },
                                                                                            { N_("Close the module around"),
                                                                                                  "Ba"
                                                                                                  "ck"
                                                                                                  "Sp"
                                                                                                  "ac"
                                                                                                  "e" },
                                                                                              { N_("Open or close all"),
                                                                                                    "asterisk Home" },
                                                                                                { N_("Zoom in, out or to full size"),
                                                                                                      "plus minus 0" },
                                                                                                  { N_("Fit the graph"),
                                                                                                        "f" },
                                                                                                    { N_("Copy the name"),
                                                                                                          "<Control>"
                                                                                                          "c" },
                                                                                                      { N_("In the Curve") },
                                                                                                        { N_("Previous or next step"),
                                                                                                              "Left "
                                                                                                              "Right" },
                                                                                                          { N_("Select a range"),
                                                                                                                "<Shift"
                                                                                                                ">Left "
                                                                                                                "<Shift"
                                                                                                                ">Righ"
                                                                                                                "t" },
                                                                                                            { N_("Make a region of the range"),
                                                                                                                  "Retu"
                                                                                                                  "r"
                                                                                                                  "n" },
                                                                                                              { N_("Zoom in or out"),
                                                                                                                    "pl"
                                                                                                                    "us"
                                                                                                                    " m"
                                                                                                                    "in"
                                                                                                                    "u"
                                                                                                                    "s" },
                                                                                                                { N_("Show the whole curve"),
                                                                                                                      "0" },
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
hr_shortcuts_show (GtkWindow *parent)
{
  /* GTK 4.8 fills this window only from a builder. */
  g_autoptr (GString) xml =
      g_string_new ("<interface><object class='GtkShortcutsWindow' id='window'><child><object "
                    "class='GtkShortcutsSection'><property name='max-height'>18</property>");
  g_autoptr (GtkBuilder) builder = NULL;
  GtkWindow *window;

  for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++)
    {
      gboolean is_group = shortcuts[i].keys == NULL;
      g_autofree char *item = is_group
          ? g_markup_printf_escaped (
                "<child><object class='GtkShortcutsGroup'><property name='title'>%s</property>",
                _(shortcuts[i].title))
                : g_markup_printf_escaped ("<child><object class='GtkShortcutsShortcut'><property "
                                           "name='title'>%s</property><property "
                                           "name='accelerator'>%s</property></object></child>",
                                           _(shortcuts[i].title), shortcuts[i].keys);

      g_string_append_printf (xml, "%s%s", is_group && i > 0 ? "</object></child>" : "", item);
    }
  g_string_append (xml, "</object></child></object></child></object></interface>");
  builder = gtk_builder_new_from_string (xml->str, -1);
  window = GTK_WINDOW (gtk_builder_get_object (builder, "window"));
  gtk_window_set_modal (window, TRUE);
  gtk_window_set_transient_for (window, parent);
  gtk_window_present (window);
}
