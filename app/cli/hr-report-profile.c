/* A profile of a real run, beside the curve. */
#include "app/cli/hr-cli.h"

#include "engine/base/hr-json.h"

#define MAX_ROWS 8

static const HrNode *
get_node (const HrProgram *program, guint step)
{
  guint count;

  return hr_graph_get_node (hr_program_get_graph (program),
                            hr_program_get_steps (program, &count)[step].node);
}

void
hr_report_profile (const HrProfileFit *fit, const HrProgram *program)
{
  HrTable *table;

  hr_print_gap ();
  hr_print_heading (_ ("Measured in the profile"));
  hr_print_chart (fit->curve, fit->n_steps, hr_text_bytes (fit->peak_bytes));
  hr_print_gap ();
  hr_print_paragraph (fit->summary);
  if (fit->partings->len == 0)
    return;
  table = hr_table_new ("lrrll");
  hr_table_add (table, _ ("Steps"), _ ("Predicted"), _ ("Measured"), "", "");
  for (guint i = 0; i < MIN (fit->partings->len, MAX_ROWS); i++)
    {
      const HrParting *parting = &g_array_index (fit->partings, HrParting, i);
      const HrNode *node = get_node (program, parting->first_step);

      hr_table_add (table, hr_text ("%u–%u", parting->first_step, parting->last_step),
                    hr_text_bytes (parting->predicted_bytes),
                    hr_text_bytes (parting->measured_bytes), node->op_type, node->name);
    }
  hr_table_print (table, TRUE);
}

void
hr_report_add_profile (json_t *object, const HrProfileFit *fit, const HrProgram *program)
{
  json_t *curve = json_array (), *partings = json_array ();

  for (guint i = 0; i < fit->n_steps; i++)
    json_array_append_new (curve, hr_json_count (fit->curve[i]));
  for (guint i = 0; i < fit->partings->len; i++)
    {
      const HrParting *parting = &g_array_index (fit->partings, HrParting, i);
      const HrNode *node = get_node (program, parting->first_step);

      json_array_append_new (
          partings,
          json_pack ("{s:i, s:i, s:s, s:s, s:o, s:o}", "step", (int) parting->first_step,
                     "last_step", (int) parting->last_step, "op", node->op_type, "node", node->name,
                     "predicted_bytes", hr_json_count (parting->predicted_bytes), "measured_bytes",
                     hr_json_count (parting->measured_bytes)));
    }
  json_object_set_new (object, "measured_curve", curve);
  json_object_set_new (object, "measured_peak_bytes", hr_json_count (fit->peak_bytes));
  json_object_set_new (object, "partings", partings);
}
