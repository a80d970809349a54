#include "engine/run/hr-step-sampler.h"

#include "engine/platform/hr-meter.h"
#include "engine/platform/hr-pages.h"

struct _HrStepSampler
{
  HrProgram *program;
  HrExecutor *executor;
  GArray *samples;
  gint64 last_time;
  guint next_sample;
  guint64 resting_bytes;
  GPtrArray *unborn; /* HrBuffer, the next to be born last */
  GPtrArray *alive;
};

static int
compare_births_falling (gconstpointer a, gconstpointer b)
{
  guint first = (*(const HrBuffer *const *) a)->first_step,
        second = (*(const HrBuffer *const *) b)->first_step;

  return (first < second) - (first > second);
}

static int
compare_offsets (gconstpointer a, gconstpointer b)
{
  guint64 first = (*(const HrBuffer *const *) a)->offset,
          second = (*(const HrBuffer *const *) b)->offset;

  return (first > second) - (first < second);
}

HrStepSampler *
hr_step_sampler_new (HrProgram *program, HrExecutor *executor, GArray *samples)
{
  HrStepSampler *self = g_new (HrStepSampler, 1);

  *self = (HrStepSampler){ program, executor, samples, .unborn = g_ptr_array_new (),
                           .alive = g_ptr_array_new () };
  return self;
}

void
hr_step_sampler_free (HrStepSampler *self)
{
  hr_executor_set_step_func (self->executor, NULL, NULL);
  g_ptr_array_unref (self->unborn);
  g_ptr_array_unref (self->alive);
  g_free (self);
}

static void
time_step (guint step, gpointer user_data)
{
  HrStepSampler *self = user_data;
  gint64 now = g_get_monotonic_time ();
  HrStepSample sample = { step, 0, (double) (now - self->last_time) / G_USEC_PER_SEC };

  g_array_append_val (self->samples, sample);
  self->last_time = now;
}

void
hr_step_sampler_time (HrStepSampler *self)
{
  g_array_set_size (self->samples, 0);
  hr_executor_set_step_timer (self->executor, time_step, self);
  self->last_time = g_get_monotonic_time ();
}

/* Drops the whole pages between two offsets of the arena. */
static void
drop_pages (guint8 *arena, guint64 start, guint64 end)
{
  if (start < end)
    hr_pages_drop (arena + start, end - start);
}

static void
drop_dead_pages (HrStepSampler *self, guint step)
{
  guint8 *arena = hr_executor_get_arena (self->executor);
  guint64 end = 0;

  while (self->unborn->len > 0 &&
         ((const HrBuffer *) self->unborn->pdata[self->unborn->len - 1])->first_step <= step)
    g_ptr_array_add (self->alive, g_ptr_array_steal_index (self->unborn, self->unborn->len - 1));
  for (guint i = self->alive->len; i-- > 0;)
    if (((const HrBuffer *) self->alive->pdata[i])->last_step <= step)
      g_ptr_array_remove_index_fast (self->alive, i);
  g_ptr_array_sort (self->alive, compare_offsets);
  for (guint i = 0; i < self->alive->len; i++)
    {
      const HrBuffer *buffer = self->alive->pdata[i];

      drop_pages (arena, end, buffer->offset);
      end = MAX (end, buffer->offset + buffer->bytes);
    }
  drop_pages (arena, end, hr_program_get_arena_bytes (self->program));
}

static void
weigh_step (guint step, gpointer user_data)
{
  HrStepSampler *self = user_data;
  guint64 resident = hr_meter_get_resident_quickly ();

  if (self->next_sample < self->samples->len)
    g_array_index (self->samples, HrStepSample, self->next_sample++).bytes =
        resident - MIN (resident, self->resting_bytes);
  drop_dead_pages (self, step);
}

void
hr_step_sampler_weigh (HrStepSampler *self, guint64 resting_bytes)
{
  guint count;
  const HrBuffer *buffers = hr_program_get_buffers (self->program, &count);

  for (guint i = 0; i < count; i++)
    g_ptr_array_add (self->unborn, (gpointer) &buffers[i]);
  g_ptr_array_sort (self->unborn, compare_births_falling);
  self->resting_bytes = resting_bytes;
  hr_executor_set_step_func (self->executor, weigh_step, self);
}
