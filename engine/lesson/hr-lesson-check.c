#include "engine/lesson/hr-lesson-check.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/bind/hr-bind.h"
#include "engine/devices/hr-cards.h"
#include "engine/graph/hr-unknown-sizes.h"
#include "engine/lesson/hr-lesson-replies.h"
#include "engine/platform/hr-temporary.h"
#include "engine/run/hr-confirm.h"
#include "engine/write/hr-export.h"

#include <math.h>

#define MIB (1024.0 * 1024)

gboolean
hr_question_parse (const HrQuestion *self, const char *text, double *value, GError **error)
{
  gboolean is_size = hr_quantity_get_unit (&self->quantity) == HR_UNIT_BYTES;
  /* It takes a decimal comma in every locale, and knows what is ambiguous. */
  g_autofree char *with_unit = g_strconcat (text, " ", is_size ? self->unit : "MiB", NULL);
  guint64 bytes;

  if (hr_parse_bytes (with_unit, &bytes, NULL))
    *value = (double) bytes / (is_size ? 1 : MIB);
  else if (is_size && hr_parse_bytes (text, &bytes, NULL))
    *value = (double) bytes;
  else if (hr_parse_stored_bytes (with_unit, &bytes) ||
           (is_size && hr_parse_stored_bytes (text, &bytes)))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("The point could mark thousands or a fraction. Leave it out, or round to "
                       "two decimals."));
  else
    return hr_fail (error, HR_ERROR_INVALID, "%s",
                    is_size ? _ ("Type a size, such as 12 or 1.5 GiB.") : _ ("Type a number."));
  return TRUE;
}

gboolean
hr_question_accepts (const HrQuestion *self, double answer, double given)
{
  /* A parsed number is exact only to a byte in a MiB. */
  return fabs (given - answer) <= (self->choices->len > 0 ? 0 : self->tolerance * answer + 1 / MIB);
}

char *
hr_question_format (const HrQuestion *self, double answer)
{
  return self->choices->len > 0 ? hr_lesson_text_to_plain (self->choices->pdata[(guint) answer])
                                : hr_quantity_format (&self->quantity, answer);
}

static gboolean
same_names (GPtrArray *a, GPtrArray *b)
{
  for (guint i = 0; i < a->len; i++)
    if (!hr_names_have (b, a->pdata[i]))
      return FALSE;
  return a->len == b->len;
}

static gboolean
same_shapes (const GArray *a, const GArray *b)
{
  for (guint i = 0; i < MIN (a->len, b->len); i++)
    if (!hr_shape_equal (&g_array_index (a, HrPlanShape, i).shape,
                         &g_array_index (b, HrPlanShape, i).shape))
      return FALSE;
  return a->len == b->len;
}

static gboolean
asks_for (const HrTask *goal, HrUnit unit)
{
  for (guint i = 0; i < goal->requirements->len; i++)
    if (hr_quantity_get_unit (&g_array_index (goal->requirements, HrRequirement, i).quantity) ==
        unit)
      return TRUE;
  return FALSE;
}

static gboolean requires (const HrTask *goal, const char *key)
{
  for (guint i = 0; i < goal->requirements->len; i++)
    if (g_str_equal (
            hr_quantity_get_key (&g_array_index (goal->requirements, HrRequirement, i).quantity),
            key))
      return TRUE;
  return FALSE;
}

static const char *
get_card (const HrPlan *plan)
{
  return hr_device_is_card (plan->device) ? plan->device : NULL;
}

/* The graphs know the sizes that the plans leave open. */
static gboolean
check_dims (const HrTask *goal, const HrPlan *start, const HrAttempt *attempt, GError **error)
{
  g_autoptr (HrGraph) wanted = hr_bind (attempt->model, start, NULL, error);
  g_autoptr (HrGraph) given =
      wanted != NULL ? hr_bind (attempt->model, attempt->plan, NULL, error) : NULL;
  guint n_wanted, n_given;
  const HrDim *ours, *theirs;
  g_autofree char *unknown = NULL;

  if (given == NULL)
    return FALSE;
  if (asks_for (goal, HR_UNIT_BYTES) && (unknown = hr_graph_explain_unknown_sizes (given)) != NULL)
    return hr_fail (error, HR_ERROR_INVALID, "%s", unknown);
  ours = hr_graph_get_dims (wanted, &n_wanted);
  theirs = hr_graph_get_dims (given, &n_given);
  for (guint i = 0; i < MIN (n_wanted, n_given); i++)
    {
      g_autofree char *setting = g_strconcat ("dims.", ours[i].name, NULL);

      if (ours[i].size != theirs[i].size && !hr_names_have (goal->may_change, setting) &&
          !hr_names_have (goal->may_change, "dims.*"))
        return hr_fail (
            error, HR_ERROR_INVALID,
            _ ("This goal is for %s = %lld. Set that size again, at the left of the header bar."),
            ours[i].name, (long long) ours[i].size);
    }
  return TRUE;
}

