#include "engine/run/ranks/hr-ranks.h"

#include "engine/base/hr-error.h"
#include "engine/platform/hr-library.h"
#include "engine/platform/hr-process.h"

#include <unistd.h>

#define MAX_LOCAL_RANKS 64

static HrMpi *mpi;
static gboolean failed; /* the ranks have agreed on a failure, and meet no more */

/* NULL, saying what to do, if Headroom was built without it. */
static char *
find_module (GError **error)
{
  char *path = hr_library_find_mpi ();

  if (path == NULL)
    hr_fail (error, HR_ERROR_UNSUPPORTED,
             _ ("This Headroom was built without Open MPI, which running on a mesh needs. Install "
                "openmpi-bin and libopenmpi-dev, and build it again"));
  return path;
}

gboolean
hr_ranks_join (GError **error)
{
  g_autofree char *path = NULL;
  HrMpi *(*join) (void);

  if (g_getenv ("OMPI_COMM_WORLD_SIZE") == NULL)
    return TRUE;
  if ((path = find_module (error)) == NULL)
    return FALSE;
  join = (HrMpi * (*) (void) ) hr_library_enter_mpi (path, HR_MPI_ENTRY);
  if (join == NULL)
    return hr_fail (error, HR_ERROR_FAILED, _ ("Cannot load Open MPI: %s"),
                    hr_library_get_failure ());
  mpi = join ();
  return TRUE;
}

HrMpi *
hr_ranks_get (void)
{
  return mpi;
}

/* The lowest of every rank's @number. */
static gint64
find_least (gint64 number)
{
  HrTransport *transport = &mpi->transport;
  g_autofree guint *everyone = g_new (guint, transport->n_devices);
  HrView view;

  for (guint i = 0; i < transport->n_devices; i++)
    everyone[i] = i;
  hr_view_init (&view, &number, 0, HR_I64, &(HrShape){ 0 });
  transport->reduce (transport, &view, HR_COMBINE_MIN, everyone, transport->n_devices, -1);
  return number;
}

gboolean
hr_ranks_agree (GError **error)
{
  HrTransport *transport = &mpi->transport;
  struct
  {
    int code;
    char text[2044];
  } report = { 0 };
  g_autofree char *text = NULL;
  guint culprit;
  HrView view;

  if (failed)
    return FALSE;
  culprit = (guint) find_least (*error != NULL ? transport->device : transport->n_devices);
  failed = culprit < transport->n_devices;
  if (!failed || (culprit == 0 && *error != NULL && transport->n_devices == 1))
    return !failed;

  if (transport->device == culprit && *error != NULL)
    {
      report.code = (*error)->domain == HR_ERROR ? (*error)->code : HR_ERROR_FAILED;
      g_strlcpy (report.text, (*error)->message, sizeof report.text);
    }
  hr_view_init (&view, &report, 0, HR_U8, &(HrShape){ 1, { sizeof report } });
  for (guint peer = 0; peer < transport->n_devices; peer++)
    if (transport->device == culprit && peer != culprit)
      transport->send (transport, &view, peer);
  if (transport->device != culprit)
    transport->receive (transport, &view, culprit);
  transport->wait (transport);

  text = g_utf8_make_valid (report.text, -1);
  if (*error == NULL)
    hr_fail (error, (HrError) report.code, _ ("Rank %u failed: %s"), culprit, text);
  return FALSE;
}

gboolean
hr_ranks_leave (GError **error)
{
  gboolean reports = mpi == NULL || mpi->transport.device == 0;

  if (mpi == NULL)
    return TRUE;
  hr_ranks_agree (error);
  mpi->leave ();
  mpi = NULL;
  return reports;
}

void
hr_ranks_abort (const GError *error)
{
  g_printerr (_ ("Rank %u failed: %s"), mpi->transport.device, error->message);
  g_printerr ("\n");
  mpi->abort ();
  _exit (1);
}

GStrv
hr_ranks_dup_command (guint count, const char *argument, GError **error)
{
  g_autofree char *module = find_module (error);
  g_autofree char *mpirun = g_find_program_in_path ("mpirun");
  g_autofree char *program = hr_process_dup_program ();
  g_autofree char *number = g_strdup_printf ("%u", count);
  g_autoptr (GStrvBuilder) command = g_strv_builder_new ();

  if (module == NULL)
    return NULL;
  if (mpirun == NULL || count > MAX_LOCAL_RANKS)
    {
      if (mpirun == NULL)
        hr_fail (error, HR_ERROR_UNSUPPORTED,
                 _ ("Running on a mesh needs Open MPI’s mpirun. Install openmpi-bin"));
      else
        hr_fail (error, HR_ERROR_LIMIT,
                 _ ("%u ranks are too many for one machine. Start “headroom-cli run” under mpirun, "
                    "with a host file"),
                 count);
      return NULL;
    }
  /* They talk through shared memory, and share the cores if there are too few. */
  g_strv_builder_add_many (command, mpirun, "-n", number, "--host", "localhost", "--oversubscribe",
                           "--bind-to", "none", "--stdin", "none", "--mca", "pml", "ob1", "--mca",
                           "btl", "self,vader", NULL);
  if (hr_process_is_root ())
    g_strv_builder_add (command, "--allow-run-as-root");
  g_strv_builder_add_many (command, program, argument, NULL);
  return g_strv_builder_end (command);
}
