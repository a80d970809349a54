#include "engine/step/hr-divergence.h"

#include "engine/base/hr-error.h"
#include "engine/run/hr-launcher.h"
#include "engine/step/hr-evaluator-private.h"

/* One of the two runs. */
typedef struct
{
  HrEvaluator *evaluator;
  guint *partners; /* by tensor: the other run's, if both hold it whole; or HR_NONE */
  HrValue *made;   /* by tensor, until it has been compared */
  GQueue order;    /* of those */
} Side;

typedef struct
{
  Side subject, reference;
  gboolean exact;
  HrDivergence *result;
  const HrProgress *progress;
  HrProgress silent; /* only cancels */
} Search;

static const HrTensor *
find_namesake (const Side *in, const HrTensor *tensor)
{
  return hr_graph_find_tensor (in->evaluator->program->graph, tensor->name);
}

static gboolean
is_made_whole (const HrEvaluator *evaluator, const HrTensor *tensor)
{
  guint slot = tensor != NULL ? evaluator->program->outer_slots[tensor->id] : HR_NONE;

  return slot != HR_NONE && evaluator->flow->maker[slot] != HR_NONE;
}

static void
on_made (guint slot, const HrValue *value, gpointer user_data)
{
  Side *side = user_data;
  guint tensor = hr_program_get_slot (side->evaluator->program, slot)->tensor;

  if (side->partners[tensor] == HR_NONE)
    return;
  side->made[tensor] = hr_value_copy (value);
  g_queue_push_tail (&side->order, GUINT_TO_POINTER (tensor));
}

static void
side_init (Side *self, HrEvaluator *evaluator)
{
  *self = (Side){ evaluator, g_new (guint, evaluator->n_entries + 1),
                  g_new0 (HrValue, evaluator->n_entries + 1) };
  memset (self->partners, 0xff, evaluator->n_entries * sizeof (guint));
  evaluator->watch = on_made;
  evaluator->watch_data = self;
  hr_evaluator_release (evaluator);
}

static void
side_stop_watching (Side *self)
{
  self->evaluator->watch = NULL;
  for (guint i = 0; i < self->evaluator->n_entries; i++)
    hr_value_clear (&self->made[i]);
  g_queue_clear (&self->order);
  g_clear_pointer (&self->made, g_free);
  g_clear_pointer (&self->partners, g_free);
}

static void
pair_tensors (Search *self)
{
  const HrEvaluator *subject = self->subject.evaluator;

  for (guint id = 0; id < hr_graph_get_n_tensors (subject->program->graph); id++)
    {
      const HrTensor *own = hr_evaluator_get_tensor (subject, id),
                     *other = find_namesake (&self->reference, own);

      if (is_made_whole (subject, own) && is_made_whole (self->reference.evaluator, other) &&
          self->reference.partners[other->id] == HR_NONE)
        {
          self->subject.partners[id] = other->id;
          self->reference.partners[other->id] = id;
        }
    }
}

static gboolean
take_step (Search *self, Side *side, GError **error)
{
  return hr_evaluator_move (side->evaluator, HR_MOVE_STEP, 0, &self->silent, error) &&
         hr_evaluator_wait (side->evaluator, &self->silent, error);
}

static double
get_closeness (const HrComparison *comparison)
{
  return comparison->allowed_error > 0 ? comparison->worst_error / comparison->allowed_error : 0;
}

static gboolean
differs (const Search *self, const HrComparison *comparison)
{
  return comparison->agreement != HR_AGREE || (self->exact && comparison->max_abs_error > 0);
}

static gboolean
compare_whole (Search *self, guint tensor, GError **error)
{
  g_auto (HrValue) value = self->subject.made[tensor];
  HrValue *partner = &self->reference.made[self->subject.partners[tensor]];
  g_autoptr (HrArray) expected = NULL, actual = NULL;
  HrComparison comparison;

  self->subject.made[tensor].allocation = NULL;
  while (partner->allocation == NULL)
    if (!take_step (self, &self->reference, error))
      return FALSE;
  if ((expected = hr_value_dup_array (partner, error)) == NULL ||
      (actual = hr_value_dup_array (&value, error)) == NULL)
    return FALSE;
  hr_value_clear (partner);
  comparison = hr_compare (expected, actual);
  self->result->n_compared++;
  if (differs (self, &comparison))
    self->result->tensor = tensor;
  if (differs (self, &comparison) ||
      get_closeness (&comparison) > get_closeness (&self->result->comparison))
    self->result->comparison = comparison;
  return TRUE;
}

