/* The part of a report that is about a mesh's devices. */
#include "app/cli/hr-cli.h"

#include "engine/shard/hr-exchange.h"

#define MAX_ROWS 12

static json_t *
exchanges_to_json (const HrGraph *graph)
{
  const HrDeviceShare *share = hr_graph_get_share (graph);
  json_t *list = json_array ();

  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      const HrExchange *exchange = hr_node_get_exchange (node);

      if (exchange != NULL && exchange->kind != HR_EXCHANGE_SLICE)
        json_array_append_new (
            list,
            json_pack ("{s:s, s:s, s:o}", "op", node->op_type, "tensor",
                       hr_graph_get_tensor (graph, share->whole_tensors[node->outputs[0]])->name,
                       "sent_bytes", hr_json_count (hr_exchange_get_sent_bytes (exchange))));
    }
  return list;
}

void
hr_report_add_devices_json (const HrCli *cli, const GPtrArray *programs, json_t *object)
{
  json_t *devices = json_array (), *kinds = json_array ();

  for (guint device = 0; device < programs->len; device++)
    {
      const HrProgram *program = programs->pdata[device];

      json_array_append_new (
          devices, json_pack ("{s:o, s:o, s:o, s:o, s:o}", "peak_bytes",
                              hr_json_count (hr_program_get_peak_bytes (program)), "arena_bytes",
                              hr_json_count (hr_program_get_arena_bytes (program)), "weight_bytes",
                              hr_json_count (hr_program_get_weight_bytes (program)), "total_bytes",
                              hr_json_count (hr_program_get_total_bytes (program)), "sent_bytes",
                              hr_json_count (hr_program_get_sent_bytes (program))));
    }
  for (int axis = 0; axis < cli->suggestion.mesh.rank; axis++)
    json_array_append_new (kinds, json_string (hr_parallel_names[cli->suggestion.kinds[axis]]));
  json_object_set_new (object, "mesh", hr_json_shape (&cli->plan->sharding.mesh));
  json_object_set_new (object, "devices", devices);
  json_object_set_new (object, "exchanges", exchanges_to_json (cli->graph));
  if (cli->suggestion.mesh.rank > 0)
    json_object_set_new (
        object, "suggestion",
        json_pack ("{s:o, s:O}", "mesh", hr_json_shape (&cli->suggestion.mesh), "parallel", kinds));
  json_decref (kinds);
}

static void
print_suggestion (const HrMeshSuggestion *suggestion)
{
  g_autofree char *mesh = hr_mesh_dup_text (&suggestion->mesh);
  g_autoptr (GString) kinds = g_string_new (NULL);

  for (int axis = 0; axis < suggestion->mesh.rank; axis++)
    g_string_append_printf (kinds, "%s%s", axis > 0 ? "," : "",
                            hr_parallel_names[suggestion->kinds[axis]]);
  hr_print_line (suggestion->fits
                     ? _ ("The smallest mesh that fits without chunking: --mesh %s --parallel %s")
                     : _ ("No mesh fits without chunking. The nearest is: --mesh %s --parallel %s"),
                 mesh, kinds->str);
}

static gboolean
look_alike (const HrProgram *a, const HrProgram *b)
{
  return a == b || (hr_program_get_arena_bytes (a) == hr_program_get_arena_bytes (b) &&
                    hr_program_get_sent_bytes (a) == hr_program_get_sent_bytes (b) &&
                    g_str_equal (hr_text_bytes (hr_program_get_weight_bytes (a)),
                                 hr_text_bytes (hr_program_get_weight_bytes (b))));
}

void
hr_report_devices (const HrCli *cli, const GPtrArray *programs)
{
  HrTable *table = hr_table_new ("lrrrr");
  guint n_rows = 0, first = 0;

  hr_print_gap ();
  hr_print_heading (
      g_dngettext (GETTEXT_PACKAGE, "%u device; the figures above are the fullest one’s",
                   "%u devices; the figures above are the fullest one’s", programs->len),
      programs->len);
  hr_table_add (table, _ ("Device"), _ ("Activations"), _ ("Weights"), _ ("Total"),
                _ ("Sent in a run"));
  for (guint last; first < programs->len && n_rows++ < MAX_ROWS; first = last + 1)
    {
      const HrProgram *program = programs->pdata[first];

      for (last = first;
           last + 1 < programs->len && look_alike (program, programs->pdata[last + 1]);)
        last++;
      hr_table_add (table, last > first ? hr_text ("%u–%u", first, last) : hr_text ("%u", first),
                    hr_text_bytes (hr_program_get_arena_bytes (program)),
                    hr_text_bytes (hr_program_get_weight_bytes (program)),
                    hr_text_bytes (hr_program_get_total_bytes (program)),
                    hr_text_bytes (hr_program_get_sent_bytes (program)));
    }
  if (first < programs->len)
    hr_table_add (table, "…", "", "", "", "");
  hr_table_print (table, TRUE);
  if (cli->suggestion.mesh.rank > 0)
    print_suggestion (&cli->suggestion);
}

void
hr_report_ranks (const HrRunResult *result)
{
  HrTable *table = hr_table_new ("lrrrr");

  hr_print_gap ();
  /* Translators: a process of MPI, not a number of axes. */
  hr_table_add (table, _ ("Rank"), _ ("Activations"), _ ("measured"), _ ("Weights"),
                _ ("measured"));
  for (guint rank = 0; rank < result->ranks->len; rank++)
    {
      const HrRankFigures *own = &g_array_index (result->ranks, HrRankFigures, rank);

      hr_table_add (table, hr_text ("%u", rank), hr_text_bytes (own->arena_bytes),
                    hr_text_bytes (own->measured_peak_bytes), hr_text_bytes (own->weight_bytes),
                    hr_text_bytes (own->measured_weight_bytes));
    }
  hr_table_print (table, TRUE);
}

json_t *
hr_report_ranks_json (const HrRunResult *result)
{
  json_t *list = json_array ();

  for (guint rank = 0; rank < result->ranks->len; rank++)
    {
      const HrRankFigures *own = &g_array_index (result->ranks, HrRankFigures, rank);

      json_array_append_new (
          list, json_pack ("{s:o, s:o, s:o, s:o}", "arena_bytes", hr_json_count (own->arena_bytes),
                           "measured_peak_bytes", hr_json_count (own->measured_peak_bytes),
                           "weight_bytes", hr_json_count (own->weight_bytes),
                           "measured_weight_bytes", hr_json_count (own->measured_weight_bytes)));
    }
  return list;
}
