#include "engine/step/hr-walker.h"

#include "engine/run/hr-lane.h"

/* In Hold.overwrites: a loop is still writing it. */
#define UNFINISHED G_MAXUINT

typedef struct
{
  HrAllocation *allocation;
  guint overwrites; /* the allocation's count when it got this value */
} Hold;

typedef struct
{
  HrLane base;
  Hold *holds; /* beside the views */
  guint n_slots;
  HrRange *ranges;
  HrAllocation *scratch; /* while a step runs */
} Lane;

/* A block that is being walked. */
typedef struct
{
  const HrCode *code;
  const HrLoopCode *loop; /* NULL for the outermost */
  guint at;
  gint64 first_chunk; /* of this round of the lanes */
  GPtrArray *lanes;   /* for each lane around, one for each chunk in hand */
} Level;

struct _HrWalker
{
  const HrProgram *program;
  const HrFlow *flow;
  HrHeap *heap;
  Level levels[HR_MAX_DEPTH + 1];
  guint depth;
  gboolean at_step;
  HrFootprint footprint;
  HrMadeFunc made;
  gpointer made_data;
  HrInputs *inputs;
};

static Lane *
get_lane (const HrWalker *self, guint index)
{
  return self->levels[self->depth].lanes->pdata[index];
}

static const HrInstruction *
get_instruction (const Level *level)
{
  return &level->code->instructions[level->at];
}

static Hold *
get_hold (const Lane *lane, guint slot)
{
  guint index;

  lane = (const Lane *) hr_lane_find (&lane->base, slot, &index);
  return &lane->holds[index];
}

/* Takes @allocation, which may be NULL. */
static void
hold (HrWalker *self, const Lane *lane, guint slot, HrAllocation *allocation)
{
  Hold *place = get_hold (lane, slot);
  gboolean counts = hr_program_get_slot (self->program, slot)->buffer != HR_NONE;

  if (counts && allocation != NULL)
    hr_footprint_add (&self->footprint, allocation);
  if (counts && place->allocation != NULL)
    hr_footprint_remove (&self->footprint, place->allocation);
  g_clear_pointer (&place->allocation, hr_allocation_unref);
  *place = (Hold){ allocation, allocation != NULL ? allocation->overwrites : 0 };
}

static Lane *
add_lane (HrWalker *self, const Lane *outer, gint64 chunk)
{
  Level *level = &self->levels[self->depth];
  const HrLoopCode *loop = level->loop;
  Lane *lane = g_new0 (Lane, 1);

  lane->n_slots = loop != NULL ? loop->end_slot - loop->first_slot : self->program->slots->len;
  lane->holds = g_new0 (Hold, lane->n_slots + 1);
  lane->base = (HrLane){ self->program,
                         (const HrLane *) outer,
                         loop,
                         g_new0 (HrView, lane->n_slots + 1),
                         g_array_new (FALSE, TRUE, sizeof (HrView)),
                         .chunk = chunk };
  if (loop != NULL)
    {
      lane->ranges = g_new0 (HrRange, loop->source->n_spans);
      hr_spans_get_ranges (loop->source->spans, loop->source->n_spans, loop->source->size, chunk,
                           lane->ranges);
      lane->base.position = outer->base.position;
      lane->base.position.ranges[loop->source->depth] = lane->ranges;
    }
  g_ptr_array_add (level->lanes, lane);
  return lane;
}

static void
drop_lanes (HrWalker *self)
{
  Level *level = &self->levels[self->depth];

  for (guint i = 0; i < level->lanes->len; i++)
    {
      Lane *lane = level->lanes->pdata[i];

      for (guint k = 0; k < lane->n_slots; k++)
        hold (self, lane, k + (level->loop != NULL ? level->loop->first_slot : 0), NULL);
      g_array_unref (lane->base.operands);
      g_free (lane->base.views);
      g_free (lane->ranges);
      g_free (lane->holds);
      g_free (lane);
    }
  g_ptr_array_set_size (level->lanes, 0);
}

HrWalker *
hr_walker_new (const HrProgram *program, const HrFlow *flow, HrHeap *heap, HrInputs *inputs,
               HrMadeFunc made, gpointer made_data)
{
  HrWalker *self = g_new (HrWalker, 1);

  *self = (HrWalker){
    program,         flow, heap, { { &program->code } }, .made = made, .made_data = made_data,
    .inputs = inputs
  };
  for (guint i = 0; i <= HR_MAX_DEPTH; i++)
    self->levels[i].lanes = g_ptr_array_new ();
  hr_footprint_init (&self->footprint);
  add_lane (self, NULL, 0);
  return self;
}

void
hr_walker_move (HrWalker *self, guint place)
{
  for (; self->depth > 0; self->depth--)
    drop_lanes (self);
  self->levels[0].at = place;
  self->at_step = FALSE;
}

void
hr_walker_free (HrWalker *self)
{
  hr_walker_move (self, 0);
  drop_lanes (self);
  for (guint i = 0; i <= HR_MAX_DEPTH; i++)
    g_ptr_array_unref (self->levels[i].lanes);
  hr_footprint_clear (&self->footprint);
  g_free (self);
}

