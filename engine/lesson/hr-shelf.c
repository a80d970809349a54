#include "engine/lesson/hr-shelf.h"

#include "engine/base/hr-error.h"
#include "engine/lesson/hr-lesson.h"
#include "engine/platform/hr-folders.h"

char *
hr_example_dup_path (const char *name)
{
  g_autofree char *file = g_strconcat ("examples/", name, ".onnx", NULL);

  return hr_folder_dup_path (HR_FOLDER_DATA, file);
}

static void
example_free (gpointer data)
{
  HrExample *self = data;

  g_free (self->path);
  g_free (self->title);
  g_free (self->summary);
  g_free (self);
}

GPtrArray *
hr_shelf_list_examples (void)
{
  g_autofree char *path = hr_folder_dup_path (HR_FOLDER_DATA, "examples/gallery.json");
  g_autoptr (json_t) gallery = json_load_file (path, 0, NULL);
  json_t *list = json_object_get (gallery, "examples");
  GPtrArray *examples = g_ptr_array_new_with_free_func (example_free);
  const char *name, *title, *summary;

  for (gsize i = 0; i < json_array_size (list); i++)
    if (json_unpack (json_array_get (list, i), "{s:s, s:s, s:s}", "name", &name, "title", &title,
                     "summary", &summary) == 0)
      {
        HrExample example = { hr_example_dup_path (name), g_strdup (_ (title)),
                              g_strdup (_ (summary)) };

        g_ptr_array_add (examples, g_memdup2 (&example, sizeof example));
      }
  return examples;
}

char *
hr_shelf_dup_own_folder (void)
{
  return g_build_filename (g_get_user_data_dir (), "headroom", "lessons", NULL);
}

/* 2 comes before 10. */
static int
compare_paths (gconstpointer a, gconstpointer b)
{
  g_autofree char *left = g_filename_display_basename (*(char *const *) a);
  g_autofree char *right = g_filename_display_basename (*(char *const *) b);
  g_autofree char *left_key = g_utf8_collate_key_for_filename (left, -1);
  g_autofree char *right_key = g_utf8_collate_key_for_filename (right, -1);

  return strcmp (left_key, right_key);
}

static GPtrArray *
list_folder (const char *path)
{
  g_autoptr (GDir) folder = g_dir_open (path, 0, NULL);
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);
  const char *name;

  while (folder != NULL && (name = g_dir_read_name (folder)) != NULL)
    {
      g_autofree char *file = g_build_filename (path, name, NULL);

      if (name[0] != '.' && g_str_has_suffix (name, HR_LESSON_SUFFIX) &&
          g_file_test (file, G_FILE_TEST_IS_REGULAR))
        g_ptr_array_add (paths, g_steal_pointer (&file));
    }
  g_ptr_array_sort (paths, compare_paths);
  return paths;
}

GPtrArray *
hr_shelf_list_lessons_with (const char *own)
{
  g_autofree char *bundled = hr_folder_dup_path (HR_FOLDER_DATA, "lessons");
  GPtrArray *paths = list_folder (bundled);

  /* Installed under ~/.local, the two are one folder. */
  if (own != NULL && !g_str_equal (bundled, own))
    g_ptr_array_extend_and_steal (paths, list_folder (own));
  return paths;
}

GPtrArray *
hr_shelf_list_lessons (void)
{
  g_autofree char *own = hr_shelf_dup_own_folder ();

  return hr_shelf_list_lessons_with (own);
}

char *
hr_shelf_find_lesson (const char *name)
{
  g_autoptr (GPtrArray) paths = hr_shelf_list_lessons ();
  g_autofree char *ending = g_strconcat (G_DIR_SEPARATOR_S, name, HR_LESSON_SUFFIX, NULL);
  guint64 number;

  if (paths->len > 0 && g_ascii_string_to_unsigned (name, 10, 1, paths->len, &number, NULL))
    return g_strdup (paths->pdata[number - 1]);
  for (guint i = 0; i < paths->len; i++)
    if (g_str_has_suffix (paths->pdata[i], ending))
      return g_strdup (paths->pdata[i]);
  return NULL;
}
