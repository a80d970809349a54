#include "app/cli/hr-cli.h"

#include "engine/devices/hr-device-list.h"

static void
print_json (const GArray *devices, GStrv notes)
{
  json_t *list = json_array (), *sentences = json_array ();

  for (guint i = 0; i < devices->len; i++)
    {
      const HrDeviceInfo *device = &g_array_index (devices, HrDeviceInfo, i);

      json_array_append_new (list, json_pack ("{s:s, s:s, s:o, s:s, s:o}", "name", device->name,
                                              "kind", hr_device_kind_get_name (device->kind),
                                              "description", hr_json_text (device->description),
                                              "driver", device->driver, "memory_bytes",
                                              hr_json_count (device->memory_bytes)));
    }
  for (guint i = 0; notes[i] != NULL; i++)
    json_array_append_new (sentences, hr_json_text (notes[i]));
  hr_print_json (json_pack ("{s:o, s:o}", "devices", list, "notes", sentences));
}

static void
print_report (const GArray *devices, GStrv notes)
{
  static const char *const kinds[] = {
    [HR_DEVICE_CPU] = N_ ("CPU"), [HR_DEVICE_GPU] = N_ ("GPU"), [HR_DEVICE_OTHER] = N_ ("other")
  };
  HrTable *table = hr_table_new ("llrll");

  hr_table_add (table, "--device", _ ("Kind"), _ ("Memory"), _ ("Driver"), _ ("Name"));
  for (guint i = 0; i < devices->len; i++)
    {
      const HrDeviceInfo *device = &g_array_index (devices, HrDeviceInfo, i);

      hr_table_add (table, device->name, _ (kinds[device->kind]),
                    hr_text_bytes (device->memory_bytes), device->driver, device->description);
    }
  hr_table_print (table, TRUE);
  hr_print_gap ();
  hr_print_paragraph (_ ("To plan for a device’s whole memory, give it as --total-budget."));
  for (guint i = 0; notes[i] != NULL; i++)
    hr_print_paragraph (notes[i]);
}

static HrExit
devices (HrCli *cli, GError **error)
{
  g_autoptr (GArray) list = NULL;
  g_auto (GStrv) notes = NULL;

  if (!hr_cli_parse (cli, NULL, error))
    return HR_EXIT_FAILED;
  list = hr_device_list (&notes);
  if (cli->json)
    print_json (list, notes);
  else
    print_report (list, notes);
  return HR_EXIT_DONE;
}

const HrCommand hr_command_devices = { "devices", N_ ("List the devices that can run a model"), 0,
                                       devices };
