#include "engine/step/hr-session.h"

#include "engine/base/hr-error.h"
#include "engine/run/hr-resolve.h"
#include "engine/run/hr-stand-ins.h"

#include <math.h>

/* A CPU and a GPU, to compare them. */
#define N_HEAPS 2

typedef struct
{
  HrReplacement given;
  HrArray *seeded; /* in the range, at the shape that it was last wanted in */
} Replacement;

struct _HrSession
{
  HrModel *model;
  gboolean random_weights;
  HrProgramCache *programs;
  HrLru *runs, *heaps;
  GHashTable *replacements; /* name → Replacement */
  guint edits;              /* of those, so far */

  HrRun *current;
  char *current_request; /* the plan and options that it was selected for */
  char *current_key;
  guint current_edits;
};

static void
replacement_free (gpointer data)
{
  Replacement *self = data;

  g_clear_pointer (&self->given.array, hr_array_unref);
  g_clear_pointer (&self->seeded, hr_array_unref);
  g_free (self);
}

static void
run_free (gpointer data)
{
  HrRun *run = data;

  hr_evaluator_free (run->evaluator);
  hr_program_unref (run->planned);
  g_free (run);
}

HrSession *
hr_session_new (HrModel *model, gboolean random_weights, guint capacity)
{
  HrSession *self = g_new (HrSession, 1);

  *self = (HrSession){ hr_model_ref (model),
                       random_weights,
                       hr_program_cache_new (HR_PROGRAM_CACHE_CAPACITY),
                       hr_lru_new (MAX (capacity, 2), run_free),
                       hr_lru_new (N_HEAPS, (GDestroyNotify) hr_heap_unref),
                       g_hash_table_new_full (g_str_hash, g_str_equal, g_free, replacement_free) };
  return self;
}

static void
leave_current (HrSession *self)
{
  if (self->current != NULL)
    hr_evaluator_release (self->current->evaluator);
  self->current = NULL;
  g_clear_pointer (&self->current_request, g_free);
  g_clear_pointer (&self->current_key, g_free);
}

void
hr_session_clear (HrSession *self)
{
  leave_current (self);
  hr_lru_clear (self->runs);
  hr_lru_clear (self->heaps);
  hr_program_cache_clear (self->programs);
}

void
hr_session_free (HrSession *self)
{
  leave_current (self);
  hr_lru_free (self->runs);
  hr_lru_free (self->heaps);
  hr_program_cache_unref (self->programs);
  g_hash_table_unref (self->replacements);
  hr_model_unref (self->model);
  g_free (self);
}

HrSessionCounts
hr_session_get_counts (HrSession *self)
{
  HrSessionCounts counts = { hr_program_cache_get_counts (self->programs),
                             hr_lru_get_counts (self->runs) };

  if (self->current != NULL)
    counts.heap = hr_heap_get_counts (hr_evaluator_get_heap (self->current->evaluator));
  return counts;
}

static gboolean
awaits_values (const HrGraph *graph)
{
  guint count;

  hr_graph_get_awaited (graph, &count);
  return count > 0;
}

gboolean
hr_session_replace (HrSession *self, const HrPlan *plan, const char *name,
                    const HrReplacement *replacement, GError **error)
{
  g_autoptr (HrGraph) graph = hr_program_cache_bind (self->programs, self->model, plan, error);
  const HrTensor *tensor = graph != NULL ? hr_graph_find_tensor (graph, name) : NULL;

  if (graph == NULL)
    return FALSE;
  if (tensor == NULL)
    return hr_fail (error, HR_ERROR_INVALID, _ ("The model has no tensor called “%s”"), name);
  if (replacement != NULL && !hr_tensor_check_replacement (tensor, replacement->array, error))
    return FALSE;
  if (replacement != NULL && tensor->kind == HR_TENSOR_WEIGHT && awaits_values (graph))
    return hr_fail (
        error, HR_ERROR_UNSUPPORTED,
        _ ("This model’s shapes depend on its data, so only its inputs can be replaced."));
  if (replacement != NULL && replacement->array == NULL &&
      !(replacement->low <= replacement->high &&
        isfinite ((float) (replacement->high - replacement->low)) &&
        isfinite ((float) replacement->low)))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("A range goes from a lower number to a higher one."));

  self->edits++;
  if (replacement == NULL)
    {
      g_hash_table_remove (self->replacements, tensor->name);
      return TRUE;
    }
  if (replacement->array != NULL)
    hr_array_ref (replacement->array);
  g_hash_table_insert (self->replacements, g_strdup (tensor->name),
                       g_memdup2 (&(Replacement){ *replacement }, sizeof (Replacement)));
  return TRUE;
}

/* Lends what stands in a tensor's place, or NULL. */
static gboolean
find_replacement (HrSession *self, const HrTensor *tensor, HrArray **array, GError **error)
{
  Replacement *found = g_hash_table_lookup (self->replacements, tensor->name);

  *array = NULL;
  if (found == NULL || !hr_tensor_check_replacement (tensor, found->given.array, NULL))
    return TRUE;
  if (found->given.array == NULL &&
      (found->seeded == NULL || !hr_tensor_check_replacement (tensor, found->seeded, NULL)))
    {
      g_clear_pointer (&found->seeded, hr_array_unref);
      found->seeded =
          hr_stand_ins_make_in_range (tensor, found->given.low, found->given.high, error);
    }
  *array = found->given.array != NULL ? found->given.array : found->seeded;
  return *array != NULL;
}

