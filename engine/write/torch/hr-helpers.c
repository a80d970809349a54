#include "engine/write/torch/hr-helpers.h"

#include "engine/write/hr-helpers-resource.h"

#define FOLDER "/headroom/torch/helpers/"

char *
hr_to_snake_case (const char *text)
{
  GString *name = g_string_new (NULL);

  for (const char *at = text; *at != '\0'; at++)
    {
      gboolean starts_word =
          at > text &&
          (!g_ascii_isalnum (at[-1]) ||
           (g_ascii_isupper (*at) && (!g_ascii_isupper (at[-1]) || g_ascii_islower (at[1]))));

      if (!g_ascii_isalnum (*at))
        continue;
      if (starts_word && name->len > 0)
        g_string_append_c (name, '_');
      g_string_append_c (name, g_ascii_tolower (*at));
    }
  return g_string_free (name, FALSE);
}

static HrHelper
parse_function (const char *text)
{
  const char *open = strchr (text, '('), *close = strstr (open, ") -> ");
  g_autofree char *name = g_strndup (text + strlen ("def "), open - text - strlen ("def ")),
                  *list = g_strndup (open + 1, close - open - 1);
  g_auto (GStrv) parameters = g_strsplit (list, ",", -1);
  HrHelper helper = { g_intern_string (name), g_intern_string (text),
                      g_array_new (FALSE, FALSE, sizeof (HrHelperParameter)), FALSE,
                      g_str_has_prefix (close, ") -> tuple") };
  gboolean is_input = TRUE;

  for (guint i = 0; parameters[i] != NULL; i++)
    {
      g_auto (GStrv) words = g_strsplit_set (g_strstrip (parameters[i]), ": ", -1);

      if (parameters[i][0] == '*')
        {
          helper.is_variadic = parameters[i][1] != '\0';
          is_input = FALSE;
        }
      else if (words[0] != NULL)
        g_array_append_vals (helper.parameters,
                             &(HrHelperParameter){ g_intern_string (words[0]),
                                                   g_intern_string (words[2]), is_input },
                             1);
    }
  return helper;
}

static void
add_file (GArray *helpers, const char *name)
{
  g_autofree char *path = g_strconcat (FOLDER, name, NULL);
  g_autoptr (GBytes) file = g_resource_lookup_data (hr_helpers_get_resource (), path, 0, NULL);
  /* The file's opening, and then each function. */
  g_auto (GStrv) parts = g_strsplit (g_bytes_get_data (file, NULL), "\n\n\n", -1);

  for (guint i = 1; parts[i] != NULL; i++)
    {
      HrHelper helper = parse_function (g_strchomp (parts[i]));

      g_array_append_val (helpers, helper);
    }
}

static GArray *
read_helpers (void)
{
  GArray *helpers = g_array_new (FALSE, FALSE, sizeof (HrHelper));
  g_auto (GStrv) names = NULL;

  hr_helpers_register_resource ();
  names = g_resource_enumerate_children (hr_helpers_get_resource (), FOLDER, 0, NULL);
  for (guint i = 0; names[i] != NULL; i++)
    add_file (helpers, names[i]);
  return helpers;
}

const HrHelper *
hr_helpers_list (guint *count)
{
  static GArray *helpers;

  if (g_once_init_enter (&helpers))
    g_once_init_leave (&helpers, read_helpers ());
  *count = helpers->len;
  return (const HrHelper *) (gpointer) helpers->data;
}

const HrHelper *
hr_helper_find (const char *op_type)
{
  g_autofree char *name = hr_to_snake_case (op_type), *not_builtin = g_strconcat (name, "_", NULL);
  guint count;
  const HrHelper *helpers = hr_helpers_list (&count);

  for (guint i = 0; i < count; i++)
    if (g_str_equal (helpers[i].name, name) || g_str_equal (helpers[i].name, not_builtin))
      return &helpers[i];
  return NULL;
}

const HrHelperParameter *
hr_helper_find_parameter (const HrHelper *self, const char *name)
{
  for (guint i = 0; i < self->parameters->len; i++)
    if (g_str_equal (g_array_index (self->parameters, HrHelperParameter, i).name, name))
      return &g_array_index (self->parameters, HrHelperParameter, i);
  return NULL;
}
