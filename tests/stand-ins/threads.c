/* A block's threads take turns, each on a stack of its own, from one barrier to the next. The jumps
 * are the compiler's, as the sanitisers slow the library's down a hundredfold. */
#include "tests/stand-ins/stand-in.h"

#include <ucontext.h>

#define STACK_BYTES (64 << 10)

typedef struct
{
  gpointer place[5], stack;
} Thread;

static Thread threads[STAND_IN_MAX_THREADS], scheduler;
static StandInThread current;
static StandInKernel running;
static gpointer *arguments;
static guint n_finished;

G_GNUC_NO_INLINE static void
resume (Thread *thread)
{
  __builtin_longjmp (thread->place, 1);
}

G_GNUC_NO_INLINE static void
yield (void)
{
  if (__builtin_setjmp (threads[current.thread].place) == 0)
    resume (&scheduler);
}

static void
serve (void)
{
  for (;; yield ())
    {
      running (arguments, &current);
      n_finished++;
    }
}

G_GNUC_NO_INLINE static void
start (Thread *thread)
{
  ucontext_t context;

  getcontext (&context);
  thread->stack = g_malloc (STACK_BYTES);
  context.uc_stack = (stack_t){ .ss_sp = thread->stack, .ss_size = STACK_BYTES };
  makecontext (&context, serve, 0);
  setcontext (&context);
}

G_GNUC_NO_INLINE static void
give_turn (Thread *thread)
{
  if (__builtin_setjmp (scheduler.place) == 0)
    (thread->stack == NULL ? start : resume) (thread);
}

void
stand_in_run_grid (StandInKernel kernel, gpointer *parameters, guint n_blocks, guint n_threads)
{
  static gboolean backwards;

  running = kernel;
  arguments = parameters;
  /* No order is promised, so it keeps changing. */
  for (guint i = 0; i < n_blocks; i++)
    for (n_finished = 0; n_finished == 0; backwards = !backwards)
      {
        for (guint j = 0; j < n_threads; j++)
          {
            current = (StandInThread){ backwards ? n_threads - 1 - j : j, n_blocks - 1 - i,
                                       n_blocks, yield };
            give_turn (&threads[current.thread]);
          }
        if (n_finished != 0 && n_finished != n_threads)
          g_error ("Only some of a block's threads reached a barrier");
      }
}
