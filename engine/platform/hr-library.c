#include "engine/platform/hr-library.h"

#include "engine/platform/hr-folders.h"

#include <dlfcn.h>
#include <glob.h>

static const char *const libraries[] = {
  [HR_LIBRARY_OPENCL] = "libOpenCL.so.1",
  [HR_LIBRARY_CLBLAST] = "libclblast.so.1",
  [HR_LIBRARY_CUDA] = "libcuda.so.1",
};

/* A library asks the loader for its companion by name alone, which works only once that is loaded.
 */
static const struct
{
  const char *name, *companion;
  int oldest;
} toolkit[] = {
  [HR_TOOLKIT_NVRTC] = { "libnvrtc", "libnvrtc-builtins", 11 },
  [HR_TOOLKIT_CUBLAS] = { "libcublas", "libcublasLt", 11 },
  [HR_TOOLKIT_CUDNN] = { "libcudnn", NULL, 8 },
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

gboolean
hr_library_load (HrLibrary library, const HrSymbol *symbols, gpointer table)
{
  return load_file (libraries[library], symbols, table);
}

/* Adds what matches @pattern under @root, which is no pattern and may be NULL. */
static void
add_matches (GPtrArray *paths, const char *root, const char *pattern)
{
  g_autoptr (GString) whole = g_string_new (NULL);
  glob_t found;

  if (root == NULL || *root == '\0')
    return;
  for (; *root != '\0'; root++)
    g_string_append_printf (whole, "%s%c", *root != '/' ? "\\" : "", *root);
  g_string_append_printf (whole, "/%s", pattern);
  if (glob (whole->str, GLOB_BRACE, NULL, &found) != 0)
    return;
  for (gsize i = 0; i < found.gl_pathc; i++)
    g_ptr_array_add (paths, g_strdup (found.gl_pathv[i]));
  globfree (&found);
}

/* An empty one stands for wherever the loader looks. */
static GPtrArray *
list_toolkit_folders (void)
{
  static const char *const in_toolkit = "{lib64,lib,targets/*/lib}",
                           *const in_python = "lib/python3*/site-packages/nvidia/*/lib";
  g_autofree char *own = g_build_filename (g_get_home_dir (), ".local", NULL);
  GPtrArray *folders = g_ptr_array_new_with_free_func (g_free);

  add_matches (folders, g_getenv ("CUDA_HOME"), in_toolkit);
  add_matches (folders, g_getenv ("VIRTUAL_ENV"), in_python);
  add_matches (folders, g_getenv ("CONDA_PREFIX"), in_toolkit);
  add_matches (folders, g_getenv ("CONDA_PREFIX"), in_python);
  g_ptr_array_add (folders, g_strdup (""));
  add_matches (folders, own, in_python);
  add_matches (folders, "/usr/local/cuda", in_toolkit);
  return folders;
}

static gboolean
load_version (HrToolkitLibrary library, const char *folder, int version, const HrSymbol *symbols,
              gpointer table)
{
  g_autoptr (GPtrArray) companions = g_ptr_array_new_with_free_func (g_free);
  g_autofree char *pattern = g_strdup_printf (
      "%s.so.%d*", toolkit[library].companion != NULL ? toolkit[library].companion : "", version);
  g_autofree char *file =
      g_strdup_printf ("%s.so.%d%s", toolkit[library].name, version,
                       library == HR_TOOLKIT_NVRTC && version == 11 ? ".2" : "");
  g_autofree char *path = g_build_filename (folder, file, NULL);

  if (toolkit[library].companion != NULL)
    add_matches (companions, folder, pattern);
  if (companions->len > 0)
    dlopen (companions->pdata[0], RTLD_LAZY | RTLD_LOCAL);
  return load_file (path, symbols, table);
}

int
hr_library_load_toolkit (HrToolkitLibrary library, int newest, const HrSymbol *symbols,
                         gpointer table)
{
  g_autoptr (GPtrArray) folders = list_toolkit_folders ();

  for (guint i = 0; i < folders->len; i++)
    for (int version = newest; version >= toolkit[library].oldest; version--)
      if (load_version (library, folders->pdata[i], version, symbols, table))
        return version;
  return 0;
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
