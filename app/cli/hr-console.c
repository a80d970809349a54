#include "app/cli/hr-console.h"

#include "engine/base/hr-columns.h"
#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/platform/hr-process.h"
#include "engine/platform/hr-streams.h"

#include <stdio.h>

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define PLAIN "\033[0m"
#define ERASE_LINE "\r\033[K"

#define MAX_WIDTH 100
#define CHART_COLUMNS 64
#define CHART_ROWS 6
#define BAR_CELLS 24
#define BAR_DELAY_US 300000 /* quick work shows no bar */
#define BAR_INTERVAL_US 50000

struct _HrTable
{
  const char *alignments;
  guint n_columns;
  GPtrArray *cells;
};

static gboolean bar_is_drawn;
static gint64 next_bar_time;

static gboolean
is_terminal (FILE *stream)
{
  return hr_terminal_get_width (stream) > 0 && g_strcmp0 (g_getenv ("TERM"), "dumb") != 0;
}

static void
erase_bar (void)
{
  if (bar_is_drawn)
    fputs (ERASE_LINE, stderr);
  bar_is_drawn = FALSE;
}

static void
write_line (FILE *stream, const char *style, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  const char *no_color = g_getenv ("NO_COLOR");
  gboolean styled =
      style != NULL && is_terminal (stream) && (no_color == NULL || no_color[0] == '\0');

  erase_bar ();
  fputs (styled ? style : "", stream);
  for (const char *at = valid; *at != '\0'; at = g_utf8_next_char (at))
    if (g_unichar_iscntrl (g_utf8_get_char (at)))
      fputc (g_ascii_isspace (*at) ? ' ' : '?', stream);
    else
      fwrite (at, 1, g_utf8_next_char (at) - at, stream);
  fputs (styled ? PLAIN "\n" : "\n", stream);
}

const char *
hr_text_take (char *text)
{
  const char *kept = g_intern_string (text);

  g_free (text);
  return kept;
}

/* The body of a function that takes a format and its arguments. */
#define FORMAT_ARGUMENTS(text, format)                                                             \
  G_STMT_START                                                                                     \
  {                                                                                                \
    va_list arguments;                                                                             \
    va_start (arguments, format);                                                                  \
    (text) = hr_text_take (g_strdup_vprintf (format, arguments));                                  \
    va_end (arguments);                                                                            \
  }                                                                                                \
  G_STMT_END

const char *
hr_text (const char *format, ...)
{
  const char *text;

  FORMAT_ARGUMENTS (text, format);
  return text;
}

void
hr_print_line (const char *format, ...)
{
  const char *text;

  FORMAT_ARGUMENTS (text, format);
  write_line (stdout, NULL, text);
}

void
hr_print_heading (const char *format, ...)
{
  const char *text;

  FORMAT_ARGUMENTS (text, format);
  write_line (stdout, BOLD, text);
}

void
hr_print_gap (void)
{
  write_line (stdout, NULL, "");
}

const char *
hr_text_bytes (guint64 bytes)
{
  return hr_text_take (hr_format_bytes (bytes));
}

const char *
hr_text_seconds (double seconds)
{
  return seconds < 0.9995 ? hr_text (_ ("%.3g ms"), seconds * 1000)
                          : hr_text (_ ("%.2f s"), seconds);
}

void
hr_print_paragraph (const char *text)
{
  g_autofree char *valid = g_strdelimit (g_utf8_make_valid (text, -1), "\n", ' ');
  guint width = is_terminal (stdout) ? MIN (hr_terminal_get_width (stdout), MAX_WIDTH) : G_MAXUINT;
  g_auto (GStrv) lines = hr_columns_wrap (valid, width);

  for (guint i = 0; lines[i] != NULL; i++)
    write_line (stdout, NULL, lines[i]);
}

void
hr_print_json (json_t *object)
{
  g_autoptr (GString) text = g_string_new (NULL);

  erase_bar ();
  hr_json_append (text, object, JSON_INDENT (2));
  puts (text->str);
  json_decref (object);
}

void
hr_print_error (const char *message)
{
  write_line (stderr, NULL, hr_text ("headroom-cli: %s", message));
}

