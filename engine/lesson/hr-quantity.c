#include "engine/lesson/hr-quantity.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/bind/hr-bind.h"
#include "engine/lesson/hr-lesson-setup.h"
#include "engine/search/hr-devices.h"

#include <math.h>

struct _HrReading
{
  HrProgramOptions options;
  gboolean confirmed;
  GPtrArray *baselines, *programs; /* one for each device */
};

HrReading *
hr_reading_new (const HrAttempt *attempt, GError **error)
{
  g_autoptr (HrReading) self = g_new0 (HrReading, 1);
  g_autoptr (HrPlan) plan = hr_plan_dup (attempt->plan), sizes = NULL;
  g_autoptr (HrGraph) whole = NULL, graph = NULL;

  g_clear_pointer (&plan->device, g_free);
  plan->threads = HR_LESSON_THREADS;
  sizes = hr_plan_dup_sizes (plan);
  self->options = attempt->options;
  self->options.uncalibrated = TRUE;
  self->confirmed = attempt->confirmed;
  if ((whole = hr_bind (attempt->model, plan, NULL, error)) == NULL ||
      (graph = hr_shard (whole, &plan->sharding, error)) == NULL ||
      (self->baselines = hr_devices_build_programs (graph, sizes, &self->options, error)) == NULL ||
      (self->programs = hr_devices_build_programs (graph, plan, &self->options, error)) == NULL)
    return NULL;
  return g_steal_pointer (&self);
}

void
hr_reading_free (HrReading *self)
{
  g_clear_pointer (&self->programs, g_ptr_array_unref);
  g_clear_pointer (&self->baselines, g_ptr_array_unref);
  g_free (self);
}

static double
sum_seconds (const GPtrArray *programs)
{
  double seconds = 0;

  for (guint i = 0; i < programs->len; i++)
    seconds += hr_program_get_seconds (programs->pdata[i]);
  return seconds;
}

/* To the two decimals that a person sees. */
static double
get_time_ratio (const HrReading *self)
{
  return round (100 * sum_seconds (self->programs) / MAX (sum_seconds (self->baselines), 1e-12)) /
         100;
}

static double
count_devices (const HrReading *self)
{
  return self->programs->len;
}

static double
count_savings (const HrReading *self)
{
  const HrProgramOptions *options = &self->options;

  return options->naive ? 0 : !options->no_views + !options->no_in_place + !options->no_reordering;
}

static double
is_confirmed (const HrReading *self)
{
  return self->confirmed;
}

static guint64
count_ops (const HrProgram *program)
{
  const HrGraph *graph = hr_program_get_graph (program);
  guint64 count = 0;

  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    count += hr_graph_get_node (graph, id)->role == HR_NODE_DATA;
  return count;
}

static guint64
count_regions (const HrProgram *program)
{
  guint count;

  hr_program_get_loops (program, &count);
  return count;
}

static guint64
count_chunks (const HrProgram *program)
{
  guint count;
  const HrProgramLoop *loops = hr_program_get_loops (program, &count);
  gint64 most = 0;

  for (guint i = 0; i < count; i++)
    most = MAX (most, loops[i].n_chunks);
  return (guint64) most;
}

/* These give -1 if the program lacks the subject. */

static double
get_tensor_bytes (const HrProgram *program, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (hr_program_get_graph (program), name);

  return tensor != NULL ? (double) hr_program_get_tensor_bytes (program, tensor->id) : -1;
}

static double
get_alive_bytes (const HrProgram *program, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (hr_program_get_graph (program), name);
  guint count, step = tensor != NULL && tensor->producer != HR_NONE
                          ? hr_program_find_step (program, tensor->producer)
                          : HR_NONE;

  return step != HR_NONE ? (double) hr_program_get_steps (program, &count)[step].live_bytes : -1;
}

static double
get_dim (const HrProgram *program, const char *name)
{
  guint count;
  const HrDim *dims =
      hr_graph_get_dims (hr_graph_get_whole (hr_program_get_graph (program)), &count);

  for (guint i = 0; i < count; i++)
    if (g_str_equal (dims[i].name, name))
      return (double) dims[i].size;
  return -1;
}

/* Each has one of the three functions. */
struct _HrQuantityKind
{
  const char *key;
  const char *name; /* with a %s for the subject, if it has one */
  HrUnit unit;
  guint64 (*of_program) (const HrProgram *program);
  double (*of_subject) (const HrProgram *program, const char *subject);
  double (*of_reading) (const HrReading *reading);
};

