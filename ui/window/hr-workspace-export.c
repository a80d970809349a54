/* Exporting, copying pictures, and comparing with another file. */
#include "engine/base/hr-units.h"
#include "engine/write/hr-export.h"
#include "ui/document/hr-loader.h"
#include "ui/memory/hr-labels.h"
#include "ui/picture/hr-picture.h"
#include "ui/widgets/hr-theme.h"
#include "ui/window/hr-workspace-private.h"

typedef struct
{
  const char *ending, *stem_ending, *kind, *patterns;
  HrPictureKind picture;
  const char *key; /* the action's target, if that is not the ending */
} Format;

static const Format formats[] = {
  { "onnx", "-chunked", N_ ("ONNX Models"), "*.onnx" },
  { "py", "_chunked", N_ ("Python Modules"), "*.py" },
  { "svg", "", N_ ("SVG, PDF and PNG Pictures"), "*.svg *.pdf *.png", HR_PICTURE_OVERVIEW },
  { "pdf", "-report", N_ ("PDF Documents"), "*.pdf", HR_PICTURE_REPORT },
  { "svg", "-chunks", N_ ("SVG, PDF and PNG Pictures"), "*.svg *.pdf *.png", HR_PICTURE_CHUNKS,
    "chunks" },
  { "csv", "", N_ ("CSV Tables"), "*.csv" },
  { "trace.json", "", N_ ("Traces"), "*.trace.json" },
};

/* A job's mode is a picture's kind, with these. */
enum
{
  MODE_KIND = 0xf,
  MODE_ALL_REGIONS = 1 << 4,
  MODE_UNROLL = 1 << 5,
  MODE_DARK = 1 << 6
};

static HrPictureSource
get_picture_source (const HrJobInput *input)
{
  return (HrPictureSource){ input->snapshot->baseline,
                            input->snapshot->planned,
                            input->plan,
                            input->scene,
                            (input->mode & MODE_DARK) != 0,
                            &input->options,
                            input->trial != NULL ? input->trial->confirmation : NULL,
                            input->strip,
                            input->chunk };
}

static HrJobInput *
create_input (HrWorkspace *self, const char *path, guint mode)
{
  HrJobInput *input = hr_job_input_new (self->pane.document, path, mode);
  HrScene *scene = hr_graph_view_get_scene (self->graph);
  HrStrip *strip = hr_chunk_view_get_strip (self->chunks, &input->chunk);

  if (scene != NULL && hr_document_is_current (self->pane.document) &&
      (mode & MODE_KIND) != HR_PICTURE_REPORT)
    input->scene = hr_scene_ref (scene);
  if (hr_document_is_current (self->pane.document) &&
      hr_document_get_trial (self->pane.document) != NULL)
    input->trial = hr_trial_ref (hr_document_get_trial (self->pane.document));
  if (strip != NULL && gtk_widget_get_mapped (GTK_WIDGET (self->chunks)))
    input->strip = hr_strip_ref (strip);
  return input;
}

static gpointer
export_work (gpointer data, const HrProgress *progress, GError **error)
{
  HrJobInput *input = data;
  HrExportOptions options = { (input->mode & MODE_ALL_REGIONS) != 0,
                              (input->mode & MODE_UNROLL) != 0, input->options };
  HrPictureSource source;
  HrPictureFormat format;

  if (!hr_job_input_prepare (input, progress, error))
    return NULL;
  if (!hr_picture_format_from_path (input->path, &format))
    return hr_export (input->snapshot->graph, input->plan, input->path, &options, progress, error);
  if ((input->mode & MODE_KIND) == HR_PICTURE_CHUNKS && input->strip == NULL &&
      (input->strip = hr_strip_new (input->snapshot, HR_NONE)) == NULL)
    {
      hr_fail (error, HR_ERROR_INVALID, _ ("There is no region to show in chunks."));
      return NULL;
    }
  source = get_picture_source (input);
  return hr_picture_save (&source, input->mode & MODE_KIND, input->path, error)
             ? hr_export_result_new ()
             : NULL;
}

