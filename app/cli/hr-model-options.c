#include "app/cli/hr-model-options.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/devices/hr-cards.h"
#include "engine/plan/hr-slice.h"
#include "engine/program/hr-saved.h"

#include <math.h>

#define MAX_THREADS 4096

void
hr_model_options_clear (HrModelOptions *self)
{
  hr_mesh_options_clear (&self->mesh);
  g_strfreev (self->dims);
  g_strfreev (self->shapes);
  g_strfreev (self->outputs);
  g_strfreev (self->dropped);
  g_strfreev (self->slices);
  g_strfreev (self->only);
  g_strfreev (self->weight_inputs);
  g_strfreev (self->frozen);
  g_strfreev (self->probes);
  g_free (self->loss);
  g_free (self->optimiser);
  g_free (self->runtime);
  g_free (self->card);
  g_free (self->device);
  g_free (self->threads);
  g_free (self->precision);
  g_free (self->budget);
  g_free (self->total_budget);
  *self = (HrModelOptions){ 0 };
}

/* Text is taken as file names are, unconverted, so that a model's names work in any locale. */
GOptionEntry *
hr_model_options_dup_entries (HrModelOptions *self, HrOptionalOptions optional)
{
  const GOptionEntry always[] = {
    { "dim", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->dims,
      N_ ("Size of a named dimension, such as seq=4096"), N_ ("NAME=SIZE") },
    { "shape", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->shapes,
      N_ ("A whole input shape, such as input=1x3x224x224"), N_ ("INPUT=SHAPE") },
    { "output", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->outputs,
      N_ ("Compute only this tensor; may be repeated"), N_ ("TENSOR") },
    { "drop", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->dropped,
      N_ ("Leave these outputs out, such as 'present.*'; may be repeated"), N_ ("OUTPUT") },
    { "slice", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->slices,
      N_ ("Compute only this part of an output, such as 'logits[:, -1:]'; may be repeated"),
      N_ ("SLICE") },
    { "as-weights", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->weight_inputs,
      N_ ("Count these inputs as weights, such as '*.weight'; may be repeated"), N_ ("INPUT") },
    { "gather-statistics", 0, 0, G_OPTION_ARG_NONE, &self->gather,
      N_ ("Split group and instance normalisations into two passes") },
    { "stream-weights", 0, 0, G_OPTION_ARG_NONE, &self->stream,
      N_ ("Read each weight only when it is needed") },
    { "device", 0, 0, G_OPTION_ARG_FILENAME, &self->device, N_ ("cpu, gpu, opencl[:N] or cuda[:N]"),
      N_ ("DEVICE") },
    { "threads", 0, 0, G_OPTION_ARG_FILENAME, &self->threads,
      N_ ("Threads on the CPU; every core by default"), "N" },
    { "naive", 0, 0, G_OPTION_ARG_NONE, &self->naive,
      N_ ("File order, with no views and nothing in place") },
    { "no-views", 0, 0, G_OPTION_ARG_NONE, &self->no_views,
      N_ ("Copy for reshapes, transposes and slices") },
    { "no-reorder", 0, 0, G_OPTION_ARG_NONE, &self->no_reorder,
      N_ ("Keep the ops in the model’s order") },
    { "no-in-place", 0, 0, G_OPTION_ARG_NONE, &self->no_in_place,
      N_ ("Never write a result over an input") },
  };
  const GOptionEntry training[] = {
    { "train", 0, 0, G_OPTION_ARG_NONE, &self->train, N_ ("Forward and backward") },
    { "loss", 0, 0, G_OPTION_ARG_FILENAME, &self->loss,
      N_ ("In training: mean-square or cross-entropy, of output 0"), N_ ("LOSS") },
    { "optimiser", 0, 0, G_OPTION_ARG_FILENAME, &self->optimiser,
      N_ ("In training, count the state of: none, momentum, adam or sharded-adam"), N_ ("NAME") },
    { "freeze", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->frozen,
      N_ ("Do not train this weight or module; may be repeated"), N_ ("NAME") },
    { "train-only", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->only,
      N_ ("Train only these weights or modules, such as '*lora*'; may be repeated"), N_ ("NAME") },
    { "probe", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->probes,
      N_ ("Give this tensor’s gradient too; may be repeated"), N_ ("TENSOR") },
  };
  const GOptionEntry precision[] = {
    { "precision", 0, 0, G_OPTION_ARG_FILENAME, &self->precision,
      N_ ("Count float tensors as float16 or bfloat16"), N_ ("TYPE") },
  };
  const GOptionEntry budget[] = {
    { "budget", 0, 0, G_OPTION_ARG_FILENAME, &self->budget,
      N_ ("Limit on activations: a size such as 200MiB, a share such as 20%, or min"),
      N_ ("SIZE") },
    { "total-budget", 0, 0, G_OPTION_ARG_FILENAME, &self->total_budget,
      N_ ("Limit on activations, weights, gradients and optimiser state together"), N_ ("SIZE") },
    { "card", 0, 0, G_OPTION_ARG_FILENAME, &self->card,
      N_ ("Plan for a GPU that need not be here, such as rtx-4060 or 12GiB"), N_ ("CARD") },
  };
  const GOptionEntry runtime[] = {
    { "runtime", 0, 0, G_OPTION_ARG_FILENAME, &self->runtime,
      N_ ("Whose memory is meant: engine, onnxruntime or pytorch"), N_ ("RUNTIME") },
  };
  GArray *entries = g_array_new (TRUE, FALSE, sizeof (GOptionEntry));

  if (optional & HR_OPTIONS_BUDGET)
    g_array_append_vals (entries, budget, G_N_ELEMENTS (budget));
  if (optional & HR_OPTIONS_RUNTIME)
    g_array_append_vals (entries, runtime, G_N_ELEMENTS (runtime));
  g_array_append_vals (entries, always, G_N_ELEMENTS (always));
  g_array_append_vals (entries, training, G_N_ELEMENTS (training));
  hr_mesh_options_add_entries (&self->mesh, entries);
  if (optional & HR_OPTIONS_PRECISION)
    g_array_append_vals (entries, precision, G_N_ELEMENTS (precision));
  return (GOptionEntry *) (gpointer) g_array_free (entries, FALSE);
}

