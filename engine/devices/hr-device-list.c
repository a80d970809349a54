#include "engine/devices/hr-device-list.h"

#include "engine/devices/cpu/hr-cpu.h"

GArray *
hr_device_list (GStrv *notes)
{
  GArray *devices = g_array_new (FALSE, TRUE, sizeof (HrDeviceInfo));
  g_autoptr (GStrvBuilder) reasons = g_strv_builder_new ();
  HrDeviceInfo cpu = hr_cpu_describe ();

  g_array_append_val (devices, cpu);
  if (notes != NULL)
    *notes = g_strv_builder_end (reasons);
  return devices;
}

const char *
hr_device_kind_get_name (HrDeviceKind kind)
{
  return kind == HR_DEVICE_CPU ? "cpu" : kind == HR_DEVICE_GPU ? "gpu" : "other";
}
