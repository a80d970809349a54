#include "engine/base/hr-columns.h"

static guint
measure (const char *at)
{
  gunichar character = g_utf8_get_char (at);

  return g_unichar_iswide (character) ? 2 : !g_unichar_iszerowidth (character);
}

guint
hr_columns_count (const char *text)
{
  guint width = 0;

  for (; *text != '\0'; text = g_utf8_next_char (text))
    width += measure (text);
  return width;
}

static const char *
find_overflow (const char *text, guint width)
{
  for (; *text != '\0' && measure (text) <= width; text = g_utf8_next_char (text))
    width -= measure (text);
  return text;
}

char *
hr_columns_clip (const char *text, guint width)
{
  return g_strndup (text, find_overflow (text, width) - text);
}

static gboolean
opens (gunichar character)
{
  return g_unichar_type (character) == G_UNICODE_OPEN_PUNCTUATION ||
         g_unichar_type (character) == G_UNICODE_INITIAL_PUNCTUATION;
}

/* Whether a line may end before @at, which is not the start of the text. No line starts with a wide
 * comma or full stop, or ends with an opening bracket. */
static gboolean
can_break (const char *at)
{
  gunichar before = g_utf8_get_char (g_utf8_prev_char (at)), after = g_utf8_get_char (at);

  return after == '\0' || after == ' ' ||
         (g_unichar_iswide (before) && !opens (before) &&
          (g_unichar_isalnum (after) || opens (after)));
}

GStrv
hr_columns_wrap (const char *text, guint width)
{
  g_autoptr (GStrvBuilder) lines = g_strv_builder_new ();

  do
    {
      const char *overflow = find_overflow (text, width), *end = text;
      g_autofree char *line = NULL;

      for (const char *at = text; *at != '\0' && (at < overflow || end == text);)
        {
          at = g_utf8_next_char (at);
          if (can_break (at))
            end = at;
        }
      line = g_strndup (text, end - text);
      g_strv_builder_add (lines, line);
      text = end + strspn (end, " ");
    }
  while (*text != '\0');
  return g_strv_builder_end (lines);
}
