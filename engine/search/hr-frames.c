#include "engine/search/hr-frames.h"

/* Of the largest buffer, for another to count as about as large. */
#define NEARLY 0.6

/* At most half of @size, and a divisor of @extent if one is near. */
static gint64
halve (gint64 size, gint64 extent)
{
  for (gint64 half = size / 2; half > MAX (size / 3, size / 2 - 64); half--)
    if (extent % half == 0)
      return half;
  return (size + 1) / 2;
}

gboolean
hr_plan_thin_frames (HrPlan *plan, const HrProgram *program)
{
  guint n_loops, n_buffers;
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);
  const HrBuffer *buffers = hr_program_get_buffers (program, &n_buffers);
  g_autofree guint64 *largest = g_new0 (guint64, n_loops + 1);
  guint64 top = 0;

  for (const HrBuffer *buffer = buffers; buffer < buffers + n_buffers; buffer++)
    {
      guint loop = buffer->loop;

      while (loop != HR_NONE &&
             (loops[loop].size == 1 || hr_plan_get_region (plan, loops[loop].region)->pinned))
        loop = loops[loop].parent;
      if (loop != HR_NONE)
        top = MAX (top, largest[loop] = MAX (largest[loop], buffer->bytes));
    }
  for (guint i = 0; i < n_loops && top > 0; i++)
    if ((double) largest[i] >= NEARLY * (double) top)
      {
        HrRegion *region = hr_plan_get_region (plan, loops[i].region);

        region->size =
            halve (loops[i].size, loops[i].extent) * MAX (region->size / loops[i].size, 1);
      }
  return top > 0;
}
