#include "ui/step/hr-errand.h"

#include "engine/base/hr-error.h"
#include "engine/devices/hr-device-list.h"
#include "engine/read/onnx/hr-tensor-file.h"
#include "engine/step/hr-pixels.h"

#include <gdk-pixbuf/gdk-pixbuf.h>

HrErrand *
hr_errand_new (HrDebugger *debugger, HrSnapshot *snapshot, HrAction action, const char *tensor)
{
  HrErrand *self = g_new0 (HrErrand, 1);
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (snapshot->plan);

  self->debugger = hr_debugger_ref (debugger);
  self->snapshot = hr_snapshot_ref (snapshot);
  self->order = hr_order_new (action, snapshot->planned != NULL ? snapshot->plan : sizes);
  self->order->terms.options = snapshot->options;
  self->order->tensors = g_strdupv ((char *[]){ (char *) tensor, NULL });
  return self;
}

void
hr_errand_free (gpointer data)
{
  HrErrand *self = data;

  hr_debugger_unref (self->debugger);
  hr_snapshot_unref (self->snapshot);
  hr_order_free (self->order);
  g_free (self->load_path);
  g_free (self);
}

gboolean
hr_plan_fit_input (HrPlan *plan, const HrModel *model, const char *input, const HrShape *shape)
{
  const HrSourceGraph *graph = hr_model_get_graph (model);
  const HrValueInfo *info = graph->inputs;
  gboolean by_names;

  while (info < graph->inputs + graph->n_inputs && !g_str_equal (info->name, input))
    info++;
  if (info == graph->inputs + graph->n_inputs || (info->rank >= 0 && info->rank != shape->rank))
    return FALSE;
  by_names = info->rank >= 0;
  for (int axis = 0; axis < info->rank; axis++)
    {
      if (info->dims[axis] >= 0 && info->dims[axis] != shape->dims[axis])
        return FALSE;
      by_names &= info->dims[axis] >= 0 || info->dim_names[axis] != NULL;
    }
  for (guint i = 0; i < plan->shapes->len; i++)
    by_names &= !g_str_equal (g_array_index (plan->shapes, HrPlanShape, i).input, input);

  for (int axis = 0; axis < info->rank; axis++)
    if (info->dim_names[axis] != NULL)
      hr_plan_set_dim (plan, info->dim_names[axis], shape->dims[axis]);
  if (!by_names)
    hr_plan_set_shape (plan, input, shape);
  return TRUE;
}

/* The picture is stretched to the tensor's size. */
static HrArray *
read_picture (const char *path, const HrTensor *tensor, GError **error)
{
  g_autoptr (GdkPixbuf) whole = NULL, upright = NULL, scaled = NULL;
  HrPixelLayout layout;

  if (!hr_pixel_layout_find (&layout, tensor, error) ||
      (whole = gdk_pixbuf_new_from_file (path, error)) == NULL)
    return NULL;
  upright = gdk_pixbuf_apply_embedded_orientation (whole);
  scaled = gdk_pixbuf_scale_simple (upright != NULL ? upright : whole, layout.width, layout.height,
                                    GDK_INTERP_BILINEAR);
  if (scaled == NULL)
    {
      hr_fail (error, HR_ERROR_NO_MEMORY, _ ("There is not enough memory for the picture."));
      return NULL;
    }
  return hr_pixels_dup_array (&layout, tensor, gdk_pixbuf_read_pixels (scaled),
                              gdk_pixbuf_get_n_channels (scaled), gdk_pixbuf_get_rowstride (scaled),
                              error);
}

static gboolean
load_replacement (HrErrand *self, GError **error)
{
  HrOrder *order = self->order;
  const HrGraph *graph = self->snapshot->graph;
  const HrTensor *tensor = hr_graph_find_tensor (graph, order->tensors[0]);
  gboolean is_picture = g_file_test (self->load_path, G_FILE_TEST_IS_REGULAR) &&
                        gdk_pixbuf_get_file_info (self->load_path, NULL, NULL) != NULL;
  g_autoptr (HrPlan) resized = hr_plan_dup_sizes (order->plan);

  order->array = is_picture ? read_picture (self->load_path, tensor, error)
                            : hr_tensor_file_read (self->load_path, NULL, error);
  if (order->array == NULL)
    return FALSE;
  self->resizes =
      order->array->dtype == tensor->dtype &&
      !hr_shape_equal (&order->array->shape, &tensor->shape) &&
      hr_plan_fit_input (resized, hr_graph_get_model (graph), tensor->name, &order->array->shape);
  if (self->resizes)
    {
      hr_plan_free (order->plan);
      order->plan = g_steal_pointer (&resized);
    }
  return TRUE;
}