gboolean
hr_option_fail (GError **error, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_error (
      error, g_error_new_valist (G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, format, arguments));
  va_end (arguments);
  return FALSE;
}

gboolean
hr_option_parse_number (const char *name, const char *text, gint64 least, gint64 most,
                        gint64 *number, GError **error)
{
  return hr_parse_count (text, least, most, number) ||
         hr_option_fail (error, _ ("%s takes a whole number from %lld to %lld, not “%s”"), name,
                         (long long) least, (long long) most, text);
}

/* The name in NAME=VALUE, which may itself hold an equals sign. NULL if there is none. */
static char *
split_setting (const char *text, const char **value)
{
  const char *equals = strrchr (text, '=');

  if (equals == NULL || equals == text)
    return NULL;
  *value = equals + 1;
  return g_utf8_make_valid (text, equals - text);
}

static gboolean
apply_dim (const char *text, HrPlan *plan, GError **error)
{
  const char *value;
  g_autofree char *name = split_setting (text, &value), *option = NULL;
  gint64 size;

  if (name == NULL)
    return hr_option_fail (error, _ ("--dim takes a name and a size, such as seq=4096, not “%s”"),
                           text);
  option = g_strconcat ("--dim ", name, NULL);
  if (!hr_option_parse_number (option, value, 0, HR_MAX_ELEMENTS, &size, error))
    return FALSE;
  hr_plan_set_dim (plan, name, size);
  return TRUE;
}

