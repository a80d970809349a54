/* Running a model and measuring it. Each run has a child process to itself, so the figures are the
 * operating system's, and a crash, an out-of-memory kill or a cancel leaves the caller unharmed.
 * The functions block: call them on a worker thread. main() must begin with hr_serve_if_child(). */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/program/hr-program.h"

/* All zeroes give one run on seeded inputs. The device and the threads are the plan's. */
typedef struct
{
  const char *inputs_folder; /* input_N.pb or NAME.npy; they override the plan's sizes */
  const char *save_folder;   /* where output_N.npy go, or NULL */
  gboolean random_weights;   /* stand-ins for those that are missing */
  guint repeat;              /* timed runs, of which the fastest counts; 0 means 1 */
  gboolean want_steps;
  HrProgramOptions program;
  /* Allocate and free each tensor in place of an arena. The steps are then every one, in loops too,
   * with the most bytes counted there. */
  gboolean eager;
} HrRunOptions;

/* Taken after a step outside any loop, or after a whole outermost loop. */
typedef struct
{
  guint step;     /* the last one done, in the program of the same plan and options */
  guint64 bytes;  /* the process's growth at its highest since the sample before */
  double seconds; /* since the sample before */
} HrStepSample;

/* One rank of a run on a mesh. */
typedef struct
{
  guint64 arena_bytes, measured_peak_bytes;
  guint64 weight_bytes, measured_weight_bytes;
  double seconds;
} HrRankFigures;

typedef struct
{
  char device[32]; /* as --device spells it */
  double seconds;  /* warm */
  guint64 ops_run;
  guint64 arena_bytes;         /* predicted, for the runtime that it ran in */
  guint64 measured_peak_bytes; /* without weights */
  char *measured_by;           /* for people: "the process's resident set" */
  guint64 host_kernels;        /* that ran on the CPU, since the device lacks them, */
  guint64 transfer_bytes;      /* and what was copied to and fro for them */
  GArray *steps;               /* HrStepSample; empty unless wanted */
  GArray *ranks; /* HrRankFigures, on a mesh; the figures above are then the largest of theirs */
  guint doubtful_output; /* if they were checked, the first with a NaN or no finite value; or
                            HR_NONE */
} HrRunResult;

HrRunResult *hr_run_result_new (void);

/* The graph that a run has: at the sizes of its input files, if there are any. */
HrGraph *hr_bind_for_run (HrModel *model, const HrPlan *plan, const HrRunOptions *options,
                          GError **error);

/* @plan may be NULL. @model must have been read from a file. Fails with HR_ERROR_NO_MEMORY, before
 * allocating, if the run is too large for the free memory, and with HR_ERROR_MISSING_WEIGHTS if it
 * needs random_weights. */
HrRunResult *hr_run (HrModel *model, const HrPlan *plan, const HrRunOptions *options,
                     const HrProgress *progress, GError **error);
void hr_run_result_free (HrRunResult *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrRunResult, hr_run_result_free)
