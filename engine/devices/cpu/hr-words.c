/* Two or four terms of a sum share a word, and the words are multiplied as floats would be: a strip
 * of rows at a time, against a packed panel. */
#include "engine/devices/cpu/hr-words.h"

#include "engine/devices/cpu/hr-gemm.h"

#define MAX_ROWS 384

typedef struct
{
  const HrProduct *product;
  const HrMatmul *matmul;
  HrWordKind kind;
  gint64 terms; /* in a word */
  gint64 height, width, down, across;
} Job;

typedef struct
{
  gint64 batch, top, left, m, n;
  gint64 offsets[HR_MATMUL_N_OPERANDS];
  _Alignas(64) guint32 sums[MAX_ROWS][HR_WORD_COLUMNS];
  _Alignas(64) guint32 panel[HR_WORD_DEPTH * HR_WORD_COLUMNS];
} Piece;

static gint64
get_offset (const Job *job, const Piece *piece, guint operand, gint64 row, gint64 column)
{
  return piece->offsets[operand] + row * job->matmul->row_strides[operand] +
         column * job->matmul->column_strides[operand];
}

/* Loads @n terms, and zeros after them up to @room. */
static void
load_terms (const Job *job, guint operand, gint64 offset, gint64 n, gint64 room, gpointer to)
{
  const HrView *view = job->matmul->views[operand];
  gint64 stride = job->matmul->column_strides[operand], size = 4 / job->terms;
  guint8 bytes[2 * HR_WORD_DEPTH];
  gboolean widens = job->kind == HR_WORD_SHORTS, is_signed = view->dtype == HR_I8;

  if (n > 0)
    hr_values_move (&(HrView){ .memory = widens ? bytes : to, .dtype = view->dtype }, 0, 1, view,
                    offset, stride, n);
  for (gint64 i = 0; widens && i < n; i++)
    ((gint16 *) to)[i] = is_signed ? (gint8) bytes[i] : bytes[i];
  memset ((guint8 *) to + n * size, 0, (gsize) ((room - n) * size));
}

static void
pack_panel (const Job *job, Piece *piece, gint64 start, gint64 k)
{
  gint64 tile = hr_simd_get ()->tile, words = hr_divide_up (k, job->terms);
  gint64 width = hr_divide_up (piece->n, tile) * tile;
  union
  {
    guint8 bytes[HR_WORD_COLUMNS];
    guint16 shorts[HR_WORD_COLUMNS];
  } rows[4];

  for (gint64 word = 0; word < words; word++)
    {
      for (gint64 i = 0, row = word * job->terms; i < job->terms; i++, row++)
        load_terms (job, HR_MATMUL_B,
                    get_offset (job, piece, HR_MATMUL_B, start + row, piece->left),
                    row < k ? piece->n : 0, width, &rows[i]);
      for (gint64 left = 0; left < width; left += tile)
        {
          guint32 *restrict to = piece->panel + left * words + word * tile - left;

          if (job->terms == 2)
            for (gint64 j = left; j < left + tile; j++)
              to[j] = rows[0].shorts[j] | (guint32) rows[1].shorts[j] << 16;
          else
            for (gint64 j = left; j < left + tile; j++)
              to[j] = rows[0].bytes[j] | (guint32) rows[1].bytes[j] << 8 |
                      (guint32) rows[2].bytes[j] << 16 | (guint32) rows[3].bytes[j] << 24;
        }
    }
}

static void
add_panel (const Job *job, Piece *piece, gint64 start, gint64 k)
{
  const HrSimd *simd = hr_simd_get ();
  gint64 words = hr_divide_up (k, job->terms);
  _Alignas(64) guint32 strip[HR_STRIP_ROWS][HR_WORD_DEPTH];

  for (gint64 top = 0; top < piece->m; top += HR_STRIP_ROWS)
    {
      for (gint64 i = 0; i < HR_STRIP_ROWS; i++)
        load_terms (job, HR_MATMUL_A,
                    get_offset (job, piece, HR_MATMUL_A, piece->top + top + i, start),
                    top + i < piece->m ? k : 0, words * job->terms, strip[i]);
      for (gint64 left = 0; left < piece->n; left += simd->tile)
        simd->multiply_words (job->kind, &piece->sums[top][left], (guint32 *) strip,
                              piece->panel + left * words, words);
    }
}

