#include "engine/devices/gpu/hr-driver.h"

#include "engine/base/hr-error.h"

#define MAX_LOG_BYTES 600

const HrDriver *const hr_drivers[HR_N_DRIVERS] = { &hr_driver_cuda, &hr_driver_opencl };

typedef struct
{
  GArray *devices;
  GError *error;
} Listing;

static void
make_listing (const HrDriver *driver, Listing *listing)
{
  listing->devices = g_array_new (FALSE, TRUE, sizeof (HrDeviceInfo));
  if (driver->list (listing->devices, &listing->error) && listing->devices->len == 0)
    hr_fail (&listing->error, HR_ERROR_UNSUPPORTED,
             _ ("%s is installed, but it has no device. Install the driver of your graphics card."),
             driver->title);
  for (guint i = 0; i < listing->devices->len; i++)
    {
      HrDeviceInfo *info = &g_array_index (listing->devices, HrDeviceInfo, i);
      const char *end;

      info->index = i;
      info->driver = driver->title;
      g_snprintf (info->name, sizeof info->name, "%s:%u", driver->prefix, i);
      g_utf8_validate (info->description, -1, &end);
      info->description[end - info->description] = '\0';
      g_strstrip (info->description);
    }
}

const GArray *
hr_driver_list (guint driver, GError **error)
{
  static Listing listings[HR_N_DRIVERS];
  static GMutex lock;
  Listing *listing = &listings[driver];

  g_mutex_lock (&lock);
  if (listing->devices == NULL)
    make_listing (hr_drivers[driver], listing);
  g_mutex_unlock (&lock);
  if (listing->error == NULL)
    return listing->devices;
  g_propagate_error (error, g_error_copy (listing->error));
  return NULL;
}

void
hr_fail_build (GError **error, const char *log)
{
  g_autofree char *start = g_utf8_make_valid (log, (gssize) MIN (strlen (log), MAX_LOG_BYTES));

  hr_fail (error, HR_ERROR_FAILED, _ ("The device’s compiler could not build a kernel: %s"),
           g_strstrip (start));
}
