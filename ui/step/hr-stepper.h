/* Stepping through a document's program: what a person has asked of the debugger, and what it last
 * said. It belongs to the main thread, and sends its orders one after another from another.
 *
 * Signals:
 *   changed ()  anything below did */
#pragma once

#include "engine/step/hr-debugger.h"
#include "ui/document/hr-document.h"

#define HR_TYPE_STEPPER (hr_stepper_get_type ())
G_DECLARE_FINAL_TYPE (HrStepper, hr_stepper, HR, STEPPER, GObject)

/* The child process starts with the first order. */
HrStepper *hr_stepper_new (HrDocument *document);
HrDocument *hr_stepper_get_document (HrStepper *self);
/* Why the program that is shown cannot be run, or NULL. */
const char *hr_stepper_get_obstacle (HrStepper *self);
/* The last one about the program that is shown, or NULL. */
const HrOutcome *hr_stepper_get_outcome (HrStepper *self);
/* What the last order came to, if there is something to say; or NULL. */
const char *hr_stepper_get_message (HrStepper *self, gboolean *is_error);
/* The last that the child told of its caches; NULL while there is no child. */
const HrSessionCounts *hr_stepper_get_counts (HrStepper *self);
gboolean hr_stepper_is_busy (HrStepper *self);
/* Whether it is busy with more than a step or a glance. */
gboolean hr_stepper_is_running (HrStepper *self);
/* As hr_worker_dup_progress(). */
char *hr_stepper_dup_progress (HrStepper *self, double *fraction);
int hr_stepper_get_pid (HrStepper *self);

void hr_stepper_move (HrStepper *self, HrMove move, guint step);
void hr_stepper_play (HrStepper *self);
/* Also stops the order in hand, after its step, and those that wait. */
void hr_stepper_pause (HrStepper *self);
gboolean hr_stepper_is_playing (HrStepper *self);
void hr_stepper_set_pace (HrStepper *self, guint steps_per_second);
/* Ends the child, which frees its memory. Pins and replacements stay. */
void hr_stepper_stop (HrStepper *self);
void hr_stepper_clear_cache (HrStepper *self);

typedef enum
{
  HR_RIVAL_NO_PLAN,
  HR_RIVAL_OTHER_DEVICE, /* the CPU, or from the CPU the best other device */
} HrRival;

void hr_stepper_compare (HrStepper *self, HrRival rival, gboolean exact);

/* The tensor that is picked, or else the first that the one selected op makes; or NULL. What
 * follows is about it. */
const HrTensor *hr_stepper_get_tensor (HrStepper *self);

typedef struct
{
  HrFindings findings; /* with its summary, its shape and the slice */
  HrArray *heat_map;
} HrTensorView;

/* NULL until its value has been seen. While this is watched, a value that is held is seen without
 * being asked for. */
const HrTensorView *hr_stepper_get_view (HrStepper *self);
void hr_stepper_set_watched (HrStepper *self, gboolean watched);
/* Computes it whole, together with the tensors that were requested. */
void hr_stepper_compute (HrStepper *self);
void hr_stepper_set_slice (HrStepper *self, const HrSlice *slice);
void hr_stepper_save (HrStepper *self, const char *path);
/* From a .npy or .pb file, whose shape may change the sizes, or from a picture. */
void hr_stepper_load (HrStepper *self, const char *path);
void hr_stepper_seed (HrStepper *self, double low, double high);
void hr_stepper_restore (HrStepper *self);

typedef enum
{
  HR_MARK_PINNED,
  HR_MARK_REQUESTED,
  HR_N_MARKS,
} HrMark;

/* The tensors' names. */
const GPtrArray *hr_stepper_get_marked (HrStepper *self, HrMark mark);
gboolean hr_stepper_is_marked (HrStepper *self, HrMark mark, const char *name);
void hr_stepper_set_marked (HrStepper *self, HrMark mark, const char *name, gboolean marked);
/* hr_program_dup_pin_costs() for the program that is shown; NULL with no pins. */
guint64 *hr_stepper_dup_pin_costs (HrStepper *self);
/* Computes the requested tensors together. */
void hr_stepper_flush (HrStepper *self);
