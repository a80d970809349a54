#include "engine/run/hr-onnxruntime.h"

#include "engine/base/hr-error.h"
#include "engine/platform/hr-library.h"

#define API_VERSION 12
#define LOG_FATAL_ONLY 4 /* errors come back as statuses */

/* Places in the OrtApi table of functions, which only ever grows at its end. A test checks
 * them against its header, by their names. */
enum
{
  GET_ERROR_MESSAGE = 2,
  CREATE_ENV = 3,
  DISABLE_TELEMETRY_EVENTS = 6,
  CREATE_SESSION = 7,
  RUN = 9,
  CREATE_SESSION_OPTIONS = 10,
  SET_INTRA_OP_NUM_THREADS = 24,
  CREATE_TENSOR_WITH_DATA_AS_ORT_VALUE = 49,
  GET_TENSOR_MUTABLE_DATA = 51,
  GET_TENSOR_ELEMENT_TYPE = 60,
  GET_DIMENSIONS_COUNT = 61,
  GET_DIMENSIONS = 62,
  GET_TENSOR_TYPE_AND_SHAPE = 65,
  CREATE_CPU_MEMORY_INFO = 69,
  RELEASE_ENV = 92,
  RELEASE_STATUS = 93,
  RELEASE_MEMORY_INFO = 94,
  RELEASE_SESSION = 95,
  RELEASE_VALUE = 96,
  RELEASE_TENSOR_TYPE_AND_SHAPE_INFO = 99,
  RELEASE_SESSION_OPTIONS = 100,
  ADD_EXTERNAL_INITIALIZERS = 210,
};

/* The function at @place, which takes these types and returns a pointer: mostly a status. */
#define API(self, place, ...) ((gpointer (*) (__VA_ARGS__)) (self)->api[place])

typedef struct
{
  const GCallback *(*get_api) (guint32 version);
} ApiBase;

struct _HrOrt
{
  const GCallback *api;
  gpointer env, options, memory, session;
  GPtrArray *arrays; /* that the values point into */
  GPtrArray *weights, *inputs, *outputs;
  GPtrArray *input_names, *output_names;
};

static char *
ask_python (const char *python)
{
  /* The working folder is left out of the search, and the package is not imported. */
  static const char script[] =
      "import sys\n"
      "sys.path = [folder for folder in sys.path if folder]\n"
      "import glob, importlib.util, os\n"
      "folder = os.path.dirname(importlib.util.find_spec('onnxruntime').origin)\n"
      "print(max(glob.glob(glob.escape(folder) + '/capi/" HR_ONNXRUNTIME_FILE "*')))\n";
  const char *arguments[] = { python, "-c", script, NULL };
  g_autofree char *answer = NULL;

  if (!g_spawn_sync (NULL, (char **) arguments, NULL,
                     G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &answer, NULL,
                     NULL, NULL))
    return NULL;
  return g_file_test (g_strchomp (answer), G_FILE_TEST_IS_REGULAR) ? g_steal_pointer (&answer)
                                                                   : NULL;
}

char *
hr_ort_find_library (void)
{
  const char *chosen = g_getenv ("HEADROOM_ONNXRUNTIME"), *environment = g_getenv ("VIRTUAL_ENV");
  g_autofree char *own_python =
      environment != NULL ? g_build_filename (environment, "bin", "python", NULL) : NULL;
  const char *pythons[] = { own_python, "python3", "python" };
  char *found = chosen != NULL && chosen[0] != '\0' ? g_strdup (chosen) : NULL;

  for (gsize i = own_python == NULL; found == NULL && i < G_N_ELEMENTS (pythons); i++)
    found = ask_python (pythons[i]);
  return found != NULL ? found : g_strdup (HR_ONNXRUNTIME_FILE);
}

static void
release (const HrOrt *self, guint place, gpointer object)
{
  if (object != NULL)
    ((GDestroyNotify) self->api[place]) (object);
}

