/* Memory runs to the right and time upwards, both on logarithmic scales. */
#include "app/workshop/hr-workshop.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

#include <math.h>

#define LEFT 56
#define RIGHT 470
#define TOP 12
#define BOTTOM 160

typedef struct
{
  double least_power, most_power; /* of two, of the bytes */
  double least_ratio, most_ratio;
} Plot;

static double
get_power (double bytes)
{
  return log2 (MAX (bytes, 1));
}

static int
get_x (const Plot *self, double bytes)
{
  return LEFT + (int) ((RIGHT - LEFT) * (get_power (bytes) - self->least_power) /
                       (self->most_power - self->least_power));
}

static int
get_y (const Plot *self, double ratio)
{
  return BOTTOM -
         (int) ((BOTTOM - TOP) *
                log (CLAMP (ratio, self->least_ratio, self->most_ratio) / self->least_ratio) /
                log (self->most_ratio / self->least_ratio));
}

/* NaN if the goal sets none. */
static double
find_limit (const HrTask *goal, const char *key)
{
  for (guint i = 0; i < goal->requirements->len; i++)
    {
      const HrRequirement *requirement = &g_array_index (goal->requirements, HrRequirement, i);

      if (g_str_equal (hr_quantity_get_key (&requirement->quantity), key) &&
          isfinite (requirement->most))
        return requirement->most;
    }
  return NAN;
}

static void
take_in (Plot *self, double bytes, double ratio)
{
  if (!isnan (bytes))
    {
      self->least_power = fmin (self->least_power, ceil (get_power (bytes)) - 1);
      self->most_power = fmax (self->most_power, floor (get_power (bytes)) + 1);
    }
  self->least_ratio = fmax (fmin (self->least_ratio, ratio / 1.05), 0.1);
  self->most_ratio = fmin (fmax (self->most_ratio, ratio * 1.05), 1000);
}

static void
append_axes (GString *html, const Plot *self)
{
  int step = (int) (self->most_power - self->least_power) / 6 + 1;

  for (int power = (int) MAX (self->least_power, 0); power <= self->most_power; power += step)
    {
      g_autofree char *label = hr_format_bytes ((guint64) 1 << power);
      int x = get_x (self, exp2 (power));

      hr_html_append (
          html,
          "<path class='grid' d='M%d %dV%d'/><text x='%d' y='%d' text-anchor='middle'>%s</text>", x,
          TOP, BOTTOM, x, BOTTOM + 14, label);
    }
  for (int i = 0; i < 3; i++)
    {
      double ratio = self->least_ratio * pow (self->most_ratio / self->least_ratio, i / 2.0);

      hr_html_append (
          html,
          "<path class='grid' d='M%d %dH%d'/><text x='%d' y='%d' text-anchor='end'>%.2f×</text>",
          LEFT, get_y (self, ratio), RIGHT, LEFT - 6, get_y (self, ratio) + 4, ratio);
    }
  hr_html_append (html, "<text x='%d' y='%d' text-anchor='middle'>%s → · %s ↑</text>",
                  (LEFT + RIGHT) / 2, BOTTOM + 30, _ ("Working memory"),
                  _ ("Estimated time, against no plan"));
}

void
hr_html_append_plot (GString *html, const GPtrArray *learners, guint lesson, guint index,
                     const HrTask *goal)
{
  double most_bytes = find_limit (goal, "arena_bytes"),
         most_ratio = find_limit (goal, "time_ratio");
  Plot self = { INFINITY, -INFINITY, INFINITY, -INFINITY };

  for (guint i = 0; i < learners->len; i++)
    {
      const HrLessonRecord *record = hr_learner_get_record (learners->pdata[i], lesson, index);

      if (record->plan != NULL)
        take_in (&self, record->arena_bytes, record->time_ratio);
    }
  if (isinf (self.least_power))
    return;
  take_in (&self, most_bytes, most_ratio);
  hr_html_append (html, "<svg viewBox='0 0 560 200' width='560' role='img' aria-label='%s'>",
                  _ ("Memory against Time"));
  if (!isnan (most_bytes))
    hr_html_append (html, "<path class='goal' d='M%d %dV%dH%dV%dz'/>", LEFT, BOTTOM,
                    isnan (most_ratio) ? TOP : get_y (&self, most_ratio), get_x (&self, most_bytes),
                    BOTTOM);
  append_axes (html, &self);
  for (guint i = 0; i < learners->len; i++)
    {
      const HrLearner *learner = learners->pdata[i];
      const HrLessonRecord *record = hr_learner_get_record (learner, lesson, index);
      g_autofree char *size = hr_format_bytes ((guint64) record->arena_bytes);

      if (record->plan != NULL)
        hr_html_append (
            html,
            "<g class='plan %s' transform='translate(%d %d)'><title>%s: %s, %.2f×</title>"
            "<circle r='5'/><text x='8' y='4'>%s</text></g>",
            record->state == HR_LESSON_STEP_SOLVED ? "solved" : "open",
            get_x (&self, record->arena_bytes), get_y (&self, record->time_ratio), learner->name,
            size, record->time_ratio, learner->name);
    }
  g_string_append (html, "</svg>");
}
