/* The cursor: moving it, and counting what it holds. */
#include "engine/step/hr-evaluator-private.h"

#include "engine/base/hr-error.h"

/* A move, as the rule that says whether it takes the next step. */
typedef struct
{
  guint depth;        /* while it stays in this many loops, if that is not 0 */
  gboolean one_chunk; /* and in this round of the innermost of them */
  char *module;       /* while the next step is in this module, if there is one */
  guint until;        /* or else until it is at this step; HR_NONE for the end */
} Course;

static void
course_clear (Course *self)
{
  g_free (self->module);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Course, course_clear)

static const HrStep *
get_step (const HrEvaluator *self, guint step)
{
  return &g_array_index (self->program->steps, HrStep, step);
}

static const HrProgramLoop *
get_loop (const HrEvaluator *self, guint loop)
{
  return &g_array_index (self->program->loops, HrProgramLoop, loop);
}

guint
hr_program_find_place (const HrProgram *program, guint step)
{
  guint low = 0, high = program->code.count;

  /* A loop's step is its last. */
  while (low < high)
    if (program->code.instructions[(low + high) / 2].step < step)
      low = (low + high) / 2 + 1;
    else
      high = (low + high) / 2;
  return low;
}

/* Describes a cursor that is between steps. */
static void
stand_between (HrEvaluator *self)
{
  guint place = hr_walker_get_place (self->walker);

  self->cursor.depth = 0;
  self->cursor.step = place > 0 && !self->cursor.finished
                          ? self->program->code.instructions[place - 1].step
                          : HR_NONE;
  self->cursor.live_bytes = hr_walker_get_footprint (self->walker)->bytes;
  self->cursor.taken_bytes = 0;
}

void
hr_evaluator_seek (HrEvaluator *self, guint place)
{
  hr_walker_move (self->walker, place);
  for (guint slot = 0; slot < self->program->slots->len; slot++)
    hr_walker_set (self->walker, slot, NULL);
  for (guint i = 0; i < self->pins->len; i++)
    hr_evaluator_uncount (self, &self->entries[g_array_index (self->pins, guint, i)]);
  g_array_set_size (self->curve, 0);
  self->cursor = (HrCursor){ 0 };
  self->steps_taken = 0;
  self->unfilled = TRUE;
  stand_between (self);
}

/* Goes back to before the outermost instruction that the cursor is at, or in. */
static void
rewind_instruction (HrEvaluator *self)
{
  guint place = hr_walker_get_place (self->walker);
  const HrInstruction *instruction = &self->program->code.instructions[place];

  hr_walker_move (self->walker, place);
  for (guint i = 0; i < instruction->n_outputs; i++)
    if (instruction->outputs[i] != HR_NONE)
      hr_walker_set (self->walker, instruction->outputs[i], NULL);
  self->unfilled = TRUE;
  stand_between (self);
}

void
hr_evaluator_forget_at_cursor (HrEvaluator *self, const guint8 *stale)
{
  const GArray *reads = hr_walker_get_depth (self->walker) > 0
                            ? self->flow->reads[hr_walker_get_place (self->walker)]
                            : NULL;

  for (guint i = 0; reads != NULL && i < reads->len; i++)
    if (stale[hr_program_get_slot (self->program, g_array_index (reads, guint, i))->tensor])
      {
        rewind_instruction (self);
        break;
      }
  for (guint id = 0; id < self->n_entries; id++)
    if (stale[id] && self->program->outer_slots[id] != HR_NONE)
      hr_walker_set (self->walker, self->program->outer_slots[id], NULL);
  self->cursor.live_bytes = hr_walker_get_footprint (self->walker)->bytes;
  self->unfilled = TRUE;
}

void
hr_evaluator_drop_shared (HrEvaluator *self)
{
  const HrFootprint *at_cursor = hr_walker_get_footprint (self->walker);

  for (GList *link = self->recent.head; link != NULL;)
    {
      HrValueEntry *entry = link->data;

      link = link->next;
      entry->uses = 0;
      if (!entry->pinned && hr_footprint_get_count (at_cursor, entry->value.allocation) > 0)
        hr_evaluator_drop (self, (guint) (entry - self->entries));
    }
  hr_evaluator_trim (self);
}

/* Whether a tensor is alive at the cursor, and its value is not there. */
static gboolean
is_lacking (const HrEvaluator *self, guint tensor)
{
  guint slot = self->program->outer_slots[tensor], place = hr_walker_get_place (self->walker);
  g_auto (HrValue) value = { 0 };

  if (slot == HR_NONE || (self->flow->maker[slot] != HR_NONE && self->flow->maker[slot] >= place) ||
      self->flow->last[slot] < place)
    return FALSE;
  /* A loop that is still running has what it reads, though it may be writing over that. */
  if (hr_walker_get_depth (self->walker) > 0 && hr_walker_holds (self->walker, slot))
    return FALSE;
  return !hr_walker_dup (self->walker, slot, 0, &value);
}

