/* How fast a device is, for the time model. Plans are the same for the same calibration. */
#pragma once

#include "engine/devices/hr-device.h"

/* Rates are for one thread of a CPU, and for the whole of any other device. */
typedef struct
{
  double product_flops; /* per second */
  double conv_flops;
  double pack_bytes;   /* per second, of a product's second operand, which is rearranged for every
                          chunk */
  double map_elements; /* per second, for data in the cache */
  double softmax_elements;
  double normalise_elements;
  double cache_size; /* bytes: an operand up to this size is read and written at the rates above */
  double memory_bytes; /* per second, for a larger one */
  double launch_seconds;
  double sync_seconds;  /* added to a launch on several threads */
  double scaling;       /* what each further thread adds, as a share of the first */
  double full_elements; /* an output with fewer elements leaves some of the device idle */
} HrCalibration;

/* The saved calibration of @target's device, or else a typical one for its kind. Runs nothing. */
void hr_calibration_init (HrCalibration *self, const HrTarget *target);
void hr_calibration_init_typical (HrCalibration *self, const HrTarget *target);
/* Where it is saved. */
char *hr_calibration_dup_path (const HrTarget *target);
gboolean hr_calibration_save (const HrCalibration *self, const HrTarget *target, GError **error);
/* A JSON object. */
char *hr_calibration_dup_json (const HrCalibration *self);
