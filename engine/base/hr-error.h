/* The engine's error domain, and gettext for its messages. */
#pragma once

#include "config.h"

#include <gio/gio.h>
#include <glib/gi18n-lib.h>

#define HR_ERROR (hr_error_quark ())

/* Cancelling is reported as G_IO_ERROR_CANCELLED. */
typedef enum
{
  HR_ERROR_INVALID,            /* a file or an argument is wrong */
  HR_ERROR_UNSUPPORTED,        /* valid, but Headroom cannot do it */
  HR_ERROR_LIMIT,              /* past a stated limit */
  HR_ERROR_MISSING_WEIGHTS,    /* the model's side file is absent */
  HR_ERROR_ILLEGAL_REGION,     /* the split would change the results */
  HR_ERROR_NO_MEMORY,          /* the run does not fit the device */
  HR_ERROR_FAILED,             /* a run or a device failed */
  HR_ERROR_NO_ROOM_TO_COMPARE, /* the run fits, but a copy of its outputs does not */
} HrError;

GQuark hr_error_quark (void);

/* Sets @error and returns FALSE, for `return hr_fail (...)`. */
gboolean hr_fail (GError **error, HrError code, const char *format, ...) G_GNUC_PRINTF (3, 4);
