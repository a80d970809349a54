/* Walking a program's code, chunk by chunk. */
#include "engine/run/hr-lane.h"

#include "engine/base/hr-error.h"

#define PROGRESS_INTERVAL_US 50000

typedef struct
{
  HrLane lane;
  HrExecutor *executor;
  const HrProgress *progress;
  HrDevice *device;
  guint64 shift; /* of its buffers from those of the first lanes */
} Walk;

/* The lanes of a loop that is running. */
typedef struct
{
  Walk *outer;
  const HrLoopCode *loop;
  GMutex lock;
  gint64 next_chunk;
} Lanes;

static gboolean walk_code (Walk *self, const HrCode *code, GError **error);

/* Points @view at @offset in the arena. */
static void
locate_in_arena (const HrExecutor *self, guint64 offset, HrView *view)
{
  guint64 block = self->program->target.max_allocation;
  guint64 index = block != 0 ? MIN (offset / block, self->arena->len - 1) : 0;

  view->memory = self->arena->pdata[index];
  view->offset = (gint64) (offset - index * block);
}

void
hr_executor_locate_buffer (const HrExecutor *self, guint buffer, guint64 shift, HrView *view)
{
  view->memory = self->gradients[buffer];
  view->offset = 0;
  if (view->memory == NULL)
    locate_in_arena (self, g_array_index (self->program->buffers, HrBuffer, buffer).offset + shift,
                     view);
}

gboolean
hr_executor_poison (const HrExecutor *self, HrDevice *device, guint64 offset, guint64 bytes,
                    GError **error)
{
  HrKernel kernel = { .kind = HR_KERNEL_MAP, .n_outputs = 1 };
  HrShape shape = { 1, { (gint64) bytes / 2 } };

  /* NaN in every float type, a huge integer, and true. */
  hr_map_add (&kernel.map, (HrMapInstruction){ HR_MAP_CONSTANT, HR_U16, .integer = 0x7fff });
  hr_view_init (&kernel.out[0], NULL, 0, HR_U16, &shape);
  locate_in_arena (self, offset, &kernel.out[0]);
  return hr_device_launch (device, &kernel, error);
}

static const HrBuffer *
get_buffer (const Walk *self, guint buffer)
{
  return &g_array_index (self->executor->program->buffers, HrBuffer, buffer);
}

static void
place_outputs (Walk *self, const HrInstruction *instruction)
{
  for (guint i = 0; i < instruction->n_outputs; i++)
    {
      const HrSlot *slot;
      HrView *view;

      if (instruction->outputs[i] == HR_NONE)
        continue;
      slot = hr_program_get_slot (self->lane.program, instruction->outputs[i]);
      view = hr_lane_lay_out (&self->lane, instruction->outputs[i]);
      if (slot->replaces == HR_NONE)
        hr_executor_locate_buffer (self->executor, slot->buffer, self->shift, view);
    }
}

static gboolean
run_step (Walk *self, const HrInstruction *instruction, GError **error)
{
  HrLauncher launcher = { self->device, self->executor, .load = self->executor->load,
                          .load_data = self->executor->load_data };

  if (instruction->kind != HR_STEP_VIEW)
    place_outputs (self, instruction);
  if (instruction->scratch != HR_NONE)
    locate_in_arena (self->executor, get_buffer (self, instruction->scratch)->offset + self->shift,
                     &launcher.scratch);
  return hr_lane_run (&self->lane, instruction, &launcher, error);
}

static gboolean
take_chunk (Lanes *lanes, Walk *walk)
{
  g_mutex_lock (&lanes->lock);
  walk->lane.chunk = lanes->next_chunk++;
  g_mutex_unlock (&lanes->lock);
  return walk->lane.chunk < hr_loop_get_n_chunks (lanes->loop->source);
}

static gboolean
run_lane (HrDevice *device, guint lane, gpointer user_data, GError **error)
{
  Lanes *lanes = user_data;
  const HrLoopCode *loop = lanes->loop;
  g_autofree HrView *views = g_new0 (HrView, loop->end_slot - loop->first_slot);
  g_autofree HrRange *ranges = g_new0 (HrRange, loop->source->n_spans);
  g_autoptr (GArray) operands = g_array_new (FALSE, TRUE, sizeof (HrView));
  const Walk *outer = lanes->outer;
  Walk walk = { { outer->lane.program, &outer->lane, loop, views, operands, outer->lane.position },
                outer->executor,
                outer->progress,
                device,
                outer->shift + lane * loop->frame_bytes };
  gboolean done = TRUE;

  walk.lane.position.ranges[loop->source->depth] = ranges;
  while (done && take_chunk (lanes, &walk))
    {
      hr_spans_get_ranges (loop->source->spans, loop->source->n_spans, loop->source->size,
                           walk.lane.chunk, ranges);
      done = walk_code (&walk, &loop->body, error);
    }

  g_mutex_lock (&lanes->lock);
  lanes->outer->lane.ops_run += walk.lane.ops_run;
  if (!done)
    lanes->next_chunk = hr_loop_get_n_chunks (loop->source);
  g_mutex_unlock (&lanes->lock);
  return done;
}

static gboolean
run_loop (Walk *self, const HrInstruction *instruction, GError **error)
{
  Lanes lanes = { self, instruction->loop };
  guint n_lanes = instruction->loop->source->lanes;
  gboolean done;

  place_outputs (self, instruction);
  g_mutex_init (&lanes.lock);
  done = n_lanes > 1 ? hr_device_run_lanes (self->device, n_lanes, run_lane, &lanes, error)
                     : run_lane (self->device, 0, &lanes, error);
  g_mutex_clear (&lanes.lock);
  return done;
}

