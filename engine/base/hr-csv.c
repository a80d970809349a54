#include "engine/base/hr-csv.h"

void
hr_csv_append_text (GString *csv, const char *text)
{
  const char *quote = strpbrk (text, ",;\"\r\n") != NULL ? "\"" : "";

  g_string_append (csv, quote);
  if (text[0] != '\0' && strchr ("=+-@\t\r", text[0]) != NULL)
    g_string_append_c (csv, '\'');
  for (; *text != '\0'; text++)
    g_string_append_len (csv, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
  g_string_append (csv, quote);
}
