/* Every figure and every control that a bundled lesson names is on screen at that step. A figure is
 * a size, a percentage or a number from 100 up. A control is in bold with a capital, and “A ▸ B” is
 * one that a click on A shows. What is drawn with cairo is overheard through the linker. */
#include "engine/lesson/hr-shelf.h"
#include "tests/ui/window/hr-window-tests.h"
#include "ui/graph/hr-lettering.h"
#include "ui/lesson/hr-lesson-panel.h"
#include "ui/window/hr-workspace-private.h"

#define NUMBER "(?<![\\w.])(\\d+(?:,\\d{3})*(?:\\.\\d+)?)"

static GMutex lock;
static GString *drawn, *lettered; /* since the document last changed; the second in the graph */

static void
overhear (GString *texts, const char *text)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&lock);

  if (texts != NULL)
    g_string_append_printf (texts, "\n%s\n", text);
}

double __real_hr_text_draw (cairo_t *, double, double, const char *, const HrTextStyle *);
double __wrap_hr_text_draw (cairo_t *, double, double, const char *, const HrTextStyle *);
double __real_hr_lettering_draw (HrLettering *, cairo_t *, double, double, const char *,
                                 const HrTextStyle *);
double __wrap_hr_lettering_draw (HrLettering *, cairo_t *, double, double, const char *,
                                 const HrTextStyle *);

double
__wrap_hr_text_draw (cairo_t *cr, double x, double y, const char *text, const HrTextStyle *style)
{
  overhear (drawn, text);
  return __real_hr_text_draw (cr, x, y, text, style);
}

double
__wrap_hr_lettering_draw (HrLettering *self, cairo_t *cr, double x, double y, const char *text,
                          const HrTextStyle *style)
{
  overhear (lettered, text);
  return __real_hr_lettering_draw (self, cr, x, y, text, style);
}

static void
forget (void)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&lock);

  g_string_truncate (drawn, 0);
  g_string_truncate (lettered, 0);
}

static gboolean
read_widget (GtkWidget *widget, gconstpointer screen)
{
  /* The lesson's own prose proves nothing. */
  if (GTK_IS_LABEL (widget) && gtk_label_get_use_markup (GTK_LABEL (widget)) &&
      gtk_widget_get_ancestor (widget, HR_TYPE_LESSON_PANEL) != NULL)
    return FALSE;
  overhear ((GString *) screen, GTK_IS_LABEL (widget) ? gtk_label_get_text (GTK_LABEL (widget))
                                                      : gtk_widget_get_name (widget));
  if (GTK_IS_EDITABLE (widget))
    overhear ((GString *) screen, gtk_editable_get_text (GTK_EDITABLE (widget)));
  if (gtk_widget_get_tooltip_text (widget) != NULL && !GTK_IS_LABEL (widget))
    overhear ((GString *) screen, gtk_widget_get_tooltip_text (widget));
  return FALSE;
}

/* A line for each text. “80 → 34 MiB” gives two sizes. */
static char *
read_screen (void)
{
  g_autoptr (GRegex) change = g_regex_new (" → ([\\d.]+ (\\w+))", 0, 0, NULL);
  g_autoptr (GString) screen = g_string_new (NULL);

  hr_driver_visit (read_widget, screen);
  g_string_append (screen, drawn->str);
  if (hr_driver_find_type (HR_TYPE_GRAPH_VIEW) != NULL)
    g_string_append (screen, lettered->str);
  g_string_replace (screen, "\u00a0", " ", 0);
  return g_regex_replace (change, screen->str, -1, 0, " \\2 \\1", 0, NULL);
}

static gboolean
shows_figure (const char *screen, const char *number, const char *unit)
{
  g_autoptr (GString) digits = g_string_new (number);
  g_autofree char *escaped = NULL, *pattern = NULL;
  double value;

  g_string_replace (digits, ",", "", 0);
  value = g_ascii_strtod (digits->str, NULL);
  escaped = g_regex_escape_string (digits->str, -1);
  if (g_str_equal (unit, "%"))
    pattern = g_strdup_printf ("(?<![\\d.])(%s%%|%.2f×)", escaped, 1 + value / 100);
  else
    pattern = g_strdup_printf ("(?<![\\d.])%s%s(?!\\.?\\d)", escaped, unit);
  return (*unit == '\0' && value < 100) || g_regex_match_simple (pattern, screen, 0, 0);
}

static gboolean
shows_control (const char *screen, const char *name)
{
  g_auto (GStrv) path = g_strsplit (name, " ▸ ", 2);
  g_autofree char *line = g_strconcat ("\n", name, "\n", NULL);
  gboolean is_shown;

  if (path[1] == NULL)
    return strstr (screen, line) != NULL;
  hr_driver_click (path[0]);
  is_shown = hr_driver_find (path[1]) != NULL;
  hr_driver_press ("Escape");
  return is_shown;
}

