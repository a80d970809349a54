#include "engine/devices/hr-device-list.h"

#include "engine/base/hr-error.h"
#include "engine/devices/cpu/hr-cpu.h"
#include "engine/devices/gpu/hr-driver.h"
#include "engine/devices/hr-cards.h"

GArray *
hr_device_list (GStrv *notes)
{
  GArray *devices = g_array_new (FALSE, TRUE, sizeof (HrDeviceInfo));
  g_autoptr (GStrvBuilder) reasons = g_strv_builder_new ();
  HrDeviceInfo cpu = hr_cpu_describe ();

  g_array_append_val (devices, cpu);
  for (guint i = 0; i < HR_N_DRIVERS; i++)
    {
      g_autoptr (GError) error = NULL;
      const GArray *found = hr_driver_list (i, &error);

      if (found == NULL)
        g_strv_builder_add (reasons, error->message);
      for (guint j = 0; found != NULL && j < found->len; j++)
        if (g_array_index (found, HrDeviceInfo, j).obstacle != NULL)
          g_strv_builder_add (reasons, g_array_index (found, HrDeviceInfo, j).obstacle);
        else
          g_array_append_val (devices, g_array_index (found, HrDeviceInfo, j));
    }
  if (notes != NULL)
    *notes = g_strv_builder_end (reasons);
  return devices;
}

/* A card with memory of its own comes first, then the largest. One that both drivers offer is
 * listed by CUDA first, and OpenCL may report a little more memory for it. */
static gboolean
is_better (const HrDeviceInfo *a, const HrDeviceInfo *b)
{
  if (a->shares_memory != b->shares_memory)
    return b->shares_memory;
  return a->memory_bytes > b->memory_bytes + b->memory_bytes / 8;
}

static const HrDeviceInfo *
find_best_gpu (const GArray *devices)
{
  const HrDeviceInfo *best = NULL;

  for (guint i = 0; i < devices->len; i++)
    {
      const HrDeviceInfo *info = &g_array_index (devices, HrDeviceInfo, i);

      if (info->kind == HR_DEVICE_GPU && info->obstacle == NULL &&
          (best == NULL || is_better (info, best)))
        best = info;
    }
  return best;
}

static gboolean
find_any_gpu (HrDeviceInfo *info, GError **error)
{
  g_auto (GStrv) notes = NULL;
  g_autoptr (GArray) devices = hr_device_list (&notes);
  const HrDeviceInfo *best = find_best_gpu (devices);
  g_autofree char *reasons = g_strjoinv (" ", notes);

  if (best == NULL)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("No GPU was found. %s"), reasons);
  *info = *best;
  return TRUE;
}

/* With no @number, the driver's best GPU, or else its first device. */
static gboolean
find_on_driver (guint driver, const char *number, HrDeviceInfo *info, GError **error)
{
  const GArray *devices = hr_driver_list (driver, error);
  const HrDeviceInfo *best;
  guint64 index = 0;

  if (devices == NULL)
    return FALSE;
  if (number != NULL && !g_ascii_string_to_unsigned (number, 10, 0, devices->len - 1, &index, NULL))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("There is no device “%s:%s”. The last one is “%s”."),
                    hr_drivers[driver]->prefix, number,
                    g_array_index (devices, HrDeviceInfo, devices->len - 1).name);
  best = number == NULL ? find_best_gpu (devices) : NULL;
  *info = best != NULL ? *best : g_array_index (devices, HrDeviceInfo, index);
  return info->obstacle == NULL || hr_fail (error, HR_ERROR_UNSUPPORTED, "%s", info->obstacle);
}

gboolean
hr_device_find (const char *name, HrDeviceInfo *info, GError **error)
{
  if (name == NULL || g_str_equal (name, "cpu"))
    {
      *info = hr_cpu_describe ();
      return TRUE;
    }
  if (hr_device_is_card (name))
    return hr_card_find (name + strlen (HR_CARD_PREFIX), info, error);
  if (g_str_equal (name, "gpu"))
    return find_any_gpu (info, error);
  for (guint i = 0; i < HR_N_DRIVERS; i++)
    {
      gsize length = strlen (hr_drivers[i]->prefix);

      if (g_str_has_prefix (name, hr_drivers[i]->prefix) &&
          (name[length] == '\0' || name[length] == ':'))
        return find_on_driver (i, name[length] == ':' ? name + length + 1 : NULL, info, error);
    }
  return hr_fail (error, HR_ERROR_INVALID,
                  _ ("There is no device called “%s”. Use cpu, gpu, opencl[:N] or cuda[:N]."),
                  name);
}

const char *
hr_device_kind_get_name (HrDeviceKind kind)
{
  return kind == HR_DEVICE_CPU ? "cpu" : kind == HR_DEVICE_GPU ? "gpu" : "other";
}