static gboolean
compare_wholes (Search *self, GError **error)
{
  Side *side = &self->subject;

  while (self->result->tensor == HR_NONE &&
         (side->order.length > 0 || !side->evaluator->cursor.finished))
    {
      hr_progress_report (self->progress,
                          side->evaluator->curve->len /
                              (side->evaluator->program->steps->len + 1.0),
                          _ ("Comparing"));
      if (!(side->order.length > 0
                ? compare_whole (self, GPOINTER_TO_UINT (g_queue_pop_head (&side->order)), error)
                : take_step (self, side, error)))
        return FALSE;
    }
  return TRUE;
}

/* Compares a lane's chunk with its part of @whole. */
static gboolean
compare_chunk (HrEvaluator *subject, guint slot, guint lane, const HrArray *whole, HrScale scale,
               HrComparison *comparison, GError **error)
{
  const HrSlot *chunk = hr_program_get_slot (subject->program, slot);
  HrView part = hr_array_get_view (whole);
  g_autoptr (HrArray) expected = NULL, actual = NULL;
  g_auto (HrValue) value = { 0 };
  HrPart all;

  *comparison = (HrComparison){ HR_AGREE };
  hr_part_init_whole (&all);
  if (!hr_walker_dup (subject->walker, slot, lane, &value) ||
      !hr_part_narrow_unmerged (&all, &chunk->part, chunk->whole,
                                hr_walker_get_position (subject->walker, lane), &part))
    return TRUE;
  if ((actual = hr_value_dup_array (&value, error)) == NULL ||
      (expected = hr_view_dup_array (&part, NULL, error)) == NULL)
    return FALSE;
  expected->shape = actual->shape; /* the same elements, with merged axes whole again */
  *comparison = hr_compare_part (expected, actual, scale);
  return TRUE;
}

/* Runs the loop at the subject's cursor until a chunk of @watched's output @index differs. */
static gboolean
watch_chunks (Search *self, const HrInstruction *watched, guint index, gboolean *found,
              GError **error)
{
  HrEvaluator *subject = self->subject.evaluator;
  const HrTensor *tensor = hr_evaluator_get_tensor (subject, watched->node->outputs[index]);
  const HrTensor *other = find_namesake (&self->reference, tensor);
  g_autoptr (HrArray) whole = NULL;
  const HrInstruction *ran;
  HrComparison chunk;
  HrScale scale;
  guint kept = 1;

  if (other == NULL || !hr_shape_equal (&other->shape, &tensor->shape) ||
      other->dtype != tensor->dtype)
    return TRUE;
  if ((whole = hr_evaluator_dup_array (self->reference.evaluator, other->id, &self->silent,
                                       error)) == NULL)
    return FALSE;
  scale = hr_array_measure_scale (whole);
  for (; kept > 0; hr_walker_peek (subject->walker, &kept))
    {
      if (!hr_evaluator_advance (subject, &ran, &self->silent, error))
        return FALSE;
      for (guint lane = 0; ran == watched && lane < hr_walker_count_lanes (subject->walker); lane++)
        {
          if (!compare_chunk (subject, watched->outputs[index], lane, whole, scale, &chunk, error))
            return FALSE;
          if (!(*found = differs (self, &chunk)))
            continue;
          *self->result = (HrDivergence){ tensor->original, chunk, self->result->n_compared };
          return TRUE;
        }
    }
  return TRUE;
}

/* The ops of a loop whose chunks are parts of a whole tensor; those of a split sum are not. */
static void
list_comparable (const HrLoopCode *loop, guint first_partial, GPtrArray *ops)
{
  first_partial = MIN (first_partial, MIN (loop->source->softmax, loop->source->accumulator));
  for (guint i = 0; i < loop->body.count; i++)
    {
      const HrInstruction *instruction = &loop->body.instructions[i];

      if (instruction->loop != NULL)
        list_comparable (instruction->loop, first_partial, ops);
      else if (instruction->kind == HR_STEP_OP && instruction->node->id < first_partial)
        g_ptr_array_add (ops, (gpointer) instruction);
    }
}

/* Gives the values that are alive before an outermost instruction, by slot. */
static GArray *
save_values (Search *self, HrEvaluator *evaluator, guint place, GError **error)
{
  GArray *values;

  hr_evaluator_seek (evaluator, place);
  if (!hr_evaluator_prepare (evaluator, &self->silent, error))
    return NULL;
  values = g_array_set_size (g_array_new (FALSE, TRUE, sizeof (HrValue)),
                             evaluator->program->slots->len);
  g_array_set_clear_func (values, (GDestroyNotify) hr_value_clear);
  for (guint slot = 0; slot < values->len; slot++)
    hr_walker_dup (evaluator->walker, slot, 0, &g_array_index (values, HrValue, slot));
  return values;
}

