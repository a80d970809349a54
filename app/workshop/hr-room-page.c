/* The teacher's view. */
#include "app/workshop/hr-workshop.h"

#include "engine/base/hr-error.h"
#include "engine/lesson/hr-lesson-check.h"

#define SHOWN_WRONG_ANSWERS 5

char *
hr_page_dup_room (void)
{
  GString *html = hr_html_begin (_ ("The Room"), "room");

  hr_html_append (html,
                  "<header><b>%s</b><span id='notice' role='alert'></span>"
                  "<label><input id='links' type='checkbox'> %s</label>"
                  "<button id='bring'>%s</button><input id='files' type='file' multiple hidden>"
                  "<a href='results.csv' download>%s</a></header>"
                  "<main id='state' data-sending='%s'></main>",
                  _ ("The Room"), _ ("Show the seats’ links"), _ ("Open Handed-In Work…"),
                  _ ("Export as CSV"), _ ("Checking…"));
  return g_string_free (html, FALSE);
}

static void
append_marks (GString *html, const HrLearner *learner, const HrLesson *lesson, guint index)
{
  static const char *const signs[] = { "·", "–", "✓" }, *const classes[] = { "open", "shown",
                                                                             "solved" };
  const HrLessonProgress *progress = learner->progress->pdata[index];

  for (guint i = 0; i < progress->n_steps; i++)
    {
      gboolean fails = hr_learner_get_check (learner, index, i) == HR_CHECK_FAILS;

      hr_html_append (html, "<span class='mark %s%s' title='%s'>%s</span>",
                      fails ? "fails" : classes[progress->steps[i].state],
                      index == learner->lesson && i == progress->current ? " current" : "",
                      hr_lesson_get_step (lesson, i)->title,
                      fails ? "✗" : signs[progress->steps[i].state]);
    }
}

static void
append_learner (GString *html, HrWorkshop *workshop, const HrLearner *learner, const HrSeat *seat)
{
  g_autofree char *link = seat != NULL ? hr_workshop_dup_link (workshop, seat) : g_strdup ("");

  hr_html_append (html, "<tr><th scope='row'>%s</th><td>%s</td><td>", learner->name,
                  seat == NULL          ? _ ("handed in")
                  : seat->n_viewers > 0 ? _ ("here")
                                        : _ ("away"));
  if (learner->lesson != HR_NONE)
    {
      const HrLesson *lesson = workshop->lessons->pdata[learner->lesson];
      guint step = ((HrLessonProgress *) learner->progress->pdata[learner->lesson])->current;
      g_autofree char *place = g_strdup_printf (_ ("Step %u of %u"), step + 1, lesson->steps->len);

      hr_html_append (html, "%s<br><small>%s: %s</small>", lesson->title, place,
                      hr_lesson_get_step (lesson, step)->title);
    }
  g_string_append (html, "</td><td>");
  for (guint i = 0; i < workshop->lessons->len; i++)
    if (hr_learner_has_begun (learner, i))
      {
        hr_html_append (html, "<span class='lesson'>%u ", i + 1);
        append_marks (html, learner, workshop->lessons->pdata[i], i);
        g_string_append (html, "</span> ");
      }
  hr_html_append (html, "</td><td class='link'><code>%s</code></td></tr>", link);
}

typedef struct
{
  char *text;
  guint count;
} Tally;

static void
tally_clear (gpointer data)
{
  g_free (((Tally *) data)->text);
}

static int
compare_tallies (gconstpointer a, gconstpointer b)
{
  return (int) ((const Tally *) b)->count - (int) ((const Tally *) a)->count;
}

static void
append_wrong_answers (GString *html, const GPtrArray *learners, guint lesson, guint step,
                      const HrQuestion *question)
{
  g_autoptr (GArray) tallies = g_array_new (FALSE, FALSE, sizeof (Tally));

  g_array_set_clear_func (tallies, tally_clear);
  for (guint i = 0; i < learners->len; i++)
    {
      const HrLessonRecord *record = hr_learner_get_record (learners->pdata[i], lesson, step);

      for (guint j = 0; j < hr_lesson_record_count_wrong (record); j++)
        {
          g_autofree char *text = hr_question_format (question, record->answers[j]);
          guint at = 0;

          while (at < tallies->len && !g_str_equal (g_array_index (tallies, Tally, at).text, text))
            at++;
          if (at == tallies->len)
            g_array_append_vals (tallies, &(Tally){ g_steal_pointer (&text) }, 1);
          g_array_index (tallies, Tally, at).count++;
        }
    }
  g_array_sort (tallies, compare_tallies);
  for (guint i = 0; i < MIN (tallies->len, SHOWN_WRONG_ANSWERS); i++)
    hr_html_append (html, "<span class='wrong'>%s <b>× %u</b></span> ",
                    g_array_index (tallies, Tally, i).text,
                    g_array_index (tallies, Tally, i).count);
}

static void
append_step (GString *html, const GPtrArray *learners, const HrLesson *lesson, guint index, guint i)
{
  const HrLessonStep *step = hr_lesson_get_step (lesson, i);
  guint here = 0, counts[HR_LESSON_STEP_SOLVED + 1] = { 0 };

  for (guint j = 0; j < learners->len; j++)
    {
      const HrLearner *learner = learners->pdata[j];
      const HrLessonProgress *progress = learner->progress->pdata[index];

      here += learner->lesson == index && progress->current == i;
      counts[progress->steps[i].state]++;
    }
  hr_html_append (html, "<tr><th scope='row'>%u. %s</th><td>%u</td><td>%u</td><td>%u</td><td>",
                  i + 1, step->title, here, counts[HR_LESSON_STEP_SOLVED],
                  counts[HR_LESSON_STEP_SHOWN]);
  if (step->question != NULL)
    append_wrong_answers (html, learners, index, i, step->question);
  if (step->goal != NULL)
    hr_html_append_plot (html, learners, index, i, step->goal);
  g_string_append (html, "</td></tr>");
}

static void
append_lesson (GString *html, const GPtrArray *learners, const HrLesson *lesson, guint index)
{
  gboolean is_begun = FALSE;

  for (guint i = 0; i < learners->len; i++)
    is_begun |= hr_learner_has_begun (learners->pdata[i], index);
  if (!is_begun)
    return;
  hr_html_append (html,
                  "<h2>%u. %s</h2><table class='steps'><tr><th></th><th>%s</th><th>%s</th>"
                  "<th>%s</th><th>%s</th></tr>",
                  index + 1, lesson->title, _ ("Here now"), _ ("Solved"), _ ("Given away"),
                  _ ("Wrong answers, and plans"));
  for (guint i = 0; i < lesson->steps->len; i++)
    append_step (html, learners, lesson, index, i);
  g_string_append (html, "</table>");
}

char *
hr_page_dup_room_state (HrWorkshop *workshop)
{
  g_autoptr (GPtrArray) of_seats = NULL;
  g_autoptr (GPtrArray) learners = hr_workshop_list_learners (workshop, &of_seats);
  GString *html = g_string_new ("<table id='learners'>");

  for (guint i = 0; i < learners->len; i++)
    append_learner (html, workshop, learners->pdata[i],
                    i < of_seats->len ? workshop->seats->pdata[i] : NULL);
  hr_html_append (
      html, "</table><p><small>%s</small></p>",
      _ ("✓ solved   – given away   · open   ✗ handed in as solved, but it does not hold"));
  for (guint i = 0; i < workshop->lessons->len; i++)
    append_lesson (html, learners, workshop->lessons->pdata[i], i);
  return g_string_free (html, FALSE);
}
