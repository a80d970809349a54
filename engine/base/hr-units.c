#include "engine/base/hr-units.h"

#include "engine/base/hr-error.h"

char *
hr_format_bytes (guint64 bytes)
{
  static const char *const units[] = {
    N_("KiB"), N_("MiB"), N_("GiB"), N_("TiB"), N_("PiB"), N_("EiB") };
  double value = (double) bytes / 1024;
  guint unit = 0;

  if (bytes < 1024)
    return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%u byte", "%u bytes", bytes),
                            (guint) bytes);
  for (; value >= 1023.5; unit++)
    value /= 1024;
  return g_strdup_printf ("%.*f %s", value < 99.95 && (guint64) (value * 10 + 0.5) % 10 != 0, value,
                          _(units[unit]));
}
