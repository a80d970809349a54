#include "engine/platform/hr-sandbox.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHARED_MEMORY_BYTES "67108864"

static void
add_system (GStrvBuilder *words)
{
  static const char *const parts[] = { "/usr",          "/bin",
                                       "/sbin",         "/lib",
                                       "/lib64",        "/etc/alternatives",
                                       "/etc/fonts",    "/etc/ld.so.cache",
                                       "/etc/matchbox", "/var/cache/fontconfig" };

  for (guint i = 0; i < G_N_ELEMENTS (parts); i++)
    g_strv_builder_add_many (words, "--ro-bind-try", parts[i], parts[i], NULL);
  g_strv_builder_add_many (words, "--proc", "/proc", "--dev", "/dev", "--size", SHARED_MEMORY_BYTES,
                           "--tmpfs", "/dev/shm", NULL);
}

GSubprocess *
hr_sandbox_start (const HrMount *mounts, const char *const *environment, const char *const *command,
                  const char *log, GError **error)
{
  g_autoptr (GStrvBuilder) words = g_strv_builder_new ();
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDERR_MERGE);
  g_autofree char *program = g_find_program_in_path ("bwrap");
  g_auto (GStrv) argv = NULL;

  g_strv_builder_add_many (words, program != NULL ? program : "bwrap", "--unshare-all",
                           "--unshare-user", "--disable-userns", "--uid", "1000", "--gid", "1000",
                           "--cap-drop", "ALL", "--hostname", "seat", "--die-with-parent",
                           "--new-session", NULL);
  add_system (words);
  for (; mounts->inside != NULL; mounts++)
    if (mounts->outside != NULL)
      g_strv_builder_add_many (words, mounts->is_writable ? "--bind" : "--ro-bind-try",
                               mounts->outside, mounts->inside, NULL);
  g_strv_builder_add_many (words, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--",
                           NULL);
  g_strv_builder_addv (words, (const char **) command);
  argv = g_strv_builder_end (words);
  /* The tree can read its first process's environment, so that is replaced here. */
  g_subprocess_launcher_set_environ (launcher, (char **) environment);
  unlink (log);
  g_subprocess_launcher_set_stdout_file_path (launcher, log);
  return g_subprocess_launcher_spawnv (launcher, (const char *const *) argv, error);
}

static guint64
find_figure (const char *status, const char *label)
{
  const char *line = strstr (status, label);

  return line != NULL ? g_ascii_strtoull (line + strlen (label), NULL, 10) : 0;
}

static void
add_process (HrSandboxUse *use, const char *id)
{
  g_autofree char *path = g_build_filename ("/proc", id, "status", NULL), *status = NULL;
  g_autofree char *folder = g_build_filename ("/proc", id, "task", NULL);
  g_autoptr (GDir) tasks = g_dir_open (folder, 0, NULL);
  const char *task;
  guint64 bytes;

  if (tasks == NULL || !g_file_get_contents (path, &status, NULL, NULL))
    return;
  bytes = 1024 * (find_figure (status, "\nRssAnon:") + find_figure (status, "\nRssShmem:") +
                  find_figure (status, "\nVmSwap:"));
  use->bytes += bytes;
  if (bytes > use->largest_bytes)
    {
      use->largest = (int) g_ascii_strtoll (id, NULL, 10);
      use->largest_bytes = bytes;
    }
  while ((task = g_dir_read_name (tasks)) != NULL)
    {
      g_autofree char *list = g_build_filename (folder, task, "children", NULL), *text = NULL;
      g_auto (GStrv) children = g_file_get_contents (list, &text, NULL, NULL)
                                    ? g_strsplit (g_strstrip (text), " ", -1)
                                    : NULL;

      use->tasks++;
      for (guint i = 0; children != NULL && children[i] != NULL; i++)
        add_process (use, children[i]);
    }
}

HrSandboxUse
hr_sandbox_measure (GSubprocess *sandbox)
{
  g_autofree char *id = g_strdup (g_subprocess_get_identifier (sandbox));
  HrSandboxUse use = { 0 };

  if (id != NULL)
    add_process (&use, id);
  return use;
}

void
hr_sandbox_end_largest (const HrSandboxUse *use)
{
  if (use->largest > 0)
    kill (use->largest, SIGKILL);
}

static int
open_of_kind (const char *path, int flags, mode_t kind, struct stat *status)
{
  int file = open (path, flags | O_NOFOLLOW | O_CLOEXEC);

  if (file < 0 || (fstat (file, status) == 0 && (status->st_mode & S_IFMT) == kind))
    return file;
  close (file);
  return -1;
}

GInputStream *
hr_sandbox_read (const char *path, guint64 *size)
{
  struct stat status;
  int file = open_of_kind (path, O_RDONLY | O_NONBLOCK, S_IFREG, &status);

  if (file < 0)
    return NULL;
  *size = (guint64) status.st_size;
  return g_unix_input_stream_new (file, TRUE);
}

GSocketConnection *
hr_sandbox_connect (const char *path)
{
  struct stat status;
  int file = open_of_kind (path, O_PATH, S_IFSOCK, &status);
  g_autofree char *opened = g_strdup_printf ("/proc/self/fd/%d", file);
  g_autoptr (GSocketAddress) address = g_unix_socket_address_new (opened);
  g_autoptr (GSocket) socket = NULL;
  gboolean is_connected;

  if (file < 0)
    return NULL;
  socket = g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, NULL);
  if (socket != NULL)
    g_socket_set_blocking (socket, FALSE);
  is_connected = socket != NULL && g_socket_connect (socket, address, NULL, NULL);
  close (file);
  return is_connected ? g_socket_connection_factory_create_connection (socket) : NULL;
}

gboolean
hr_random_fill (gpointer bytes, gsize size)
{
  return getrandom (bytes, size, 0) == (gssize) size;
}
