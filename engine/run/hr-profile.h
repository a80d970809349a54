/* A real run's profile, from ONNX Runtime or PyTorch, laid over a program's curve. */
#pragma once

#include "engine/program/hr-program.h"

typedef struct _HrProfile HrProfile;

HrProfile *hr_profile_read (const char *path, GError **error);
HrProfile *hr_profile_ref (HrProfile *self);
void hr_profile_unref (HrProfile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrProfile, hr_profile_unref)
HrRuntime hr_profile_get_runtime (const HrProfile *self);

/* Steps in a row at which the two curves lie apart, with the figures where they do most. */
typedef struct
{
  guint first_step, last_step;
  guint64 predicted_bytes, measured_bytes;
} HrParting;

typedef struct
{
  guint n_steps;
  guint64
      *curve; /* tensor bytes with the inputs; a step that the profile lacks has the last one's */
  guint64 peak_bytes;
  GArray *partings; /* HrParting, the widest apart first */
  char *summary;
} HrProfileFit;

/* Fails if the profile is of another model. */
HrProfileFit *hr_profile_lay_over (const HrProfile *self, const HrProgram *program, GError **error);
void hr_profile_fit_free (HrProfileFit *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrProfileFit, hr_profile_fit_free)
