/* One measured run, as the parent asks for it and as the child does it. */
#pragma once

#include "engine/run/hr-confirm.h"
#include "engine/run/hr-executor.h"
#include "engine/run/hr-inputs.h"
#include "engine/run/hr-message.h"

/* Everything is borrowed. */
typedef struct
{
  HrModel *model;
  const HrPlan *plan;
  HrRunOptions options;
  gboolean keeps_outputs; /* the parent wants them */
  /* To run in the plan's runtime: ONNX Runtime's library or a Python, and the file to give it,
   * which has the inputs and weights of @model and the outputs of @plan. Otherwise NULL. */
  const char *host;
  const char *export_path;
  gboolean checks_outputs; /* for the result's doubtful_output */
  gboolean crops_inputs;   /* the plan's sizes stand, and the inputs' files are cut down to them */
  gboolean is_unplanned;   /* for the parent: the plan does not say what the export holds */
} HrJob;

/* Another runtime is measured over this many runs at least, since it grows in the second. */
#define HR_STEADY_RUNS 3

/* Runs @job in a child. If it keeps its outputs, @outputs gets an HrArray for each. */
HrRunResult *hr_job_spawn (const HrJob *job, GPtrArray **outputs, const HrProgress *progress,
                           GError **error);

/* Runs both jobs, which keep their outputs, and gives the verdict. */
HrConfirmation *hr_jobs_confirm (const HrJob *baseline, const HrJob *planned,
                                 const HrProgress *progress, GError **error);

/* The parent's id, the plan, the folders for inputs and for saving, the host and its file (each
 * empty for none), random_weights, repeat, want_steps, eager, keeps_outputs, checks_outputs,
 * crops_inputs, and the HrProgramOptions. */
#define HR_JOB_FORMAT "(i@" HR_PACKED_PLAN "^&ay^&ay^&ay^&aybubbbbb@ay)"
/* HrRunResult's fields in order, and then a list of HrKeptOutput. */
#define HR_RESULT_FORMAT "(&sdtttstt@ay@ayu@ay)"

typedef struct
{
  HrDtype dtype;
  HrShape shape;
  guint64 offset; /* in the parent's file */
} HrKeptOutput;

/* The rest is for the child. */

typedef struct
{
  const HrJob *job;
  const HrProgress *progress;
  HrGraph *graph;
  HrInputs inputs;
  HrRunResult *result; /* to be filled in */
  GArray *kept;        /* HrKeptOutput */
  guint64 kept_bytes;
} HrRunner;

typedef gboolean (*HrRunFunc) (HrRunner *self, GError **error);

/* Builds the job's program, and refuses it if it is too large for the free memory. */
HrProgram *hr_runner_plan (HrRunner *self, GError **error);
/* Keeps the time since @start, on the monotonic clock, if that is the fastest yet. */
void hr_runner_note_time (HrRunner *self, gint64 start);
static inline gboolean
hr_job_wants_outputs (const HrJob *self)
{
  return self->keeps_outputs || self->checks_outputs || self->options.save_folder != NULL;
}

/* Hands the next output over: to the folder to save in, and to the parent. */
gboolean hr_runner_deliver (HrRunner *self, guint index, const HrArray *array, GError **error);

/* Runs an executor that is ready, hands the outputs over and fills in the result. */
gboolean hr_runner_measure (HrRunner *self, HrProgram *program, HrDevice *device,
                            HrExecutor *executor, HrTensorFunc load_input, gpointer user_data,
                            GError **error);
/* Does the job in this process, which mpirun started. */
HrRunResult *hr_job_run_as_rank (const HrJob *job, const HrProgress *progress, GError **error);

gboolean hr_runner_run_as_rank (HrRunner *self, GError **error);
gboolean hr_runner_run_in_engine (HrRunner *self, GError **error);
gboolean hr_runner_run_in_onnxruntime (HrRunner *self, GError **error);
gboolean hr_runner_run_in_pytorch (HrRunner *self, GError **error);
/* Does the job that the parent sent, and exits. */
G_GNUC_NORETURN void hr_job_serve (gboolean is_rank, HrRunFunc run_eagerly);
