#include "ui/lesson/hr-lesson-list.h"

#include "engine/lesson/hr-lesson-progress.h"
#include "engine/lesson/hr-shelf.h"
#include "ui/document/hr-worker.h"

typedef struct
{
  char *path, *title, *summary;
  guint n_done, n_steps;
} Entry;

static void
entry_clear (gpointer data)
{
  Entry *self = data;

  g_free (self->path);
  g_free (self->title);
  g_free (self->summary);
}

static Entry
read_entry (const char *path)
{
  g_autoptr (HrLesson) lesson = hr_lesson_read (path, NULL);
  g_autoptr (HrLessonProgress) progress = lesson != NULL ? hr_lesson_progress_load (lesson) : NULL;

  if (lesson == NULL)
    return (Entry){ g_strdup (path), g_filename_display_basename (path),
                    g_strdup (_ ("It cannot be read. Open it to see why.")) };
  return (Entry){ g_strdup (path), g_strdup (lesson->title), g_strdup (lesson->summary),
                  hr_lesson_progress_count (progress), progress->n_steps };
}

static gpointer
list_work (gpointer unused, const HrProgress *progress, GError **error)
{
  g_autoptr (GPtrArray) paths = hr_shelf_list_lessons ();
  GArray *entries = g_array_new (FALSE, FALSE, sizeof (Entry));

  g_array_set_clear_func (entries, entry_clear);
  for (guint i = 0; i < paths->len; i++)
    {
      Entry entry = read_entry (paths->pdata[i]);

      g_array_append_val (entries, entry);
    }
  return entries;
}

static GtkWidget *
create_row (const Entry *entry, guint index)
{
  GtkWidget *row = hr_row_new (entry->title, entry->summary), *mark;
  g_autofree char *number = g_strdup_printf ("%u", index + 1);
  g_autofree char *share = g_strdup_printf ("%u/%u", entry->n_done, entry->n_steps);
  g_autofree char *told =
      g_strdup_printf (ngettext ("%u of %u step done", "%u of %u steps done", entry->n_steps),
                       entry->n_done, entry->n_steps);

  g_object_set (row, "activatable", TRUE, "action-target", g_variant_new_bytestring (entry->path),
                "action-name", "win.open-path", NULL);
  mark = gtk_label_new (number);
  hr_add_classes (mark, "heading dim-label numeric");
  adw_action_row_add_prefix (ADW_ACTION_ROW (row), mark);
  if (entry->n_done == 0)
    return row;
  mark = entry->n_done < entry->n_steps ? gtk_label_new (share)
                                        : gtk_image_new_from_icon_name ("object-select-symbolic");
  hr_add_classes (mark, entry->n_done < entry->n_steps ? "accent numeric" : "success");
  hr_describe (mark, told);
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), mark);
  return row;
}

static void
list_done (gpointer list, gpointer unused, gpointer result, const GError *error)
{
  g_autoptr (GArray) entries = result;

  for (guint i = 0; entries != NULL && i < entries->len; i++)
    gtk_list_box_append (list, create_row (&g_array_index (entries, Entry, i), i));
}

GtkWidget *
hr_lesson_list_new (void)
{
  static const HrWorkFuncs work = { list_work, list_done, g_free, (GDestroyNotify) g_array_unref };
  GtkWidget *list = hr_boxed_list_new ();
  HrWorker *worker = hr_worker_new (list);

  hr_set_name (list, _ ("Lessons"));
  g_signal_connect_swapped (list, "destroy", G_CALLBACK (hr_worker_free), worker);
  hr_worker_submit (worker, &work, NULL);
  return list;
}
