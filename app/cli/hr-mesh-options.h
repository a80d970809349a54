/* --mesh, --shard and --parallel. */
#pragma once

#include "engine/search/hr-devices.h"

/* As they were typed. Start with all zeroes. */
typedef struct
{
  char *mesh, *parallel;
  GStrv shards;
} HrMeshOptions;

void hr_mesh_options_clear (HrMeshOptions *self);
/* Appends entries that write to @self to an array of GOptionEntry. */
void hr_mesh_options_add_entries (HrMeshOptions *self, GArray *entries);
/* Sets the mesh and the pins. A value that cannot be read gives a G_OPTION_ERROR. */
gboolean hr_mesh_options_apply (const HrMeshOptions *self, HrPlan *plan, GError **error);
/* Fails if @plan, with its file's fields and the options applied, has pins but no mesh. */
gboolean hr_mesh_options_check (const HrPlan *plan, GError **error);
/* What needs the model: --parallel, and --mesh auto, which wants a @budget for each device. @plan
 * has the other options applied. With --mesh auto, @suggestion gets the choice; it may be NULL. */
gboolean hr_mesh_options_resolve (const HrMeshOptions *self, HrGraph *whole, HrPlan *plan,
                                  const HrProgramOptions *program, guint64 budget,
                                  HrMeshSuggestion *suggestion, GError **error);

static inline gboolean
hr_mesh_options_need_model (const HrMeshOptions *self)
{
  return self->parallel != NULL || g_strcmp0 (self->mesh, "auto") == 0;
}
