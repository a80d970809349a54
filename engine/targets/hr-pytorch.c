/* PyTorch, running an exported module eagerly. */
#include "engine/targets/hr-runtime-private.h"

#include "engine/base/hr-error.h"

#define MIB ((guint64) 1 << 20)

/* A product takes matrices with any strides, but a batch of them must be one evenly spaced list. */
static gboolean
is_list_of_matrices (const HrView *view)
{
  gint64 next = -1;

  for (int axis = view->shape.rank - 3; axis >= 0; axis--)
    {
      if (view->shape.dims[axis] == 1)
        continue;
      if (next >= 0 && view->strides[axis] != next)
        return FALSE;
      next = view->strides[axis] * view->shape.dims[axis];
    }
  return TRUE;
}

static guint64
get_bytes (const HrView *view)
{
  return hr_dtype_get_bytes (view->dtype, hr_shape_get_count (&view->shape));
}

static gboolean
is_row_major (const HrView *view)
{
  gint64 next = 1;

  for (int axis = view->shape.rank; axis-- > 0; next *= view->shape.dims[axis])
    if (view->shape.dims[axis] > 1 && view->strides[axis] != next)
      return FALSE;
  return TRUE;
}

static void
find_scratch (const HrNode *node, const HrView *views, guint64 *scratch)
{
  const HrView *output = &views[node->n_inputs];

  switch (node->def->op_class)
    {
    case HR_OP_CLASS_PRODUCT:
      for (guint i = 0; i < MIN (node->n_inputs, 2); i++)
        scratch[i] = is_list_of_matrices (&views[i]) ? 0 : get_bytes (&views[i]);
      break;
    case HR_OP_CLASS_CONV:
      /* oneDNN works on copies with their channels in blocks, of the filter too. */
      scratch[1] = MAX (get_bytes (&views[0]), get_bytes (output));
      scratch[2] = get_bytes (&views[1]);
      G_GNUC_FALLTHROUGH;
    case HR_OP_CLASS_SOFTMAX:
    case HR_OP_CLASS_NORMALISE:
      scratch[0] = is_row_major (&views[0]) ? 0 : get_bytes (&views[0]);
      break;
    default:
      break;
    }
}

static guint64
grow_heap (guint64 bytes, guint64 *last)
{
  return (guint64) 1 << 50;
}

/* The caching allocator: segments of 2 MiB for small requests, and of 20 MiB up to 10 MiB. */
static guint64
grow_cache (guint64 bytes, guint64 *last)
{
  return bytes <= MIB       ? 2 * MIB
         : bytes < 10 * MIB ? 20 * MIB
                            : (bytes + 2 * MIB - 1) / (2 * MIB) * (2 * MIB);
}

/* An aligned request asks glibc for more than its size, so it does not fit its own last place. */
static const HrAllocatorRules heap = { 64, grow_heap, 1, 32 * MIB, .strands = TRUE, .trims = TRUE };
static const HrAllocatorRules cache = { 512, grow_cache, MIB };

const HrRuntimeTable hr_pytorch_table = {
  N_ ("PyTorch"),         .code_bytes = 12 * MIB,  .op_seconds = 8e-6, .find_scratch = find_scratch,
  .cpu_allocator = &heap, .gpu_allocator = &cache,
};
