/* Reading JSON files that people write. Each mistake is reported with its place. */
#pragma once

#include "engine/base/hr-json.h"

/* Reads at most @limit bytes. */
GBytes *hr_json_read_start (const char *path, gsize limit, GError **error);
/* Takes byte-order marks and UTF-16 too. */
json_t *hr_json_parse (GBytes *bytes, GError **error);

/* An object of the file, and how messages name its keys: "regions[2].". */
typedef struct
{
  json_t *object;
  char *prefix;
  GError **error;
} HrJsonPlace;

/* The place of @key's object, which hr_json_read_object() then fills in. Clear it afterwards. */
HrJsonPlace hr_json_place_enter (const HrJsonPlace *place, const char *key);
void hr_json_place_clear (HrJsonPlace *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrJsonPlace, hr_json_place_clear)

/* A key whose value is null counts as absent. */
json_t *hr_json_look_up (const HrJsonPlace *place, const char *key);
/* Returns FALSE. @format has two %s: the key's place, and its value. With a NULL @value, says that
 * the key is missing. */
gboolean hr_json_refuse (const HrJsonPlace *place, const char *key, const json_t *value,
                         const char *format);
/* Refuses a "version" above @newest, naming both. */
gboolean hr_json_check_version (const HrJsonPlace *root, int newest);

/* Refuses a key that is neither "comment" nor one of @keys, which are parted by spaces. */
gboolean hr_json_check_keys (const HrJsonPlace *place, const char *keys);

/* These leave their result alone if an optional key is absent. */
gboolean hr_json_read_integer (const HrJsonPlace *place, const char *key, gboolean required,
                               gint64 least, gint64 most, gint64 *number);
gboolean hr_json_read_text (const HrJsonPlace *place, const char *key, gboolean required,
                            const char **text);
/* A number of bytes, or a size such as "40 MiB". */
gboolean hr_json_read_bytes (const HrJsonPlace *place, const char *key, guint64 *bytes);
/* Appends copies, each once. */
gboolean hr_json_read_names (const HrJsonPlace *root, const char *key, GPtrArray *names);

/* These give FALSE, NULL or 0 for a key that is absent. */
gboolean hr_json_read_flag (const HrJsonPlace *place, const char *key, gboolean *flag);
gboolean hr_json_read_object (const HrJsonPlace *place, const char *key, json_t **object);
gboolean hr_json_read_list (const HrJsonPlace *place, const char *key, gboolean required,
                            json_t **list);
/* @choices end with NULL. */
gboolean hr_json_read_choice (const HrJsonPlace *place, const char *key, const char *const *choices,
                              guint *choice);

typedef gboolean (*HrJsonReader) (const HrJsonPlace *place, gpointer data);
/* Calls @read for each object of a list. */
gboolean hr_json_read_objects (const HrJsonPlace *root, const char *key, gboolean required,
                               HrJsonReader read, gpointer data);
