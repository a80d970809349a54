/* Stand-ins for CUDA's driver, NVRTC, cuBLAS and cuDNN. They refuse what NVIDIA's documents forbid,
 * and do the work on the host, one thread after another. The environment sets them up:
 *
 *   STAND_IN_CARDS   the architectures, such as "70,90"; one sm_90 by default
 *   STAND_IN_DRIVER  the newest CUDA that the driver runs; 13000 by default
 *   STAND_IN_LOG     a file that gets a line for each piece of work that is started
 *   STAND_IN_DRY     once so many bytes are allocated, work is checked but not done */
#pragma once

#include "engine/devices/gpu/hr-cuda-api.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE(name, parameters) int name parameters;
HR_CUDA_FUNCTIONS (DECLARE)
HR_NVRTC_FUNCTIONS (DECLARE)
HR_CUBLAS_FUNCTIONS (DECLARE)
HR_CUDNN_FUNCTIONS (DECLARE)

#define REQUIRE(condition, status)                                                                 \
  G_STMT_START                                                                                     \
  {                                                                                                \
    if (!(condition))                                                                              \
      {                                                                                            \
        g_printerr ("%s refuses: %s\n", __func__, #condition);                                     \
        return status;                                                                             \
      }                                                                                            \
  }                                                                                                \
  G_STMT_END

/* Of the current context, or 0. */
int stand_in_get_architecture (void);
/* Whether one allocation holds these bytes. */
gboolean stand_in_owns (gconstpointer start, gint64 bytes);
/* Runs @func on a copy of @data, now or whenever the graph that @stream is capturing is launched.
 */
int stand_in_submit (gpointer stream, const char *what, void (*func) (gpointer), gconstpointer data,
                     gsize size);

/* Element @i of floats of @type, which is HR_CUDA_F32, HR_CUDA_F16 or HR_CUDA_BF16. */
float stand_in_load (gconstpointer data, int type, gint64 i);
void stand_in_store (gpointer data, int type, gint64 i, float value);

/* What a kernel sees of the thread that runs it. */
typedef struct
{
  guint thread, block, n_blocks;
  void (*wait) (void);
} StandInThread;

typedef void (*StandInKernel) (gpointer *parameters, const StandInThread *thread);

#define STAND_IN_MAX_THREADS 1024
void stand_in_run_grid (StandInKernel kernel, gpointer *parameters, guint n_blocks,
                        guint n_threads);

/* Before and after a kernel's text, to make it the host's C++. */
extern const char stand_in_prologue[], stand_in_epilogue[];
