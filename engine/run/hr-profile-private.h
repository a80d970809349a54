#pragma once

#include "engine/run/hr-profile.h"

/* A node of ONNX Runtime's, or an outermost op of PyTorch's. */
typedef struct
{
  const char *name;
  double start, end;
  guint64 bytes; /* the most in use while it ran, beyond what was at the start */
} HrProfileEvent;

struct _HrProfile
{
  HrRuntime runtime;
  GArray *events; /* HrProfileEvent, by time */
  GStringChunk *names;
};
