#include "engine/search/hr-fit.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/bind/hr-bind.h"
#include "engine/bind/hr-rewrite.h"
#include "engine/graph/hr-unknown-sizes.h"
#include "engine/program/hr-saved.h"
#include "engine/shard/hr-sharding.h"

#include <math.h>

#define MAX_SIZE ((gint64) 1 << 31)
/* A model may take only multiples of a patch or a stride; this is the largest one tried. */
#define MAX_MULTIPLE 256
#define EXPECTED_TRIALS 24.0

typedef struct
{
  HrModel *model;
  const HrFitOptions *options;
  const HrProgress *progress;
  HrProgress quiet; /* for the searches, which only hear it cancelled */
  const HrPlan *sizes;
  guint n_trials;
  gboolean with_plan, may_stream;
  HrPlan *plan;    /* the latest that fitted */
  GError *refusal; /* the model's, at the smallest size known not to fit; NULL if the budget is in
                      the way */
} Fitter;

typedef struct
{
  gint64 size;
  double bytes; /* 0 if not known */
} Trial;

static void
set_size (const Fitter *self, HrPlan *plan, gint64 size)
{
  for (const char *const *dim = self->options->dims; *dim != NULL; dim++)
    hr_plan_set_dim (plan, *dim, size);
}

static HrGraph *
bind_device (const Fitter *self, const HrPlan *plan, GError **error)
{
  g_autoptr (HrGraph) whole = hr_bind (self->model, plan, NULL, error);
  g_autofree char *unknown = whole != NULL ? hr_graph_explain_unknown_sizes (whole) : NULL;

  if (unknown != NULL)
    hr_fail (error, HR_ERROR_UNSUPPORTED, "%s", unknown);
  return whole != NULL && unknown == NULL ? hr_shard (whole, &plan->sharding, error) : NULL;
}

/* Binds at @size, or at the nearest rounder size strictly between @low and @high that the model
 * takes. */
static HrGraph *
bind_near (const Fitter *self, gint64 low, gint64 high, gint64 *size, GError **error)
{
  g_autoptr (HrPlan) plan = hr_plan_dup (self->sizes);
  g_autoptr (GError) first_error = NULL;
  gint64 tried[2] = { 0 };

  for (gint64 multiple = 1; multiple <= MAX_MULTIPLE; multiple *= 2)
    for (int up = 0; up < 2; up++)
      {
        gint64 near = (*size + up * (multiple - 1)) / multiple * multiple;
        HrGraph *graph;

        if (near <= low || near >= high || near == tried[0] || near == tried[1])
          continue;
        tried[up] = near;
        set_size (self, plan, near);
        graph = bind_device (self, plan, first_error == NULL ? &first_error : NULL);
        if (graph != NULL)
          {
            *size = near;
            return graph;
          }
      }
  g_propagate_error (error, g_steal_pointer (&first_error));
  return NULL;
}

static guint64
count_program (const Fitter *self, const HrProgram *program)
{
  return hr_program_get_arena_bytes (program) + hr_program_get_held_input_bytes (program) +
         (self->options->counts_weights ? hr_program_get_resting_bytes (program) : 0);
}

/* G_MAXUINT64 if the plan is refused. */
static guint64
count_plan (const Fitter *self, HrGraph *given, const HrPlan *plan)
{
  gboolean is_given =
      plan->gathers == self->sizes->gathers && plan->streams == self->sizes->streams;
  g_autoptr (HrGraph) graph = is_given ? hr_graph_ref (given) : hr_bind_in_form (given, plan, NULL);
  g_autoptr (HrProgram) program =
      graph != NULL ? hr_program_new (graph, plan, &self->options->program, NULL) : NULL;

  return program != NULL ? count_program (self, program) : G_MAXUINT64;
}

