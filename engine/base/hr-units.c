#include "engine/base/hr-units.h"

#include "engine/base/hr-error.h"

#include <math.h>

char *
hr_format_bytes (guint64 bytes)
{
  static const char *const units[] = { N_ ("KiB"), N_ ("MiB"), N_ ("GiB"),
                                       N_ ("TiB"), N_ ("PiB"), N_ ("EiB") };
  double value = (double) bytes / 1024;
  guint unit = 0;

  if (bytes < 1024)
    return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%u byte", "%u bytes", bytes),
                            (guint) bytes);
  for (; value >= 1023.5; unit++)
    value /= 1024;
  return g_strdup_printf ("%.*f %s", value < 99.95 && (guint64) (value * 10 + 0.5) % 10 != 0, value,
                          _ (units[unit]));
}

/* The bytes in one @unit, or 0 if it is none. */
static guint64
parse_unit (const char *unit)
{
  static const char prefixes[] = "kmgtp";
  g_autofree char *lower = g_strstrip (g_ascii_strdown (unit, -1));
  const char *prefix = lower[0] != '\0' ? strchr (prefixes, lower[0]) : NULL;
  guint64 base = 1024;
  guint64 bytes = 1;

  if (g_strv_contains ((const char *const[]){ "", "b", "byte", "bytes", NULL }, lower))
    return 1;
  if (prefix == NULL ||
      !g_strv_contains ((const char *const[]){ "", "i", "ib", "b", NULL }, lower + 1))
    return 0;
  if (lower[1] == 'b')
    base = 1000;
  for (const char *p = prefixes; p <= prefix; p++)
    bytes *= base;
  return bytes;
}

static const char *
skip_spaces (const char *text)
{
  while (g_unichar_isspace (g_utf8_get_char (text)))
    text = g_utf8_next_char (text);
  return text;
}

gboolean
hr_parse_bytes (const char *text, guint64 *bytes, GError **error)
{
  static const char digits[] = "0123456789";
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  const char *start = skip_spaces (valid);
  gsize n_whole = strspn (start, digits);
  char mark = start[n_whole];
  gboolean has_mark = mark == '.' || mark == ',';
  gsize n_fraction = has_mark ? strspn (start + n_whole + 1, digits) : 0;
  gsize length = n_whole + has_mark + n_fraction;
  g_autofree char *number = g_strdelimit (g_strndup (start, length), ",", '.');
  guint64 unit = parse_unit (skip_spaces (start + length));
  double value = g_ascii_strtod (number, NULL) * (double) unit;

  if (n_whole + n_fraction == 0 || unit == 0 || (unit == 1 && n_fraction > 0))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("“%s” is not a size. Write it like 200MiB, 2G or 1.5 GB."), valid);
  if (mark == ',' && n_fraction == 3 && n_whole >= 1 && n_whole <= 3 && *start != '0')
    return hr_fail (
        error, HR_ERROR_INVALID,
        _ ("The comma in “%s” could mark thousands or a fraction. Leave it out, or use a point."),
        valid);
  if (value >= 0x1p62)
    return hr_fail (error, HR_ERROR_LIMIT, _ ("The size “%s” is too large"), valid);
  *bytes = (guint64) llround (value);
  return TRUE;
}