/* A goal would be no goal if the model could be made smaller instead. */
static gboolean
check_settings (const HrLessonStep *step, const HrPlan *start, const HrAttempt *attempt,
                GError **error)
{
  const HrProgramOptions *ours = &step->start->options, *theirs = &attempt->options;
  const HrPlan *plan = attempt->plan;
  const char *savings = _ (
      "For this goal, put the switches for views, in-place ops and reordering back as they were.");
  const char *training = _ ("For this goal, put the settings for training back as they were.");
  const struct
  {
    const char *name;
    gboolean is_same;
    const char *objection;
  } settings[] = {
    { "shapes", same_shapes (start->shapes, plan->shapes),
      _ ("For this goal, put the input shapes back as they were.") },
    { "as_weights", same_names (start->weight_inputs, plan->weight_inputs),
      _ ("For this goal, count the same inputs as weights as at its start.") },
    { "outputs",
      same_names (start->outputs, plan->outputs) && same_names (start->dropped, plan->dropped) &&
          same_names (start->slices, plan->slices),
      _ ("For this goal, compute the same outputs as at its start.") },
    { "views", ours->no_views == (theirs->no_views || theirs->naive), savings },
    { "in_place", ours->no_in_place == (theirs->no_in_place || theirs->naive), savings },
    { "reordering", ours->no_reordering == (theirs->no_reordering || theirs->naive), savings },
    { "precision", ours->precision == theirs->precision,
      _ ("For this goal, put the precision back as it was.") },
    { "training",
      start->training.enabled == plan->training.enabled &&
          start->training.loss == plan->training.loss &&
          (start->training.optimiser == plan->training.optimiser ||
           hr_names_have (step->goal->may_change, "optimiser")),
      training },
    { "frozen",
      same_names (start->training.frozen, plan->training.frozen) &&
          same_names (start->training.only, plan->training.only),
      training },
    { "target",
      start->runtime == plan->runtime && g_strcmp0 (get_card (start), get_card (plan)) == 0,
      _ ("For this goal, choose the same runtime and card as at its start.") },
    { "sharding", hr_shard_plan_equal (&start->sharding, &plan->sharding),
      _ ("For this goal, put the mesh back as it was.") },
  };

  for (guint i = 0; i < G_N_ELEMENTS (settings); i++)
    if (!settings[i].is_same && !hr_names_have (step->goal->may_change, settings[i].name))
      return hr_fail (error, HR_ERROR_INVALID, "%s", settings[i].objection);
  return check_dims (step->goal, start, attempt, error);
}

static gboolean
judge (HrVerdict *self, const HrLessonStep *step, const HrAttempt *attempt, GError **error)
{
  g_autoptr (HrReading) reading = hr_reading_new (attempt, step->start->profile, error);
  g_autoptr (HrPlan) start = NULL;
  gboolean all_met = TRUE;

  if (reading == NULL)
    return FALSE;
  self->arena_bytes = hr_reading_get_arena_bytes (reading);
  self->time_ratio = hr_reading_get_time_ratio (reading);
  for (guint i = 0; i < step->goal->requirements->len; i++)
    {
      const HrRequirement *requirement =
          &g_array_index (step->goal->requirements, HrRequirement, i);
      double value;

      if (!hr_quantity_measure (&requirement->quantity, reading, &value, error))
        {
          g_array_set_size (self->values, 0);
          return FALSE;
        }
      g_array_append_val (self->values, value);
      all_met &= hr_requirement_is_met (requirement, value);
    }
  start = hr_lesson_setup_resolve (step->start, attempt->model, NULL, error);
  return start != NULL && check_settings (step, start, attempt, error) && all_met;
}

HrVerdict *
hr_lesson_step_judge (const HrLessonStep *step, const HrAttempt *attempt)
{
  HrVerdict *self = g_new0 (HrVerdict, 1);
  g_autoptr (GError) error = NULL;

  self->values = g_array_new (FALSE, FALSE, sizeof (double));
  self->reached = judge (self, step, attempt, &error);
  self->objection = error != NULL ? g_strdup (error->message) : NULL;
  return self;
}

void
hr_verdict_free (HrVerdict *self)
{
  g_free (self->objection);
  g_array_unref (self->values);
  g_free (self);
}