static gboolean
fill (HrEvaluator *self, const HrProgress *progress, GError **error)
{
  g_autoptr (GArray) lacking = g_array_new (FALSE, FALSE, sizeof (guint));

  hr_walker_settle (self->walker);
  for (guint id = 0; id < self->n_entries; id++)
    if (is_lacking (self, id))
      {
        g_array_append_val (lacking, id);
        hr_evaluator_request (self, id);
      }
  if (!hr_evaluator_flush (self, progress, error))
    return FALSE;
  for (guint i = 0; i < lacking->len; i++)
    {
      guint id = g_array_index (lacking, guint, i);

      hr_walker_set (self->walker, self->program->outer_slots[id], &self->entries[id].value);
    }
  self->unfilled = FALSE;
  return TRUE;
}

gboolean
hr_evaluator_prepare (HrEvaluator *self, const HrProgress *progress, GError **error)
{
  self->failed_node = HR_NONE;
  if (self->unfilled && !fill (self, progress, error))
    return FALSE;
  hr_evaluator_drop_shared (self);
  return TRUE;
}

void
hr_evaluator_on_stepped (guint slot, const HrValue *value, gpointer user_data)
{
  HrEvaluator *self = user_data;
  guint tensor = hr_program_get_slot (self->program, slot)->tensor;

  if (self->program->outer_slots[tensor] != slot)
    return;
  if (self->entries[tensor].pinned)
    hr_evaluator_keep (self, tensor, value);
  if (self->watch != NULL)
    self->watch (slot, value, self->watch_data);
}

static gboolean
settle (HrEvaluator *self, const HrProgress *progress, GError **error)
{
  const HrFootprint *footprint = hr_walker_get_footprint (self->walker);
  guint64 before = footprint->bytes;

  hr_walker_settle (self->walker);
  if (!hr_evaluator_count_pins (self, progress, error))
    return FALSE;
  self->cursor.freed_bytes = before - MIN (before, footprint->bytes);
  return TRUE;
}

gboolean
hr_evaluator_advance (HrEvaluator *self, const HrInstruction **instruction,
                      const HrProgress *progress, GError **error)
{
  const HrFootprint *footprint = hr_walker_get_footprint (self->walker);
  HrCursor *cursor = &self->cursor;
  guint64 before, *counted;

  if (hr_progress_is_cancelled (progress, error) || !settle (self, progress, error))
    return FALSE;
  before = footprint->bytes;
  self->steps_taken++;
  if (!hr_evaluator_take_step (self, self->walker, instruction, error))
    {
      rewind_instruction (self);
      return FALSE;
    }
  cursor->step = (*instruction)->step;
  cursor->live_bytes = footprint->bytes;
  cursor->taken_bytes = footprint->bytes - before;
  cursor->peak_bytes = MAX (cursor->peak_bytes, cursor->live_bytes);
  hr_walker_describe (self->walker, cursor);
  g_array_set_size (self->curve, MAX (self->curve->len, cursor->step + 1));
  counted = &g_array_index (self->curve, guint64, cursor->step);
  *counted = MAX (*counted, cursor->live_bytes);
  return TRUE;
}

static gboolean
finish (HrEvaluator *self, const HrProgress *progress, GError **error)
{
  if (!settle (self, progress, error))
    return FALSE;
  self->cursor.finished = TRUE;
  stand_between (self);
  self->cursor.peak_bytes = MAX (self->cursor.peak_bytes, self->cursor.live_bytes);
  return TRUE;
}

static const char *
get_module (const HrEvaluator *self, guint step)
{
  return hr_graph_get_node (self->program->graph, get_step (self, step)->node)->module;
}

static gboolean
is_in_module (const HrEvaluator *self, guint step, const char *module)
{
  const char *own = get_module (self, step);

  return g_str_has_prefix (own, module) &&
         (own[strlen (module)] == '\0' || own[strlen (module)] == '/');
}

/* The outermost module that @next is in and the cursor is not, or NULL. At the start, one that has
 * both the first step and the last does not count. */
static char *
dup_entered_module (const HrEvaluator *self, guint next)
{
  const char *path = get_module (self, next);
  guint outside = self->cursor.step != HR_NONE ? self->cursor.step : self->program->steps->len - 1;

  for (const char *end = path; *end != '\0'; end += *end == '/')
    {
      g_autofree char *module = NULL;

      end += strcspn (end, "/");
      module = g_strndup (path, end - path);
      if (!is_in_module (self, outside, module))
        return g_steal_pointer (&module);
    }
  return NULL;
}

static guint
count_loops (const HrEvaluator *self, guint step)
{
  guint depth = 0;

  for (guint loop = get_step (self, step)->loop; loop != HR_NONE;
       loop = get_loop (self, loop)->parent)
    depth++;
  return depth;
}