void
hr_print_chart (const guint64 *values, guint count, const char *top_label)
{
  static const char *const eighths[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
  guint64 columns[CHART_COLUMNS] = { 0 }, top = 1;
  int label_width = (int) hr_columns_count (top_label);

  for (guint64 column = 0; column < CHART_COLUMNS; column++)
    for (guint64 i = column * count / CHART_COLUMNS;
         i < ((column + 1) * count + CHART_COLUMNS - 1) / CHART_COLUMNS; i++)
      {
        columns[column] = MAX (columns[column], values[i]);
        top = MAX (top, values[i]);
      }
  for (int row = CHART_ROWS - 1; row >= 0; row--)
    {
      g_autoptr (GString) line = g_string_new (NULL);

      g_string_printf (line, "  %*s │", label_width,
                       row == CHART_ROWS - 1 ? top_label
                       : row == 0            ? "0"
                                             : "");
      for (guint column = 0; column < CHART_COLUMNS; column++)
        {
          int height =
              (int) ((double) columns[column] / (double) top * CHART_ROWS * 8 + 0.999) - row * 8;

          g_string_append (line, eighths[CLAMP (height, 0, 8)]);
        }
      write_line (stdout, NULL, g_strchomp (line->str));
    }
}

HrTable *
hr_table_new (const char *alignments)
{
  HrTable *self = g_new (HrTable, 1);

  *self =
      (HrTable){ alignments, (guint) strlen (alignments), g_ptr_array_new_with_free_func (g_free) };
  return self;
}

void
hr_table_add (HrTable *self, ...)
{
  va_list cells;

  va_start (cells, self);
  for (guint i = 0; i < self->n_columns; i++)
    g_ptr_array_add (self->cells, g_utf8_make_valid (va_arg (cells, const char *), -1));
  va_end (cells);
}

void
hr_table_print (HrTable *self, gboolean has_header)
{
  g_autofree guint *widths = g_new0 (guint, self->n_columns);

  for (guint i = 0; i < self->cells->len; i++)
    widths[i % self->n_columns] =
        MAX (widths[i % self->n_columns], hr_columns_count (self->cells->pdata[i]));
  for (guint row = 0; row < self->cells->len; row += self->n_columns)
    {
      g_autoptr (GString) line = g_string_new (NULL);

      for (guint column = 0; column < self->n_columns; column++)
        {
          const char *cell = self->cells->pdata[row + column];
          int padding = (int) (widths[column] - hr_columns_count (cell));
          int before = self->alignments[column] == 'r' ? padding : 0;

          if (widths[column] > 0)
            g_string_append_printf (line, "  %*s%s%*s", before, "", cell, padding - before, "");
        }
      write_line (stdout, has_header && row == 0 ? DIM : NULL, g_strchomp (line->str));
    }
  g_ptr_array_unref (self->cells);
  g_free (self);
}

static void
draw_bar (double fraction, const char *message, gpointer user_data)
{
  gint64 now = g_get_monotonic_time ();
  int room = MAX ((int) hr_terminal_get_width (stderr) - BAR_CELLS - 8, 0);
  g_autofree char *shown = NULL;

  if (now < next_bar_time)
    return;
  next_bar_time = now + BAR_INTERVAL_US;
  shown = hr_columns_clip (message != NULL ? message : "", (guint) room);
  fputs (ERASE_LINE, stderr);
  for (int cell = 0; cell < BAR_CELLS; cell++)
    fputs (cell + 0.5 < fraction * BAR_CELLS ? "█" : "░", stderr);
  fprintf (stderr, " %3.0f%%  %s", CLAMP (fraction, 0, 1) * 100, shown);
  bar_is_drawn = TRUE;
}

static HrProgress progress;

const HrProgress *
hr_console_start_progress (void)
{
  if (progress.cancellable != NULL)
    return &progress;
  progress = (HrProgress){ g_cancellable_new (), is_terminal (stderr) ? draw_bar : NULL };
  next_bar_time = g_get_monotonic_time () + BAR_DELAY_US;
  hr_process_catch_interruption (progress.cancellable);
  return &progress;
}
