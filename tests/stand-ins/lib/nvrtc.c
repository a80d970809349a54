/* The host's C++ compiler builds the kernels. */
#include "tests/stand-ins/stand-in.h"

#include <dlfcn.h>
#include <glib/gstdio.h>

enum
{
  INVALID_OPTION = 5,
  COMPILATION = 6,
  NO_BUILTINS = 7,
};

typedef struct
{
  char *source, *log, *library;
  gsize size;
} Program;

static const int known[] = { 75, 80, 86, 89, 90, 100, 120 };

int
nvrtcVersion (int *major, int *minor)
{
  *major = 13;
  *minor = 0;
  return 0;
}

int
nvrtcGetNumSupportedArchs (int *count)
{
  *count = G_N_ELEMENTS (known);
  return 0;
}

int
nvrtcGetSupportedArchs (int *architectures)
{
  memcpy (architectures, known, sizeof known);
  return 0;
}

int
nvrtcCreateProgram (gpointer *program, const char *source, const char *name, int n_headers,
                    const char *const *headers, const char *const *header_names)
{
  *program = g_memdup2 (&(Program){ g_strdup (source) }, sizeof (Program));
  return 0;
}

int
nvrtcDestroyProgram (gpointer *program)
{
  g_autofree Program *self = g_steal_pointer (program);

  g_free (self->source);
  g_free (self->log);
  g_free (self->library);
  return 0;
}

static gboolean
knows (const char *option)
{
  for (guint i = 0; i < G_N_ELEMENTS (known); i++)
    if (g_str_has_prefix (option, "--gpu-architecture=") &&
        g_ascii_strtoll (strrchr (option, '_') + 1, NULL, 10) == known[i])
      return TRUE;
  return FALSE;
}

int
nvrtcCompileProgram (gpointer program, int n_options, const char *const *options)
{
  /* The real one asks the loader, which does not know the toolkit's folder. */
  gpointer builtins = dlopen ("libnvrtc-builtins.so.13.0", RTLD_NOW | RTLD_NOLOAD);
  g_autofree char *folder = NULL, *text = NULL, *source = NULL, *library = NULL;
  Program *self = program;

  REQUIRE (builtins != NULL, NO_BUILTINS);
  REQUIRE (n_options > 0 && knows (options[0]), INVALID_OPTION);
  folder = g_dir_make_tmp ("stand-in-XXXXXX", NULL);
  source = g_build_filename (folder, "kernel.cc", NULL);
  library = g_build_filename (folder, "kernel.so", NULL);
  text = g_strconcat (dlsym (builtins, "stand_in_prologue"), self->source,
                      dlsym (builtins, "stand_in_epilogue"), NULL);
  g_file_set_contents_full (source, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
  g_spawn_sync (NULL,
                (char *[]){ "g++", "-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-fno-exceptions",
                            "-fno-strict-aliasing", "-nodefaultlibs", "-o", library, source, "-lm",
                            "-lgcc", NULL },
                NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &self->log, NULL, NULL);
  g_file_get_contents (library, &self->library, &self->size, NULL);
  g_remove (source);
  g_remove (library);
  g_remove (folder);
  return self->library != NULL ? 0 : COMPILATION;
}

int
nvrtcGetProgramLogSize (gpointer program, size_t *size)
{
  const Program *self = program;

  *size = 1 + (self->log != NULL ? strlen (self->log) : 0);
  return 0;
}

int
nvrtcGetProgramLog (gpointer program, char *log)
{
  const Program *self = program;

  g_stpcpy (log, self->log != NULL ? self->log : "");
  return 0;
}

int
nvrtcGetCUBINSize (gpointer program, size_t *size)
{
  *size = sizeof (guint64) + ((Program *) program)->size;
  return 0;
}

int
nvrtcGetCUBIN (gpointer program, char *binary)
{
  const Program *self = program;
  guint64 size = self->size;

  memcpy (binary, &size, sizeof size);
  memcpy (binary + sizeof size, self->library, size);
  return 0;
}

int
nvrtcGetPTXSize (gpointer program, size_t *size)
{
  return nvrtcGetCUBINSize (program, size);
}

int
nvrtcGetPTX (gpointer program, char *text)
{
  return nvrtcGetCUBIN (program, text);
}
