#include "ui/window/hr-help.h"

#include "engine/base/hr-error.h"
#include "engine/program/hr-purpose.h"
#include "ui/widgets/hr-glossary.h"

#include <adwaita.h>

/* One with no text begins a group. */
static const struct
{
  const char *title, *text;
} manual[] = {
  { N_ ("From a Model to a Smaller Run") },
  { N_ ("1. Choose the sizes and the target"),
    N_ ("Both are in the header bar. A size with a question mark is a guess, and memory can grow "
        "steeply with it.") },
  { N_ ("2. Read why the peak is there"), N_ ("The sentence at the top names the kind of tensor, "
                                              "how it grows, and what would lower it.") },
  { N_ ("3. Find a plan"), N_ ("With a budget, Find Plan gives the fastest plan that fits. Without "
                               "one, it gives the smallest that costs almost no time.") },
  { N_ ("4. Confirm it"), N_ ("The model runs without and with the plan, and the memory, the time "
                              "and the results are compared.") },
  { N_ ("5. Export it"),
    N_ ("The chunked ONNX model or PyTorch module gives the same results at every size.") },
  { N_ ("The Views") },
  { N_ ("Overview"), N_ ("The whole model in a few blocks. A click selects one, and a double click "
                         "shows its ops.") },
  { N_ ("Ops"),
    N_ ("Every op, with its shapes and weights. A double click opens or closes a module.") },
  { N_ ("Chunks"), N_ ("A region’s tensors, with the chunk moving through them. It follows the "
                       "selected region, and stepping.") },
  { N_ ("Memory over Time"), N_ ("What is alive at each step, by kind of tensor. Drag over a peak "
                                 "to make a region there.") },
  { N_ ("Going Further") },
  { N_ ("Step"), N_ ("Runs the model an op at a time, and shows the values of its tensors.") },
  { N_ ("Training, meshes and counting"),
    N_ ("The main menu shows their controls: for the backward pass, for several devices, and for "
        "smaller types.") },
  { N_ ("Lessons"),
    N_ ("Open, then Examples and Lessons, leads to short exercises that check themselves.") },
};

static AdwPreferencesPage *
add_page (GtkWidget *window, const char *title, const char *icon)
{
  AdwPreferencesPage *page =
      g_object_new (ADW_TYPE_PREFERENCES_PAGE, "title", title, "icon-name", icon, NULL);

  adw_preferences_window_add (ADW_PREFERENCES_WINDOW (window), page);
  return page;
}

static AdwPreferencesGroup *
add_group (AdwPreferencesPage *page, const char *title)
{
  AdwPreferencesGroup *group = g_object_new (ADW_TYPE_PREFERENCES_GROUP, "title", title, NULL);

  adw_preferences_page_add (page, group);
  return group;
}

static void
add_row (AdwPreferencesGroup *group, const char *title, const char *text)
{
  adw_preferences_group_add (group, g_object_new (ADW_TYPE_ACTION_ROW, "use-markup", FALSE, "title",
                                                  title, "subtitle", text, NULL));
}

void
hr_help_show (GtkWindow *parent)
{
  GtkWidget *window = g_object_new (ADW_TYPE_PREFERENCES_WINDOW, "title", _ ("Help"),
                                    "default-width", 640, "default-height", 620, "transient-for",
                                    parent, "destroy-with-parent", TRUE, "modal", FALSE, NULL);
  AdwPreferencesPage *page = add_page (window, _ ("Manual"), "help-browser-symbolic");
  AdwPreferencesGroup *group = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (manual); i++)
    if (manual[i].text == NULL)
      group = add_group (page, _ (manual[i].title));
    else
      add_row (group, _ (manual[i].title), _ (manual[i].text));
  page = add_page (window, _ ("Glossary"), "accessories-dictionary-symbolic");
  group = add_group (page, _ ("Terms"));
  for (HrGlossaryTerm term = 0; term < HR_N_TERMS; term++)
    add_row (group, hr_term_get_name (term), hr_term_get_meaning (term));
  group = add_group (page, _ ("Kinds of Tensor"));
  for (HrPurpose purpose = HR_N_PURPOSES; purpose-- > 0;)
    add_row (group, hr_purpose_get_name (purpose), hr_purpose_get_meaning (purpose));
  gtk_window_present (GTK_WINDOW (window));
}
