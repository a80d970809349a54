/* Prints the float32 operations in a second that all of OpenMP's threads reach together, on
 * multiplications and additions that touch no memory. It is built for this very processor. */
#include <omp.h>
#include <stdio.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define CHAINS 12
#define TURNS 40000000
#define EACH_CHAIN _Pragma ("GCC unroll 12") for (int i = 0; i < CHAINS; i++)

typedef float Vector __attribute__ ((vector_size (4 * LANES)));

int
main (int argc, char **argv)
{
  double best = 0;
  volatile float sink;

  for (int round = 0; round < 5; round++)
    {
      double start = omp_get_wtime (), rate;

#pragma omp parallel
      {
        Vector x[CHAINS], factor = (Vector){ 0 } + 0.5F / (float) argc;

        EACH_CHAIN x[i] = factor + (float) i;
        for (int turn = 0; turn < TURNS; turn++)
          EACH_CHAIN x[i] = x[i] * factor + factor;
        EACH_CHAIN sink = x[i][0] + x[i][LANES - 1];
      }
      rate = 2.0 * LANES * CHAINS * TURNS * omp_get_max_threads () / (omp_get_wtime () - start);
      best = rate > best ? rate : best;
    }
  printf ("%.0f\n", best);
  return sink <= 0;
}