void
hr_walker_set (HrWalker *self, guint slot, const HrValue *value)
{
  Lane *lane = self->levels[0].lanes->pdata[0];

  hold (self, lane, slot, value != NULL ? hr_allocation_ref (value->allocation) : NULL);
  if (value != NULL)
    lane->base.views[slot] = value->view;
}

static gboolean
dup_value (const Lane *lane, guint slot, HrValue *value)
{
  const Hold *held = get_hold (lane, slot);

  if (held->allocation == NULL || held->overwrites != held->allocation->overwrites)
    return FALSE;
  *value = (HrValue){ *hr_lane_get_view (&lane->base, slot), hr_allocation_ref (held->allocation) };
  return TRUE;
}

gboolean
hr_walker_dup (const HrWalker *self, guint slot, guint lane, HrValue *value)
{
  return dup_value (get_lane (self, lane), slot, value);
}

gboolean
hr_walker_holds (const HrWalker *self, guint slot)
{
  return get_hold (get_lane (self, 0), slot)->allocation != NULL;
}

guint
hr_walker_count_lanes (const HrWalker *self)
{
  return self->levels[self->depth].lanes->len;
}

const HrPosition *
hr_walker_get_position (const HrWalker *self, guint lane)
{
  return &get_lane (self, lane)->base.position;
}

HrFootprint *
hr_walker_get_footprint (HrWalker *self)
{
  return &self->footprint;
}

guint
hr_walker_get_depth (const HrWalker *self)
{
  return self->depth;
}

guint
hr_walker_get_place (const HrWalker *self)
{
  return self->levels[0].at;
}

static gint64
get_end_chunk (const Level *level)
{
  return MIN (level->first_chunk + level->loop->source->lanes,
              hr_loop_get_n_chunks (level->loop->source));
}

static gboolean
has_more_chunks (const Level *level)
{
  return level->loop != NULL && get_end_chunk (level) < hr_loop_get_n_chunks (level->loop->source);
}

void
hr_walker_describe (const HrWalker *self, HrCursor *cursor)
{
  cursor->depth = self->depth;
  for (guint i = 0; i < self->depth; i++)
    {
      const Level *level = &self->levels[i + 1];
      const HrLoop *loop = level->loop->source;
      gint64 lead = loop->spans[0].lead, end = get_end_chunk (level),
             start = MAX (level->first_chunk * loop->size - lead, 0);

      cursor->loops[i] = (HrCursorLoop){ loop->region,
                                         level->first_chunk,
                                         hr_loop_get_n_chunks (loop),
                                         loop->size,
                                         (guint) (end - level->first_chunk),
                                         start,
                                         CLAMP (end * loop->size - lead, 0, loop->extent) - start,
                                         loop->extent };
    }
}

static guint
get_first_step (const HrInstruction *instruction)
{
  while (instruction->loop != NULL)
    instruction = instruction->loop->body.instructions;
  return instruction->step;
}

guint
hr_walker_peek (const HrWalker *self, guint *kept)
{
  for (*kept = self->depth;; (*kept)--)
    {
      const Level *level = &self->levels[*kept];
      guint next = level->at + self->at_step;

      if (next < level->code->count)
        return get_first_step (&level->code->instructions[next]);
      if (has_more_chunks (level))
        return get_first_step (level->code->instructions);
      if (*kept == 0)
        return HR_NONE;
    }
}

gboolean
hr_walker_will_reach (const HrWalker *self, guint step)
{
  guint kept;

  for (guint i = 1; i <= self->depth; i++)
    if (has_more_chunks (&self->levels[i]) &&
        step >= get_first_step (self->levels[i].code->instructions))
      return TRUE;
  return step >= hr_walker_peek (self, &kept);
}

static void
start_round (HrWalker *self, gint64 first_chunk)
{
  Level *level = &self->levels[self->depth];
  const GPtrArray *around = level[-1].lanes;

  level->at = 0;
  level->first_chunk = first_chunk;
  for (guint i = 0; i < around->len; i++)
    for (gint64 chunk = first_chunk; chunk < get_end_chunk (level); chunk++)
      add_lane (self, around->pdata[i], chunk);
}

/* Marks the instruction's outputs as whole, and announces them. */
static void
complete (HrWalker *self, const HrInstruction *instruction)
{
  for (guint i = 0; i < instruction->n_outputs; i++)
    {
      guint slot = instruction->outputs[i];
      g_auto (HrValue) value = { 0 };

      if (slot == HR_NONE)
        continue;
      for (guint k = 0; instruction->loop != NULL && k < hr_walker_count_lanes (self); k++)
        {
          Hold *held = get_hold (get_lane (self, k), slot);

          held->overwrites = held->allocation->overwrites;
        }
      if (self->depth == 0 && dup_value (get_lane (self, 0), slot, &value))
        self->made (slot, &value, self->made_data);
    }
}