static gboolean
choose_other_device (HrPlan *plan, GError **error)
{
  g_autoptr (GArray) devices = hr_device_list (NULL);
  const HrDeviceInfo *best = NULL;

  for (guint i = devices->len; i-- > 1;)
    if (best == NULL || best->kind != HR_DEVICE_GPU ||
        g_array_index (devices, HrDeviceInfo, i).kind == HR_DEVICE_GPU)
      best = &g_array_index (devices, HrDeviceInfo, i);
  if (best == NULL)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("This computer has no device but the CPU to compare with."));
  g_free (plan->device);
  plan->device = g_strdup (best->name);
  return TRUE;
}

gpointer
hr_errand_run (gpointer data, const HrProgress *progress, GError **error)
{
  HrErrand *self = data;

  if ((self->load_path != NULL && !load_replacement (self, error)) ||
      (self->wants_device && !choose_other_device (self->order->other_plan, error)))
    return NULL;
  return hr_debugger_send (self->debugger, self->order, progress, error);
}

static char *
describe_comparison (const HrErrand *self, const HrDivergence *found)
{
  const HrPlan *own = self->order->plan, *other = self->order->other_plan;
  g_autofree char *rival = g_strcmp0 (own->device, other->device) == 0
                               ? g_strdup (_ ("Compared with a run without the plan."))
                               : g_strdup_printf (_ ("Compared with a run on %s."),
                                                  other->device != NULL ? other->device : "cpu");
  g_autofree char *verdict = NULL;
  const HrComparison *comparison = &found->comparison;
  const char *name = found->tensor != HR_NONE
                         ? hr_graph_get_tensor (self->snapshot->graph, found->tensor)->name
                         : NULL;

  if (name == NULL && comparison->max_abs_error == 0)
    verdict = g_strdup_printf (ngettext ("The %u tensor that both hold whole is the same.",
                                         "All %u tensors that both hold whole are the same.",
                                         found->n_compared),
                               found->n_compared);
  else if (name == NULL)
    verdict = g_strdup_printf (
        ngettext (
            "The %u tensor that both hold whole agrees: it is off by %.2g, where %.2g is allowed.",
            "All %u tensors that both hold whole agree. The worst is off by %.2g, where %.2g is "
            "allowed.",
            found->n_compared),
        found->n_compared, comparison->worst_error, comparison->allowed_error);
  else if (comparison->agreement == HR_DIFFER_IN_SHAPE)
    verdict = g_strdup_printf (_ ("“%s” is the first to differ: it has another shape."), name);
  else if (comparison->agreement == HR_DIFFER_BY_NAN)
    verdict = g_strdup_printf (_ ("“%s” is the first to differ: by a NaN or an infinity."), name);
  else
    verdict = g_strdup_printf (
        _ ("“%s” is the first to differ: by up to %.2g, among values of up to %.3g."), name,
        comparison->max_abs_error, comparison->max_magnitude);
  return g_strconcat (rival, " ", verdict, NULL);
}

char *
hr_errand_dup_message (const HrErrand *self, const HrOutcome *outcome)
{
  HrAction action = self->order->terms.action;
  guint64 ops = outcome->findings.ops_run;
  g_autofree char *file =
      action == HR_ACTION_SAVE ? g_filename_display_basename (self->order->path) : NULL;

  if (action == HR_ACTION_COMPARE)
    return describe_comparison (self, &outcome->findings.divergence);
  if (action == HR_ACTION_SAVE)
    return g_strdup_printf (_ ("Saved as “%s”."), file);
  if (action == HR_ACTION_COMPUTE)
    return ops == 0 ? g_strdup (_ ("That needed no op."))
                    : g_strdup_printf (
                          ngettext ("That ran %llu op.", "That ran %llu ops.", (gulong) ops),
                          (unsigned long long) ops);
  return NULL;
}
