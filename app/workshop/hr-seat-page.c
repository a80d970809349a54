/* What a learner's browser shows around the window. */
#include "app/workshop/hr-workshop.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

void
hr_html_append (GString *html, const char *format, ...)
{
  g_autofree char *text = NULL;
  va_list arguments;

  va_start (arguments, format);
  text = g_markup_vprintf_escaped (format, arguments);
  va_end (arguments);
  g_string_append (html, text);
}

GString *
hr_html_begin (const char *title, const char *script)
{
  GString *html = g_string_new (NULL);

  hr_html_append (html,
                  "<!DOCTYPE html><html lang='%s'><meta charset='utf-8'>"
                  "<meta name='viewport' content='width=device-width'><title>%s</title>"
                  "<link rel='icon' href='data:,'><link rel='stylesheet' href='own/style.css'>"
                  "<script type='module' src='own/%s.js'></script><body class='%s' data-lost='%s'>",
                  /* Translators: the code of your language, as HTML has it. */
                  C_ ("language", "en"), title, script, script,
                  _ ("The workshop does not answer. Trying again…"));
  return html;
}

char *
hr_page_dup_seat (const HrSeat *seat)
{
  g_autofree char *title = g_strdup_printf (_ ("Seat %u"), seat->number);
  GString *html = hr_html_begin (title, "seat");

  hr_html_append (
      html,
      "<header><b>%s</b><input id='name' maxlength='60' placeholder='%s' "
      "aria-label='%s' value='%s'><span id='notice' role='alert'></span>"
      "<button id='bring'>%s</button><input id='files' type='file' multiple hidden>"
      "<details><summary>%s</summary><div id='state' data-ask='%s'></div></details>"
      "</header><main id='screen' data-starting='%s' data-sending='%s' data-sent='%s'></main>",
      title, _ ("Your name"), _ ("Your name"), seat->name != NULL ? seat->name : "",
      _ ("Bring a File…"), _ ("Your Files"), _ ("Delete this file?"), _ ("Starting Headroom…"),
      _ ("Sending…"), _ ("It has arrived. In Headroom, find it in your home folder."));
  return g_string_free (html, FALSE);
}

char *
hr_page_dup_seat_files (HrSeat *seat)
{
  g_autoptr (GPtrArray) files = hr_seat_list_files (seat);
  GString *html = g_string_new (NULL);

  for (guint i = 0; i < files->len; i++)
    {
      const char *name = g_file_info_get_name (files->pdata[i]);
      g_autofree char *shown = g_filename_display_name (name),
                      *address = g_uri_escape_string (name, NULL, FALSE),
                      *size = hr_format_bytes ((guint64) g_file_info_get_size (files->pdata[i]));

      hr_html_append (html,
                      "<p><a href='files/%s' download>%s</a> <small>%s</small> "
                      "<button value='files/%s'>%s</button></p>",
                      address, shown, size, address, _ ("Delete"));
    }
  hr_html_append (html, "<small>%s</small>",
                  _ ("What you save or export to your home folder is listed here, to take away."));
  return g_string_free (html, FALSE);
}