static char *
describe_values (const HrTask *goal, const HrVerdict *verdict)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < verdict->values->len; i++)
    {
      const HrQuantity *quantity = &g_array_index (goal->requirements, HrRequirement, i).quantity;
      g_autofree char *name = hr_quantity_dup_name (quantity);
      g_autofree char *value =
          hr_quantity_format (quantity, g_array_index (verdict->values, double, i));

      g_string_append_printf (text, "%s%s: %s", i > 0 ? " · " : "", name, value);
    }
  return g_string_free (text, FALSE);
}

static gboolean
try_export (HrModel *model, const HrPlan *plan, const HrProgress *progress, GError **error)
{
  g_autofree char *folder = hr_temporary_dup_name (g_get_tmp_dir ());
  g_autofree char *path = g_build_filename (folder, "model.onnx", NULL);
  g_autoptr (HrTemporary) temporary = hr_temporary_new (folder, error);
  g_autoptr (HrGraph) graph = temporary != NULL ? hr_bind (model, plan, NULL, error) : NULL;
  g_autoptr (HrExportResult) result = NULL;

  /* If this fails, so does the export, which says why. */
  g_mkdir_with_parents (folder, 0700);
  if (graph != NULL)
    result = hr_export (graph, plan, path, &(HrExportOptions){ 0 }, progress, error);
  return result != NULL;
}

static char *
solve_goal (const HrLessonStep *step, const HrAttempt *start, const HrProgress *progress,
            GError **error)
{
  const HrLessonSetup *solution = step->goal->solution;
  g_autoptr (HrPlan) plan = hr_lesson_setup_resolve (solution, start->model, progress, error);
  g_autoptr (HrVerdict) before = hr_lesson_step_judge (step, start), after = NULL;
  g_autoptr (HrConfirmation) run = NULL;
  g_autofree char *figures = NULL;

  if (plan == NULL ||
      (requires (step->goal, "exported") && !try_export (start->model, plan, progress, error)) ||
      (requires (step->goal, "confirmed") &&
       (run = hr_confirm (start->model, plan,
                          &(HrRunOptions){ .random_weights = TRUE, .program = solution->options },
                          progress, error)) == NULL))
    return NULL;
  after = hr_lesson_step_judge (step, &(HrAttempt){ start->model, plan, solution->options,
                                                    run != NULL && run->confirmed,
                                                    requires (step->goal, "exported") });
  figures = describe_values (step->goal, after);
  if (before->reached)
    hr_fail (error, HR_ERROR_INVALID, _ ("The goal is already reached at its start"));
  else if (!after->reached)
    hr_fail (error, HR_ERROR_INVALID, _ ("The solution does not reach the goal: %s"),
             after->objection != NULL ? after->objection : figures);
  else
    return g_steal_pointer (&figures);
  return NULL;
}

static char *
solve_step (const HrLessonStep *step, HrModel *model, const HrProgress *progress, GError **error)
{
  g_autoptr (HrPlan) plan = hr_lesson_setup_resolve (step->start, model, progress, error);
  HrAttempt start = { model, plan, step->start->options };
  g_autoptr (HrReading) reading = plan != NULL ? hr_reading_new (&start, NULL, error) : NULL;
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (HrAnswerKey) key = NULL;
  const char *selected[] = { step->sight.selected, step->later_sight.selected };

  if (reading == NULL || (graph = hr_bind (model, plan, NULL, error)) == NULL)
    return NULL;
  for (guint i = 0; i < G_N_ELEMENTS (selected); i++)
    if (selected[i] != NULL && hr_graph_find_tensor (graph, selected[i]) == NULL)
      {
        hr_fail (error, HR_ERROR_INVALID, _ ("The model has no “%s” to select"), selected[i]);
        return NULL;
      }
  if (step->goal != NULL)
    return solve_goal (step, &start, progress, error);
  if (step->question == NULL)
    return g_strdup ("");
  key = hr_answer_key_new (step, model, progress, error);
  return key != NULL ? hr_question_format (step->question, key->answer) : NULL;
}

GPtrArray *
hr_lesson_solve (const HrLesson *self, HrModel *model, const HrProgress *progress, GError **error)
{
  g_autoptr (GPtrArray) answers = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; i < self->steps->len; i++)
    {
      const HrLessonStep *step = hr_lesson_get_step (self, i);
      char *answer = hr_progress_is_cancelled (progress, error)
                         ? NULL
                         : solve_step (step, model, progress, error);

      if (answer == NULL)
        {
          g_prefix_error (error, _ ("Step %u, “%s”: "), i + 1, step->title);
          return NULL;
        }
      g_ptr_array_add (answers, answer);
    }
  return g_steal_pointer (&answers);
}