/* The fastest plan within the budget, in any form that this fit may take. */
static HrSearchResult *
search_within (const Fitter *self, HrGraph *graph, const HrPlan *sizes)
{
  g_autoptr (HrProgram) baseline = hr_program_new (graph, sizes, &self->options->program, NULL);
  HrSearchOptions options = { HR_GOAL_BUDGET, self->options->budget, self->options->program,
                              .holds_inputs = TRUE,
                              .total_budget = self->may_stream ? self->options->budget : 0 };

  if (baseline == NULL)
    return NULL;
  if (self->options->counts_weights)
    options.budget -= MIN (options.budget, hr_program_get_resting_bytes (baseline));
  g_clear_pointer (&baseline, hr_program_unref);
  return (hr_graph_get_share (graph) != NULL ? hr_search : hr_search_forms) (graph, sizes, &options,
                                                                             &self->quiet, NULL);
}

/* The bytes that the budget is compared with. Keeps the plan if it fits. */
static guint64
measure (Fitter *self, HrGraph *graph, gint64 size)
{
  g_autoptr (HrPlan) plan = hr_plan_dup (self->plan != NULL ? self->plan : self->sizes);
  g_autoptr (HrPlan) sizes = hr_plan_dup (self->sizes);
  HrSearchOptions options = { HR_GOAL_MINIMUM, .program = self->options->program,
                              .holds_inputs = TRUE };
  gboolean has_forms = self->may_stream || hr_graph_can_gather (graph);
  guint64 bytes;

  set_size (self, plan, size);
  set_size (self, sizes, size);
  bytes = count_plan (self, graph, plan);
  if (!self->with_plan)
    return bytes;

  /* The plan for the last size often serves, and saves a search. */
  for (int turn = 0; turn <= has_forms && bytes > self->options->budget; turn++)
    {
      g_autoptr (HrSearchResult) result =
          turn == 0 ? hr_search (graph, sizes, &options, &self->quiet, NULL)
                    : search_within (self, graph, sizes);

      if (result == NULL)
        continue;
      hr_plan_free (plan);
      plan = hr_plan_dup (result->best.plan);
      bytes = MIN (bytes, count_plan (self, graph, plan));
    }
  if (bytes <= self->options->budget)
    {
      g_clear_pointer (&self->plan, hr_plan_free);
      self->plan = g_steal_pointer (&plan);
    }
  return bytes;
}

/* Memory follows a power of the size closely enough to aim by, between two trials. */
static gint64
aim (const Trial *low, const Trial *high, double budget, gboolean halve)
{
  double guess;

  if (high->size > MAX_SIZE)
    return MIN (low->size * (low->bytes * 16 < budget ? 4 : 2), MAX_SIZE);
  if (halve || low->bytes == 0 || high->bytes <= low->bytes)
    return low->size + (high->size - low->size) / 2;
  guess = (double) low->size * pow ((double) high->size / (double) low->size,
                                    log (budget / low->bytes) / log (high->bytes / low->bytes));
  return CLAMP ((gint64) guess, low->size + 1, high->size - 1);
}

/* @known fits, or is 0. */
static gint64
find_largest (Fitter *self, gint64 known, gint64 first_guess)
{
  Trial low = { known }, high = { MAX_SIZE + 1 };

  g_clear_error (&self->refusal);
  for (guint turn = 0; high.size - low.size > 1 && !hr_progress_is_cancelled (self->progress, NULL);
       turn++)
    {
      g_autoptr (GError) error = NULL;
      Trial trial = { turn == 0 && first_guess > known
                          ? first_guess
                          : aim (&low, &high, (double) self->options->budget, turn % 3 == 0) };
      g_autoptr (HrGraph) graph = bind_near (self, low.size, high.size, &trial.size, &error);

      hr_progress_report (self->progress, 1 - exp (-(double) ++self->n_trials / EXPECTED_TRIALS),
                          self->with_plan ? _ ("Trying sizes with a plan")
                                          : _ ("Trying sizes without a plan"));
      if (graph != NULL)
        trial.bytes = (double) measure (self, graph, trial.size);
      if (graph != NULL && trial.bytes <= (double) self->options->budget)
        {
          low = trial;
          continue;
        }
      /* A size that is merely not a round one, below one that is too large, is not the model's
       * limit. */
      if (graph != NULL || high.size > MAX_SIZE || self->refusal != NULL)
        {
          g_clear_error (&self->refusal);
          self->refusal = g_steal_pointer (&error);
        }
      high = trial;
    }
  return low.size;
}