static const HrQuantityKind kinds[] = {
  { "peak_bytes", N_ ("Peak"), HR_UNIT_BYTES, hr_program_get_peak_bytes },
  { "arena_bytes", N_ ("Working memory"), HR_UNIT_BYTES, hr_program_get_arena_bytes },
  { "floor_bytes", N_ ("Inputs or outputs alone"), HR_UNIT_BYTES, hr_program_get_floor_bytes },
  { "weight_bytes", N_ ("Weights"), HR_UNIT_BYTES, hr_program_get_weight_bytes },
  { "total_bytes", N_ ("With the weights"), HR_UNIT_BYTES, hr_program_get_total_bytes },
  { "saved_bytes", N_ ("Saved for the backward pass"), HR_UNIT_BYTES, hr_program_get_saved_bytes },
  { "resting_bytes", N_ ("Weights, gradients and optimiser state"), HR_UNIT_BYTES,
    hr_program_get_resting_bytes },
  { "sent_bytes", N_ ("Sent by one device"), HR_UNIT_BYTES, hr_program_get_sent_bytes },
  { "tensor_bytes", N_ ("Size of “%s”"), HR_UNIT_BYTES, .of_subject = get_tensor_bytes },
  { "alive_bytes", N_ ("Alive while “%s” is made"), HR_UNIT_BYTES, .of_subject = get_alive_bytes },
  { "dim", N_ ("Dimension “%s”"), HR_UNIT_COUNT, .of_subject = get_dim },
  { "ops", N_ ("Ops computed"), HR_UNIT_COUNT, count_ops },
  { "regions", N_ ("Regions"), HR_UNIT_COUNT, count_regions },
  { "chunks", N_ ("Chunks in a loop"), HR_UNIT_COUNT, count_chunks },
  { "savings", N_ ("Savings switched on"), HR_UNIT_COUNT, .of_reading = count_savings },
  { "devices", N_ ("Devices"), HR_UNIT_COUNT, .of_reading = count_devices },
  { "time_ratio", N_ ("Estimated time, against no plan"), HR_UNIT_RATIO,
    .of_reading = get_time_ratio },
  { "confirmed", N_ ("Confirmed by a run"), HR_UNIT_TRUTH, .of_reading = is_confirmed },
};

gboolean
hr_quantity_read (HrQuantity *self, const HrJsonPlace *place)
{
  const char *key = NULL;

  if (!hr_json_read_text (place, "measure", TRUE, &key))
    return FALSE;
  for (self->kind = kinds; self->kind < kinds + G_N_ELEMENTS (kinds); self->kind++)
    if (g_str_equal (self->kind->key, key))
      return hr_json_read_text (place, "of", self->kind->of_subject != NULL, &self->subject);
  return hr_json_refuse (place, "measure", hr_json_look_up (place, "measure"),
                         _ ("%s cannot be %s"));
}

HrUnit
hr_quantity_get_unit (const HrQuantity *self)
{
  return self->kind->unit;
}

gboolean
hr_quantity_measure (const HrQuantity *self, const HrReading *reading, double *value,
                     GError **error)
{
  const HrQuantityKind *kind = self->kind;

  *value = kind->of_reading != NULL ? kind->of_reading (reading) : -1;
  for (guint i = 0; kind->of_reading == NULL && i < reading->programs->len; i++)
    *value = fmax (*value, kind->of_program != NULL
                               ? (double) kind->of_program (reading->programs->pdata[i])
                               : kind->of_subject (reading->programs->pdata[i], self->subject));
  return *value >= 0 ||
         hr_fail (error, HR_ERROR_INVALID, _ ("The model has no “%s” to measure"), self->subject);
}

char *
hr_quantity_dup_name (const HrQuantity *self)
{
  return g_strdup_printf (_ (self->kind->name), self->subject);
}

char *
hr_quantity_format (const HrQuantity *self, double value)
{
  if (self->kind->unit == HR_UNIT_BYTES)
    return hr_format_bytes ((guint64) value);
  if (self->kind->unit == HR_UNIT_TRUTH)
    return g_strdup (value > 0 ? _ ("yes") : _ ("not yet"));
  return g_strdup_printf (self->kind->unit == HR_UNIT_RATIO ? "%.2f×" : "%.0f", value);
}
