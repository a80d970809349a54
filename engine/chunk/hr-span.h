/* The ranges that move with a loop. */
#pragma once

#include "engine/graph/hr-axis-rule.h"

/* Keeps the arithmetic on windows far from overflow. */
#define HR_WINDOW_LIMIT ((gint64) 1 << 30)

typedef enum
{
  HR_SPAN_CHUNK,  /* the loop's own range; always span 0 */
  HR_SPAN_FRONT,  /* the same in a loop that carries, which begins @lead positions before 0 */
  HR_SPAN_WINDOW, /* what span a reads through a window */
  HR_SPAN_HULL,   /* the smallest range that holds spans a and b */
  HR_SPAN_SHARE,  /* span 0 scaled to this extent and rounded down, so that chunks tile it */
  HR_SPAN_FRESH,  /* from where span a ended in the chunk before, to where it ends now */
  HR_SPAN_HELD,   /* that, and before it what span a still needs */
  HR_SPAN_PASSED, /* the part of that which the next chunk needs */
} HrSpanKind;

/* A range that moves with the loop. It is made from earlier spans. */
typedef struct
{
  HrSpanKind kind;
  gint64 extent;
  guint a, b;
  HrWindow window;
  gint64 lead;
} HrSpan;

typedef struct
{
  gint64 start, size;
} HrRange;

/* Adds to an array of HrSpan, unless it is there already. Returns its index. */
guint hr_spans_add (GArray *spans, const HrSpan *span);
guint hr_spans_add_hull (GArray *spans, guint a, guint b);
/* Each layer of a loop that carries runs ahead of the next. With this lead, the first layers get
 * there a chunk at a time, and not all in the first. */
void hr_spans_find_lead (HrSpan *spans, guint n_spans);

static inline gboolean
hr_spans_carry (const HrSpan *spans)
{
  return spans[0].kind == HR_SPAN_FRONT;
}

static inline gint64
hr_spans_count_chunks (const HrSpan *spans, gint64 chunk_size)
{
  return (spans[0].lead + spans[0].extent + chunk_size - 1) / chunk_size;
}

/* Gives every span's range for a chunk. */
void hr_spans_get_ranges (const HrSpan *spans, guint n_spans, gint64 chunk_size, gint64 chunk,
                          HrRange *ranges);
/* In a loop that carries: whether, from chunk @first to before @end, span @read of later chunks
 * lies beyond span @written. */
gboolean hr_spans_stay_ahead (const HrSpan *spans, gint64 chunk_size, gint64 first, gint64 end,
                              guint read, guint written);
