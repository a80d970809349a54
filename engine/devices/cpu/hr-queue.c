/* Three things are fused. A map that writes over the result of the one before, or is the last to
 * read it, joins its expression. A run of kernels over the same outer axes is cut into blocks that
 * fit the cache, each of which goes through the whole run before the next begins. And a product
 * that is the last to read a softmax takes it over. */
#include "engine/devices/cpu/hr-queue.h"

#include "engine/devices/cpu/hr-attention.h"
#include "engine/devices/hr-fusion.h"

#define MAX_KERNELS 12
/* A few tensors' blocks fit the second-level cache together. */
#define BLOCK_ELEMENTS 16384
/* A longer row up to this is a block of its own, so that a softmax over it can join. */
#define LONGEST_ROW 131072
/* An input with a stride this long along the output's rows needs the map's own, taller tiles. */
#define CROSSING_STRIDE 16

/* A block is one position on each outer axis but the last, where it is @step of them. */
typedef struct
{
  HrShape shape;
  int axes[HR_MAX_RANK]; /* outermost first */
  int n_axes;
  guint32 mask;
  gint64 step, count;
} Blocks;

struct _HrQueue
{
  const HrCpu *cpu;
  Blocks blocks;
  guint length;
  HrKernel kernels[MAX_KERNELS];
  /* It reads the last kernel, a softmax, and waits to hear whether anything else will. */
  gboolean holds_product;
  HrKernel product;
};

HrQueue *
hr_queue_new (const HrCpu *cpu)
{
  HrQueue *self = g_new (HrQueue, 1);

  self->cpu = cpu;
  self->length = 0;
  self->holds_product = FALSE;
  return self;
}

void
hr_queue_free (HrQueue *self)
{
  g_free (self);
}

/* The view whose positions the kernel goes through. */
static const HrView *
get_frame (const HrKernel *kernel)
{
  return kernel->kind == HR_KERNEL_MAP ? &kernel->out[0] : &kernel->in[0];
}

static gboolean
can_wait (const HrKernel *kernel)
{
  const HrView *frame = get_frame (kernel);

  if (!hr_kernel_goes_by_rows (kernel))
    return FALSE;
  for (guint i = 0; i < kernel->n_inputs + kernel->n_outputs; i++)
    {
      const HrView *view = hr_kernel_get_operand (kernel, i);

      if (hr_view_is_present (view) &&
          (hr_dtype_get_bits (view->dtype) < 8 || hr_shape_get_count (&view->shape) == 0))
        return FALSE;
      for (int axis = 0; axis < view->shape.rank && hr_view_is_present (view); axis++)
        if (frame->strides[axis] == 1 && view->shape.dims[axis] > 1 &&
            ABS (view->strides[axis]) >= CROSSING_STRIDE)
          return FALSE;
    }
  return TRUE;
}

static void
choose_blocks (Blocks *self, const HrView *frame)
{
  guint8 order[HR_MAX_RANK];
  gint64 elements = 1;
  int n = frame->shape.rank;

  hr_view_get_order (frame, order);
  if (n > 1 && frame->shape.dims[order[n - 1]] <= LONGEST_ROW &&
      frame->shape.dims[order[n - 1]] < hr_shape_get_count (&frame->shape))
    elements = frame->shape.dims[order[--n]];
  for (; n > 0 && elements * frame->shape.dims[order[n - 1]] <= BLOCK_ELEMENTS; n--)
    elements *= frame->shape.dims[order[n - 1]];
  *self = (Blocks){
    .shape = frame->shape, .n_axes = n, .step = MAX (BLOCK_ELEMENTS / elements, 1), .count = 1
  };
  for (int i = 0; i < n; i++)
    {
      self->axes[i] = order[i];
      self->mask |= 1U << order[i];
      self->count *= hr_divide_up (frame->shape.dims[order[i]], i == n - 1 ? self->step : 1);
    }
}

static gboolean
fits_blocks (const Blocks *blocks, const HrKernel *kernel)
{
  const HrShape *shape = &get_frame (kernel)->shape;

  if (shape->rank != blocks->shape.rank || (hr_kernel_get_whole_axes (kernel) & blocks->mask))
    return FALSE;
  for (int i = 0; i < blocks->n_axes; i++)
    if (shape->dims[blocks->axes[i]] != blocks->shape.dims[blocks->axes[i]])
      return FALSE;
  return TRUE;
}

static gboolean
can_join (const HrQueue *self, const HrKernel *kernel)
{
  if (!fits_blocks (&self->blocks, kernel))
    return FALSE;
  for (guint i = 0; i < self->length; i++)
    if (!hr_kernels_keep_to_blocks (&self->kernels[i], kernel, ~self->blocks.mask))
      return FALSE;
  return TRUE;
}

