#include "engine/explain/hr-wrong-split.h"

#include "engine/base/hr-error.h"

#include <math.h>

#define SIDE HR_TRIAL_SIDE
#define CHUNK (SIDE / HR_TRIAL_CHUNKS)

typedef struct
{
  int start, end;
} Span;

/* Adds to @rows and @columns of @out what they are if the op sees only @seen of the axis that it
 * works along. */
typedef void (*Compute) (const HrSquare *in, Span rows, Span columns, Span seen, HrSquare *out);

static void
multiply (const HrSquare *in, Span rows, Span columns, Span seen, HrSquare *out)
{
  for (int row = rows.start; row < rows.end; row++)
    for (int column = columns.start; column < columns.end; column++)
      for (int k = seen.start; k < seen.end; k++)
        out->at[row][column] += in[0].at[row][k] * in[1].at[k][column];
}

static void
normalise (const HrSquare *in, Span rows, Span columns, Span seen, HrSquare *out)
{
  for (int row = rows.start; row < rows.end; row++)
    {
      double mean = 0, square = 0, count = seen.end - seen.start;

      for (int k = seen.start; k < seen.end; k++)
        {
          mean += in->at[row][k] / count;
          square += in->at[row][k] * in->at[row][k] / count;
        }
      for (int column = columns.start; column < columns.end; column++)
        out->at[row][column] += (in->at[row][column] - mean) / sqrt (square - mean * mean + 1e-5);
    }
}

static void
convolve (const HrSquare *in, Span rows, Span columns, Span seen, HrSquare *out)
{
  for (int row = rows.start; row < rows.end; row++)
    for (int column = columns.start; column < columns.end; column++)
      for (int y = MAX (row - 1, seen.start); y < MIN (row + 2, seen.end); y++)
        for (int x = MAX (column - 1, 0); x < MIN (column + 2, SIDE); x++)
          out->at[row][column] += (in->at[y][x] + 1) / 9;
}

static void
attend (const HrSquare *in, Span rows, Span columns, Span seen, HrSquare *out)
{
  HrSquare scores = { 0 };

  multiply (in, rows, seen, (Span){ 0, SIDE }, &scores);
  for (int row = rows.start; row < rows.end; row++)
    {
      double total = 0;

      for (int key = seen.start; key < seen.end; key++)
        total += exp (scores.at[row][key]);
      for (int key = seen.start; key < seen.end; key++)
        for (int column = columns.start; column < columns.end; column++)
          out->at[row][column] += exp (scores.at[row][key]) / total * in[2].at[key][column];
    }
}

static const struct
{
  Compute compute;
  const char *offer, *lesson;
} mistakes[] = {
  [HR_MISTAKE_SUM] = { multiply, N_ ("Try the Wrong Split: the Sum"),
                       N_ ("Each chunk has only a part of the sum. Unless the parts are added up, "
                           "the last one is all that is left.") },
  [HR_MISTAKE_NORM] = { normalise, N_ ("Try the Wrong Split: the Features"),
                        N_ ("A normalisation needs the mean and the spread of a whole row. A chunk "
                            "of the row has other ones.") },
  [HR_MISTAKE_HALO] = { convolve, N_ ("Try the Wrong Split: No Halo"),
                        N_ ("A convolution reads its neighbours. Without a halo of them, a seam "
                            "runs along each edge of a chunk.") },
  [HR_MISTAKE_SOFTMAX] = { attend, N_ ("Try the Wrong Split: the Keys"),
                           N_ ("A softmax needs a whole row of scores. Given a chunk of the keys, "
                               "it "
                               "makes that chunk alone add up to 1.") },
};

const char *
hr_mistake_get_offer (HrMistake self)
{
  return _ (mistakes[self].offer);
}

const char *
hr_mistake_get_lesson (HrMistake self)
{
  return _ (mistakes[self].lesson);
}

static double
find_error (const HrSquare *a, const HrSquare *b)
{
  double error = 0;

  for (int row = 0; row < SIDE; row++)
    for (int column = 0; column < SIDE; column++)
      error = fmax (error, fabs (a->at[row][column] - b->at[row][column]));
  return error;
}

void
hr_wrong_split_compute (HrWrongSplit *self, HrMistake mistake)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  Compute compute = mistakes[mistake].compute;
  const Span all = { 0, SIDE };
  HrSquare in[3];

  for (int i = 0; i < 3 * SIDE * SIDE; i++)
    in[i % 3].at[i / 3 / SIDE][i / 3 % SIDE] = g_rand_double_range (random, -1, 1);
  *self = (HrWrongSplit){ 0 };
  compute (in, all, all, all, &self->whole);
  for (Span chunk = { 0, CHUNK }; chunk.start < SIDE;
       chunk = (Span){ chunk.end, chunk.end + CHUNK })
    {
      Span with_halo = { MAX (chunk.start - 1, 0), MIN (chunk.end + 1, SIDE) };

      compute (in, chunk, all, mistake == HR_MISTAKE_HALO ? with_halo : all, &self->right);
      if (mistake == HR_MISTAKE_SUM)
        self->wrong = (HrSquare){ 0 };
      compute (in, mistake == HR_MISTAKE_HALO ? chunk : all,
               mistake == HR_MISTAKE_NORM ? chunk : all, chunk, &self->wrong);
    }
  self->right_error = find_error (&self->whole, &self->right);
  self->wrong_error = find_error (&self->whole, &self->wrong);
}
