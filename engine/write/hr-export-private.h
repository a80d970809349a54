/* What the formats share. */
#pragma once

#include "engine/shard/hr-sharding.h"
#include "engine/write/hr-export.h"

/* Fails if @path is the model's file or one of its side files. */
gboolean hr_export_check_target (const HrModel *model, const char *path, GError **error);
/* Fails, since @side_path holds something that replacing the export at @path must not destroy. */
gboolean hr_export_refuse_side_file (const char *path, const char *side_path, GError **error);
gboolean hr_export_write_text (const HrModel *model, const char *path, const char *text,
                               GError **error);
/* A copy that names every dimension at @graph's size. @plan may be NULL. */
HrPlan *hr_plan_dup_with_dims (const HrPlan *plan, const HrGraph *graph);

/* The program's steps as CSV, and in the Trace Event format. */
char *hr_timeline_to_csv (const HrProgram *program);
char *hr_timeline_to_trace (const HrProgram *program, const HrPlan *plan);

typedef struct
{
  HrGraph *graph;
  const HrPlan *plan; /* never NULL, and with every dimension */
  const char *path;
  const HrExportOptions *options;
  const HrProgress *progress;
  HrExportResult *result;
  const HrSharding *sharding; /* of @graph, for a model or a module; NULL without a mesh */
} HrExportJob;

/* The job's plan, for the runtime of its file. One that was made for another is searched again if
 * that does better there, and a note says so. @graph gets the one that it is a plan for. */
HrPlan *hr_export_adapt (const HrExportJob *job, HrGraph **graph, GError **error);
/* Fills in the result's figures, for the regions in its plan. */
gboolean hr_export_weigh (const HrExportJob *job, const HrProgramOptions *options, GError **error);

gboolean hr_export_onnx (const HrExportJob *job, GError **error);
gboolean hr_export_pytorch (const HrExportJob *job, GError **error);