static gboolean
apply_shape (const char *text, HrPlan *plan, GError **error)
{
  const char *value = "";
  g_autofree char *name = split_setting (text, &value);
  g_auto (GStrv) sizes = g_regex_split_simple (
      "\\s*(?:[xX,*]|×)\\s*", g_utf8_validate (value, -1, NULL) ? value : "?", 0, 0);
  HrShape shape = { (int) g_strv_length (sizes) };
  gboolean readable = name != NULL && shape.rank <= HR_MAX_RANK;

  for (int axis = 0; readable && axis < shape.rank; axis++)
    readable = hr_parse_count (sizes[axis], 0, G_MAXINT64, &shape.dims[axis]);
  if (!readable)
    return hr_option_fail (
        error, _ ("--shape takes an input and its sizes, such as input=1x3x224x224, not “%s”"),
        text);
  if (!hr_shape_is_valid (&shape))
    return hr_fail (error, HR_ERROR_LIMIT, _ ("The shape “%s” has too many elements"), text);
  hr_plan_set_shape (plan, name, &shape);
  return TRUE;
}

static gboolean
parse_size (const char *name, const char *text, guint64 *bytes, GError **error)
{
  g_autoptr (GError) problem = NULL;

  return hr_parse_bytes (text, bytes, &problem) ||
         hr_option_fail (error, "%s: %s", name, problem->message);
}

static gboolean
find_card (const HrModelOptions *self, HrDeviceInfo *card, GError **error)
{
  g_autofree char *name = g_utf8_make_valid (self->card, -1);
  g_autoptr (GError) problem = NULL;

  if (!hr_card_find (name, card, &problem))
    return hr_option_fail (error, "%s", problem->message);
  return self->device == NULL || hr_option_fail (error, _ ("Give --card or --device, not both"));
}

gboolean
hr_model_options_get_budget (const HrModelOptions *self, HrBudget *budget, GError **error)
{
  g_autofree char *text = self->budget != NULL ? g_strstrip (g_strdup (self->budget)) : NULL;
  HrDeviceInfo card;
  char *end;

  *budget = (HrBudget){ HR_BUDGET_NONE };
  if (text != NULL && self->total_budget != NULL)
    return hr_option_fail (error, _ ("Give --budget or --total-budget, not both"));
  if (self->total_budget != NULL)
    {
      budget->kind = HR_BUDGET_TOTAL;
      return parse_size ("--total-budget", self->total_budget, &budget->bytes, error);
    }
  if (text == NULL && self->card != NULL)
    {
      if (!find_card (self, &card, error))
        return FALSE;
      *budget = (HrBudget){ HR_BUDGET_TOTAL, card.memory_bytes };
    }
  if (text == NULL)
    return TRUE;
  if (g_ascii_strcasecmp (text, "min") == 0)
    {
      budget->kind = HR_BUDGET_MINIMUM;
      return TRUE;
    }
  if (!g_str_has_suffix (text, "%"))
    {
      budget->kind = HR_BUDGET_ARENA;
      return parse_size ("--budget", text, &budget->bytes, error);
    }
  budget->kind = HR_BUDGET_SHARE;
  budget->share = g_ascii_strtod (g_strdelimit (text, ",", '.'), &end) / 100;
  return (g_str_equal (g_strchug (end), "%") && budget->share > 0 && budget->share <= 100) ||
         hr_option_fail (error, _ ("--budget takes a share above zero, such as 20%%, not “%s”"),
                         self->budget);
}

guint64
hr_budget_get_arena_bytes (const HrBudget *self, const HrProgram *baseline)
{
  if (self->kind == HR_BUDGET_SHARE)
    return (guint64) MIN (floor (self->share * (double) hr_program_get_arena_bytes (baseline)),
                          0x1p62);
  if (self->kind == HR_BUDGET_TOTAL)
    return self->bytes - MIN (self->bytes, hr_program_get_resting_bytes (baseline));
  return self->bytes;
}

