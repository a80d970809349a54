#include "engine/base/hr-error.h"

G_DEFINE_QUARK (hr_error, hr_error)

gboolean
hr_fail (GError **error, HrError code, const char *format, ...)
{
  va_list args;

  if (error == NULL)
    return FALSE;
  va_start (args, format);
  g_propagate_error (error, g_error_new_valist (HR_ERROR, (int) code, format, args));
  va_end (args);
  return FALSE;
}
