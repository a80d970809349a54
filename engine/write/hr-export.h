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

/* That runs a model or a module. */
HrRuntime hr_export_get_runtime (HrExportFormat format);

/* All zeroes give what is best for the runtime. */
typedef struct
{
  gboolean all_regions;     /* keeps a plan as it is, even if it was made for another runtime */
  gboolean unroll;          /* ONNX without Loop nodes */
  HrProgramOptions program; /* for the figures */
  gboolean random_weights;  /* a module gets stand-ins for those that are missing */
} HrExportOptions;

typedef struct
{
  guint n_regions; /* written as loops */
  HrPlan *plan; /* those regions, at the sizes chosen for the runtime; NULL for data and pictures */
  /* What a model or a module needs in @runtime: the arena with those regions and without any, and
   * the first with the weights. For training or a mesh it is the engine, on the fullest device. */
  HrRuntime runtime;
  guint64 arena_bytes, baseline_arena_bytes, total_bytes;
  HrProgram *program;        /* that gave them, unless it is the engine's; else NULL */
  guint64 unpatterned_bytes; /* the arena without ONNX Runtime's memory pattern, if that is much
                                less; or 0 */
  GPtrArray *files;          /* paths written, the main one first */
  GPtrArray *notes;          /* sentences for a person: what was left out, and why */
} HrExportResult;

HrExportResult *hr_export_result_new (void);

/* Writes any format but a picture. @graph is bound at @plan's sizes; @plan may be NULL. Blocks.
 * Given a device's graph, a timeline is that device's, and a model or a module is the whole one. */
HrExportResult *hr_export (HrGraph *graph, const HrPlan *plan, const char *path,
                           const HrExportOptions *options, const HrProgress *progress,
                           GError **error);
/* Sentences on what to expect in the runtime. NULL if the figures are the engine's. */
char *hr_export_result_dup_forecast (const HrExportResult *self);
void hr_export_result_free (HrExportResult *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrExportResult, hr_export_result_free)

/* An HrRegionLabel for each region. */
GArray *hr_plan_label_regions (const HrPlan *plan, HrGraph *graph);
/* Saves the plan file, with every dimension at @graph's size. */
gboolean hr_export_plan (HrGraph *graph, const HrPlan *plan, const char *path, GError **error);
/* Writes a file made elsewhere, with the same care. */
gboolean hr_export_write_bytes (const HrModel *model, const char *path, GBytes *bytes,
                                GError **error);

/* As hr_confirm(), but runs the model and its export in @runtime, on the CPU. @against is an export
 * that was saved earlier, or NULL to make one. Without that runtime, fails with
 * HR_ERROR_UNSUPPORTED and says how to install it. */
HrConfirmation *hr_confirm_export (HrModel *model, const HrPlan *plan, HrRuntime runtime,
                                   const char *against, const HrRunOptions *options,
                                   const HrExportOptions *export_options,
                                   const HrProgress *progress, GError **error);