/* Leaves @choice alone if @text is NULL. */
static gboolean
parse_choice (const char *name, const char *text, const char *const *choices, guint *choice,
              GError **error)
{
  g_autofree char *list = g_strjoinv (", ", (GStrv) choices);

  if (text != NULL && !g_strv_contains (choices, text))
    return hr_option_fail (error, _ ("%s takes one of %s, not “%s”"), name, list, text);
  for (guint i = 0; text != NULL && choices[i] != NULL; i++)
    if (g_str_equal (text, choices[i]))
      *choice = i;
  return TRUE;
}

static void
add_names (GPtrArray *names, GStrv typed)
{
  for (guint i = 0; typed != NULL && typed[i] != NULL; i++)
    {
      g_autofree char *name = g_utf8_make_valid (typed[i], -1);

      hr_names_set (names, name, TRUE);
    }
}

/* Any option of training turns it on. */
static gboolean
apply_training (const HrModelOptions *self, HrTraining *training, GError **error)
{
  training->enabled |= self->train || self->loss != NULL || self->optimiser != NULL ||
                       self->frozen != NULL || self->only != NULL || self->probes != NULL;
  add_names (training->frozen, self->frozen);
  add_names (training->only, self->only);
  add_names (training->probes, self->probes);
  return parse_choice ("--loss", self->loss, hr_loss_names, &training->loss, error) &&
         parse_choice ("--optimiser", self->optimiser, hr_optimiser_names, &training->optimiser,
                       error);
}

gboolean
hr_model_options_apply (const HrModelOptions *self, HrPlan *plan, HrProgramOptions *program,
                        GError **error)
{
  gint64 threads = plan->threads;
  HrBudget budget;

  for (guint i = 0; self->dims != NULL && self->dims[i] != NULL; i++)
    if (!apply_dim (self->dims[i], plan, error))
      return FALSE;
  for (guint i = 0; self->shapes != NULL && self->shapes[i] != NULL; i++)
    if (!apply_shape (self->shapes[i], plan, error))
      return FALSE;
  if (self->outputs != NULL)
    {
      g_ptr_array_set_size (plan->outputs, 0);
      g_ptr_array_set_size (plan->dropped, 0);
    }
  add_names (plan->outputs, self->outputs);
  add_names (plan->dropped, self->dropped);
  for (guint i = 0; self->slices != NULL && self->slices[i] != NULL; i++)
    {
      g_autofree char *text = g_utf8_make_valid (self->slices[i], -1);
      g_autoptr (GError) problem = NULL;

      if (!hr_slices_set (plan->slices, text, &problem))
        return hr_option_fail (error, "%s", problem->message);
    }
  add_names (plan->weight_inputs, self->weight_inputs);
  plan->gathers |= self->gather;
  plan->streams |= self->stream;
  if (self->card != NULL)
    {
      HrDeviceInfo card;

      if (!find_card (self, &card, error))
        return FALSE;
      g_free (plan->device);
      plan->device = g_strdup (card.name);
    }
  if (self->device != NULL)
    {
      g_free (plan->device);
      plan->device =
          g_str_equal (self->device, "cpu") ? NULL : g_utf8_make_valid (self->device, -1);
    }
  if (self->threads != NULL &&
      !hr_option_parse_number ("--threads", self->threads, 1, MAX_THREADS, &threads, error))
    return FALSE;
  plan->threads = (guint) threads;
  program->naive |= self->naive;
  program->no_views |= self->no_views;
  program->no_in_place |= self->no_in_place;
  program->no_reordering |= self->no_reorder;
  if (self->precision != NULL)
    {
      HrDtype dtype = hr_dtype_from_name (self->precision);

      if (dtype != HR_F16 && dtype != HR_BF16 && dtype != HR_F32)
        return hr_option_fail (error, _ ("--precision takes float16 or bfloat16, not “%s”"),
                               self->precision);
      program->precision = dtype != HR_F32 ? dtype : HR_DTYPE_UNKNOWN;
    }
  return parse_choice ("--runtime", self->runtime, hr_runtime_names, &plan->runtime, error) &&
         hr_mesh_options_apply (&self->mesh, plan, error) &&
         apply_training (self, &plan->training, error) &&
         hr_model_options_get_budget (self, &budget, error);
}
