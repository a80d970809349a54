/* The plan as a JSON file. docs/plan-format.md describes it, and hr_export_plan() saves one. */
#pragma once

#include "engine/base/hr-json-read.h"
#include "engine/graph/hr-model.h"
#include "engine/plan/hr-plan.h"

#define HR_PLAN_FORMAT "headroom-plan"
/* The newest. A plan is written in the oldest version that can hold it. */
#define HR_PLAN_VERSION 3
#define HR_PLAN_SUFFIX ".plan.json"

typedef struct _HrPlanFile HrPlanFile;

/* Whether the file starts as JSON does, to tell a plan from a model. */
gboolean hr_plan_file_sniff (const char *path);

/* A mistake is reported with its place. */
HrPlanFile *hr_plan_file_read (const char *path, GError **error);
/* The model's path is taken relative to @folder. */
HrPlanFile *hr_plan_file_read_bytes (GBytes *bytes, const char *folder, GError **error);
void hr_plan_file_free (HrPlanFile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrPlanFile, hr_plan_file_free)

const HrPlan *hr_plan_file_get_plan (const HrPlanFile *self);
/* If not, it numbers the parts of composite ops by the steps that its own sizes need. */
gboolean hr_plan_file_has_stable_parts (const HrPlanFile *self);
/* Absolute, or NULL if the file names no model. */
const char *hr_plan_file_get_model_path (const HrPlanFile *self);
/* Fails, naming the first difference, if the plan was made for another graph. Sizes and the
 * weights' values do not matter. */
gboolean hr_plan_file_check_model (const HrPlanFile *self, const HrModel *model, GError **error);

/* Reads the keys of a plan that lies within another file, into a new @plan. None is required. */
gboolean hr_plan_read_keys (const HrJsonPlace *root, HrPlan *plan);

/* What a region is called. It is written for people, and never read back. */
typedef struct
{
  char *module;
  char *axis_name;
  gint64 extent;
} HrRegionLabel;

/* An entry of the file's list of regions. @label may be NULL. */
json_t *hr_region_to_json (const HrRegion *region, const HrRegionLabel *label);

/* The file's list of recomputed ranges. */
json_t *hr_plan_recomputed_to_json (const HrPlan *plan);

/* The text of a file that will lie in @folder. With a NULL @model it names none, and applies to
 * any. @labels is NULL, or has one for each region. */
char *hr_plan_to_text (const HrPlan *plan, const HrModel *model, const char *folder,
                       const HrRegionLabel *labels);