static gboolean
check (const HrOrt *self, gpointer status, GError **error)
{
  if (status == NULL)
    return TRUE;
  hr_fail (error, HR_ERROR_FAILED, _ ("ONNX Runtime failed: %s"),
           (const char *) API (self, GET_ERROR_MESSAGE, gpointer) (status));
  release (self, RELEASE_STATUS, status);
  return FALSE;
}

static const GCallback *
load_api (const char *library, GError **error)
{
  const ApiBase *(*get_base) (void) =
      (const ApiBase *(*) (void) ) hr_library_enter_onnxruntime (library, "OrtGetApiBase");
  const GCallback *api = NULL;

  if (get_base == NULL)
    hr_fail (error, HR_ERROR_UNSUPPORTED,
             _ ("ONNX Runtime was not found (%s). Install it with “pip install --upgrade "
                "onnxruntime”, or set HEADROOM_ONNXRUNTIME to the path of libonnxruntime.so"),
             hr_library_get_failure ());
  else if ((api = get_base ()->get_api (API_VERSION)) == NULL)
    hr_fail (error, HR_ERROR_UNSUPPORTED,
             _ ("The ONNX Runtime in “%s” is too old. Install a newer one with “pip install "
                "--upgrade onnxruntime”"),
             library);
  return api;
}

HrOrt *
hr_ort_open (const char *library, GError **error)
{
  g_autoptr (HrOrt) self = NULL;
  const GCallback *api;

  /* Newer releases start their telemetry before it can be switched off by a call. */
  g_setenv ("ORT_DISABLE_TELEMETRY", "1", TRUE);
  api = load_api (library, error);
  if (api == NULL)
    return NULL;
  self = g_new (HrOrt, 1);
  *self = (HrOrt){ api,
                   .arrays = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref),
                   .weights = g_ptr_array_new_with_free_func ((GDestroyNotify) api[RELEASE_VALUE]),
                   .inputs = g_ptr_array_new_with_free_func ((GDestroyNotify) api[RELEASE_VALUE]),
                   .outputs = g_ptr_array_new_with_free_func ((GDestroyNotify) api[RELEASE_VALUE]),
                   .input_names = g_ptr_array_new (),
                   .output_names = g_ptr_array_new () };
  if (!check (self,
              API (self, CREATE_ENV, int, const char *, gpointer *) (LOG_FATAL_ONLY, "headroom",
                                                                     &self->env),
              error) ||
      !check (self, API (self, DISABLE_TELEMETRY_EVENTS, gpointer) (self->env), error) ||
      !check (self, API (self, CREATE_SESSION_OPTIONS, gpointer *) (&self->options), error) ||
      !check (self, API (self, CREATE_CPU_MEMORY_INFO, int, int, gpointer *) (0, 0, &self->memory),
              error))
    return NULL;
  return g_steal_pointer (&self);
}

void
hr_ort_free (HrOrt *self)
{
  g_ptr_array_unref (self->outputs);
  release (self, RELEASE_SESSION, self->session);
  release (self, RELEASE_SESSION_OPTIONS, self->options);
  g_ptr_array_unref (self->inputs);
  g_ptr_array_unref (self->weights);
  release (self, RELEASE_MEMORY_INFO, self->memory);
  release (self, RELEASE_ENV, self->env);
  g_ptr_array_unref (self->arrays);
  g_ptr_array_unref (self->input_names);
  g_ptr_array_unref (self->output_names);
  g_free (self);
}

/* Its C API numbers the last three types in another order than ONNX does. */
static const HrDtype renumbered[] = { HR_U2, HR_I2, HR_F8E8M0 };

static int
get_number (HrDtype dtype)
{
  for (int i = 0; i < (int) G_N_ELEMENTS (renumbered); i++)
    if (renumbered[i] == dtype)
      return HR_F8E8M0 + i;
  return (int) dtype;
}

static int
get_dtype (int number)
{
  return number >= HR_F8E8M0 && number <= HR_I2 ? (int) renumbered[number - HR_F8E8M0] : number;
}

