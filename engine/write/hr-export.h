/* Taking a plan elsewhere. Every write is atomic, and none replaces the model or its weights. */
#pragma once

#include "engine/run/hr-confirm.h"

typedef enum
{
  HR_EXPORT_UNKNOWN,
  HR_EXPORT_ONNX,
  HR_EXPORT_PYTORCH,
  HR_EXPORT_CSV,
  HR_EXPORT_TRACE,
  /* Pictures are drawn outside the engine, and written with hr_export_write_bytes(). */
  HR_EXPORT_SVG,
  HR_EXPORT_PDF,
  HR_EXPORT_PNG,
} HrExportFormat;

/* By the name's ending: .onnx, .py, .csv, .trace.json, .svg, .pdf or .png. */
HrExportFormat hr_export_format_from_path (const char *path);

/* All zeroes give what is best for the runtime. */
typedef struct
{
  gboolean all_regions;     /* keeps every region at the plan's size, even one that does not pay */
  gboolean unroll;          /* ONNX without Loop nodes */
  HrProgramOptions program; /* for the timeline and the trace */
} HrExportOptions;

typedef struct
{
  guint n_regions; /* written as loops */
  HrPlan *plan; /* those regions, at the sizes chosen for the runtime; NULL for data and pictures */
  /* What those regions need in Headroom's own executor, on the fullest device: the arena, and that
   * with the weights. Zero for data and pictures. */
  guint64 arena_bytes, total_bytes;
  GPtrArray *files; /* paths written, the main one first */
  GPtrArray *notes; /* sentences for a person: what was left out, and why */
} HrExportResult;

HrExportResult *hr_export_result_new (void);

/* Writes any format but a picture. @graph is bound at @plan's sizes; @plan may be NULL. Blocks.
 * Given a device's graph, a timeline is that device's, and a model or a module is the whole one. */
HrExportResult *hr_export (HrGraph *graph, const HrPlan *plan, const char *path,
                           const HrExportOptions *options, const HrProgress *progress,
                           GError **error);
void hr_export_result_free (HrExportResult *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrExportResult, hr_export_result_free)

/* An HrRegionLabel for each region. */
GArray *hr_plan_label_regions (const HrPlan *plan, HrGraph *graph);
/* Saves the plan file, with every dimension at @graph's size. */
gboolean hr_export_plan (HrGraph *graph, const HrPlan *plan, const char *path, GError **error);
/* Writes a file made elsewhere, with the same care. */
gboolean hr_export_write_bytes (const HrModel *model, const char *path, GBytes *bytes,
                                GError **error);

/* As hr_confirm(), but runs the model and its export in ONNX Runtime, on the CPU. Without that
 * runtime, fails with HR_ERROR_UNSUPPORTED and says how to install it. */
HrConfirmation *hr_confirm_in_onnxruntime (HrModel *model, const HrPlan *plan,
                                           const HrRunOptions *options,
                                           const HrExportOptions *export_options,
                                           const HrProgress *progress, GError **error);
