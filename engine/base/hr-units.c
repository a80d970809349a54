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

/* A number as it was written, and the unit after it. */
typedef struct
{
  double value;
  char mark; /* a point or a comma with digits after it, or 0 */
  gboolean is_ambiguous;
  const char *unit;
} Amount;

static gboolean
read_amount (const char *text, Amount *amount)
{
  static const char digits[] = "0123456789";
  const char *start = skip_spaces (text);
  gsize n_whole = strspn (start, digits);
  gboolean has_mark = start[n_whole] == '.' || start[n_whole] == ',';
  gsize n_fraction = has_mark ? strspn (start + n_whole + 1, digits) : 0;
  gsize length = n_whole + has_mark + n_fraction;
  g_autofree char *number = g_strdelimit (g_strndup (start, length), ",", '.');

  *amount = (Amount){ g_ascii_strtod (number, NULL), (char) (n_fraction > 0 ? start[n_whole] : 0),
                      n_fraction == 3 && n_whole >= 1 && n_whole <= 3 && *start != '0',
                      skip_spaces (start + length) };
  return n_whole + n_fraction > 0;
}

static gboolean
parse_bytes (const char *text, gboolean point_is_decimal, guint64 *bytes, GError **error)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  Amount amount;
  guint64 unit = read_amount (valid, &amount) ? parse_unit (amount.unit) : 0;

  if (unit > 0 && amount.is_ambiguous && !(point_is_decimal && amount.mark == '.'))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("“%s” is ambiguous: the “%c” could mark thousands or a fraction. Leave it "
                       "out, or write two or four decimals."),
                    valid, amount.mark);
  if (unit == 0 || (unit == 1 && amount.mark != 0))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("“%s” is not a size. Write it like 200MiB, 2G or 1.5 GB."), valid);
  if (amount.value * (double) unit >= 0x1p62)
    return hr_fail (error, HR_ERROR_LIMIT, _ ("The size “%s” is too large"), valid);
  *bytes = (guint64) llround (amount.value * (double) unit);
  return TRUE;
}

gboolean
hr_parse_bytes (const char *text, guint64 *bytes, GError **error)
{
  return parse_bytes (text, FALSE, bytes, error);
}

gboolean
hr_parse_stored_bytes (const char *text, guint64 *bytes)
{
  return parse_bytes (text, TRUE, bytes, NULL);
}

gboolean
hr_parse_count (const char *text, gint64 least, gint64 most, gint64 *count)
{
  g_autofree char *bare = g_strstrip (g_utf8_make_valid (text, -1));
  Amount amount;
  double value;

  if (g_regex_match_simple ("^[1-9]\\d{0,2}([,.'\\h])\\d{3}(\\1\\d{3})*$", bare, 0, 0))
    {
      g_auto (GStrv) groups = g_regex_split_simple ("\\D", bare, 0, 0);

      g_free (bare);
      bare = g_strjoinv ("", groups);
    }
  if (g_ascii_string_to_signed (bare, 10, least, most, count, NULL))
    return TRUE;
  if (!read_amount (bare, &amount) || amount.is_ambiguous ||
      !g_strv_contains ((const char *const[]){ "k", "K", "M", NULL }, amount.unit))
    return FALSE;
  value = amount.value * (double) parse_unit (amount.unit);
  if (value != floor (value) || value < (double) least || value > MIN ((double) most, 0x1p53))
    return FALSE;
  *count = (gint64) value;
  return TRUE;
}
