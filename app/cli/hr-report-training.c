/* What the reports say of a training graph. */
#include "app/cli/hr-cli.h"

#include "app/cli/hr-console.h"
#include "engine/program/hr-saved.h"
#include "engine/search/hr-devices.h"
#include "engine/train/hr-learning.h"

#define MAX_SAVED_ROWS 8
#define MAX_WEIGHT_ROWS 8

static GPtrArray *
list_learning (const HrProgram *program, gboolean trained)
{
  return hr_graph_list_learning (hr_graph_get_whole (hr_program_get_graph (program)), trained);
}

static void
add_learning (json_t *object, const HrProgram *program)
{
  g_autoptr (GPtrArray) trained = list_learning (program, TRUE),
                        others = list_learning (program, FALSE);
  json_t *names = json_array (), *reasons = json_object ();

  for (guint i = 0; i < trained->len; i++)
    json_array_append_new (names, hr_json_text (((const HrTensor *) trained->pdata[i])->name));
  for (guint i = 0; i < others->len; i++)
    {
      const HrTensor *weight = others->pdata[i];

      json_object_set_new (reasons, weight->name,
                           json_string (hr_learning_get_name (weight->learning)));
    }
  json_object_set_new (object, "trained", names);
  json_object_set_new (object, "not_trained", reasons);
}

static void
print_learning (const HrProgram *program, gboolean trained)
{
  g_autoptr (GPtrArray) weights = list_learning (program, trained);
  guint count = weights->len, n_rows = MIN (count, MAX_WEIGHT_ROWS);
  HrTable *table;

  if (count == 0)
    return;
  hr_print_gap ();
  hr_print_heading (trained ? g_dngettext (GETTEXT_PACKAGE, "%u weight is trained",
                                           "%u weights are trained", count)
                            : g_dngettext (GETTEXT_PACKAGE, "%u weight is not trained",
                                           "%u weights are not trained", count),
                    count);
  table = hr_table_new ("lll");
  for (guint i = 0; i < n_rows; i++)
    {
      const HrTensor *weight = weights->pdata[i];

      hr_table_add (table, hr_text_take (hr_shape_to_string (&weight->shape)), weight->name,
                    trained ? "" : hr_learning_get_reason (weight->learning));
    }
  hr_table_print (table, FALSE);
  if (count > n_rows)
    hr_print_line (g_dngettext (GETTEXT_PACKAGE, "  and %u more, which --json lists",
                                "  and %u more, which --json lists", count - n_rows),
                   count - n_rows);
}

void
hr_report_add_gradient_names (json_t *object, const HrGraph *graph)
{
  guint count;
  const guint *outputs = hr_graph_get_outputs (graph, &count);
  json_t *names;

  if (hr_graph_get_training (graph) == NULL)
    return;
  names = json_array ();
  for (guint i = 1; i < count; i++)
    json_array_append_new (names,
                           hr_json_text (hr_graph_get_tensor (graph, outputs[i])->gradient_of));
  json_object_set_new (object, "gradients", names);
}

void
hr_report_add_training (json_t *object, const HrProgram *program)
{
  const HrGraph *graph = hr_program_get_graph (program);
  const HrTrainingInfo *info = hr_graph_get_training (graph);
  g_autoptr (GArray) saved = NULL;
  json_t *list;

  if (info == NULL)
    return;
  add_learning (object, program);
  saved = hr_program_list_saved (program);
  list = json_array ();
  for (guint i = 0; i < saved->len; i++)
    {
      const HrSaved *entry = &g_array_index (saved, HrSaved, i);
      g_autofree char *reader = hr_saved_dup_reader (entry, graph);

      json_array_append_new (
          list,
          json_pack ("{s:o, s:o, s:o}", "name",
                     hr_json_text (hr_graph_get_tensor (graph, entry->stay->tensor)->name), "bytes",
                     hr_json_count (entry->stay->bytes), "needed_by", hr_json_text (reader)));
    }
  json_object_update_new (
      object,
      json_pack ("{s:o, s:o, s:o, s:i, s:o, s:{s:i, s:i, s:i, s:i}}", "gradient_bytes",
                 hr_json_count (hr_program_get_gradient_bytes (program)), "optimiser_bytes",
                 hr_json_count (hr_program_get_optimiser_bytes (program)), "saved_bytes",
                 hr_json_count (hr_program_get_saved_bytes (program)), "backward_step",
                 (int) hr_program_get_first_backward_step (program), "saved", list, "rule_cache",
                 "formula_hits", (int) info->formula_hits, "formula_misses",
                 (int) info->formula_misses, "specialised_hits", (int) info->specialised_hits,
                 "specialised_misses", (int) info->specialised_misses));
}

void
hr_report_add_training_rows (HrTable *table, const HrProgram *program)
{
  const HrTrainingInfo *info = hr_graph_get_training (hr_program_get_graph (program));

  if (info == NULL)
    return;
  hr_table_add (
      table, _ ("Gradients"), hr_text_bytes (hr_program_get_gradient_bytes (program)),
      hr_text (g_dngettext (GETTEXT_PACKAGE, "of %u weight", "of %u weights", info->n_gradients),
               info->n_gradients));
  hr_table_add (table, _ ("Optimiser state"),
                hr_text_bytes (hr_program_get_optimiser_bytes (program)),
                _ ("--optimiser chooses it"));
}

void
hr_report_training (const HrProgram *program)
{
  const HrGraph *graph = hr_program_get_graph (program);
  g_autoptr (GArray) saved = hr_program_list_saved (program);
  HrTable *table;

  print_learning (program, TRUE);
  print_learning (program, FALSE);
  if (saved->len == 0)
    return;
  hr_print_gap ();
  hr_print_heading (g_dngettext (GETTEXT_PACKAGE, "Saved for the backward pass: %s in %u tensor",
                                 "Saved for the backward pass: %s in %u tensors", saved->len),
                    hr_text_bytes (hr_program_get_saved_bytes (program)), saved->len);
  table = hr_table_new ("rll");
  for (guint i = 0; i < MIN (saved->len, MAX_SAVED_ROWS); i++)
    {
      const HrSaved *entry = &g_array_index (saved, HrSaved, i);

      hr_table_add (table, hr_text_bytes (entry->stay->bytes),
                    hr_graph_get_tensor (graph, entry->stay->tensor)->name,
                    hr_text_take (hr_saved_dup_reader (entry, graph)));
    }
  hr_table_print (table, FALSE);
}
