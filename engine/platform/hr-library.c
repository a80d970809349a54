#include "engine/platform/hr-library.h"

#include "engine/platform/hr-folders.h"

#include <dlfcn.h>

static const struct
{
  const char *file;
  gboolean is_in_toolkit; /* then @file lacks its version */
} libraries[] = {
  [HR_LIBRARY_OPENCL] = { "libOpenCL.so.1" },     [HR_LIBRARY_CLBLAST] = { "libclblast.so.1" },
  [HR_LIBRARY_CUDA] = { "libcuda.so.1" },         [HR_LIBRARY_NVRTC] = { "libnvrtc.so", TRUE },
  [HR_LIBRARY_CUBLAS] = { "libcublas.so", TRUE },
};

static gboolean
load_file (const char *file, const HrSymbol *symbols, gpointer table)
{
  gpointer handle = dlopen (file, RTLD_LAZY | RTLD_LOCAL);

  for (; handle != NULL && symbols->name != NULL; symbols++)
    {
      gpointer address = dlsym (handle, symbols->name);

      if (address == NULL)
        return FALSE;
      memcpy ((guint8 *) table + symbols->offset, &address, sizeof address);
    }
  return handle != NULL;
}

/* Looks where the loader does, and then in the toolkit's folder, which it often does not know. */
static gboolean
load_from_toolkit (const char *name, const HrSymbol *symbols, gpointer table)
{
  static const char *const versions[] = { "", ".13", ".12", ".11", ".11.2" };
  const char *home = g_getenv ("CUDA_HOME");

  for (guint i = 0; i < 2 * G_N_ELEMENTS (versions); i++)
    {
      g_autofree char *file = g_strconcat (name, versions[i % G_N_ELEMENTS (versions)], NULL);
      g_autofree char *path =
          g_build_filename (home != NULL ? home : "/usr/local/cuda", "lib64", file, NULL);

      if (load_file (i < G_N_ELEMENTS (versions) ? file : path, symbols, table))
        return TRUE;
    }
  return FALSE;
}

gboolean
hr_library_load (HrLibrary library, const HrSymbol *symbols, gpointer table)
{
  const char *file = libraries[library].file;

  return libraries[library].is_in_toolkit ? load_from_toolkit (file, symbols, table)
                                          : load_file (file, symbols, table);
}

char *
hr_library_find_mpi (void)
{
  g_autofree char *path = hr_folder_dup_path (HR_FOLDER_MODULES, "libheadroom-mpi.so");

  return g_file_test (path, G_FILE_TEST_EXISTS) ? g_steal_pointer (&path) : NULL;
}

gpointer
hr_library_enter_mpi (const char *file, const char *name)
{
  /* Open MPI's own plug-ins need its symbols. */
  gpointer handle = dlopen (file, RTLD_NOW | RTLD_GLOBAL);

  return handle != NULL ? dlsym (handle, name) : NULL;
}

gpointer
hr_library_enter_onnxruntime (const char *file, const char *name)
{
  gpointer handle = dlopen (file, RTLD_NOW | RTLD_LOCAL);

  if (handle == NULL && g_str_equal (file, HR_ONNXRUNTIME_FILE))
    handle = dlopen (HR_ONNXRUNTIME_FILE ".1", RTLD_NOW | RTLD_LOCAL);
  return handle != NULL ? dlsym (handle, name) : NULL;
}

const char *
hr_library_get_failure (void)
{
  return dlerror ();
}