static gboolean
apply_replacements (HrSession *self, HrEvaluator *evaluator, GError **error)
{
  const HrGraph *graph = hr_program_get_graph (hr_evaluator_get_program (evaluator));
  HrArray *array;

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    if (!find_replacement (self, hr_graph_get_tensor (graph, id), &array, error) ||
        !hr_evaluator_replace (evaluator, id, array, error))
      return FALSE;
  return TRUE;
}

/* Binds again, with the values that @graph awaits. */
static HrGraph *
resolve (HrSession *self, const HrGraph *graph, const HrPlan *plan, const HrProgress *progress,
         GError **error)
{
  g_autoptr (GHashTable) given =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) hr_array_unref);
  g_autoptr (HrStandIns) stand_ins = hr_stand_ins_new (graph);
  guint count;
  const guint *inputs = hr_graph_get_inputs (graph, &count);

  for (guint i = 0; i < count; i++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, inputs[i]);
      HrArray *array;

      if (!find_replacement (self, tensor, &array, error) ||
          (array = array != NULL ? hr_array_ref (array)
                                 : hr_stand_ins_make (stand_ins, tensor, error)) == NULL)
        return NULL;
      g_hash_table_insert (given, g_strdup (tensor->name), array);
    }
  return hr_resolve (self->model, plan, &given, self->random_weights, progress, error);
}

static HrHeap *
lend_heap (HrSession *self, const HrTarget *target, GError **error)
{
  g_autofree char *key = g_strdup_printf ("%s %u", target->name, target->threads);
  HrHeap *heap = hr_lru_find (self->heaps, key);
  HrDevice *device;

  if (heap == NULL && (device = hr_device_new (target, error)) != NULL)
    hr_lru_add (self->heaps, key, heap = hr_heap_new (device));
  return heap;
}

static HrRun *
run_new (HrSession *self, HrProgram *planned, const HrPlan *plan, const HrProgramOptions *options,
         const HrProgress *progress, GError **error)
{
  g_autoptr (HrProgram) program = NULL;
  g_autoptr (HrGraph) resolved = NULL;
  HrEvaluator *evaluator;
  HrHeap *heap;

  if (!awaits_values (hr_program_get_graph (planned)))
    program = hr_program_ref (planned);
  else if ((resolved = resolve (self, hr_program_get_graph (planned), plan, progress, error)) ==
               NULL ||
           (program = hr_program_new (resolved, plan, options, error)) == NULL)
    return NULL;
  if ((heap = lend_heap (self, hr_program_get_target (program), error)) == NULL ||
      (evaluator = hr_evaluator_new (program, heap, self->random_weights, error)) == NULL)
    return NULL;
  return g_memdup2 (&(HrRun){ hr_program_ref (planned), evaluator }, sizeof (HrRun));
}

static HrProgram *
compile (HrSession *self, const HrPlan *plan, const HrProgramOptions *options, char **key,
         GError **error)
{
  g_autoptr (HrGraph) graph = hr_program_cache_bind (self->programs, self->model, plan, error);
  HrProgram *program =
      graph != NULL ? hr_program_cache_compile (self->programs, graph, plan, options, error) : NULL;

  /* A run keeps its program alive, so the address cannot come to mean another. */
  if (program != NULL)
    *key = g_strdup_printf ("%p %u", (void *) program, awaits_values (graph) ? self->edits : 0);
  return program;
}

static HrRun *
lend_run (HrSession *self, const char *key, HrProgram *planned, const HrPlan *plan,
          const HrProgramOptions *options, const HrProgress *progress, GError **error)
{
  HrRun *run = hr_lru_find (self->runs, key);

  if (run == NULL && (run = run_new (self, planned, plan, options, progress, error)) != NULL)
    hr_lru_add (self->runs, key, run);
  return run;
}

const HrRun *
hr_session_select (HrSession *self, const HrPlan *plan, const HrProgramOptions *options,
                   const HrProgress *progress, GError **error)
{
  g_autofree char *request = hr_program_dup_key (plan, options), *key = NULL;
  g_autoptr (HrProgram) planned = NULL;

  if (g_strcmp0 (request, self->current_request) != 0 ||
      (self->current_edits != self->edits &&
       awaits_values (hr_program_get_graph (self->current->planned))))
    {
      leave_current (self);
      if ((planned = compile (self, plan, options, &key, error)) == NULL ||
          (self->current = lend_run (self, key, planned, plan, options, progress, error)) == NULL)
        return NULL;
      self->current_request = g_steal_pointer (&request);
      self->current_key = g_steal_pointer (&key);
    }
  else if (self->current_edits == self->edits)
    return self->current;

  self->current_edits = self->edits;
  if (!apply_replacements (self, self->current->evaluator, error))
    leave_current (self);
  return self->current;
}

const HrRun *
hr_session_lend_other (HrSession *self, const HrPlan *plan, const HrProgramOptions *options,
                       const HrProgress *progress, GError **error)
{
  g_autofree char *key = NULL;
  g_autoptr (HrProgram) planned = compile (self, plan, options, &key, error);
  HrRun *run;

  if (planned == NULL)
    return NULL;
  if (self->current != NULL)
    hr_lru_touch (self->runs, self->current_key);
  run = lend_run (self, key, planned, plan, options, progress, error);
  return run != NULL && apply_replacements (self, run->evaluator, error) ? run : NULL;
}
