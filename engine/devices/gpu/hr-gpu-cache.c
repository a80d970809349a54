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
hr_gpu_build (HrGpu *self, const char *source, guint *max_group_size, GError **error)
{
  g_autofree char *path = hr_gpu_dup_cache_path (self, source);
  g_autoptr (GBytes) cached = read_binary (path);
  g_autoptr (GBytes) binary = NULL;
  gpointer function =
      cached != NULL ? self->driver->load (self->connection, cached, max_group_size, NULL) : NULL;

  if (function != NULL)
    return function;
  binary = self->driver->compile (self->connection, source, error);
  if (binary == NULL)
    return NULL;
  write_binary (path, binary);
  return self->driver->load (self->connection, binary, max_group_size, error);
}

static HrGpuVariant
choose_variant (const HrView *const *views, guint n_views)
{
  HrGpuVariant variant = HR_GPU_ANY_INTEGER;

  for (guint i = 0; i < n_views; i++)
    if (views[i] != NULL && hr_dtype_is_float (views[i]->dtype) && variant != HR_GPU_ANY_REAL)
      variant = views[i]->dtype == HR_F32 ? HR_GPU_FLOAT32 : HR_GPU_ANY_REAL;
  return variant;
}

const HrGpuBuilt *
hr_gpu_find (HrGpu *self, HrGpuFunction function, const HrGpuChain *chain,
             const HrView *const *views, guint n_views, GError **error)
{
  HrGpuRecipe recipe = { function, choose_variant (views, n_views), chain };
  g_autoptr (GBytes) key = hr_gpu_dup_key (&recipe);
  HrGpuBuilt *found = g_hash_table_lookup (self->functions, key), built;
  guint largest = self->connection->group_size;

  if (found != NULL)
    return found;
  /* A kernel that needs many registers gets smaller groups than the device's largest. */
  do
    {
      g_autofree char *source = NULL;

      built.group_size = 1U << (g_bit_storage (largest) - 1);
      source = hr_gpu_dup_source (&recipe, built.group_size);
      if ((built.function = hr_gpu_build (self, source, &largest, error)) == NULL)
        return NULL;
    }
  while (largest < built.group_size && built.group_size > 1);
  found = g_memdup2 (&built, sizeof built);
  g_hash_table_insert (self->functions, g_steal_pointer (&key), found);
  return found;
}
