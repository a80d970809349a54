#include "app/cli/hr-cli.h"

#include "engine/devices/hr-cards.h"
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

static void
print_cards_json (const HrCard *cards, guint count)
{
  json_t *list = json_array ();

  for (const HrCard *card = cards; card < cards + count; card++)
    json_array_append_new (list, json_pack ("{s:s, s:s, s:o, s:s}", "name",
                                            card->device.name + strlen (HR_CARD_PREFIX),
                                            "description", card->device.description, "memory_bytes",
                                            hr_json_count (card->device.memory_bytes), "source",
                                            card->source));
  hr_print_json (json_pack ("{s:o}", "cards", list));
}

static void
print_cards (const HrCard *cards, guint count)
{
  HrTable *table = hr_table_new ("lrl");

  hr_table_add (table, "--card", _ ("Memory"), _ ("Name"));
  for (const HrCard *card = cards; card < cards + count; card++)
    hr_table_add (table, card->device.name + strlen (HR_CARD_PREFIX),
                  hr_text_bytes (card->device.memory_bytes), card->device.description);
  hr_table_print (table, TRUE);
  hr_print_gap ();
  hr_print_paragraph (_ ("For any other card, give its memory, as in --card 12GiB."));
}

static HrExit
devices (HrCli *cli, GError **error)
{
  g_autoptr (GArray) list = NULL;
  g_auto (GStrv) notes = NULL;
  gboolean wants_cards = FALSE;
  const GOptionEntry entries[] = {
    { "cards", 0, 0, G_OPTION_ARG_NONE, &wants_cards, N_ ("List the GPUs that --card knows") },
    G_OPTION_ENTRY_NULL,
  };

  if (!hr_cli_parse (cli, entries, error) || (wants_cards && (list = hr_card_list (error)) == NULL))
    return HR_EXIT_FAILED;
  if (wants_cards)
    {
      (cli->json ? print_cards_json : print_cards) ((HrCard *) list->data, list->len);
      return HR_EXIT_DONE;
    }
  list = hr_device_list (&notes);
  if (cli->json)
    print_json (list, notes);
  else
    print_report (list, notes);
  return HR_EXIT_DONE;
}

const HrCommand hr_command_devices = { "devices", N_ ("List the devices that can run a model"), 0,
                                       devices };
