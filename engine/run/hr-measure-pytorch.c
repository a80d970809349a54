/* A measured run of an exported module, by a Python that has PyTorch. Tensors go to and fro as
 * files beside the module, which is in a folder of its own. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-json.h"
#include "engine/bind/hr-weight-inputs.h"
#include "engine/platform/hr-process.h"
#include "engine/read/onnx/hr-tensor-file.h"
#include "engine/run/hr-job.h"

#define MISSING_PACKAGE 3

/* It takes the module, the number of inputs, of threads and of runs. */
static const char script[] =
    "import importlib.util, json, re, sys, time\n"
    "sys.path = [folder for folder in sys.path if folder]\n"
    "try:\n"
    "    import numpy, safetensors, torch\n"
    "except ImportError:\n"
    "    sys.exit(" G_STRINGIFY (
        MISSING_PACKAGE) ")\n"
                         "def read(key):\n"
                         "    return int(re.search(key + r':\\s+(\\d+)', "
                         "open('/proc/self/status').read())[1]) << 10\n"
                         "path, (count, threads, runs) = sys.argv[1], map(int, sys.argv[2:5])\n"
                         "torch.set_num_threads(threads)\n"
                         "torch.set_grad_enabled(False)\n"
                         "spec = importlib.util.spec_from_file_location('exported', path)\n"
                         "spec.loader.exec_module(module := "
                         "importlib.util.module_from_spec(spec))\n"
                         "model = module.Model()\n"
                         "for weight in model.buffers():\n"
                         "    weight.reshape(-1).view(torch.uint8)[::4096].clone()\n"
                         "open('/proc/self/clear_refs', 'w').write('5')\n"
                         "resting, seconds = read('VmRSS'), []\n"
                         "inputs = "
                         "[torch.from_numpy(numpy.load(f'{path}.input_{i}.npy')).to(getattr(torch, "
                         "kind))\n"
                         "          for i, kind in enumerate(sys.argv[5:5 + count])]\n"
                         "for run in range(runs):\n"
                         "    outputs, start = None, time.perf_counter()\n"
                         "    outputs = model(*inputs)\n"
                         "    seconds.append(time.perf_counter() - start)\n"
                         "growth = read('VmHWM') - resting\n"
                         "for i, output in enumerate(outputs if isinstance(outputs, tuple) else "
                         "[outputs]):\n"
                         "    output = output.float() if output.dtype == torch.bfloat16 else "
                         "output\n"
                         "    numpy.save(f'{path}.output_{i}.npy', output.contiguous().numpy())\n"
                         "print(json.dumps({'bytes': max(growth, 0), 'seconds': "
                         "min(seconds[1:])}))\n";

static gboolean
write_inputs (HrRunner *self, const GPtrArray *inputs, GError **error)
{
  for (guint i = 0; i < inputs->len; i++)
    {
      g_autofree char *path = g_strdup_printf ("%s.input_%u.npy", self->job->export_path, i);
      g_autoptr (HrArray) array = hr_inputs_load (inputs->pdata[i], &self->inputs, error);

      if (array == NULL || !hr_tensor_file_write_npy (path, array, error))
        return FALSE;
    }
  return TRUE;
}

static GStrv
dup_command (const HrJob *job, const GPtrArray *inputs, guint threads)
{
  g_autoptr (GStrvBuilder) command = g_strv_builder_new ();
  const guint numbers[] = { inputs->len, threads, MAX (job->options.repeat + 1, HR_STEADY_RUNS) };

  g_strv_builder_add_many (command, job->host, "-B", "-c", script, job->export_path, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (numbers); i++)
    {
      g_autofree char *text = g_strdup_printf ("%u", numbers[i]);

      g_strv_builder_add (command, text);
    }
  for (guint i = 0; i < inputs->len; i++)
    g_strv_builder_add (command, hr_dtype_get_name (((const HrTensor *) inputs->pdata[i])->dtype));
  return g_strv_builder_end (command);
}

static gboolean
measure (HrRunner *self, GStrv command, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_PIPE);
  g_autoptr (GSubprocess) python = NULL;
  g_autofree char *answer = NULL, *complaint = NULL;
  g_autoptr (json_t) figures = NULL;
  const char *last_line;

  hr_process_tie_children (launcher);
  hr_progress_report (self->progress, 0.1, _ ("Measuring"));
  python = g_subprocess_launcher_spawnv (launcher, (const char *const *) command, NULL);
  if (python != NULL &&
      !g_subprocess_communicate_utf8 (python, NULL, NULL, &answer, &complaint, error))
    return FALSE;
  if (python == NULL || (g_subprocess_get_if_exited (python) &&
                         g_subprocess_get_exit_status (python) == MISSING_PACKAGE))
    return hr_fail (
        error, HR_ERROR_UNSUPPORTED,
        _ ("PyTorch was not found by “%s”. Install it with “pip install torch safetensors numpy”"),
        command[0]);
  last_line = strrchr (g_strchomp (complaint), '\n');
  if (!g_subprocess_get_successful (python) || (figures = json_loads (answer, 0, NULL)) == NULL)
    return hr_fail (error, HR_ERROR_FAILED, _ ("PyTorch failed: %s"),
                    !g_subprocess_get_if_exited (python)
                        ? g_strsignal (g_subprocess_get_term_sig (python))
                    : last_line != NULL ? last_line + 1
                                        : complaint);
  self->result->measured_peak_bytes = json_integer_value (json_object_get (figures, "bytes"));
  self->result->seconds = json_number_value (json_object_get (figures, "seconds"));
  self->result->measured_by = g_strdup (_ ("the growth of the process in PyTorch"));
  return TRUE;
}

gboolean
hr_runner_run_in_pytorch (HrRunner *self, GError **error)
{
  g_autoptr (HrProgram) program = hr_runner_plan (self, error);
  g_autoptr (GPtrArray) inputs = hr_graph_list_given (self->graph);
  g_auto (GStrv) command =
      program != NULL ? dup_command (self->job, inputs, hr_program_get_target (program)->threads)
                      : NULL;
  guint n_outputs;

  if (program == NULL || !write_inputs (self, inputs, error) || !measure (self, command, error))
    return FALSE;
  hr_graph_get_outputs (self->graph, &n_outputs);
  for (guint i = 0; i < n_outputs; i++)
    {
      g_autofree char *path = g_strdup_printf ("%s.output_%u.npy", self->job->export_path, i);
      g_autoptr (HrArray) output = hr_tensor_file_read (path, NULL, error);

      if (output == NULL || !hr_runner_deliver (self, i, output, error))
        return FALSE;
    }
  return TRUE;
}
