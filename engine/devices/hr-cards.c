#include "engine/devices/hr-cards.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-json-read.h"
#include "engine/base/hr-units.h"
#include "engine/platform/hr-folders.h"

#define MAX_FILE_BYTES (1 << 20)
/* Of CUDA's allocations. */
#define ALIGNMENT 256

static HrDeviceInfo
describe (const char *name, const char *title, guint64 memory_bytes)
{
  HrDeviceInfo info = { .driver = "",
                        .kind = HR_DEVICE_GPU,
                        .compute_units = 1,
                        .memory_bytes = memory_bytes,
                        .alignment = ALIGNMENT,
                        .has_workspace = TRUE };

  g_snprintf (info.name, sizeof info.name, HR_CARD_PREFIX "%s", name);
  g_strlcpy (info.description, title, sizeof info.description);
  return info;
}

static gboolean
read_card (const HrJsonPlace *place, gpointer cards)
{
  const char *name, *title, *source;
  guint64 bytes = 0;
  HrCard card;

  if (!hr_json_read_text (place, "name", TRUE, &name) ||
      !hr_json_read_text (place, "title", TRUE, &title) ||
      !hr_json_read_text (place, "source", TRUE, &source) ||
      !hr_json_read_bytes (place, "memory", &bytes))
    return FALSE;
  card.device = describe (name, title, bytes);
  g_strlcpy (card.source, source, sizeof card.source);
  g_array_append_val (cards, card);
  return TRUE;
}

GArray *
hr_card_list (GError **error)
{
  g_autofree char *path = hr_folder_dup_path (HR_FOLDER_DATA, "cards.json");
  g_autoptr (GBytes) bytes = hr_json_read_start (path, MAX_FILE_BYTES, error);
  g_autoptr (json_t) root = bytes != NULL ? hr_json_parse (bytes, error) : NULL;
  g_autoptr (GArray) cards = g_array_new (FALSE, FALSE, sizeof (HrCard));

  return root != NULL && hr_json_read_objects (&(HrJsonPlace){ root, "", error }, "cards", TRUE,
                                               read_card, cards)
             ? g_steal_pointer (&cards)
             : NULL;
}

static char *
fold (const char *name)
{
  GString *folded = g_string_new (NULL);

  for (; *name != '\0'; name++)
    if (strchr (" -_", *name) == NULL)
      g_string_append_c (folded, g_ascii_tolower (*name));
  return g_string_free (folded, FALSE);
}

gboolean
hr_card_find (const char *name, HrDeviceInfo *info, GError **error)
{
  g_autoptr (GArray) cards = hr_card_list (error);
  g_autofree char *wanted = fold (name), *size = NULL, *title = NULL, *digits = NULL;
  guint64 bytes;

  if (cards == NULL)
    return FALSE;
  for (guint i = 0; i < cards->len; i++)
    {
      const HrDeviceInfo *card = &g_array_index (cards, HrCard, i).device;
      g_autofree char *known = fold (card->name + strlen (HR_CARD_PREFIX));

      *info = *card;
      if (g_str_equal (known, wanted))
        return TRUE;
    }
  /* A bare number, such as 4090, is no size. */
  if (!g_str_has_suffix (wanted, "b") || !hr_parse_bytes (name, &bytes, NULL) || bytes == 0)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("There is no card called “%s”. “headroom-cli devices --cards” lists them, "
                       "and a size such as 12GiB stands for any other."),
                    name);
  size = hr_format_bytes (bytes);
  title = g_strdup_printf (_ ("GPU with %s"), size);
  digits = bytes % (1 << 30) == 0 ? g_strdup_printf ("%" G_GUINT64_FORMAT "GiB", bytes >> 30)
                                  : g_strdup_printf ("%" G_GUINT64_FORMAT "B", bytes);
  *info = describe (digits, title, bytes);
  return TRUE;
}
