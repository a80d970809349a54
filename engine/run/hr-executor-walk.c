/* Walking a program's code, chunk by chunk. */
#include "engine/run/hr-executor-private.h"

#include "engine/base/hr-error.h"

#define PROGRESS_INTERVAL_US 50000

typedef struct _Walk Walk;

/* One lane's place in one block. */
struct _Walk
{
  HrExecutor *executor;
  const HrProgress *progress;
  const Walk *outer;
  const HrLoopCode *loop; /* NULL outside any */
  HrDevice *device;
  HrView *views; /* of the block's slots */
  guint64 shift; /* of its buffers from those of the first lanes */
  HrPosition position;
  gint64 chunk;
  GArray *operands; /* HrView */
  guint64 ops_run;
};

/* The lanes of a loop that is running. */
typedef struct
{
  Walk *outer;
  const HrLoopCode *loop;
  GMutex lock;
  gint64 next_chunk;
} Lanes;

static gboolean walk_code (Walk *self, const HrCode *code, GError **error);

void
hr_executor_locate (const HrExecutor *self, guint64 offset, HrView *view)
{
  guint64 block = self->program->target.max_allocation;
  guint64 index = block != 0 ? MIN (offset / block, self->arena->len - 1) : 0;

  view->memory = self->arena->pdata[index];
  view->offset = (gint64) (offset - index * block);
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
  hr_executor_locate (self, offset, &kernel.out[0]);
  return hr_device_launch (device, &kernel, error);
}

static HrView *
get_view (const Walk *self, guint slot)
{
  while (self->loop != NULL && (slot < self->loop->first_slot || slot >= self->loop->end_slot))
    self = self->outer;
  return &self->views[slot - (self->loop != NULL ? self->loop->first_slot : 0)];
}

static const HrBuffer *
get_buffer (const Walk *self, guint buffer)
{
  return &g_array_index (self->executor->program->buffers, HrBuffer, buffer);
}

/* Gives a slot its view for this chunk; one that is a view of another gets only its shape. */
static HrView *
lay_out (Walk *self, guint index, gboolean is_view)
{
  const HrSlot *slot = hr_program_get_slot (self->executor->program, index);
  HrView *view = get_view (self, index);

  if (slot->replaces != HR_NONE)
    {
      *view = *get_view (self, slot->replaces);
      view->dtype = slot->dtype;
      return view;
    }
  hr_part_init_view (&slot->part, slot->dtype, slot->whole, &self->position, view);
  if (!is_view)
    {
      hr_view_set_order (view, slot->order);
      hr_executor_locate (self->executor, get_buffer (self, slot->buffer)->offset + self->shift,
                          view);
    }
  return view;
}

/* Only the first part of a split sum is given its bias. */
static gboolean
is_added_already (const Walk *self, const HrNode *node, guint input)
{
  for (; self->loop != NULL; self = self->outer)
    if (self->loop->source->accumulator == node->id && self->chunk > 0 && input < 32 &&
        node->rule->addends >> input & 1)
      return TRUE;
  return FALSE;
}

/* The compiler has checked that every access has such a view. */
static void
narrow (const Walk *self, const HrAccess *access, gboolean unmerged, HrView *view)
{
  const HrSlot *slot = hr_program_get_slot (self->executor->program, access->slot);
  gboolean narrowed;

  *view = *get_view (self, access->slot);
  narrowed = (unmerged ? hr_part_narrow_unmerged : hr_part_narrow) (
      &slot->part, &access->part, slot->whole, &self->position, view);
  g_assert (narrowed);
}

static gboolean
is_empty (const HrView *view)
{
  return !hr_view_is_present (view) || hr_shape_get_count (&view->shape) == 0;
}

static void
run_op (Walk *self, const HrInstruction *instruction, HrLowering *lowering, HrLauncher *launcher)
{
  HrView *in = (HrView *) lowering->in, *out = in + instruction->n_inputs;
  gboolean wanted = FALSE;

  for (guint i = 0; i < instruction->n_inputs; i++)
    if (instruction->inputs[i].slot != HR_NONE && !is_added_already (self, instruction->node, i))
      narrow (self, &instruction->inputs[i], FALSE, &in[i]);
  for (guint i = 0; i < instruction->n_outputs; i++)
    {
      if (instruction->outputs[i] != HR_NONE)
        out[i] = *lay_out (self, instruction->outputs[i], instruction->kind == HR_STEP_VIEW);
      wanted |= !is_empty (&out[i]);
    }
  if (!wanted)
    return;

  if (instruction->kind == HR_STEP_VIEW)
    {
      gboolean viewed = hr_node_make_views (lowering->graph, instruction->node, in, out);

      g_assert (viewed);
      for (guint i = 0; i < instruction->n_outputs; i++)
        if (instruction->outputs[i] != HR_NONE)
          *get_view (self, instruction->outputs[i]) = out[i];
      return;
    }

  if (instruction->scratch != HR_NONE)
    {
      const HrBuffer *buffer = get_buffer (self, instruction->scratch);
      HrShape shape = { 1, { (gint64) (buffer->bytes - instruction->kernel_scratch) } };

      hr_view_init (&launcher->scratch, NULL, 0, HR_U8, &shape);
      hr_executor_locate (self->executor, buffer->offset + self->shift, &launcher->scratch);
      lowering->scratch_memory = launcher->scratch.memory;
      lowering->scratch_offset = launcher->scratch.offset;
      launcher->scratch.offset += (gint64) instruction->kernel_scratch;
    }
  lowering->out = out;
  lowering->statistics = instruction->has_statistics ? out + instruction->node->n_outputs : NULL;
  hr_lowering_run (lowering);
  g_assert (lowering->scratch_used <= instruction->kernel_scratch);
  self->ops_run++;
}