/* @next is a step, and @kept how many of the cursor's loops it is in. */
static Course
set_course (const HrEvaluator *self, HrMove move, guint step, guint next, guint kept)
{
  guint depth = count_loops (self, next);

  if (move == HR_MOVE_OVER)
    return (Course){ depth > kept ? kept + 1 : 0,
                     .module = depth > kept ? NULL : dup_entered_module (self, next),
                     .until = next };
  if (move == HR_MOVE_OUT)
    return (Course){ depth,
                     .module = depth == 0 && *get_module (self, next) != '\0'
                                   ? g_strdup (get_module (self, next))
                                   : NULL,
                     .until = HR_NONE };
  if (move == HR_MOVE_CHUNK)
    return (Course){ depth, TRUE, .until = next };
  return (Course){ .until = move == HR_MOVE_STEP ? next : move == HR_MOVE_END ? HR_NONE : step };
}

static gboolean
goes_on (const HrEvaluator *self, const Course *course, guint next, guint kept)
{
  if (course->depth > 0)
    return kept >= course->depth &&
           !(course->one_chunk && kept == course->depth && next <= self->cursor.step);
  if (course->module != NULL)
    return next != HR_NONE && is_in_module (self, next, course->module);
  return self->cursor.step != course->until;
}

gboolean
hr_evaluator_move (HrEvaluator *self, HrMove move, guint step, const HrProgress *progress,
                   GError **error)
{
  g_auto (Course) course = { 0 };
  const HrInstruction *instruction;
  guint kept, next;

  if (move == HR_MOVE_PEAK)
    step = self->program->peak_step;
  if (move == HR_MOVE_TO || move == HR_MOVE_PEAK)
    {
      if (step >= self->program->steps->len)
        return hr_fail (error, HR_ERROR_INVALID, _ ("The program has no such step."));
      if (step == self->cursor.step && !self->unfilled &&
          (move == HR_MOVE_PEAK || !hr_walker_will_reach (self->walker, step)))
        return TRUE;
      if (!hr_walker_will_reach (self->walker, step))
        hr_evaluator_seek (self, 0);
    }
  if (move == HR_MOVE_START)
    hr_evaluator_seek (self, 0);
  if (!hr_evaluator_prepare (self, progress, error))
    return FALSE;
  if (move == HR_MOVE_START)
    {
      stand_between (self);
      return TRUE;
    }

  next = hr_walker_peek (self->walker, &kept);
  if (next == HR_NONE)
    return finish (self, progress, error);
  course = set_course (self, move, step, next, kept);
  do
    {
      if (next == HR_NONE)
        return finish (self, progress, error);
      if (!hr_evaluator_advance (self, &instruction, progress, error))
        return FALSE;
      hr_progress_report (progress, (double) self->curve->len / self->program->steps->len,
                          _ ("Running"));
      next = hr_walker_peek (self->walker, &kept);
    }
  while (goes_on (self, &course, next, kept));
  return TRUE;
}

gboolean
hr_evaluator_wait (HrEvaluator *self, const HrProgress *progress, GError **error)
{
  HrDevice *device = hr_heap_get_device (self->heap);
  guint64 n_steps = self->steps_taken;
  g_autoptr (GError) failure = NULL;
  const HrInstruction *instruction;
  guint kept;

  if (hr_device_finish (device, &failure))
    return TRUE;
  /* The device does not say which kernel it was, so the steps are taken again, one by one. */
  hr_evaluator_release (self);
  if (!hr_evaluator_prepare (self, progress, error))
    return FALSE;
  while (self->steps_taken < n_steps && hr_walker_peek (self->walker, &kept) != HR_NONE)
    {
      if (!hr_evaluator_advance (self, &instruction, progress, error))
        return FALSE;
      if (!hr_device_finish (device, error))
        {
          rewind_instruction (self);
          return hr_evaluator_blame (self, instruction->node, error);
        }
    }
  g_propagate_error (error, g_steal_pointer (&failure));
  return FALSE;
}

const HrCursor *
hr_evaluator_get_cursor (const HrEvaluator *self)
{
  return &self->cursor;
}

const guint64 *
hr_evaluator_get_curve (const HrEvaluator *self, guint *count)
{
  *count = self->curve->len;
  return (const guint64 *) self->curve->data;
}

HrArray *
hr_evaluator_dup_chunk (HrEvaluator *self, guint tensor, GError **error)
{
  const HrLoopCode *loop =
      hr_walker_get_depth (self->walker) > 0
          ? self->program->code.instructions[hr_walker_get_place (self->walker)].loop
          : NULL;

  for (guint slot = loop != NULL ? loop->end_slot : 0; loop != NULL && slot-- > loop->first_slot;)
    {
      const HrSlot *candidate = hr_program_get_slot (self->program, slot);
      const HrTensor *own = hr_evaluator_get_tensor (self, candidate->tensor);
      g_auto (HrValue) value = { 0 };

      /* A running softmax's statistics go by its tensor, with another shape. */
      if (own->original == tensor && candidate->whole == &own->shape &&
          hr_walker_dup (self->walker, slot, 0, &value))
        return hr_value_dup_array (&value, error);
    }
  return NULL;
}
