#include "engine/lesson/hr-quantity.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/bind/hr-bind.h"
#include "engine/devices/hr-cards.h"
#include "engine/lesson/hr-lesson-setup.h"
#include "engine/program/hr-purpose.h"
#include "engine/search/hr-devices.h"

#include <math.h>

struct _HrReading
{
  HrProgramOptions options;
  gboolean confirmed, exported;
  guint64 card_bytes;              /* 0 without one */
  HrProfileFit *fit;               /* or NULL */
  GPtrArray *baselines, *programs; /* one for each device */
};

static GPtrArray *
build_programs (HrModel *model, const HrPlan *plan, const HrProgramOptions *options, GError **error)
{
  g_autoptr (HrGraph) whole = hr_bind (model, plan, NULL, error);
  g_autoptr (HrGraph) graph = whole != NULL ? hr_shard (whole, &plan->sharding, error) : NULL;

  return graph != NULL ? hr_devices_build_programs (graph, plan, options, error) : NULL;
}

HrReading *
hr_reading_new (const HrAttempt *attempt, const HrProfile *profile, GError **error)
{
  g_autoptr (HrReading) self = g_new0 (HrReading, 1);
  g_autoptr (HrPlan) plan = hr_plan_dup (attempt->plan), sizes = NULL;
  HrDeviceInfo card;

  if (!hr_device_is_card (plan->device))
    g_clear_pointer (&plan->device, g_free);
  else if (hr_card_find (plan->device + strlen (HR_CARD_PREFIX), &card, NULL))
    self->card_bytes = card.memory_bytes;
  plan->threads = HR_LESSON_THREADS;
  sizes = hr_plan_dup_original (plan);
  self->options = attempt->options;
  self->options.uncalibrated = TRUE;
  self->confirmed = attempt->confirmed;
  self->exported = attempt->exported;
  if ((self->programs = build_programs (attempt->model, plan, &self->options, error)) == NULL ||
      (self->baselines = build_programs (attempt->model, sizes, &self->options, error)) == NULL)
    return NULL;
  if (profile != NULL)
    self->fit = hr_profile_lay_over (profile, self->programs->pdata[0], NULL);
  return g_steal_pointer (&self);
}

void
hr_reading_free (HrReading *self)
{
  g_clear_pointer (&self->fit, hr_profile_fit_free);
  g_clear_pointer (&self->programs, g_ptr_array_unref);
  g_clear_pointer (&self->baselines, g_ptr_array_unref);
  g_free (self);
}

static double
sum (const GPtrArray *programs, double (*figure) (const HrProgram *))
{
  double total = 0;

  for (guint i = 0; i < programs->len; i++)
    total += figure (programs->pdata[i]);
  return total;
}

/* To the two decimals that a person sees. */
static double
get_ratio (const HrReading *self, double (*figure) (const HrProgram *))
{
  return round (100 * sum (self->programs, figure) / MAX (sum (self->baselines, figure), 1e-12)) /
         100;
}

double
hr_reading_get_time_ratio (const HrReading *self)
{
  return get_ratio (self, hr_program_get_seconds);
}

static double
get_most (const HrReading *self, guint64 (*figure) (const HrProgram *))
{
  double most = 0;

  for (guint i = 0; i < self->programs->len; i++)
    most = fmax (most, (double) figure (self->programs->pdata[i]));
  return most;
}

static guint64
get_input_bytes (const HrProgram *program)
{
  guint count;
  const guint *inputs = hr_graph_get_inputs (hr_program_get_graph (program), &count);
  guint64 bytes = 0;

  for (guint i = 0; i < count; i++)
    bytes += hr_program_get_tensor_bytes (program, inputs[i]);
  return bytes;
}

double
hr_reading_get_arena_bytes (const HrReading *self)
{
  return get_most (self, hr_program_get_arena_bytes);
}