static void
run_cut (Walk *self, const HrInstruction *instruction, HrLowering *lowering)
{
  HrView from, to = *lay_out (self, instruction->outputs[0], FALSE);

  narrow (self, &instruction->inputs[0], TRUE, &from);
  if (!is_empty (&to) && hr_view_reshape (&to, &from.shape))
    hr_lowering_copy (lowering, &from, &to);
}

static void
run_write (Walk *self, const HrInstruction *instruction, HrLowering *lowering)
{
  HrView *views = (HrView *) lowering->in;
  const HrLoop *loop = self->loop->source;

  for (guint i = 0; i < instruction->n_inputs; i++)
    narrow (self, &instruction->inputs[i], instruction->combiner == HR_COMBINE_NONE, &views[i]);
  if (!is_empty (&views[1]))
    hr_accumulate (lowering, loop, instruction->combiner, views, self->chunk == 0,
                   (double) self->position.ranges[loop->depth][0].size / (double) loop->extent);
}

static gboolean
run_step (Walk *self, const HrInstruction *instruction, GError **error)
{
  HrLauncher launcher = { self->device, self->executor };
  HrLowering lowering = { self->executor->graph, instruction->node };

  g_array_set_size (self->operands, 0);
  lowering.in =
      (HrView *) g_array_set_size (self->operands, instruction->n_inputs + instruction->n_outputs)
          ->data;
  hr_launcher_attach (&launcher, &lowering);
  if (instruction->kind == HR_STEP_CUT)
    run_cut (self, instruction, &lowering);
  else if (instruction->kind == HR_STEP_WRITE)
    run_write (self, instruction, &lowering);
  else
    run_op (self, instruction, &lowering, &launcher);

  if (launcher.error != NULL)
    hr_launcher_propagate (&launcher, self->executor->graph, instruction->node, error);
  return launcher.error == NULL;
}

static gboolean
take_chunk (Lanes *lanes, Walk *walk)
{
  g_mutex_lock (&lanes->lock);
  walk->chunk = lanes->next_chunk++;
  g_mutex_unlock (&lanes->lock);
  return walk->chunk < hr_loop_get_n_chunks (lanes->loop->source);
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
  Walk walk = { outer->executor,
                outer->progress,
                outer,
                loop,
                device,
                views,
                outer->shift + lane * loop->frame_bytes,
                outer->position,
                0,
                operands };
  gboolean done = TRUE;

  walk.position.ranges[loop->source->depth] = ranges;
  while (done && take_chunk (lanes, &walk))
    {
      hr_spans_get_ranges (loop->source->spans, loop->source->n_spans, loop->source->size,
                           walk.chunk, ranges);
      done = walk_code (&walk, &loop->body, error);
    }

  g_mutex_lock (&lanes->lock);
  lanes->outer->ops_run += walk.ops_run;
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

  for (guint i = 0; i < instruction->n_outputs; i++)
    lay_out (self, instruction->outputs[i], FALSE);
  g_mutex_init (&lanes.lock);
  done = n_lanes > 1 ? hr_device_run_lanes (self->device, n_lanes, run_lane, &lanes, error)
                     : run_lane (self->device, 0, &lanes, error);
  g_mutex_clear (&lanes.lock);
  return done;
}

static gboolean
poison_dead_buffers (const Walk *self, guint step, GError **error)
{
  const HrProgram *program = self->executor->program;
  guint first = self->loop != NULL ? self->loop->first_buffer : 0,
        end = self->loop != NULL ? self->loop->end_buffer : program->buffers->len;

  /* What lives to the last step of all may be an output. */
  if (self->loop == NULL && step + 1 == program->steps->len)
    return TRUE;
  for (guint i = first; i < end; i++)
    {
      const HrBuffer *buffer = get_buffer (self, i);

      if (buffer->last_step == step &&
          buffer->loop == (self->loop != NULL ? self->loop->index : HR_NONE) &&
          !hr_executor_poison (self->executor, self->device, buffer->offset + self->shift,
                               buffer->bytes, error))
        return FALSE;
    }
  return TRUE;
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
                                      : run_step (self, instruction, error)) ||
          (executor->poison && !poison_dead_buffers (self, instruction->step, error)))
        return FALSE;
      if (self->loop != NULL)
        continue;

      if (executor->step_func != NULL)
        executor->step_func (instruction->step, executor->step_data);
      if (self->progress != NULL && g_get_monotonic_time () - reported > PROGRESS_INTERVAL_US)
        {
          reported = g_get_monotonic_time ();
          hr_progress_report (self->progress,
                              (instruction->step + 1.0) / executor->program->steps->len,
                              _("Running"));
        }
    }
  return TRUE;
}

gboolean
hr_executor_walk (HrExecutor *self, const HrProgress *progress, GError **error)
{
  g_autoptr (GArray) operands = g_array_new (FALSE, TRUE, sizeof (HrView));
  Walk walk = { .executor = self,
                .progress = progress,
                .device = self->device,
                .views = self->views,
                .operands = operands };
  gboolean done = walk_code (&walk, &self->program->code, error);

  self->ops_run = walk.ops_run;
  /* Nothing may still be queued when the caller frees the arena. */
  return hr_device_finish (self->device, done ? error : NULL) && done;
}
