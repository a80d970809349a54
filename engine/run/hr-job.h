/* One measured run, as the parent asks for it and as the child does it. */
#pragma once

#include "engine/run/hr-confirm.h"
#include "engine/run/hr-executor.h"
#include "engine/run/hr-inputs.h"

/* Everything is borrowed. */
typedef struct
{
  HrModel *model;
  const HrPlan *plan;
  HrRunOptions options;
  gboolean keeps_outputs; /* the parent wants them */
  /* To run in ONNX Runtime: its library, and the file to give it, which has the inputs and weights
   * of @model and the outputs of @plan. Otherwise NULL. */
  const char *onnxruntime;
  const char *onnx_path;
  gboolean checks_outputs; /* for the result's doubtful_output */
  gboolean crops_inputs;   /* the plan's sizes stand, and the inputs' files are cut down to them */
} HrJob;

/* Runs @job in a child. If it keeps its outputs, @outputs gets an HrArray for each. */
HrRunResult *hr_job_spawn (const HrJob *job, GPtrArray **outputs, const HrProgress *progress,
                           GError **error);

/* Runs both jobs, which keep their outputs, and gives the verdict. */
HrConfirmation *hr_jobs_confirm (const HrJob *baseline, const HrJob *planned,
                                 const HrProgress *progress, GError **error);

/* Sets @error to why a child, which has ended, gave no answer. */
void hr_child_explain_death (GSubprocess *child, GError **error);

/* The rest is for the child. */

/* What any child does first: it takes the person's language, and leaves Ctrl-C to its parent. */
void hr_child_prepare (void);

typedef struct
{
  const HrJob *job;
  const HrProgress *progress;
  HrGraph *graph;
  HrInputs inputs;
  HrRunResult *result;  /* to be filled in */
  GVariantBuilder kept; /* the type, shape and offset of each output in the parent's file */
  guint64 kept_bytes;
} HrWork;

/* Builds the job's program, and refuses it if it is too large for the free memory. */
HrProgram *hr_work_plan (HrWork *self, GError **error);
/* Keeps the time since @start, on the monotonic clock, if that is the fastest yet. */
void hr_work_note_time (HrWork *self, gint64 start);
static inline gboolean
hr_job_wants_outputs (const HrJob *self)
{
  return self->keeps_outputs || self->checks_outputs || self->options.save_folder != NULL;
}

/* Hands the next output over: to the folder to save in, and to the parent. */
gboolean hr_work_deliver (HrWork *self, guint index, const HrArray *array, GError **error);

/* Runs an executor that is ready, hands the outputs over and fills in the result. */
gboolean hr_work_measure (HrWork *self, HrProgram *program, HrDevice *device, HrExecutor *executor,
                          HrTensorFunc load_input, gpointer user_data, GError **error);
/* Does the job in this process, which mpirun started. */
HrRunResult *hr_job_run_as_rank (const HrJob *job, const HrProgress *progress, GError **error);

gboolean hr_work_run_as_rank (HrWork *self, GError **error);
gboolean hr_work_run_in_engine (HrWork *self, GError **error);
gboolean hr_work_run_in_onnxruntime (HrWork *self, GError **error);
/* These two are in engine/eager. The second answers a debugger until that hangs up. */
gboolean hr_work_run_eagerly (HrWork *self, GError **error);
G_GNUC_NORETURN void hr_debugger_serve (void);
