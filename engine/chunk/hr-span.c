#include "engine/chunk/hr-span.h"

/* A lead is at most this many times its axis. */
#define MAX_LEAD 4

/* In a loop that carries, once its own range has come to some position: how far a span has come,
 * and where it goes on from. Either may lie before 0. */
typedef struct
{
  gint64 resumes, end;
} Frontier;

guint
hr_spans_add (GArray *spans, const HrSpan *span)
{
  for (guint i = spans->len; i-- > 0;)
    {
      const HrSpan *old = &g_array_index (spans, HrSpan, i);

      if (old->kind == span->kind && old->extent == span->extent && old->a == span->a &&
          old->b == span->b && memcmp (&old->window, &span->window, sizeof (HrWindow)) == 0)
        return i;
    }
  g_array_append_vals (spans, span, 1);
  return spans->len - 1;
}

guint
hr_spans_add_hull (GArray *spans, guint a, guint b)
{
  HrSpan hull = { HR_SPAN_HULL, g_array_index (spans, HrSpan, a).extent, MIN (a, b), MAX (a, b) };

  return a == b ? a : hr_spans_add (spans, &hull);
}

static gint64
floor_divide (gint64 a, gint64 b)
{
  return a / b - (a % b < 0);
}

static HrRange
range_between (gint64 start, gint64 end, gint64 extent)
{
  start = CLAMP (start, 0, extent);
  return (HrRange){ start, CLAMP (end, start, extent) - start };
}

static HrRange
span_get_range (const HrSpan *span, const HrRange *ranges, gint64 loop_extent)
{
  const HrWindow *window = &span->window;
  HrRange a = ranges[span->a], b = ranges[span->b];

  if (span->kind == HR_SPAN_SHARE)
    return range_between (a.start * span->extent / loop_extent,
                          (a.start + a.size) * span->extent / loop_extent, span->extent);
  if (span->kind == HR_SPAN_WINDOW && a.size == 0)
    return (HrRange){ 0, 0 };
  if (span->kind == HR_SPAN_WINDOW)
    return range_between (
        floor_divide (a.start * window->step + window->first, window->divisor),
        floor_divide ((a.start + a.size - 1) * window->step + window->last, window->divisor) + 1,
        span->extent);
  if (a.size == 0 || b.size == 0)
    return a.size == 0 ? b : a;
  return range_between (MIN (a.start, b.start), MAX (a.start + a.size, b.start + b.size),
                        span->extent);
}

static Frontier
move_span (const HrSpan *span, const Frontier *frontiers, gint64 loop_extent)
{
  const HrWindow *window = &span->window;
  Frontier a = frontiers[span->a], b = frontiers[span->b];

  if (span->kind == HR_SPAN_WINDOW)
    return (Frontier){ floor_divide (a.resumes * window->step + window->first, window->divisor),
                       floor_divide ((a.end - 1) * window->step + window->last, window->divisor) +
                           1 };
  if (span->kind == HR_SPAN_HULL)
    return (Frontier){ MIN (a.resumes, b.resumes), MAX (a.end, b.end) };
  if (span->kind == HR_SPAN_SHARE)
    a.resumes = a.end = floor_divide (a.end * span->extent, loop_extent);
  return (Frontier){ span->kind == HR_SPAN_FRESH ? a.end : MIN (a.resumes, a.end), a.end };
}

static void
find_frontiers (const HrSpan *spans, guint n_spans, gint64 position, Frontier *frontiers)
{
  for (guint i = 0; i < n_spans; i++)
    {
      Frontier moved = i == 0 ? (Frontier){ position, position }
                              : move_span (&spans[i], frontiers, spans[0].extent);

      frontiers[i] = (Frontier){ CLAMP (moved.resumes, -HR_WINDOW_LIMIT, spans[i].extent),
                                 CLAMP (moved.end, -HR_WINDOW_LIMIT, spans[i].extent) };
    }
}

void
hr_spans_find_lead (HrSpan *spans, guint n_spans)
{
  g_autofree Frontier *frontiers = g_new (Frontier, n_spans);
  gint64 low = 0, high = MIN (spans[0].extent, HR_WINDOW_LIMIT / MAX_LEAD) * MAX_LEAD;

  while (low < high)
    {
      gint64 middle = low + (high - low) / 2;
      gboolean has_begun = FALSE;

      find_frontiers (spans, n_spans, -middle, frontiers);
      for (guint i = 1; i < n_spans; i++)
        has_begun |= spans[i].kind == HR_SPAN_FRESH && frontiers[i].end > 0;
      if (has_begun)
        low = middle + 1;
      else
        high = middle;
    }
  spans[0].lead = low;
}

void
hr_spans_get_ranges (const HrSpan *spans, guint n_spans, gint64 chunk_size, gint64 chunk,
                     HrRange *ranges)
{
  gint64 start = chunk * chunk_size - spans[0].lead;
  /* Nothing comes before the first chunk. */
  g_autofree Frontier *before =
      hr_spans_carry (spans) ? g_new0 (Frontier, 2 * (gsize) n_spans) : NULL;

  if (before != NULL && chunk > 0)
    find_frontiers (spans, n_spans, start, before);
  if (before != NULL)
    find_frontiers (spans, n_spans, start + chunk_size, before + n_spans);
  ranges[0] = range_between (start, start + chunk_size, spans[0].extent);
  for (guint i = 1; i < n_spans; i++)
    ranges[i] =
        before == NULL || spans[i].kind < HR_SPAN_FRESH
            ? span_get_range (&spans[i], ranges, spans[0].extent)
            : range_between (before[spans[i].kind == HR_SPAN_PASSED ? n_spans + i : i].resumes,
                             before[n_spans + i].end, spans[i].extent);
}

gboolean
hr_spans_stay_ahead (const HrSpan *spans, gint64 chunk_size, gint64 first, gint64 end, guint read,
                     guint written)
{
  guint n_spans = MAX (read, written) + 1;
  g_autofree Frontier *frontiers = g_new (Frontier, n_spans);

  for (gint64 chunk = first; chunk < MIN (end, hr_spans_count_chunks (spans, chunk_size) - 1);
       chunk++)
    {
      find_frontiers (spans, n_spans, (chunk + 1) * chunk_size - spans[0].lead, frontiers);
      if (frontiers[written].end > MAX (frontiers[read].resumes, 0))
        return FALSE;
    }
  return TRUE;
}