static void
store_piece (const Job *job, Piece *piece)
{
  for (gint64 i = 0; i < piece->m; i++)
    if (job->kind == HR_WORD_BFLOATS)
      job->product->store (job->product, piece->batch, piece->top + i, piece->left, piece->n,
                           piece->sums[i]);
    else
      hr_values_move (job->matmul->views[HR_MATMUL_OUT],
                      get_offset (job, piece, HR_MATMUL_OUT, piece->top + i, piece->left),
                      job->matmul->column_strides[HR_MATMUL_OUT],
                      &(HrView){ .memory = piece->sums[i], .dtype = HR_I32 }, 0, 1, piece->n);
}

static void
run_pieces (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;
  const HrMatmul *matmul = job->matmul;
  gint64 depth = HR_WORD_DEPTH * job->terms;
  Piece piece;

  for (gint64 index = begin; index < end; index++)
    {
      piece.batch = index / job->across / job->down;
      piece.top = index / job->across % job->down * job->height;
      piece.left = index % job->across * job->width;
      piece.m = MIN (job->height, matmul->m - piece.top);
      piece.n = MIN (job->width, matmul->n - piece.left);
      hr_walk_locate (&matmul->batches, piece.batch, piece.offsets);
      memset (piece.sums, 0, (gsize) job->height * sizeof piece.sums[0]);
      for (gint64 start = 0; start < matmul->k; start += depth)
        {
          pack_panel (job, &piece, start, MIN (depth, matmul->k - start));
          add_panel (job, &piece, start, MIN (depth, matmul->k - start));
        }
      store_piece (job, &piece);
    }
}

static gboolean
choose_kind (Job *job)
{
  const HrView *const *views = job->matmul->views;
  HrDtype a = views[HR_MATMUL_A]->dtype, b = views[HR_MATMUL_B]->dtype;

  if (a == HR_BF16 && b == HR_BF16 && views[HR_MATMUL_OUT]->dtype == HR_BF16)
    job->kind = HR_WORD_BFLOATS;
  else if ((a != HR_U8 && a != HR_I8) || (b != HR_U8 && b != HR_I8) ||
           views[HR_MATMUL_OUT]->dtype != HR_I32 || views[HR_MATMUL_ADDEND] != NULL ||
           job->product->kernel->matmul.alpha != 1)
    return FALSE;
  else if (a == HR_U8 && b == HR_I8 && hr_simd_get ()->has_words (HR_WORD_BYTES))
    job->kind = HR_WORD_BYTES;
  else
    job->kind = HR_WORD_SHORTS;
  job->terms = job->kind == HR_WORD_BYTES ? 4 : 2;
  return hr_simd_get ()->has_words (job->kind);
}

gboolean
hr_words_run (const HrCpu *cpu, HrProduct *product, const HrMatmul *matmul)
{
  Job job = { product, matmul };

  if (!choose_kind (&job))
    return FALSE;
  product->held = HR_F32;
  job.height = hr_split_evenly (matmul->m, MAX_ROWS, HR_STRIP_ROWS);
  job.width = hr_split_evenly (matmul->n, HR_WORD_COLUMNS, hr_simd_get ()->tile);
  job.down = hr_divide_up (matmul->m, job.height);
  job.across = hr_divide_up (matmul->n, job.width);
  hr_cpu_share (cpu, matmul->batches.count * job.down * job.across,
                (job.height + job.width) * (matmul->k + 1), run_pieces, &job);
  return TRUE;
}
