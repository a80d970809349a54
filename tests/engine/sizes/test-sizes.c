#include "engine/sizes/hr-size.h"

#define N_READINGS 3
#define N_POINTS 24
#define N_STEPS 40

/* An expression, and what plain arithmetic gives for it at each point. */
typedef struct
{
  const HrSize *size;
  gint64 values[N_POINTS];
  gboolean is_condition;
} Sample;

typedef struct
{
  const Sample *readings;
  guint point;
} Point;

static const HrSize *
read_at (const HrSize *reading, gpointer data)
{
  const Point *self = data;

  return hr_size_number (reading->algebra, self->readings[reading->tensor].values[self->point]);
}

static gint64
reckon (HrSizeOp op, gint64 a, gint64 b, gint64 c)
{
  gint64 rest = b > 0 ? (a % b + b) % b : 0;
  const gint64 results[] = {
    [HR_SIZE_ADD] = a + b,        [HR_SIZE_SUBTRACT] = a - b,
    [HR_SIZE_MULTIPLY] = a * b,   [HR_SIZE_DIVIDE] = (a - rest) / MAX (b, 1),
    [HR_SIZE_MODULO] = rest,      [HR_SIZE_MIN] = MIN (a, b),
    [HR_SIZE_MAX] = MAX (a, b),   [HR_SIZE_LESS] = a < b,
    [HR_SIZE_EQUAL] = a == b,     [HR_SIZE_AND] = a && b,
    [HR_SIZE_CHOOSE] = a ? b : c,
  };

  return results[op];
}

/* FALSE if the operands do not suit the op. */
static gboolean
combine (Sample *self, HrSizeOp op, const Sample *a, const Sample *b, const Sample *c)
{
  if ((op >= HR_SIZE_AND && !a->is_condition) || (op == HR_SIZE_AND && !b->is_condition))
    return FALSE;
  for (guint point = 0; point < N_POINTS; point++)
    {
      self->values[point] = reckon (op, a->values[point], b->values[point], c->values[point]);
      if (ABS (self->values[point]) > G_MAXINT32 ||
          ((op == HR_SIZE_DIVIDE || op == HR_SIZE_MODULO) && b->values[point] < 1))
        return FALSE;
    }
  self->size = op == HR_SIZE_CHOOSE ? hr_size_choose (a->size, b->size, c->size)
                                    : hr_size_apply (op, a->size, b->size);
  self->is_condition = op >= HR_SIZE_LESS && op <= HR_SIZE_AND;
  return TRUE;
}

static void
check_random_expressions (guint32 seed)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (HrAlgebra) algebra = hr_algebra_new ();
  Sample samples[N_STEPS] = { 0 };
  guint count;

  for (count = 0; count < 2 * N_READINGS + 1; count++)
    {
      gint64 number = count == N_READINGS ? 0 : g_rand_int_range (random, -2, 9);

      for (guint point = 0; point < N_POINTS; point++)
        samples[count].values[point] =
            count < N_READINGS ? g_rand_int_range (random, count == 0 ? -9 : (int) count - 1, 14)
                               : number;
      samples[count].size = count < N_READINGS
                                ? hr_size_read (algebra, count == 0 ? HR_SIZE_ELEMENT : HR_SIZE_DIM,
                                                count, 0, samples[count].values[0])
                                : hr_size_number (algebra, number);
    }
  while (count < N_STEPS)
    {
      HrSizeOp op = g_rand_int_range (random, HR_SIZE_ADD, HR_SIZE_CHOOSE + 1);
      const Sample *a = &samples[g_rand_int_range (random, 0, (int) count)],
                   *b = &samples[g_rand_int_range (random, 0, (int) count)],
                   *c = &samples[g_rand_int_range (random, 0, (int) count)];
      Sample *made = &samples[count];

      if (!combine (made, op, a, b, c))
        continue;
      g_assert_cmpint (made->size->value, ==, made->values[0]);
      for (guint point = 0; point < N_POINTS; point++)
        {
          g_assert_cmpint (
              hr_size_replace (made->size, read_at, &(Point){ samples, point })->number, ==,
              made->values[point]);
          g_assert_true (made->size->low <= made->values[point] &&
                         made->values[point] <= made->size->high);
        }
      count++;
    }
}

static void
test_normal_forms_keep_values_and_intervals (void)
{
  for (guint32 seed = 0; seed < (g_test_thorough () ? 50000 : 1000); seed++)
    check_random_expressions (seed);
}

static void
test_equal_sizes_are_one_pointer (void)
{
  g_autoptr (HrAlgebra) algebra = hr_algebra_new ();
  const HrSize *seq = hr_size_read (algebra, HR_SIZE_DIM, 0, 0, 64),
               *past = hr_size_read (algebra, HR_SIZE_DIM, 1, 0, 16);
  const HrSize *total = hr_size_add (past, seq),
               *rows = hr_size_multiply (hr_size_times (total, 12), seq);

  g_assert_true (hr_size_subtract (total, past) == seq);
  g_assert_true (hr_size_divide (rows, hr_size_times (seq, 4)) == hr_size_times (total, 3));
  g_assert_true (hr_size_over (hr_size_over (seq, 2), 4) == hr_size_over (seq, 8));
  g_assert_true (hr_size_min (seq, total) == seq);
  g_assert_true (hr_size_is (hr_size_equals (seq, -1), FALSE));
}

static void
test_conditions_fall_together (void)
{
  g_autoptr (HrAlgebra) algebra = hr_algebra_new ();
  const HrSize *side = hr_size_read (algebra, HR_SIZE_DIM, 0, 0, 64),
               *all = hr_size_reaches (side, 1);

  /* Three windows of 3 with a stride of 2 need 15 positions. */
  for (const HrSize *size = side; size->value > 7;)
    {
      size = hr_size_plus (hr_size_over (hr_size_plus (size, -3), 2), 1);
      all = hr_size_and (all, hr_size_reaches (size, 1));
    }
  g_assert_true (all == hr_size_reaches (side, 15));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/sizes/normal-forms-keep-values-and-intervals",
                   test_normal_forms_keep_values_and_intervals);
  g_test_add_func ("/sizes/equal-sizes-are-one-pointer", test_equal_sizes_are_one_pointer);
  g_test_add_func ("/sizes/conditions-fall-together", test_conditions_fall_together);
  return g_test_run ();
}
