#include "engine/devices/cpu/hr-strips.h"

#include "engine/devices/cpu/hr-gemm.h"
#include "engine/devices/cpu/hr-team.h"

#include <math.h>

#define DEPTH 256
/* The strips at the end of a panel that fetch the next one. */
#define FETCHING_STRIPS 12

/* The part of B that is packed at one time. */
typedef struct
{
  gint64 start, left, k, n;
} Panel;

typedef struct
{
  HrPacked packed;
  const HrGemm *gemm;
  Panel panel, next;
} Job;

/* Under a causal mask half of the attention weights are exactly 0. Other matrices fail the test at
 * their first element. */
static gboolean
is_idle (const HrGemm *strip)
{
  for (gint64 row = strip->m - 1; row >= 0; row--)
    {
      const float *x = strip->a.data + row * strip->a.row;

      if (x[0] != 0 || !hr_simd_get ()->is_zero (x, strip->k))
        return FALSE;
    }
  return TRUE;
}

/* The share of the next panel that a strip fetches, when @left more follow it. */
static HrWanted
want_next_panel (const Job *job, gint64 left)
{
  const Panel *next = &job->next;
  gboolean by_rows = job->gemm->b.column == 1;
  gint64 lines = next->n <= 0 ? 0 : by_rows ? next->k : next->n;
  gint64 share = hr_divide_up (lines, FETCHING_STRIPS),
         first = (FETCHING_STRIPS - 1 - left) * share;

  if (first < 0)
    return (HrWanted){ 0 };
  return by_rows ? hr_matrix_want (job->gemm->b, next->start + first, next->left, share)
                 : hr_matrix_want (hr_matrix_transpose (job->gemm->b), next->left + first,
                                   next->start, share);
}

static void
add_strips (gpointer data, gint64 begin, gint64 end, guint thread)
{
  Job *job = data;
  const HrGemm *gemm = job->gemm;
  const Panel *panel = &job->panel;
  gboolean is_first = panel->start == 0;
  HrMatrix addend = is_first ? gemm->addend : gemm->c;

  for (gint64 top = begin * HR_STRIP_ROWS; top < end * HR_STRIP_ROWS; top += HR_STRIP_ROWS)
    {
      gint64 left = (gemm->m - 1 - top) / HR_STRIP_ROWS;
      HrGemm strip = {
        MIN (HR_STRIP_ROWS, gemm->m - top),
        panel->n,
        panel->k,
        gemm->alpha,
        is_first ? gemm->beta : 1,
        .a = hr_matrix_move (gemm->a, top, panel->start),
        .b = { job->packed.data },
        .c = hr_matrix_move (gemm->c, top, panel->left),
      };
      HrWanted wanted[] = {
        left > 0 ? hr_matrix_want (gemm->a, top + HR_STRIP_ROWS, panel->start, HR_STRIP_ROWS)
                 : hr_matrix_want (gemm->a, 0, job->next.start, HR_STRIP_ROWS),
        want_next_panel (job, left),
      };

      if (!is_first && is_idle (&strip) && hr_packed_is_finite (&job->packed))
        continue;
      if (addend.data != NULL)
        strip.addend = hr_matrix_move (addend, top, panel->left);
      hr_simd_get ()->multiply_strip (&strip, wanted, G_N_ELEMENTS (wanted));
    }
}

void
hr_packed_init (HrPacked *self, HrMatrix matrix, gint64 k, gint64 n)
{
  gint64 tile = hr_strips_get_tile_width ();

  hr_simd_get ()->pack_panel (self->data, matrix, k, n);
  self->count = k * hr_divide_up (n, tile) * tile;
  self->finite = 0;
}

gboolean
hr_packed_is_finite (HrPacked *self)
{
  if (self->finite == 0)
    self->finite =
        self->count >= HR_SIMD_MIN_ROW && isfinite (hr_simd_get ()->sum (self->data, self->count))
            ? 1
            : -1;
  return self->finite > 0;
}

void
hr_strips_multiply (const HrGemm *gemm)
{
  gint64 tile = hr_strips_get_tile_width (), depth = hr_split_evenly (gemm->k, DEPTH, 16);
  gint64 width = hr_split_evenly (gemm->n, HR_PANEL / depth / tile * tile, tile);
  Job job;
  Panel *panel = &job.panel, *next = &job.next;

  job.gemm = gemm;
  for (*panel = (Panel){ 0, 0, MIN (depth, gemm->k), MIN (width, gemm->n) }; panel->n > 0;
       *panel = *next)
    {
      *next = panel->start + depth < gemm->k ? (Panel){ panel->start + depth, panel->left }
                                             : (Panel){ 0, panel->left + width };
      next->k = MIN (depth, gemm->k - next->start);
      next->n = MIN (width, gemm->n - next->left);
      hr_packed_init (&job.packed, hr_matrix_move (gemm->b, panel->start, panel->left), panel->k,
                      panel->n);
      hr_team_offer (hr_divide_up (gemm->m, HR_STRIP_ROWS), HR_STRIP_ROWS * job.packed.count,
                     add_strips, &job);
    }
}