/* Appends a value that points into @array. */
static gboolean
wrap (HrOrt *self, HrArray *array, GPtrArray *values, GError **error)
{
  gpointer value = NULL;

  if (!check (self,
              API (self, CREATE_TENSOR_WITH_DATA_AS_ORT_VALUE, gpointer, gpointer, gsize,
                   const gint64 *, gsize, int, gpointer *) (self->memory, array->data, array->size,
                                                            array->shape.dims, array->shape.rank,
                                                            get_number (array->dtype), &value),
              error))
    return FALSE;
  g_ptr_array_add (self->arrays, hr_array_ref (array));
  g_ptr_array_add (values, value);
  return TRUE;
}

gboolean
hr_ort_add_weight (HrOrt *self, const char *name, HrArray *array, GError **error)
{
  return wrap (self, array, self->weights, error) &&
         check (self,
                API (self, ADD_EXTERNAL_INITIALIZERS, gpointer, const char **, gpointer *, gsize) (
                    self->options, &name, &self->weights->pdata[self->weights->len - 1], 1),
                error);
}

gboolean
hr_ort_load (HrOrt *self, const char *path, guint threads, GError **error)
{
  return check (self,
                API (self, SET_INTRA_OP_NUM_THREADS, gpointer, int) (self->options, (int) threads),
                error) &&
         check (self,
                API (self, CREATE_SESSION, gpointer, const char *, gpointer,
                     gpointer *) (self->env, path, self->options, &self->session),
                error);
}

gboolean
hr_ort_add_input (HrOrt *self, const char *name, HrArray *array, GError **error)
{
  g_ptr_array_add (self->input_names, (gpointer) name);
  return wrap (self, array, self->inputs, error);
}

void
hr_ort_add_output (HrOrt *self, const char *name)
{
  g_ptr_array_add (self->output_names, (gpointer) name);
}

gboolean
hr_ort_run (HrOrt *self, GError **error)
{
  g_ptr_array_set_size (self->outputs, 0);
  g_ptr_array_set_size (self->outputs, (int) self->output_names->len);
  return check (self,
                API (self, RUN, gpointer, gpointer, gpointer *, gpointer *, gsize, gpointer *,
                     gsize, gpointer *) (self->session, NULL, self->input_names->pdata,
                                         self->inputs->pdata, self->inputs->len,
                                         self->output_names->pdata, self->output_names->len,
                                         self->outputs->pdata),
                error);
}

HrArray *
hr_ort_get_output (HrOrt *self, guint index, GError **error)
{
  gpointer value = self->outputs->pdata[index], info = NULL, data = NULL;
  g_autoptr (GBytes) bytes = NULL;
  HrShape shape = { 0 };
  gsize rank = 0;
  int dtype = 0;
  gboolean read =
      check (self, API (self, GET_TENSOR_TYPE_AND_SHAPE, gpointer, gpointer *) (value, &info),
             error) &&
      check (self, API (self, GET_TENSOR_ELEMENT_TYPE, gpointer, int *) (info, &dtype), error) &&
      check (self, API (self, GET_DIMENSIONS_COUNT, gpointer, gsize *) (info, &rank), error) &&
      check (self,
             API (self, GET_DIMENSIONS, gpointer, gint64 *, gsize) (info, shape.dims,
                                                                    MIN (rank, HR_MAX_RANK)),
             error) &&
      check (self, API (self, GET_TENSOR_MUTABLE_DATA, gpointer, gpointer *) (value, &data), error);

  release (self, RELEASE_TENSOR_TYPE_AND_SHAPE_INFO, info);
  if (!read)
    return NULL;
  dtype = get_dtype (dtype);
  if (rank > HR_MAX_RANK || dtype >= HR_N_DTYPES || hr_dtype_get_bits (dtype) == 0)
    {
      hr_fail (error, HR_ERROR_UNSUPPORTED,
               _ ("The output “%s” has a type that cannot be compared"),
               (const char *) self->output_names->pdata[index]);
      return NULL;
    }
  shape.rank = (int) rank;
  bytes = g_bytes_new_static (data, hr_dtype_get_bytes (dtype, hr_shape_get_count (&shape)));
  return hr_array_new_for_bytes (dtype, &shape, bytes);
}
