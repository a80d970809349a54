#include "app/cli/hr-cli.h"

#include "engine/bind/hr-weight-inputs.h"
#include "engine/devices/hr-cards.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/search/hr-devices.h"
#include "engine/search/hr-regions.h"
#include "engine/targets/hr-runtime.h"

#define MAX_REGION_ROWS 40

static HrRuntime
get_runtime (const HrCli *self)
{
  return self->program.naive ? HR_RUNTIME_ENGINE : self->plan->runtime;
}

/* NULL without a card. */
static const char *
describe_card (const HrCli *self)
{
  HrDeviceInfo card;

  if (!hr_device_is_card (self->plan->device) || !hr_device_find (self->plan->device, &card, NULL))
    return NULL;
  return hr_text (_ ("%s: these figures are predictions, and nothing was measured on that card. "
                     "Its driver and a display take some of its memory too."),
                  card.description);
}

void
hr_report_target (const HrCli *self)
{
  if (get_runtime (self) != HR_RUNTIME_ENGINE)
    hr_print_line (_ ("For %s with default options, over three runs, inputs and outputs included."),
                   hr_runtime_get_title (get_runtime (self)));
  if (describe_card (self) != NULL)
    hr_print_paragraph (describe_card (self));
}

void
hr_report_add_target (json_t *object, const HrCli *self)
{
  json_object_set_new (object, "runtime", json_string (hr_runtime_names[get_runtime (self)]));
  if (describe_card (self) != NULL)
    json_object_set_new (object, "card",
                         json_pack ("{s:s, s:s}", "name",
                                    self->plan->device + strlen (HR_CARD_PREFIX), "note",
                                    describe_card (self)));
}

void
hr_report_title (const HrCli *self)
{
  g_autofree char *name = g_filename_display_basename (self->model_path);
  g_autoptr (GString) title = g_string_new (name);
  g_autoptr (HrWeightHint) hint = hr_weight_hint_new (hr_graph_get_whole (self->graph));
  const HrDim *example = NULL;
  guint count;
  const HrDim *dims = hr_graph_get_dims (self->graph, &count);

  for (guint i = 0; i < count; i++)
    {
      g_string_append (title, i == 0 ? "  ·  " : ", ");
      g_string_append_printf (title, dims[i].is_default ? _ ("%s=%lld (default)") : "%s=%lld",
                              dims[i].name, (long long) dims[i].size);
      if (dims[i].is_default)
        example = &dims[i];
    }
  hr_print_heading ("%s", title->str);
  hr_report_target (self);
  if (example != NULL)
    hr_print_line (_ ("Choose a size with --dim %s=SIZE."), example->name);
  if (hint != NULL)
    hr_print_line ("%s", hr_text_take (hr_weight_hint_dup_advice (hint)));
  hr_print_gap ();
}

void
hr_report_add_weight_inputs (json_t *object, HrGraph *graph)
{
  g_autoptr (GPtrArray) given = hr_graph_list_given (hr_graph_get_whole (graph));
  g_autoptr (HrWeightHint) hint = hr_weight_hint_new (hr_graph_get_whole (graph));
  json_t *marked = json_array ();

  for (guint i = 0; i < given->len; i++)
    {
      const HrTensor *tensor = given->pdata[i];

      if (tensor->is_marked)
        json_array_append_new (marked, hr_json_text (tensor->name));
    }
  json_object_set_new (object, "as_weights", marked);
  json_object_set_new (object, "suggested_as_weights",
                       hint != NULL ? hr_json_texts (hint->patterns) : json_array ());
}

json_t *
hr_report_dims_json (const HrGraph *graph)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);
  json_t *object = json_object ();

  for (guint i = 0; i < count; i++)
    json_object_set_new (object, dims[i].name, json_integer (dims[i].size));
  return object;
}

static const char *
describe_split (const HrRegion *region, const HrRegionLabel *label)
{
  const char *text = hr_text (
      region->accumulate ? _ ("%s: %lld by %lld, accumulated")
                         /* Translators: an axis's name, its length, and the size of one chunk. */
                         : _ ("%s: %lld by %lld"),
      label->axis_name != NULL ? label->axis_name : "?", (long long) label->extent,
      (long long) region->size);

  if (region->disabled)
    return hr_text (_ ("%s (switched off)"), text);
  if (region->size >= label->extent)
    return hr_text (_ ("%s (one chunk)"), text);
  if (region->carries)
    return hr_text (_ ("%s, carrying rows"), text);
  return region->lanes > 1 ? hr_text (_ ("%s, %u at once"), text, region->lanes) : text;
}