static HrOpClass
get_class (const HrInstruction *instruction)
{
  return instruction->loop == NULL && instruction->kind == HR_STEP_OP
             ? instruction->node->def->op_class
             : HR_OP_CLASS_OTHER;
}

/* What lives to the last step of all may be an output. */
static gboolean
is_last_step (const Walk *self, guint step)
{
  return self->lane.loop == NULL && step + 1 == self->executor->program->steps->len;
}

/* Outside loops, the pages that a run on the CPU touches are all that the curve says. So there only
 * a product gives up its inputs, which spares no more than a softmax that was to be written in
 * place. */
static void
discard_spent_inputs (const Walk *self, const HrInstruction *instruction)
{
  guint loop = self->lane.loop != NULL ? self->lane.loop->index : HR_NONE;

  if (instruction->loop != NULL || is_last_step (self, instruction->step) ||
      (loop == HR_NONE && self->lane.program->target.is_cpu &&
       get_class (instruction) != HR_OP_CLASS_PRODUCT))
    return;
  for (guint i = 0; i < instruction->n_inputs; i++)
    {
      guint slot = instruction->inputs[i].slot;
      guint id = slot != HR_NONE ? hr_program_get_slot (self->lane.program, slot)->buffer : HR_NONE;
      const HrBuffer *buffer = id != HR_NONE ? get_buffer (self, id) : NULL;
      HrView place;

      if (buffer == NULL || buffer->last_step != instruction->step || buffer->loop != loop ||
          self->executor->gradients[id] != NULL)
        continue;
      locate_in_arena (self->executor, buffer->offset + self->shift, &place);
      hr_device_discard (self->device, place.memory, (guint64) place.offset, buffer->bytes);
    }
}

static gboolean
poison_dead_buffers (const Walk *self, guint step, GError **error)
{
  const HrProgram *program = self->executor->program;
  guint first = self->lane.loop != NULL ? self->lane.loop->first_buffer : 0,
        end = self->lane.loop != NULL ? self->lane.loop->end_buffer : program->buffers->len;

  if (is_last_step (self, step))
    return TRUE;
  for (guint i = first; i < end; i++)
    {
      const HrBuffer *buffer = get_buffer (self, i);

      if (buffer->last_step == step &&
          buffer->loop == (self->lane.loop != NULL ? self->lane.loop->index : HR_NONE) &&
          !hr_executor_poison (self->executor, self->device, buffer->offset + self->shift,
                               buffer->bytes, error))
        return FALSE;
    }
  return TRUE;
}

/* The class of the nearest instruction from @i on, in steps of @direction, that moves data. */
static HrOpClass
find_class (const HrCode *code, gint64 i, int direction)
{
  for (; i >= 0 && i < code->count; i += direction)
    if (code->instructions[i].loop != NULL || code->instructions[i].kind != HR_STEP_VIEW)
      return get_class (&code->instructions[i]);
  return HR_OP_CLASS_OTHER;
}

static gboolean
may_fuse_with_next (const HrCode *code, guint i)
{
  HrOpClass next = find_class (code, i + 1, 1);

  return (next >= HR_OP_CLASS_MAP && next <= HR_OP_CLASS_SOFTMAX) ||
         (next == HR_OP_CLASS_PRODUCT && find_class (code, i, -1) == HR_OP_CLASS_SOFTMAX);
}

static gboolean
walk_code (Walk *self, const HrCode *code, GError **error)
{
  HrExecutor *executor = self->executor;
  gint64 reported = 0;

  for (guint i = 0; i < code->count; i++)
    {
      const HrInstruction *instruction = &code->instructions[i];

      if (hr_progress_is_cancelled (self->progress, error) ||
          !(instruction->loop != NULL ? run_loop (self, instruction, error)
                                      : run_step (self, instruction, error)))
        return FALSE;
      discard_spent_inputs (self, instruction);
      if (executor->poison && !poison_dead_buffers (self, instruction->step, error))
        return FALSE;
      if (self->lane.loop != NULL)
        continue;

      if (executor->step_func != NULL)
        {
          if (!(executor->keeps_fusing && may_fuse_with_next (code, i)) &&
              !hr_device_finish (executor->device, error))
            return FALSE;
          executor->step_func (instruction->step, executor->step_data);
        }
      if (self->progress != NULL && g_get_monotonic_time () - reported > PROGRESS_INTERVAL_US)
        {
          reported = g_get_monotonic_time ();
          hr_progress_report (self->progress,
                              (instruction->step + 1.0) / executor->program->steps->len,
                              _ ("Running"));
        }
    }
  return TRUE;
}

static gboolean
walk_program (HrExecutor *self, const HrProgress *progress, GError **error)
{
  g_autoptr (GArray) operands = g_array_new (FALSE, TRUE, sizeof (HrView));
  Walk walk = {
    { self->program, .views = self->views, .operands = operands }, self, progress, self->device
  };
  gboolean done = walk_code (&walk, &self->program->code, error);

  self->ops_run = walk.lane.ops_run;
  return done;
}

gboolean
hr_executor_run (HrExecutor *self, const HrProgress *progress, GError **error)
{
  gboolean done = self->recording != NULL && self->step_func == NULL
                      ? hr_device_replay (self->device, self->recording, error)
                      : walk_program (self, progress, error);

  /* Nothing may still be queued when the caller frees the arena. */
  return hr_device_finish (self->device, done ? error : NULL) && done;
}

static gboolean
walk_quietly (gpointer self, GError **error)
{
  return walk_program (self, NULL, error);
}

void
hr_executor_record (HrExecutor *self)
{
  if (self->recording == NULL)
    self->recording = hr_device_record (self->device, walk_quietly, self);
}
