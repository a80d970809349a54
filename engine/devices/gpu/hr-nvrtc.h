/* NVIDIA's compiler, which needs no GPU. An architecture is 90 for sm_90, and a version 12040 for
 * CUDA 12.4. */
#pragma once

#include <glib.h>

/* Loads, once, the newest whose major version is at most @wanted, or else any. */
gboolean hr_nvrtc_load (int wanted, GError **error);
int hr_nvrtc_get_version (void);
/* The newest that it knows and a device of @architecture can run, or 0. */
int hr_nvrtc_choose_architecture (int architecture);
GBytes *hr_nvrtc_compile (const char *source, int architecture, GError **error);
