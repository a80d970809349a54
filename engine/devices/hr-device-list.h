/* The devices of this machine. */
#pragma once

#include <glib.h>

typedef enum
{
  HR_DEVICE_CPU, /* the built-in device, or a processor behind OpenCL */
  HR_DEVICE_GPU,
  HR_DEVICE_OTHER,
} HrDeviceKind;

typedef struct
{
  char name[32];         /* as --device spells it */
  char description[128]; /* the maker's name for it, in UTF-8 */
  const char *driver;    /* "built-in", "OpenCL" or "CUDA" */
  guint index;           /* among that driver's devices */
  HrDeviceKind kind;
  gboolean shares_memory; /* with the host, as an integrated GPU does */
  guint compute_units;
  guint64 memory_bytes;   /* all of it: a total budget, weights included */
  guint64 max_allocation; /* 0 for no limit */
  guint64 alignment;
  gboolean has_workspace; /* these two as in HrTarget */
  gint64 max_terms;
  const char *obstacle; /* a sentence on why it cannot be used, or NULL */
} HrDeviceInfo;

/* An array of HrDeviceInfo, the CPU first. The first call loads the GPU drivers, which can take a
 * second: keep it off the main thread. @notes, if not NULL, gets a sentence for each driver that
 * offers no device and each device that is left out, saying why. */
GArray *hr_device_list (GStrv *notes);

/* The device that --device @name means. It loads only the drivers that it must. */
gboolean hr_device_find (const char *name, HrDeviceInfo *info, GError **error);

/* "cpu", "gpu" or "other". */
const char *hr_device_kind_get_name (HrDeviceKind kind);