/* At the sizes that were given, or else at round ones: a default may not suit the model. */
static HrGraph *
bind_first (const Fitter *self, GError **error)
{
  g_autoptr (HrPlan) round = hr_plan_dup (self->sizes);
  g_autoptr (GError) failure = NULL;
  HrGraph *graph = hr_bind (self->model, self->sizes, NULL, &failure);

  set_size (self, round, MAX_MULTIPLE);
  if (graph == NULL && (graph = hr_bind (self->model, round, NULL, NULL)) == NULL)
    g_propagate_error (error, g_steal_pointer (&failure));
  return graph;
}

static gboolean
find_first_guess (const Fitter *self, gint64 *size, char **unknown, GError **error)
{
  g_autoptr (HrGraph) graph = bind_first (self, error);
  g_autoptr (GString) names = g_string_new (NULL);
  guint n_dims;
  const HrDim *dims = graph != NULL ? hr_graph_get_dims (graph, &n_dims) : NULL;

  if (graph == NULL)
    return FALSE;
  for (guint i = 0; i < n_dims; i++)
    g_string_append_printf (names, "%s%s", i > 0 ? ", " : "", dims[i].name);
  for (const char *const *name = self->options->dims; *name != NULL; name++)
    {
      guint i = 0;

      while (i < n_dims && !g_str_equal (dims[i].name, *name))
        i++;
      if (n_dims == 0)
        return hr_fail (error, HR_ERROR_INVALID,
                        _ ("The model has no open dimension, so “%s” cannot grow."), *name);
      if (i == n_dims)
        return hr_fail (error, HR_ERROR_INVALID,
                        _ ("The model has no dimension “%s” to grow. It has: %s."), *name,
                        names->str);
      *size = MAX (*size, MIN (dims[i].size, MAX_SIZE));
    }
  *unknown = hr_graph_explain_unknown_sizes (graph);
  return TRUE;
}

/* The smallest plan proved that the size fits; the one to hand over is the fastest that does. */
static void
find_fastest_plan (Fitter *self, gint64 size)
{
  g_autoptr (HrPlan) sizes = hr_plan_dup (self->sizes);
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (HrSearchResult) result = NULL;

  set_size (self, sizes, size);
  graph = bind_device (self, sizes, NULL);
  result = graph != NULL ? search_within (self, graph, sizes) : NULL;
  if (result != NULL && result->fits)
    {
      g_clear_pointer (&self->plan, hr_plan_free);
      self->plan = hr_plan_dup (result->best.plan);
    }
}

static HrGraph *
bind_whole (const Fitter *self, gint64 size)
{
  g_autoptr (HrPlan) plan = hr_plan_dup (self->sizes);

  set_size (self, plan, size);
  return hr_bind (self->model, plan, NULL, NULL);
}

/* Measured, since the dimensions may lie in one input or in several, and each more than once. */
static double
get_input_ratio (const Fitter *self, gint64 from, gint64 to)
{
  g_autoptr (HrGraph) small = bind_whole (self, from);
  g_autoptr (HrGraph) large = bind_whole (self, to);
  guint count = 0;
  const guint *inputs = small != NULL && large != NULL ? hr_graph_get_inputs (small, &count) : NULL;
  double before = 0, after = 0;

  for (guint i = 0; i < count; i++)
    {
      const HrTensor *input = hr_graph_get_tensor (small, inputs[i]);
      const HrTensor *grown = hr_graph_find_tensor (large, input->name);

      if (hr_shape_equal (&input->shape, &grown->shape))
        continue;
      before += (double) hr_tensor_get_bytes (input);
      after += (double) hr_tensor_get_bytes (grown);
    }
  return before > 0 ? after / before : count > 0;
}