void
hr_walker_settle (HrWalker *self)
{
  while (self->at_step)
    {
      Level *level = &self->levels[self->depth];

      for (guint slot = *hr_flow_get_first_death (self->flow, get_instruction (level));
           slot != HR_NONE; slot = self->flow->next_death[slot])
        for (guint i = 0; i < level->lanes->len; i++)
          hold (self, level->lanes->pdata[i], slot, NULL);
      self->at_step = FALSE;
      if (++level->at < level->code->count || self->depth == 0)
        return;
      drop_lanes (self);
      if (has_more_chunks (level))
        start_round (self, get_end_chunk (level));
      else
        {
          self->depth--;
          complete (self, get_instruction (level - 1));
          self->at_step = TRUE;
        }
    }
}

/* Where something besides the walk keeps the input, a write in place gets memory of its own. */
static gboolean
place_output (HrWalker *self, Lane *lane, guint slot, GError **error)
{
  guint replaced = hr_program_get_slot (self->program, slot)->replaces;
  HrAllocation *allocation = replaced != HR_NONE ? get_hold (lane, replaced)->allocation : NULL;
  HrView *view = hr_lane_lay_out (&lane->base, slot);

  if (allocation != NULL &&
      allocation->refs == hr_footprint_get_count (&self->footprint, allocation))
    hr_allocation_ref (allocation)->overwrites++;
  else
    allocation = hr_heap_allocate (
        self->heap,
        allocation != NULL ? allocation->bytes
                           : hr_dtype_get_bytes (view->dtype, hr_shape_get_count (&view->shape)),
        error);
  if (allocation == NULL)
    return FALSE;
  view->memory = allocation->memory;
  hold (self, lane, slot, allocation);
  return TRUE;
}

static gboolean
place_outputs (HrWalker *self, const HrInstruction *instruction, GError **error)
{
  gboolean is_view = instruction->loop == NULL && instruction->kind == HR_STEP_VIEW;

  for (guint k = 0; k < hr_walker_count_lanes (self); k++)
    for (guint i = 0; i < instruction->n_outputs; i++)
      {
        Lane *lane = get_lane (self, k);
        guint slot = instruction->outputs[i];

        if (slot == HR_NONE)
          continue;
        if (is_view)
          hold (self, lane, slot,
                hr_allocation_ref (get_hold (lane, instruction->inputs[0].slot)->allocation));
        else if (!place_output (self, lane, slot, error))
          return FALSE;
        if (instruction->loop != NULL)
          get_hold (lane, slot)->overwrites = UNFINISHED;
      }
  return TRUE;
}

static gboolean
run_lane (HrDevice *device, guint index, gpointer user_data, GError **error)
{
  const HrWalker *self = user_data;
  HrLauncher launcher = { device, .load = hr_inputs_load, .load_data = self->inputs };
  Lane *lane;

  if (index >= hr_walker_count_lanes (self))
    return TRUE;
  lane = get_lane (self, index);
  launcher.scratch.memory = lane->scratch != NULL ? lane->scratch->memory : NULL;
  return hr_lane_run (&lane->base, get_instruction (&self->levels[self->depth]), &launcher, error);
}

static gboolean
run_lanes (HrWalker *self, const HrInstruction *instruction, guint64 *ops_run, GError **error)
{
  guint n_lanes = hr_walker_count_lanes (self), n_called = n_lanes;
  gboolean done = TRUE;

  /* The scratch of a lane is sized for one thread, which it has only when it is not alone. */
  for (guint i = 1; i <= self->depth; i++)
    if (self->levels[i].loop->source->lanes > 1)
      n_called = MAX (n_called, 2);
  for (guint i = 0; done && i < n_lanes && instruction->scratch != HR_NONE; i++)
    {
      get_lane (self, i)->scratch = hr_heap_allocate (
          self->heap, g_array_index (self->program->buffers, HrBuffer, instruction->scratch).bytes,
          error);
      done = get_lane (self, i)->scratch != NULL;
    }
  done = done &&
         hr_device_run_lanes (hr_heap_get_device (self->heap), n_called, run_lane, self, error);
  for (guint i = 0; i < n_lanes; i++)
    {
      Lane *lane = get_lane (self, i);

      g_clear_pointer (&lane->scratch, hr_allocation_unref);
      *ops_run += lane->base.ops_run;
      lane->base.ops_run = 0;
    }
  return done;
}

gboolean
hr_walker_step (HrWalker *self, const HrInstruction **instruction, guint64 *ops_run, GError **error)
{
  const HrInstruction *next;

  hr_walker_settle (self);
  *instruction = next = get_instruction (&self->levels[self->depth]);
  while ((*instruction)->loop != NULL)
    *instruction = (*instruction)->loop->body.instructions;
  if (!hr_node_check_runnable (hr_nest_get_graph (self->program->nest), (*instruction)->node,
                               error))
    return FALSE;
  for (;; next = next->loop->body.instructions)
    {
      if (!place_outputs (self, next, error))
        return FALSE;
      if (next->loop == NULL)
        break;
      self->depth++;
      self->levels[self->depth].code = &next->loop->body;
      self->levels[self->depth].loop = next->loop;
      start_round (self, 0);
    }
  if (!run_lanes (self, next, ops_run, error))
    return FALSE;
  self->at_step = TRUE;
  complete (self, next);
  return TRUE;
}
