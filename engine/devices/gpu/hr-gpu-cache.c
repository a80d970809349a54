/* Compiled kernels, kept in the person's cache folder. A file is a binary and then its checksum,
 * since a driver may crash on a damaged one. Failing to write one is no error. */
#include "engine/devices/gpu/hr-gpu-private.h"

#define DIGEST_BYTES 64

static char *
dup_digest (gconstpointer data, gsize size)
{
  return g_compute_checksum_for_data (G_CHECKSUM_SHA256, data, size);
}

static GBytes *
read_binary (const char *path)
{
  g_autofree char *contents = NULL;
  g_autofree char *digest = NULL;
  gsize size;

  if (!g_file_get_contents (path, &contents, &size, NULL) || size <= DIGEST_BYTES)
    return NULL;
  size -= DIGEST_BYTES;
  digest = dup_digest (contents, size);
  return g_str_equal (digest, contents + size)
             ? g_bytes_new_take (g_steal_pointer (&contents), size)
             : NULL;
}

static void
write_binary (const char *path, GBytes *binary)
{
  gsize size;
  const char *data = g_bytes_get_data (binary, &size);
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *digest = dup_digest (data, size);
  g_autoptr (GString) contents = g_string_append (g_string_new_len (data, (gssize) size), digest);

  if (g_mkdir_with_parents (folder, 0700) == 0)
    g_file_set_contents_full (path, contents->str, (gssize) contents->len,
                              G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
}

char *
hr_gpu_dup_cache_path (const HrGpu *self, const char *source)
{
  g_autofree char *key =
      g_strjoin ("\n", self->driver->prefix, self->connection->identity, source, NULL);
  g_autofree char *name = dup_digest (key, strlen (key));

  return g_build_filename (g_get_user_cache_dir (), "headroom", "kernels", name, NULL);
}

gpointer
hr_gpu_build (HrGpu *self, const char *source, GError **error)
{
  g_autofree char *path = hr_gpu_dup_cache_path (self, source);
  g_autoptr (GBytes) cached = read_binary (path);
  g_autoptr (GBytes) binary = NULL;
  gpointer function = cached != NULL ? self->driver->load (self->connection, cached, NULL) : NULL;

  if (function != NULL)
    return function;
  binary = self->driver->compile (self->connection, source, error);
  if (binary == NULL)
    return NULL;
  write_binary (path, binary);
  return self->driver->load (self->connection, binary, error);
}