HrFit *
hr_fit (HrModel *model, const HrPlan *start, const HrFitOptions *options,
        const HrProgress *progress, GError **error)
{
  g_autoptr (HrPlan) sizes = start != NULL ? hr_plan_dup_sizes (start) : hr_plan_new ();
  g_autoptr (HrFit) fit = g_new0 (HrFit, 1);
  Fitter self = {
    model, options, progress, { progress != NULL ? progress->cancellable : NULL }, sizes
  };
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = hr_stop_scope_new (progress);
  HrTarget target;
  gint64 guess = 1;

  if (!hr_target_init (&target, sizes->device, sizes->threads, error) ||
      !find_first_guess (&self, &guess, &fit->limit, error))
    return NULL;
  fit->is_unknown = fit->limit != NULL;
  if (fit->is_unknown)
    return g_steal_pointer (&fit);
  fit->baseline_size = find_largest (&self, 0, guess);
  self.with_plan = TRUE;
  fit->planned_size = find_largest (&self, fit->baseline_size, guess);
  /* Streaming costs much time, so it is only for weights that leave no room at all. */
  self.may_stream = fit->planned_size == 0 && options->counts_weights && !sizes->streams &&
                    hr_plan_can_stream (sizes);
  if (self.may_stream)
    fit->planned_size = find_largest (&self, 0, guess);
  if (fit->planned_size > 0 && !hr_progress_is_cancelled (progress, NULL))
    find_fastest_plan (&self, fit->planned_size);
  if (fit->baseline_size > 0 && !hr_progress_is_cancelled (progress, NULL))
    fit->input_ratio = get_input_ratio (&self, fit->baseline_size, fit->planned_size);

  fit->plan = self.plan;
  if (self.refusal != NULL && fit->planned_size > 0)
    fit->limit =
        g_strdup_printf (_ ("The model itself takes no larger size. %s"), self.refusal->message);
  else if (fit->planned_size == MAX_SIZE)
    fit->limit = g_strdup (_ ("Memory does not grow with this dimension."));
  else if (self.may_stream && fit->planned_size > 0)
    fit->limit =
        g_strdup (_ ("The weights leave no room, so the plan reads them as they are needed."));
  g_clear_error (&self.refusal);
  return hr_progress_is_cancelled (progress, error) ? NULL : g_steal_pointer (&fit);
}

static const char *
find_dim (const HrGraph *graph, HrDimRole role)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);

  for (guint i = 0; i < count; i++)
    if (dims[i].role == role)
      return dims[i].name;
  return NULL;
}

gboolean
hr_graph_is_decoder (const HrGraph *graph)
{
  return find_dim (graph, HR_DIM_LENGTH) != NULL && find_dim (graph, HR_DIM_PAST) != NULL;
}

HrFit *
hr_fit_context (const HrGraph *graph, const HrPlan *start, const HrFitOptions *options,
                const HrProgress *progress, GError **error)
{
  const char *length[] = { find_dim (graph, HR_DIM_LENGTH), NULL },
             *past[] = { find_dim (graph, HR_DIM_PAST), NULL },
             *total = find_dim (graph, HR_DIM_TOTAL);
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (start);
  g_autoptr (HrFit) fit = NULL;
  HrFitOptions own = *options;

  for (guint i = sizes->dims->len; i-- > 0;)
    if (g_strcmp0 (g_array_index (sizes->dims, HrPlanDim, i).name, total) == 0)
      g_array_remove_index (sizes->dims, i);
  hr_plan_set_dim (sizes, past[0], 0);
  own.dims = length;
  if ((fit = hr_fit (hr_graph_get_model (graph), sizes, &own, progress, error)) == NULL)
    return NULL;
  hr_plan_set_dim (sizes, length[0], 1);
  hr_plan_set_dim (sizes, past[0], MAX (fit->planned_size, 1));
  own.dims = past;
  if ((fit->step = hr_fit (hr_graph_get_model (graph), sizes, &own, progress, error)) == NULL)
    return NULL;
  fit->step->baseline_size += fit->step->baseline_size > 0;
  fit->step->planned_size += fit->step->planned_size > 0;
  return g_steal_pointer (&fit);
}

void
hr_fit_free (HrFit *self)
{
  g_clear_pointer (&self->step, hr_fit_free);
  g_clear_pointer (&self->plan, hr_plan_free);
  g_free (self->limit);
  g_free (self);
}
