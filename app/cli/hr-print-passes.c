/* `inspect --print-passes`. */
#include "app/cli/hr-cli.h"

#include "engine/program/hr-listing.h"
#include "engine/program/hr-passes.h"

GPtrArray *
hr_cli_build_passes (const HrCli *self, GError **error)
{
  g_autoptr (GPtrArray) programs =
      g_ptr_array_new_with_free_func ((GDestroyNotify) hr_program_unref);

  for (HrPass pass = 0; pass < HR_N_PASSES; pass++)
    {
      HrProgram *program = hr_pass_build (pass, self->graph, self->plan, &self->program, error);

      if (program == NULL)
        return NULL;
      g_ptr_array_add (programs, program);
    }
  return g_steal_pointer (&programs);
}

static guint
count_steps (const HrProgram *program)
{
  guint count;

  hr_program_get_steps (program, &count);
  return count;
}

json_t *
hr_report_passes_json (const HrCli *self, const GPtrArray *programs)
{
  json_t *list = json_array ();

  for (HrPass pass = 0; pass < HR_N_PASSES; pass++)
    {
      const HrProgram *program = programs->pdata[pass];
      g_auto (GStrv) listing = hr_program_dup_listing (program);
      json_t *lines = json_array ();

      for (char **line = listing; *line != NULL; line++)
        json_array_append_new (lines, hr_json_text (*line));
      json_array_append_new (
          list, json_pack ("{s:s, s:b, s:b, s:o, s:o, s:o, s:o}", "name", hr_pass_get_name (pass),
                           "optional", hr_pass_is_optional (pass), "enabled",
                           hr_pass_is_enabled (pass, &self->program), "steps",
                           hr_json_count (count_steps (program)), "peak_bytes",
                           hr_json_count (hr_program_get_peak_bytes (program)), "arena_bytes",
                           hr_json_count (hr_program_get_arena_bytes (program)), "program", lines));
    }
  return list;
}

void
hr_report_passes (const HrCli *self, const GPtrArray *programs)
{
  g_auto (GStrv) before = NULL;
  HrTable *table = hr_table_new ("lrrrl");

  hr_table_add (table, _ ("Pass"), _ ("Steps"), _ ("Peak"), _ ("Arena"), "");
  for (HrPass pass = 0; pass < HR_N_PASSES; pass++)
    {
      const HrProgram *program = programs->pdata[pass];
      const char *peak = hr_text_bytes (hr_program_get_peak_bytes (program));
      GStrv listing = hr_program_dup_listing (program);

      hr_print_gap ();
      hr_print_heading (_ ("After “%s”: a peak of %s"), hr_pass_get_name (pass), peak);
      if (before != NULL &&
          g_strv_equal ((const char *const *) before, (const char *const *) listing))
        hr_print_line ("  %s", _ ("No change."));
      else
        for (char **line = listing; *line != NULL; line++)
          hr_print_line ("%s", *line);
      g_strfreev (before);
      before = listing;
      hr_table_add (table, hr_pass_get_name (pass), hr_text ("%u", count_steps (program)), peak,
                    hr_text_bytes (hr_program_get_arena_bytes (program)),
                    hr_pass_is_enabled (pass, &self->program) ? hr_pass_get_summary (pass)
                                                              : _ ("Switched off"));
    }
  hr_print_gap ();
  hr_table_print (table, TRUE);
}
