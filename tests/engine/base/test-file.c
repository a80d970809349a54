#include "engine/base/hr-file.h"
#include "tests/support/hr-test-graph.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Also checks that no temporary file is left beside it. */
static void
assert_only_file_holds (const char *path, const char *expected)
{
  g_autofree char *folder = g_path_get_dirname (path);
  g_autoptr (GDir) entries = g_dir_open (folder, 0, NULL);
  g_autofree char *text = NULL;

  g_assert_true (g_file_get_contents (path, &text, NULL, NULL));
  g_assert_cmpstr (text, ==, expected);
  g_assert_nonnull (g_dir_read_name (entries));
  g_assert_null (g_dir_read_name (entries));
}

static void
test_abandoned_write_leaves_old_file (void)
{
  g_autofree char *path = hr_test_temp_path ("abandoned/file");
  HrFileWriter *writer;

  g_assert_true (hr_file_write (path, "old", 3, NULL));
  writer = hr_file_writer_new (path, NULL);
  g_assert_true (hr_file_writer_write (writer, "new", 3, NULL));
  hr_file_writer_free (writer);
  assert_only_file_holds (path, "old");
}

static void
test_failed_write_leaves_old_file (void)
{
  g_autofree char *path = hr_test_temp_path ("full/file");
  g_autoptr (GError) error = NULL;
  struct rlimit old;
  gboolean written;

  g_assert_true (hr_file_write (path, "old", 3, NULL));
  signal (SIGXFSZ, SIG_IGN);
  getrlimit (RLIMIT_FSIZE, &old);
  setrlimit (RLIMIT_FSIZE, &(struct rlimit){ 4, old.rlim_max });
  written = hr_file_write (path, "too long", 8, &error);
  setrlimit (RLIMIT_FSIZE, &old);

  g_assert_false (written);
  g_assert_nonnull (strstr (error->message, path));
  assert_only_file_holds (path, "old");
}

static void
test_link_and_permissions_are_kept (void)
{
  g_autofree char *target = hr_test_temp_path ("linked/file");
  g_autofree char *alias = hr_test_temp_path ("alias");
  struct stat status;

  g_assert_no_errno (symlink ("linked/file", alias));
  g_assert_true (hr_file_write (alias, "old", 3, NULL));
  g_assert_no_errno (chmod (target, 0640));
  g_assert_true (hr_file_write (alias, "new", 3, NULL));

  assert_only_file_holds (target, "new");
  g_assert_true (hr_file_is_same (alias, target));
  g_assert_no_errno (stat (target, &status));
  g_assert_cmpuint (status.st_mode & 0777, ==, 0640);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/file/abandoned-write-leaves-old-file", test_abandoned_write_leaves_old_file);
  g_test_add_func ("/file/failed-write-leaves-old-file", test_failed_write_leaves_old_file);
  g_test_add_func ("/file/link-and-permissions-are-kept", test_link_and_permissions_are_kept);
  return g_test_run ();
}
