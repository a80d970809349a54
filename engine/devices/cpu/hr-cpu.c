#include "engine/devices/cpu/hr-cpu.h"

#include "engine/base/hr-error.h"
#include "engine/platform/hr-machine.h"
#include "engine/platform/hr-meter.h"

#include <omp.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

/* The cost that makes it worth waking a thread. */
#define GRAIN 32768
/* Enough that a thread which falls behind holds nobody up for long. */
#define SHARES_PER_THREAD 64

guint
hr_cpu_count_cores (void)
{
  static gsize count;

  if (g_once_init_enter (&count))
    g_once_init_leave (&count,
                       (gsize) MAX (MIN (omp_get_num_procs (), hr_meter_get_core_quota ("/")), 1));
  return (guint) count;
}

HrDeviceInfo
hr_cpu_describe (void)
{
  HrDeviceInfo info = {
    .name = "cpu",
    .description = "CPU",
    .driver = "built-in",
    .kind = HR_DEVICE_CPU,
    .compute_units = hr_cpu_count_cores (),
    .memory_bytes = hr_machine_get_memory_bytes (),
    .alignment = HR_CPU_ALIGNMENT,
  };
  g_autofree char *name = hr_machine_dup_processor_name ();

  if (name != NULL)
    g_strlcpy (info.description, name, sizeof info.description);
  return info;
}

void
hr_cpu_share (const HrCpu *cpu, gint64 count, gint64 cost, HrRangeFunc func, gpointer job)
{
  gint64 shares = (gint64) MIN ((double) count * (double) cost / GRAIN,
                                (double) cpu->threads * SHARES_PER_THREAD);

  shares = MIN (shares, count);
  if (cpu->threads == 1 || shares <= 1)
    {
      if (count > 0)
        func (job, 0, count, 0);
      return;
    }
  if (shares > cpu->threads && shares < count)
    shares -= shares % cpu->threads;
  hr_team_run (cpu->threads, count, shares, func, job);
}

guint64
hr_cpu_flush_denormals (void)
{
  guint64 saved = 0;

#if defined(__x86_64__)
  const guint flush_results = 0x8000, flush_operands = 0x40;

  saved = _mm_getcsr ();
  _mm_setcsr ((guint) saved | flush_results | flush_operands);
#elif defined(__aarch64__)
  const guint64 flush = 1 << 24;

  __asm__ volatile("mrs %0, fpcr" : "=r"(saved));
  hr_cpu_restore_denormals (saved | flush);
#endif
  return saved;
}

void
hr_cpu_restore_denormals (guint64 saved)
{
#if defined(__x86_64__)
  _mm_setcsr ((guint) saved);
#elif defined(__aarch64__)
  __asm__ volatile("msr fpcr, %0" : : "r"(saved));
#endif
}

guint64
hr_cpu_get_scratch_bytes (const HrKernel *kernel, guint threads)
{
  return kernel->kind == HR_KERNEL_SORT ? hr_cpu_sort_get_scratch_bytes (kernel, threads) : 0;
}

gboolean
hr_cpu_check (const HrKernel *kernel, GError **error)
{
  gboolean only_moves = hr_kernel_only_moves (kernel);

  for (guint i = 0; i < kernel->n_inputs + kernel->n_outputs; i++)
    {
      HrDtype dtype = hr_kernel_get_operand (kernel, i)->dtype;

      if (dtype == HR_STRING || (!only_moves && (dtype == HR_C64 || dtype == HR_C128)))
        return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("Headroom cannot compute with %s values"),
                        hr_dtype_get_name (dtype));
    }
  return TRUE;
}

gboolean
hr_cpu_run (const HrCpu *cpu, const HrKernel *kernel, GError **error)
{
  static void (*const infallible[HR_N_KERNELS]) (const HrCpu *, const HrKernel *) = {
    [HR_KERNEL_MAP] = hr_cpu_map,
    [HR_KERNEL_REDUCE] = hr_cpu_reduce,
    [HR_KERNEL_MATMUL] = hr_cpu_matmul,
    [HR_KERNEL_CONV] = hr_cpu_conv,
    [HR_KERNEL_POOL] = hr_cpu_pool,
    [HR_KERNEL_SOFTMAX] = hr_cpu_softmax,
    [HR_KERNEL_NORMALISE] = hr_cpu_normalise,
    [HR_KERNEL_RESAMPLE] = hr_cpu_resample,
    [HR_KERNEL_SCAN] = hr_cpu_scan,
    [HR_KERNEL_SORT] = hr_cpu_sort,
  };
  HrCpu allowed = *cpu;

  if (!hr_cpu_check (kernel, error))
    return FALSE;
  /* Packed elements share their bytes, and a scatter goes in order. */
  if (hr_dtype_get_bits (kernel->out[0].dtype) < 8 || kernel->kind == HR_KERNEL_SCATTER)
    allowed.threads = 1;
  if (kernel->kind == HR_KERNEL_GATHER || kernel->kind == HR_KERNEL_SCATTER)
    return hr_cpu_index (&allowed, kernel, error);
  infallible[kernel->kind](&allowed, kernel);
  return TRUE;
}

gboolean
hr_kernel_run_on_host (const HrKernel *kernel, GError **error)
{
  const HrCpu cpu = { .threads = 1 };
  g_autofree HrKernel *with_scratch = NULL;
  guint64 bytes;

  if (hr_kernel_is_empty (kernel))
    return TRUE;
  bytes = hr_cpu_get_scratch_bytes (kernel, 1);
  if (bytes == 0)
    return hr_cpu_run (&cpu, kernel, error);
  with_scratch = g_try_malloc (sizeof *kernel + bytes);
  if (with_scratch == NULL)
    return hr_fail (error, HR_ERROR_NO_MEMORY, _ ("There is not enough memory to sort a tensor"));
  *with_scratch = *kernel;
  with_scratch->scratch = (HrView){ .memory = with_scratch + 1, .dtype = HR_U8 };
  return hr_cpu_run (&cpu, with_scratch, error);
}
