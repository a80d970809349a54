/* A run's inputs and outputs as files. */
#pragma once

#include "engine/run/hr-stand-ins.h"

/* Reads input_N.pb, input_N.npy or NAME.npy for each of the model's inputs. The table maps their
 * names to HrArray, as hr_bind() takes them. */
GHashTable *hr_inputs_read (const HrModel *model, const char *folder, GError **error);
/* An HrArray for each of the graph's inputs: from @given, or seeded if that is NULL. */
GPtrArray *hr_inputs_collect (const HrGraph *graph, GHashTable *given, HrStandIns *stand_ins,
                              GError **error);

/* Makes @folder, and fails if files cannot be written there. */
gboolean hr_outputs_prepare_folder (const char *folder, GError **error);
/* Writes output_N.npy. */
gboolean hr_outputs_save (const char *folder, const HrGraph *graph, guint index,
                          const HrArray *array, GError **error);
