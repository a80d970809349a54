/* A run's inputs and outputs as files. */
#pragma once

#include "engine/plan/hr-plan.h"
#include "engine/run/hr-stand-ins.h"

/* Reads input_N.pb, input_N.npy or NAME.npy for each of the model's inputs. The table maps their
 * names to HrArray, as hr_bind() takes them. With @random_weights, an input that @plan marks as a
 * weight needs no file. @plan may be NULL. */
GHashTable *hr_inputs_read (const HrModel *model, const HrPlan *plan, const char *folder,
                            gboolean random_weights, GError **error);
/* A block of @whole, or another reference if that is all of it. */
HrArray *hr_array_dup_part (HrArray *whole, const gint64 *start, const HrShape *shape,
                            GError **error);
/* Cuts each of @values down to the shape that @graph gives it, keeping the first positions. */
gboolean hr_inputs_crop (GHashTable *values, const HrGraph *graph, GError **error);

/* Where a run's inputs come from: @given, or else @folder, or else @stand_ins. Any may be NULL. */
typedef struct
{
  GHashTable *given;
  HrStandIns *stand_ins;
  const char *folder; /* with the files of @model's inputs */
  const HrModel *model;
  gboolean random_weights; /* stand-ins do for stored weights that are missing, too */
} HrInputs;

/* A HrTensorFunc for an HrInputs. It gives weights as well as inputs. */
HrArray *hr_inputs_load (const HrTensor *tensor, gpointer self, GError **error);

/* Makes @folder, and fails if files cannot be written there. */
gboolean hr_outputs_prepare_folder (const char *folder, GError **error);
/* Writes output_N.npy. */
gboolean hr_outputs_save (const char *folder, const HrGraph *graph, guint index,
                          const HrArray *array, GError **error);