/* Appends what @screen lacks. @text may be NULL. */
static void
compare (GString *missing, const char *text, const char *screen)
{
  g_autoptr (GRegex) names = g_regex_new (
      "\\*\\*([^*]+)\\*\\*|" NUMBER "( [KMG]i?B|%|)|\\b(?:Plan|Alive|Mesh|Details|Model) page", 0,
      0, NULL);
  g_autoptr (GMatchInfo) match = NULL;

  for (g_regex_match (names, text != NULL ? text : "", 0, &match); g_match_info_matches (match);
       g_match_info_next (match, NULL))
    {
      g_autofree char *all = g_match_info_fetch (match, 0), *bold = g_match_info_fetch (match, 1),
                      *number = g_match_info_fetch (match, 2),
                      *unit = g_match_info_fetch (match, 3);

      if (*all == '*' ? (g_ascii_isupper (*bold) || strstr (bold, "▸") != NULL) &&
                            !shows_control (screen, bold)
                      : !g_ascii_isdigit (*all) || !shows_figure (screen, number, unit))
        g_string_append_printf (missing, " “%s”", all);
    }
}

/* Show Me gives the plan, and leaves these to the learner. */
static void
run_and_export (const HrTask *goal)
{
  g_autofree char *path = hr_test_temp_path ("chunked.onnx");

  for (guint i = 0; goal != NULL && i < goal->requirements->len; i++)
    {
      const char *key =
          hr_quantity_get_key (&g_array_index (goal->requirements, HrRequirement, i).quantity);

      if (g_str_equal (key, "confirmed"))
        hr_driver_click ("Confirm");
      else if (g_str_equal (key, "exported"))
        {
          hr_driver_click ("Export");
          hr_driver_click ("Chunked ONNX Model…");
          hr_driver_choose_file (path);
          hr_driver_click ("Close");
        }
    }
}

/* A question and its hints may name what answering it shows, and an explanation what was there. */
static void
check_step (HrTutor *tutor, GString *missing)
{
  const HrLessonStep *step = hr_tutor_get_step (tutor);
  g_autofree char *before = read_screen (), *after = NULL, *both = NULL;

  compare (missing, step->title, before);
  compare (missing, step->text, before);
  if (step->question == NULL && step->goal == NULL)
    return;
  hr_tutor_reveal (tutor);
  hr_driver_settle ();
  run_and_export (step->goal);
  after = read_screen ();
  both = g_strconcat (before, after, NULL);
  compare (missing, step->goal != NULL ? step->goal->text : step->question->text, both);
  compare (missing, step->explanation, both);
  for (guint i = 0; i < step->hints->len; i++)
    compare (missing, step->hints->pdata[i], both);
  for (guint i = 0; step->question != NULL && i < step->question->replies->len; i++)
    compare (missing, g_array_index (step->question->replies, HrReply, i).text, both);
  if (step->goal != NULL)
    hr_driver_see ("Goal reached");
}

static void
test_lesson (gconstpointer number)
{
  g_autofree char *name = g_strdup_printf ("%u", GPOINTER_TO_UINT (number)),
                  *path = hr_shelf_find_lesson (name);
  g_autoptr (GString) report = g_string_new (NULL);
  HrTutor *tutor;

  forget ();
  hr_driver_open (hr_open_request_new (path));
  hr_driver_settle ();
  g_signal_connect (hr_driver_get_document (), "replaced", G_CALLBACK (forget), NULL);
  tutor = HR_WORKSPACE (hr_driver_find_type (HR_TYPE_WORKSPACE))->tutor;
  for (guint i = 0; i < hr_tutor_get_lesson (tutor)->steps->len; i++)
    {
      g_autoptr (GString) missing = g_string_new (NULL);

      hr_tutor_go_to (tutor, i);
      hr_driver_settle ();
      check_step (tutor, missing);
      if (missing->len > 0)
        g_string_append_printf (report, " Step %u lacks%s.", i + 1, missing->str);
    }
  hr_driver_close ();
  if (report->len > 0)
    g_test_fail_printf ("%s", report->str);
}

static void
test_what_is_absent_is_found (void)
{
  g_autoptr (GString) missing = g_string_new (NULL);

  compare (missing, "**Plan** has 1,024 rows in 9 MiB for 10% more, and a **term**.",
           "\nPlan\nrows 1024\n9 MiB\n1.10×\n");
  g_assert_cmpstr (missing->str, ==, "");
  compare (missing, "**Find** 102 rows, 9 MiB and 5% on the Plan page",
           "\nFind Plan\n1024\n19 MiB\n1.15×\n");
  g_assert_cmpstr (missing->str, ==, " “**Find**” “102” “9 MiB” “5%” “Plan page”");
}

void
hr_add_lesson_text_tests (void)
{
  g_autoptr (GPtrArray) paths = hr_shelf_list_lessons_with (NULL);

  drawn = g_string_new (NULL);
  lettered = g_string_new (NULL);
  g_test_add_func ("/lesson-texts/what-is-absent-is-found", test_what_is_absent_is_found);
  for (guint i = 0; i < paths->len; i++)
    {
      g_autofree char *name = g_strdup_printf ("/lesson-texts/%u", i + 1);

      g_test_add_data_func (name, GUINT_TO_POINTER (i + 1), test_lesson);
    }
}
