/* Each copy is NAME.plan.json beside NAME.lock. Its owner holds a lock on that second file, which
 * the system lets go of however the owner ends, and writes the plan's own path in it. */
#include "ui/document/hr-recovery.h"

#include "engine/base/hr-file.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/platform/hr-streams.h"
#include "ui/document/hr-worker.h"

#include <glib/gstdio.h>
#include <unistd.h>

#define DELAY_MS 300

struct _HrRecovery
{
  HrDocument *document;
  HrWorker *worker;
  char *path, *lock_path;
  int lock; /* -1 until there is something to keep */
  guint delay;
};

static char *
dup_folder (void)
{
  return g_build_filename (g_get_user_state_dir (), "headroom", "recovery", NULL);
}

typedef struct
{
  char *path;
  HrModel *model;
  HrPlan *plan; /* NULL to remove the copy */
} Copy;

static void
copy_free (gpointer data)
{
  Copy *self = data;

  g_free (self->path);
  hr_model_unref (self->model);
  g_clear_pointer (&self->plan, hr_plan_free);
  g_free (self);
}

static gpointer
write_copy (gpointer input, const HrProgress *progress, GError **error)
{
  Copy *copy = input;
  g_autofree char *folder = g_path_get_dirname (copy->path);
  g_autofree char *text =
      copy->plan != NULL ? hr_plan_to_text (copy->plan, copy->model, folder, NULL) : NULL;

  if (text != NULL && !hr_file_write (copy->path, text, strlen (text), error))
    return NULL;
  /* Cancelled means that the document was closed meanwhile. */
  if (text == NULL || hr_progress_is_cancelled (progress, NULL))
    g_unlink (copy->path);
  return copy;
}

static void
copy_written (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  if (error != NULL)
    g_message ("Cannot keep a recovery copy: %s", error->message);
}

static gboolean
note_origin (HrRecovery *self)
{
  const char *origin = hr_document_get_plan_path (self->document);
  g_autofree char *folder = dup_folder ();

  if (self->lock < 0 && g_mkdir_with_parents (folder, 0700) == 0)
    self->lock = hr_open_locked (self->lock_path, TRUE);
  return self->lock >= 0 && ftruncate (self->lock, 0) == 0 &&
         (origin == NULL || pwrite (self->lock, origin, strlen (origin), 0) >= 0);
}

static gboolean
keep_copy (gpointer data)
{
  static const HrWorkFuncs work = { write_copy, copy_written, copy_free };
  HrRecovery *self = data;
  gboolean modified = hr_document_is_modified (self->document);

  self->delay = 0;
  if (hr_document_get_problem (self->document) == NULL &&
      (modified ? note_origin (self) : self->lock >= 0))
    {
      Copy *copy = g_new (Copy, 1);

      *copy = (Copy){ g_strdup (self->path), hr_model_ref (hr_document_get_model (self->document)),
                      modified ? hr_document_dup_plan (self->document) : NULL };
      hr_worker_submit (self->worker, &work, copy);
    }
  return G_SOURCE_REMOVE;
}

static void
schedule (HrRecovery *self)
{
  if (self->delay == 0)
    self->delay = g_timeout_add (DELAY_MS, keep_copy, self);
}

HrRecovery *
hr_recovery_new (HrDocument *document)
{
  HrRecovery *self = g_new (HrRecovery, 1);
  g_autofree char *folder = dup_folder (), *name = g_uuid_string_random ();

  *self = (HrRecovery){ g_object_ref (document), hr_worker_new (self),
                        g_strconcat (folder, "/", name, HR_PLAN_SUFFIX, NULL),
                        g_strconcat (folder, "/", name, ".lock", NULL), -1 };
  g_signal_connect_swapped (document, "state-changed", G_CALLBACK (schedule), self);
  keep_copy (self);
  return self;
}

void
hr_recovery_free (HrRecovery *self)
{
  g_signal_handlers_disconnect_by_data (self->document, self);
  g_clear_handle_id (&self->delay, g_source_remove);
  hr_worker_free (self->worker);
  if (self->lock >= 0)
    {
      g_unlink (self->path);
      g_unlink (self->lock_path);
      close (self->lock);
    }
  g_object_unref (self->document);
  g_free (self->path);
  g_free (self->lock_path);
  g_free (self);
}

static HrOrphan *
adopt (const char *folder, const char *lock_name)
{
  g_autofree char *name = g_strndup (lock_name, strlen (lock_name) - strlen (".lock"));
  HrOrphan *self = g_new0 (HrOrphan, 1);
  g_autoptr (HrPlanFile) file = NULL;

  self->path = g_strconcat (folder, "/", name, HR_PLAN_SUFFIX, NULL);
  self->lock_path = g_build_filename (folder, lock_name, NULL);
  self->lock = hr_open_locked (self->lock_path, FALSE);
  if (self->lock < 0)
    {
      hr_orphan_free (self);
      return NULL;
    }
  file = hr_plan_file_read (self->path, NULL);
  if (file == NULL || hr_plan_file_get_model_path (file) == NULL)
    {
      hr_orphan_delete (self);
      return NULL;
    }
  self->model_name = g_filename_display_basename (hr_plan_file_get_model_path (file));
  if (g_file_get_contents (self->lock_path, &self->plan_path, NULL, NULL) &&
      *self->plan_path == '\0')
    g_clear_pointer (&self->plan_path, g_free);
  return self;
}

HrOrphan *
hr_orphan_find (void)
{
  g_autofree char *folder = dup_folder ();
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  HrOrphan *found = NULL;
  const char *name;

  while (dir != NULL && found == NULL && (name = g_dir_read_name (dir)) != NULL)
    if (g_str_has_suffix (name, ".lock"))
      found = adopt (folder, name);
  return found;
}

void
hr_orphan_free (HrOrphan *self)
{
  if (self->lock >= 0)
    close (self->lock);
  g_free (self->path);
  g_free (self->plan_path);
  g_free (self->model_name);
  g_free (self->lock_path);
  g_free (self);
}

void
hr_orphan_delete (HrOrphan *self)
{
  g_unlink (self->path);
  g_unlink (self->lock_path);
  hr_orphan_free (self);
}