static void
restore_values (HrEvaluator *evaluator, guint place, const GArray *values)
{
  hr_evaluator_seek (evaluator, place);
  for (guint slot = 0; slot < values->len; slot++)
    if (g_array_index (values, HrValue, slot).allocation != NULL)
      hr_walker_set (evaluator->walker, slot, &g_array_index (values, HrValue, slot));
}

/* The reference computes the loop's tensors from what it has just before the first of them. */
static gboolean
bring_reference_near (Search *self, const HrNode *first, GError **error)
{
  HrEvaluator *reference = self->reference.evaluator;
  const HrTensor *tensor =
      first->outputs[0] != HR_NONE
          ? find_namesake (&self->reference,
                           hr_evaluator_get_tensor (self->subject.evaluator, first->outputs[0]))
          : NULL;
  guint step = tensor != NULL && tensor->producer != HR_NONE
                   ? hr_program_find_step (reference->program, tensor->producer)
                   : HR_NONE;

  hr_evaluator_seek (reference,
                     step != HR_NONE ? hr_program_find_place (reference->program, step) : 0);
  return hr_evaluator_prepare (reference, &self->silent, error);
}

/* @n_steps gets how far into the loop the first chunk that differs is, if there is one. */
static gboolean
search_loop (Search *self, guint place, guint64 *n_steps, GError **error)
{
  HrEvaluator *subject = self->subject.evaluator;
  g_autoptr (GPtrArray) ops = g_ptr_array_new ();
  g_autoptr (GArray) before = NULL;
  gboolean found = FALSE;

  list_comparable (subject->program->code.instructions[place].loop, HR_NONE, ops);
  if (ops->len == 0)
    return TRUE;
  if (!bring_reference_near (self, ((const HrInstruction *) ops->pdata[0])->node, error) ||
      (before = save_values (self, subject, place, error)) == NULL)
    return FALSE;
  for (guint i = 0; i < ops->len && !found; i++)
    {
      const HrInstruction *op = ops->pdata[i];

      hr_progress_report (self->progress, (double) i / ops->len, _ ("Comparing chunks"));
      for (guint k = 0; k < op->node->n_outputs && !found; k++)
        {
          restore_values (subject, place, before);
          if (op->outputs[k] != HR_NONE && !watch_chunks (self, op, k, &found, error))
            return FALSE;
        }
    }
  *n_steps = found ? subject->steps_taken : 0;
  return TRUE;
}

/* Takes the subject's cursor to where the result's tensor is made. */
static gboolean
go_to_difference (Search *self, GError **error)
{
  HrEvaluator *subject = self->subject.evaluator;
  guint place = subject->flow->maker[subject->program->outer_slots[self->result->tensor]];
  const HrInstruction *code = subject->program->code.instructions;
  guint64 n_steps = 0;
  guint kept;
  gboolean done = TRUE;

  if (code[place].loop == NULL)
    return hr_evaluator_move (subject, HR_MOVE_TO, code[place].step, self->progress, error);
  if (!search_loop (self, place, &n_steps, error) ||
      !hr_evaluator_move (subject, HR_MOVE_START, 0, self->progress, error))
    return FALSE;
  while (done &&
         hr_program_find_place (subject->program, hr_walker_peek (subject->walker, &kept)) < place)
    done = hr_evaluator_move (subject, HR_MOVE_STEP, 0, &self->silent, error);
  /* With no chunk to blame, the sum of the chunks differs. */
  if (n_steps == 0)
    return done && hr_evaluator_move (subject, HR_MOVE_OVER, 0, self->progress, error);
  for (; done && n_steps > 0; n_steps--)
    done = hr_evaluator_move (subject, HR_MOVE_STEP, 0, &self->silent, error);
  return done;
}

gboolean
hr_find_divergence (HrEvaluator *subject, HrEvaluator *reference, gboolean exact,
                    HrDivergence *result, const HrProgress *progress, GError **error)
{
  Search self = { .exact = exact,
                  .result = result,
                  .progress = progress,
                  .silent = { progress != NULL ? progress->cancellable : NULL } };
  gboolean done;

  *result = (HrDivergence){ HR_NONE };
  if (subject == reference)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("The two runs are the same, so there is nothing to compare."));
  side_init (&self.subject, subject);
  side_init (&self.reference, reference);
  pair_tensors (&self);
  done = compare_wholes (&self, error);
  side_stop_watching (&self.subject);
  side_stop_watching (&self.reference);
  done = done && (result->tensor == HR_NONE || go_to_difference (&self, error));
  hr_evaluator_release (reference);
  return done;
}