/* The heading. Puts the reason first among the notes, if the file is not known to fit. */
static char *
judge_export (const HrJobInput *input, HrExportResult *result)
{
  guint64 needed = input->budget.counts_weights ? result->total_bytes : result->arena_bytes;
  g_autofree char *name = g_filename_display_basename (input->path),
                  *limit = hr_format_bytes (input->budget.bytes),
                  *need = hr_label_bound (hr_snapshot_get_size_kind (input->snapshot), needed);
  gboolean has_budget = input->budget.bytes > 0 && result->plan != NULL;

  if (has_budget && needed > input->budget.bytes)
    {
      g_ptr_array_insert (result->notes, 0,
                          g_strdup_printf (_ ("With the regions that were written, the model needs "
                                              "%s, and the budget is %s."),
                                           need, limit));
      return g_strdup_printf (_ ("“%s” Is Over the Budget"), name);
    }
  if (has_budget && input->snapshot->unknown_sizes != NULL)
    {
      g_ptr_array_insert (result->notes, 0, g_strdup (input->snapshot->unknown_sizes));
      return g_strdup_printf (_ ("“%s” May Be Over the Budget"), name);
    }
  return g_strdup_printf (_ ("Exported “%s”"), name);
}

static void
export_done (gpointer self, gpointer input, gpointer exported, const GError *error)
{
  g_autoptr (HrExportResult) result = exported;
  g_autoptr (GString) notes = g_string_new (NULL);
  g_autofree char *heading = NULL, *forecast = NULL;

  if (result == NULL)
    {
      hr_show_error (self, _ ("Cannot Export"), error);
      return;
    }
  if (result->plan != NULL && HR_WORKSPACE (self)->tutor != NULL)
    hr_tutor_note_export (HR_WORKSPACE (self)->tutor, ((HrJobInput *) input)->plan);
  heading = judge_export (input, result);
  forecast = hr_export_result_dup_forecast (result);
  if (forecast != NULL)
    g_ptr_array_add (result->notes, g_steal_pointer (&forecast));
  for (guint i = 0; i < result->notes->len; i++)
    g_string_append_printf (notes, "%s%s", i > 0 ? "\n\n" : "", (char *) result->notes->pdata[i]);
  if (notes->len > 0)
    hr_show_message (self, heading, notes->str);
  else
    hr_show_toast (self, heading, NULL, NULL);
}

static guint
get_flag (HrWorkspace *self, const char *action, guint flag)
{
  g_autoptr (GVariant) state =
      g_action_group_get_action_state (G_ACTION_GROUP (self->actions), action);

  return g_variant_get_boolean (state) ? flag : 0;
}

static void
export_to (GtkWidget *widget, const char *path, gconstpointer data)
{
  static const HrWorkFuncs work = { export_work, export_done, hr_job_input_free,
                                    (GDestroyNotify) hr_export_result_free };
  HrWorkspace *self = HR_WORKSPACE (widget);
  const Format *format = data;
  guint mode = format->picture | get_flag (self, "all-regions", MODE_ALL_REGIONS) |
               get_flag (self, "unroll", MODE_UNROLL);
  g_autofree char *named = NULL;

  if (path == NULL)
    return;
  named = hr_export_format_from_path (path) != HR_EXPORT_UNKNOWN
              ? g_strdup (path)
              : g_strdup_printf ("%s.%s", path, format->ending);
  if (hr_check_not_overwriting (widget, path, named))
    hr_job_bar_start (self->jobs, _ ("Exporting"), &work, create_input (self, named, mode));
}

static void
export_as (GSimpleAction *action, GVariant *ending, gpointer data)
{
  HrWorkspace *self = data;
  const char *model = hr_model_get_path (hr_document_get_model (self->pane.document));
  g_autofree char *stem = hr_path_dup_stem (model);

  for (const Format *format = formats; format < formats + G_N_ELEMENTS (formats); format++)
    if (g_str_equal (format->key != NULL ? format->key : format->ending,
                     g_variant_get_string (ending, NULL)))
      {
        g_autofree char *name = g_strdup_printf (
            "%s%s.%s", g_str_equal (format->ending, "py") ? g_strdelimit (stem, "-. ", '_') : stem,
            format->stem_ending, format->ending);

        hr_choose_file (
            data, &(HrFileRequest){ _ ("Export"), name, model, _ (format->kind), format->patterns },
            export_to, format);
      }
}

static void
copy_texture (GtkWidget *widget, GdkTexture *texture)
{
  gdk_clipboard_set_texture (gtk_widget_get_clipboard (widget), texture);
  hr_show_toast (widget, _ ("Picture copied"), NULL, NULL);
}