double
hr_reading_get_input_bytes (const HrReading *self)
{
  return get_most (self, get_input_bytes);
}

double
hr_reading_get_weight_bytes (const HrReading *self)
{
  return get_most (self, hr_program_get_weight_bytes);
}

static guint64
get_needed_bytes (const HrProgram *program)
{
  return hr_program_get_total_bytes (program) + hr_program_get_held_input_bytes (program);
}

static guint64
get_cache_bytes (const HrProgram *program)
{
  g_autofree guint8 *purposes = hr_graph_dup_purposes (hr_program_get_graph (program));
  guint count;
  const guint *outputs = hr_graph_get_outputs (hr_program_get_graph (program), &count);
  guint64 bytes = 0;

  for (guint i = 0; i < count; i++)
    if (purposes[outputs[i]] == HR_PURPOSE_CACHE)
      bytes += hr_program_get_tensor_bytes (program, outputs[i]);
  return bytes;
}

static double
get_bytes_per_parameter (const HrReading *self)
{
  const HrGraph *graph = hr_graph_get_whole (hr_program_get_graph (self->programs->pdata[0]));
  double count = 0;

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);

      if (tensor->kind == HR_TENSOR_WEIGHT && hr_dtype_is_float (tensor->dtype))
        count += (double) hr_shape_get_count (&tensor->shape);
    }
  return round (10 * get_most (self, hr_program_get_resting_bytes) / MAX (count, 1)) / 10;
}

static double
has_card (const HrReading *self)
{
  return self->card_bytes > 0;
}

static double
fits_card (const HrReading *self)
{
  return has_card (self) && get_most (self, get_needed_bytes) <= (double) self->card_bytes &&
         hr_program_get_size_kind (self->programs->pdata[0]) != HR_SIZE_UNKNOWN;
}

static double
has_runtime (const HrReading *self)
{
  return hr_program_get_runtime (self->programs->pdata[0]) != HR_RUNTIME_ENGINE;
}

static double
is_exported (const HrReading *self)
{
  return self->exported;
}

static double
follows_trace (const HrReading *self)
{
  return self->fit != NULL && self->fit->partings->len == 0;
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
  { "needed_bytes", N_ ("With the weights and inputs"), HR_UNIT_BYTES, get_needed_bytes },
  { "cache_bytes", N_ ("Cache"), HR_UNIT_BYTES, get_cache_bytes },
  { "bytes_per_parameter", N_ ("Bytes for each parameter"), HR_UNIT_COUNT,
    .of_reading = get_bytes_per_parameter },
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
    .of_reading = hr_reading_get_time_ratio },
  { "confirmed", N_ ("Confirmed by a run"), HR_UNIT_TRUTH, .of_reading = is_confirmed },
  { "exported", N_ ("Exported"), HR_UNIT_TRUTH, .of_reading = is_exported },
  { "has_runtime", N_ ("For ONNX Runtime or PyTorch"), HR_UNIT_TRUTH, .of_reading = has_runtime },
  { "has_card", N_ ("For a card"), HR_UNIT_TRUTH, .of_reading = has_card },
  { "fits_card", N_ ("Fits the card"), HR_UNIT_TRUTH, .of_reading = fits_card },
  { "follows_trace", N_ ("The curve follows the profile"), HR_UNIT_TRUTH,
    .of_reading = follows_trace },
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

const char *
hr_quantity_get_key (const HrQuantity *self)
{
  return self->kind->key;
}

gboolean
hr_quantity_counts_inputs (const HrQuantity *self)
{
  return self->kind->of_program == hr_program_get_peak_bytes ||
         self->kind->of_program == hr_program_get_arena_bytes ||
         self->kind->of_subject == get_alive_bytes;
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
  return g_strdup_printf (self->kind->unit == HR_UNIT_RATIO ? "%.2f×"
                          : value != floor (value)          ? "%.1f"
                                                            : "%.0f",
                          value);
}
