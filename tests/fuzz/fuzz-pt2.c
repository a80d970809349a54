/* An input is a zip archive, or else a program's JSON, which is put into one. JSON is changed by
 * putting one of its values in the place of another, which keeps it JSON. */
#include "engine/base/hr-json.h"
#include "engine/read/hr-read.h"
#include "tests/fuzz/hr-fuzz.h"

#include <zip.h>

gsize LLVMFuzzerMutate (guint8 *data, gsize size, gsize room);
gsize LLVMFuzzerCustomMutator (guint8 *data, gsize size, gsize room, guint seed);

typedef struct
{
  json_t *parent, *value;
  const char *key; /* NULL in an array */
  gsize index;
} Place;

static void
list_places (json_t *parent, GArray *places)
{
  Place place = { parent };

  json_object_foreach (parent, place.key, place.value)
  {
    g_array_append_val (places, place);
    list_places (place.value, places);
  }
  place.key = NULL;
  json_array_foreach (parent, place.index, place.value)
  {
    g_array_append_val (places, place);
    list_places (place.value, places);
  }
}

static const Place *
draw_place (GRand *random, const GArray *places)
{
  return &g_array_index (places, Place, g_rand_int_range (random, 0, (gint32) places->len));
}

gsize
LLVMFuzzerCustomMutator (guint8 *data, gsize size, gsize room, guint seed)
{
  static const json_int_t numbers[] = { 0, 1, -1, 2, -3, 9, G_MAXINT32, G_MAXINT64, G_MININT64 };
  g_autoptr (json_t) json = json_loadb ((const char *) data, size, 0, NULL);
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (GArray) places = g_array_new (FALSE, FALSE, sizeof (Place));
  g_autoptr (GString) text = g_string_new (NULL);
  const Place *target, *source;
  json_t *value;

  list_places (json, places);
  if (places->len == 0 || seed % 8 == 0)
    return LLVMFuzzerMutate (data, size, room);
  target = draw_place (random, places);
  source = draw_place (random, places);
  for (guint i = 0; seed % 8 > 1 && i < places->len && g_strcmp0 (source->key, target->key) != 0;
       i++)
    source = draw_place (random, places);
  value = json_is_integer (target->value)
              ? json_integer (numbers[g_rand_int_range (random, 0, G_N_ELEMENTS (numbers))])
              : json_deep_copy (source->value);
  if (target->key != NULL)
    json_object_set_new (target->parent, target->key, value);
  else
    json_array_set_new (target->parent, target->index, value);
  hr_json_append (text, json, JSON_COMPACT);
  if (text->len > room)
    return size;
  memcpy (data, text->str, text->len);
  return text->len;
}

static GBytes *
pack (const guint8 *data, gsize size)
{
  zip_source_t *memory = zip_source_buffer_create (NULL, 0, 0, NULL);
  zip_t *zip = zip_open_from_source (memory, ZIP_TRUNCATE, NULL);
  zip_stat_t packed;
  guint8 *bytes;

  zip_source_keep (memory);
  zip_file_add (zip, "m/models/model.json", zip_source_buffer (zip, data, size, 0), 0);
  zip_set_file_compression (zip, 0, ZIP_CM_STORE, 0);
  g_assert_cmpint (zip_close (zip), ==, 0);
  zip_source_stat (memory, &packed);
  zip_source_open (memory);
  zip_source_read (memory, bytes = g_malloc (packed.size), packed.size);
  zip_source_close (memory);
  zip_source_free (memory);
  return g_bytes_new_take (bytes, packed.size);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  GError *error = NULL;
  g_autoptr (GBytes) bytes =
      size > 0 && data[0] == 'P' ? g_bytes_new_static (data, size) : pack (data, size);
  g_autoptr (HrModel) model = hr_model_read_bytes (bytes, &error);

  if (model == NULL)
    hr_fuzz_check_error (error);
  else
    hr_fuzz_draw_curve (model, NULL, NULL);
  return 0;
}