/* Makes @part the block of @whole that starts at @corner, of which it is a copy. */
static void
move_to_block (const Blocks *blocks, const HrKernel *whole, HrKernel *part, const gint64 *corner)
{
  for (guint j = 0; j < whole->n_inputs + whole->n_outputs; j++)
    {
      HrView *view = (HrView *) hr_kernel_get_operand (part, j);

      view->offset = hr_kernel_get_operand (whole, j)->offset;
      for (int i = 0; i < blocks->n_axes && hr_view_is_present (view); i++)
        {
          int axis = blocks->axes[i];

          hr_view_narrow (view, axis, corner[axis],
                          i < blocks->n_axes - 1
                              ? 1
                              : MIN (blocks->step, blocks->shape.dims[axis] - corner[axis]));
        }
    }
  for (guint i = 0; whole->kind == HR_KERNEL_MAP && i < whole->map.length; i++)
    if (whole->map.code[i].op == HR_MAP_INDEX)
      part->map.code[i].integer = whole->map.code[i].integer + corner[whole->map.code[i].a];
}

/* A mask or a bias, with rows of its own, that @map adds to the scores of @softmax. */
static const HrView *
find_companion (const HrKernel *map, const HrKernel *softmax)
{
  const HrView *scores = &softmax->in[0];

  if (map->kind != HR_KERNEL_MAP || softmax->kind != HR_KERNEL_SOFTMAX || scores->shape.rank < 2)
    return NULL;
  for (const HrView *view = map->in; view < map->in + map->n_inputs; view++)
    if (view->dtype == HR_F32 && hr_view_is_present (view) &&
        view->strides[scores->shape.rank - 2] > 1 &&
        hr_view_get_data (view) != hr_view_get_data (scores))
      return view;
  return NULL;
}

static void
run_blocks (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const HrQueue *self = data;
  const Blocks *blocks = &self->blocks;
  HrCpu alone = { .threads = 1 };
  HrKernel parts[MAX_KERNELS];

  memcpy (parts, self->kernels, self->length * sizeof *parts);
  for (gint64 block = begin; block < end; block++)
    {
      gint64 corner[HR_MAX_RANK] = { 0 }, rest = block, step = blocks->step;

      for (int i = blocks->n_axes - 1; i >= 0; i--, step = 1)
        {
          gint64 count = hr_divide_up (blocks->shape.dims[blocks->axes[i]], step);

          corner[blocks->axes[i]] = rest % count * step;
          rest /= count;
        }
      for (guint i = 0; i < self->length; i++)
        {
          move_to_block (blocks, &self->kernels[i], &parts[i], corner);
          alone.companion = i > 0 ? find_companion (&parts[i - 1], &parts[i]) : NULL;
          hr_cpu_run (&alone, &parts[i], NULL);
        }
    }
}

void
hr_queue_flush (HrQueue *self)
{
  if (self->length == 1)
    hr_cpu_run (self->cpu, &self->kernels[0], NULL);
  else if (self->length > 1)
    hr_cpu_share (self->cpu, self->blocks.count, (gint64) BLOCK_ELEMENTS * self->length, run_blocks,
                  self);
  if (self->holds_product)
    hr_cpu_matmul (self->cpu, &self->product);
  self->length = 0;
  self->holds_product = FALSE;
}

gboolean
hr_queue_push (HrQueue *self, const HrKernel *kernel, GError **error)
{
  gboolean waits = can_wait (kernel);

  if (!hr_cpu_check (kernel, error))
    return FALSE;
  if (self->length > 0 && !self->holds_product &&
      hr_attention_fits (&self->kernels[self->length - 1], kernel))
    {
      self->product = *kernel;
      self->holds_product = TRUE;
      return TRUE;
    }
  if (!waits || self->holds_product || self->length == MAX_KERNELS ||
      (self->length > 0 && !can_join (self, kernel)))
    hr_queue_flush (self);
  if (waits && self->length == 0)
    choose_blocks (&self->blocks, get_frame (kernel));
  if (!waits ||
      (self->length == 0 && (self->blocks.count == 1 || !fits_blocks (&self->blocks, kernel))))
    return hr_cpu_run (self->cpu, kernel, error);
  if (self->length == 0 || !hr_maps_merge_in_place (&self->kernels[self->length - 1], kernel))
    self->kernels[self->length++] = *kernel;
  return TRUE;
}

static void
attend (HrQueue *self)
{
  const HrKernel *softmax = &self->kernels[--self->length], *map = NULL;

  self->holds_product = FALSE;
  if (self->length > 0 && self->kernels[self->length - 1].kind == HR_KERNEL_MAP)
    map = &self->kernels[--self->length];
  hr_queue_flush (self);
  hr_attention_run (self->cpu, map, softmax, &self->product);
}

void
hr_queue_discard (HrQueue *self, gconstpointer memory, guint64 offset, guint64 bytes)
{
  HrKernel *maker;

  if (self->holds_product &&
      hr_kernel_writes_within (&self->kernels[self->length - 1], memory, offset, bytes))
    attend (self);
  if (self->holds_product || self->length < 2)
    return;
  maker = &self->kernels[self->length - 2];
  if (!hr_kernel_writes_within (maker, memory, offset, bytes) || !hr_maps_merge (maker, maker + 1))
    return;
  self->length--;
  if (self->length >= 2 && hr_maps_merge_in_place (maker - 1, maker))
    self->length--;
}