/* Counts the regions after @index that repeat it, and marks them in @shown. */
static guint
count_repeats (HrGraph *graph, const HrPlan *plan, guint index, guint8 *shown)
{
  const HrRegion *region = hr_plan_get_region (plan, index);
  guint count = 1;

  for (guint i = index + 1; i < plan->regions->len; i++)
    {
      const HrRegion *other = hr_plan_get_region (plan, i);

      if (!shown[i] && other->size == region->size && other->axis == region->axis &&
          other->disabled == region->disabled && hr_region_is_repeat (graph, region, other))
        {
          shown[i] = TRUE;
          count++;
        }
    }
  return count;
}

void
hr_report_regions (HrGraph *graph, const HrPlan *plan)
{
  g_autoptr (GArray) labels = hr_plan_label_regions (plan, graph);
  g_autofree guint8 *shown = g_new0 (guint8, plan->regions->len + 1);
  guint n_rows = 0, n_left = plan->regions->len;
  HrTable *table;

  if (n_left > 0)
    {
      hr_print_gap ();
      hr_print_heading (g_dngettext (GETTEXT_PACKAGE, "%u region", "%u regions", n_left), n_left);
    }
  table = hr_table_new ("lrll");
  for (guint i = 0; i < plan->regions->len && n_rows < MAX_REGION_ROWS; i++)
    if (!shown[i])
      {
        const HrRegion *region = hr_plan_get_region (plan, i);
        const HrRegionLabel *label = &g_array_index (labels, HrRegionLabel, i);
        guint count = count_repeats (graph, plan, i, shown);

        hr_table_add (table, label->module, count > 1 ? hr_text ("×%u", count) : "",
                      describe_split (region, label), hr_text ("→ %s", region->to));
        n_left -= count;
        n_rows++;
      }
  hr_table_print (table, FALSE);
  if (n_left > 0)
    hr_print_line (g_dngettext (GETTEXT_PACKAGE, "  and %u more", "  and %u more", n_left), n_left);
  if (plan->recomputed->len > 0)
    hr_print_line (g_dngettext (GETTEXT_PACKAGE,
                                "  %u range of ops is recomputed in the backward pass.",
                                "  %u ranges of ops are recomputed in the backward pass.",
                                plan->recomputed->len),
                   plan->recomputed->len);
  if (plan->rebuilt->len > 0)
    hr_print_line (
        g_dngettext (GETTEXT_PACKAGE,
                     "  %u tensor is rebuilt where it is read, instead of being kept.",
                     "  %u tensors are rebuilt where they are read, instead of being kept.",
                     plan->rebuilt->len),
        plan->rebuilt->len);
}

json_t *
hr_report_regions_json (HrGraph *graph, const HrPlan *plan)
{
  g_autoptr (GArray) labels = hr_plan_label_regions (plan, graph);
  json_t *list = json_array ();

  for (guint i = 0; i < plan->regions->len; i++)
    json_array_append_new (list, hr_region_to_json (hr_plan_get_region (plan, i),
                                                    &g_array_index (labels, HrRegionLabel, i)));
  return list;
}

json_t *
hr_report_run_json (const HrRunResult *result)
{
  return json_pack (
      "{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o*}", "device", result->device, "seconds",
      hr_json_real (result->seconds), "ops_run", hr_json_count (result->ops_run), "arena_bytes",
      hr_json_count (result->arena_bytes), "measured_peak_bytes",
      hr_json_count (result->measured_peak_bytes), "measured_by",
      hr_json_text (result->measured_by), "host_kernels", hr_json_count (result->host_kernels),
      "transfer_bytes", hr_json_count (result->transfer_bytes), "devices",
      result->ranks->len > 0 ? hr_report_ranks_json (result) : NULL);
}

const char *
hr_report_change (double before, double after)
{
  double percent = before > 0 ? (after - before) / before * 100 : 0;

  if (ABS (percent) < 0.5)
    return "±0%";
  return hr_text ("%s%.*f%%", percent < 0 ? "−" : "+", percent < -99, ABS (percent));
}
