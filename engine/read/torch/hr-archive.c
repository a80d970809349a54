#include "engine/read/torch/hr-archive.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

#include <zip.h>

struct _HrArchive
{
  HrBlob *blob;
  zip_t *zip;
  GHashTable *entries; /* name → zip_stat_t */
  GPtrArray *names;    /* in the archive's order */
  zip_error_t error;
  guint64 position, last_read;
};

static zip_int64_t
serve (void *state, void *data, zip_uint64_t length, zip_source_cmd_t command)
{
  HrArchive *self = state;
  guint64 size = hr_blob_get_size (self->blob);
  zip_int64_t position;

  switch (command)
    {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
      ((zip_stat_t *) data)->size = size;
      ((zip_stat_t *) data)->valid |= ZIP_STAT_SIZE;
      return sizeof (zip_stat_t);
    case ZIP_SOURCE_READ:
      length = MIN (length, size - self->position);
      if (!hr_blob_read (self->blob, self->position, data, length, NULL))
        {
          zip_error_set (&self->error, ZIP_ER_READ, 0);
          return -1;
        }
      self->last_read = self->position;
      self->position += length;
      return (zip_int64_t) length;
    case ZIP_SOURCE_SEEK:
      position = zip_source_seek_compute_offset (self->position, size, data, length, &self->error);
      self->position = position >= 0 ? (guint64) position : self->position;
      return MIN (position, 0);
    case ZIP_SOURCE_TELL:
      return (zip_int64_t) self->position;
    case ZIP_SOURCE_ERROR:
      return zip_error_to_data (&self->error, data, length);
    default:
      return 0;
    }
}

static gpointer
fail_damaged (zip_error_t *cause, GError **error)
{
  hr_fail (error, HR_ERROR_INVALID,
           _ ("The zip archive is truncated or damaged (%s). Download or save it again."),
           zip_error_strerror (cause));
  return NULL;
}

HrArchive *
hr_archive_open (HrBlob *blob, GError **error)
{
  g_autoptr (HrArchive) self = g_new0 (HrArchive, 1);
  zip_source_t *source;

  self->blob = hr_blob_ref (blob);
  self->entries = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free);
  self->names = g_ptr_array_new ();
  zip_error_init (&self->error);
  source = zip_source_function_create (serve, self, &self->error);
  if (source == NULL ||
      (self->zip = zip_open_from_source (source, ZIP_RDONLY, &self->error)) == NULL)
    {
      zip_source_free (source);
      return fail_damaged (&self->error, error);
    }
  for (zip_int64_t i = 0; i < zip_get_num_entries (self->zip, 0); i++)
    {
      zip_stat_t entry;
      const char *name;

      if (zip_stat_index (self->zip, (zip_uint64_t) i, 0, &entry) != 0)
        return fail_damaged (zip_get_error (self->zip), error);
      name = strchr (entry.name, '/') != NULL ? strchr (entry.name, '/') + 1 : entry.name;
      g_hash_table_insert (self->entries, (gpointer) name, g_memdup2 (&entry, sizeof entry));
      g_ptr_array_add (self->names, (gpointer) name);
    }
  return g_steal_pointer (&self);
}

void
hr_archive_free (HrArchive *self)
{
  g_hash_table_unref (self->entries);
  g_ptr_array_unref (self->names);
  g_clear_pointer (&self->zip, zip_discard);
  zip_error_fini (&self->error);
  hr_blob_unref (self->blob);
  g_free (self);
}

const char *
hr_archive_find (const HrArchive *self, const char *pattern)
{
  for (guint i = 0; i < self->names->len; i++)
    if (g_pattern_match_simple (pattern, self->names->pdata[i]))
      return self->names->pdata[i];
  return NULL;
}

guint64
hr_archive_get_size (const HrArchive *self, const char *name)
{
  const zip_stat_t *entry = g_hash_table_lookup (self->entries, name);

  return entry != NULL ? entry->size : 0;
}

/* libzip does not tell an offset, but shows it by reading the file's first byte. */
gboolean
hr_archive_locate (HrArchive *self, const char *name, guint64 *offset)
{
  const zip_stat_t *entry = g_hash_table_lookup (self->entries, name);
  zip_file_t *file = entry->comp_method == ZIP_CM_STORE && entry->encryption_method == ZIP_EM_NONE
                         ? zip_fopen_index (self->zip, entry->index, ZIP_FL_COMPRESSED)
                         : NULL;
  char first;
  gboolean found = file != NULL && zip_fread (file, &first, 1) == 1;

  *offset = self->last_read;
  g_clear_pointer (&file, zip_fclose);
  return found && entry->size <= hr_blob_get_size (self->blob) - *offset;
}

GBytes *
hr_archive_read (HrArchive *self, const char *name, guint64 limit, GError **error)
{
  const zip_stat_t *entry = g_hash_table_lookup (self->entries, name);
  g_autofree char *most = hr_format_bytes (limit), *shown = g_utf8_make_valid (name, -1);
  g_autoptr (GByteArray) data = g_byte_array_new ();
  guint8 block[1 << 14];
  zip_file_t *file;
  zip_int64_t count;

  if (entry->size > limit)
    {
      hr_fail (error, HR_ERROR_LIMIT, _ ("“%s” in the archive is larger than the limit of %s"),
               shown, most);
      return NULL;
    }
  if ((file = zip_fopen_index (self->zip, entry->index, 0)) == NULL)
    return fail_damaged (zip_get_error (self->zip), error);
  /* The checksum is compared once the end is read. */
  while ((count = zip_fread (file, block, sizeof block)) > 0 && data->len <= entry->size)
    g_byte_array_append (data, block, (guint) count);
  if (count >= 0 && data->len != entry->size)
    zip_error_set (zip_file_get_error (file), ZIP_ER_INCONS, 0);
  if (count < 0 || data->len != entry->size)
    fail_damaged (zip_file_get_error (file), error);
  zip_fclose (file);
  return count == 0 && data->len == entry->size
             ? g_byte_array_free_to_bytes (g_steal_pointer (&data))
             : NULL;
}