static gpointer
render_graph (gpointer data, const HrProgress *progress, GError **error)
{
  HrPictureSource source = get_picture_source (data);
  g_autoptr (GBytes) png = hr_picture_render (&source, HR_PICTURE_GRAPH, HR_PICTURE_PNG, error);

  return png != NULL ? gdk_texture_new_from_bytes (png, error) : NULL;
}

static void
graph_rendered (gpointer self, gpointer data, gpointer result, const GError *error)
{
  g_autoptr (GdkTexture) texture = result;

  if (texture != NULL)
    copy_texture (self, texture);
  else
    hr_show_error (self, _ ("Cannot Copy the Picture"), error);
}

static void
copy_graph (GSimpleAction *action, GVariant *unused, gpointer data)
{
  static const HrWorkFuncs work = { render_graph, graph_rendered, hr_job_input_free,
                                    g_object_unref };
  HrWorkspace *self = data;

  hr_job_bar_start (self->jobs, _ ("Drawing"), &work,
                    create_input (self, NULL, hr_theme_get_palette ()->dark ? MODE_DARK : 0));
}

static void
copy_curve (GSimpleAction *action, GVariant *unused, gpointer self)
{
  copy_texture (self, hr_chart_area_get_picture (HR_WORKSPACE (self)->chart));
}

/* A plan's file has its own sizes. A model gets ours, wherever it names a dimension alike. */
static gpointer
open_comparison (gpointer data, const HrProgress *progress, GError **error)
{
  HrJobInput *input = data;
  g_autoptr (HrOpenRequest) request = hr_open_request_new (input->path);
  g_autoptr (HrOpened) opened = NULL;
  HrSnapshot *resized = NULL;
  guint n_ours, n_theirs;
  const HrDim *ours = hr_graph_get_dims (input->snapshot->graph, &n_ours), *theirs;

  request->options = input->options;
  request->spare_model = g_strdup (hr_model_get_path (hr_graph_get_model (input->snapshot->graph)));
  opened = hr_open (request, progress, error);
  if (opened == NULL)
    return NULL;
  theirs = hr_graph_get_dims (opened->snapshot->graph, &n_theirs);
  for (guint i = 0; i < n_theirs; i++)
    for (guint j = 0; j < n_ours; j++)
      if (g_str_equal (theirs[i].name, ours[j].name))
        hr_plan_set_dim (request->start, ours[j].name, ours[j].size);
  if (opened->saved == NULL)
    resized = hr_snapshot_new (hr_graph_get_model (opened->snapshot->graph), request->start,
                               &input->options, opened->snapshot, NULL);
  return resized != NULL ? resized : hr_snapshot_ref (opened->snapshot);
}

static void
comparison_opened (gpointer self, gpointer data, gpointer result, const GError *error)
{
  g_autoptr (HrSnapshot) snapshot = result;
  g_autofree char *name = g_filename_display_basename (((HrJobInput *) data)->path);

  if (snapshot == NULL)
    hr_show_error (self, _ ("Cannot Compare With This File"), error);
  else if (snapshot->refusal != NULL)
    hr_show_message (self, _ ("Cannot Compare With This File"), snapshot->refusal);
  else
    hr_document_set_comparison (((HrPane *) self)->document, hr_snapshot_get_program (snapshot),
                                name);
}

static void
compare_with (GtkWidget *widget, const char *path, gconstpointer unused)
{
  static const HrWorkFuncs work = { open_comparison, comparison_opened, hr_job_input_free,
                                    (GDestroyNotify) hr_snapshot_unref };
  HrWorkspace *self = HR_WORKSPACE (widget);

  if (path != NULL)
    hr_job_bar_start (self->jobs, _ ("Opening"), &work,
                      hr_job_input_new (self->pane.document, path, 0));
}

static void
compare (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_choose_file (
      self,
      &(HrFileRequest){ _ ("Compare With"), NULL,
                        hr_model_get_path (hr_document_get_model (((HrPane *) self)->document)),
                        _ ("Models and Plans"), "*.onnx *.pt2 *.json" },
      compare_with, NULL);
}

void
hr_workspace_add_export_actions (HrWorkspace *self)
{
  static const GActionEntry entries[] = {
    { "export", export_as, "s" },      { "all-regions", NULL, NULL, "false" },
    { "unroll", NULL, NULL, "false" }, { "copy-graph", copy_graph },
    { "copy-curve", copy_curve },      { "compare", compare },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
}
