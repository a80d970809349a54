#include "engine/export/script/hr-probes.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/passes/hr-bind.h"

#define MAX_BINDS 600
#define MAX_PAIRED_GROUPS 8
#define N_CANDIDATES 6

typedef struct
{
  HrModel *model;
  HrPlan *plan;
  const HrProgress *progress;
  guint n_dims;
  const HrDim *dims;
  guint n_binds;
  /* The sizes of the probe being sought, and the last graph that bound. */
  gint64 *sizes;
  HrGraph *graph;
} Seeker;

/* Where a probe wants a dimension of @size. They differ from one dimension to the next, and are
 * small and large, odd and even, so that little is equal by chance. */
static gint64
get_target (guint probe, guint dim, gint64 size)
{
  static const gint64 primes[] = { 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31 };
  gint64 prime = primes[(dim + probe) % G_N_ELEMENTS (primes)];

  switch (probe)
    {
    case 0:
      return size > 1 ? size : 2;
    case 1:
      return primes[dim % G_N_ELEMENTS (primes)] + 1;
    case 2:
      return size + prime;
    case 3:
      return MAX (size / 2, 2) + prime - 1;
    case 4:
      return 2 * size + 2 * prime;
    default:
      return size < 16 ? 3 * size + prime : 9 * size + 16 * prime + 1;
    }
}

/* Many models take only multiples of some number, or nothing above their own size. */
static gint64
get_candidate (guint attempt, gint64 target, gint64 size)
{
  const gint64 candidates[N_CANDIDATES] = {
    target,  (target + 7) / 8 * 8, (target + 63) / 64 * 64, size * (2 + target % 3), size / 2,
    size - 1
  };

  return candidates[attempt];
}

static gboolean
try_sizes (Seeker *self, const gint64 *sizes)
{
  HrGraph *graph;

  if (self->n_binds++ >= MAX_BINDS || hr_progress_is_cancelled (self->progress, NULL))
    return FALSE;
  for (guint i = 0; i < self->n_dims; i++)
    hr_plan_set_dim (self->plan, self->dims[i].name, sizes[i]);
  graph = hr_bind (self->model, self->plan, NULL, NULL);
  if (graph == NULL)
    return FALSE;
  g_clear_pointer (&self->graph, hr_graph_unref);
  self->graph = graph;
  memmove (self->sizes, sizes, self->n_dims * sizeof (gint64));
  return TRUE;
}

/* Moves @dim, and by as much every dimension whose size is @first or @second (−1 for none). */
static gboolean
try_move (Seeker *self, guint dim, gint64 to, gint64 first, gint64 second)
{
  g_autofree gint64 *sizes = g_memdup2 (self->sizes, self->n_dims * sizeof (gint64));
  gint64 step = to - sizes[dim];

  for (guint i = 0; i < self->n_dims; i++)
    if ((i == dim || sizes[i] == first || sizes[i] == second) && (sizes[i] += step) < 2)
      return FALSE;
  return step != 0 && try_sizes (self, sizes);
}

/* Dimensions with different names may have to be equal, or one may be the sum of two others. */
static void
move_dim (Seeker *self, guint dim, gint64 target)
{
  gint64 size = self->sizes[dim];
  g_autoptr (GArray) others = g_array_new (FALSE, FALSE, sizeof (gint64));
  gboolean has_twin = FALSE;

  for (guint i = 0; i < self->n_dims; i++)
    {
      gboolean is_new = self->sizes[i] != size && others->len < MAX_PAIRED_GROUPS;

      has_twin |= i != dim && self->sizes[i] == size;
      for (guint k = 0; k < others->len; k++)
        is_new &= g_array_index (others, gint64, k) != self->sizes[i];
      if (is_new)
        g_array_append_val (others, self->sizes[i]);
    }
  for (guint attempt = 0; attempt < N_CANDIDATES; attempt++)
    {
      gint64 to = get_candidate (attempt, target, size);

      if (try_move (self, dim, to, -1, -1) || (has_twin && try_move (self, dim, to, size, -1)))
        return;
    }
  for (guint k = 0; k < others->len; k++)
    if (try_move (self, dim, target, -1, g_array_index (others, gint64, k)) ||
        (has_twin && try_move (self, dim, target, size, g_array_index (others, gint64, k))))
      return;
}

/* NULL if nothing could be moved from the sizes in @start. */
static HrGraph *
seek (Seeker *self, guint probe, const gint64 *start)
{
  g_autofree gint64 *targets = g_new (gint64, self->n_dims + 1);
  gboolean wants_move = FALSE;

  for (guint i = 0; i < self->n_dims; i++)
    {
      self->sizes[i] = start[i];
      targets[i] = get_target (probe, i, start[i]);
      wants_move |= targets[i] != start[i];
    }
  if (wants_move && !try_sizes (self, targets))
    for (guint i = 0; i < self->n_dims; i++)
      if (self->sizes[i] == start[i] && targets[i] != start[i])
        move_dim (self, i, targets[i]);
  return g_steal_pointer (&self->graph);
}

/* Only an input of unknown rank needs its whole shape. */
static HrPlan *
dup_open_sizes (const HrPlan *plan, const HrGraph *graph)
{
  const HrSourceGraph *source = hr_model_get_graph (hr_graph_get_model (graph));
  HrPlan *sizes = hr_plan_dup_sizes (plan);

  g_array_set_size (sizes->shapes, 0);
  for (guint i = 0; i < source->n_inputs; i++)
    {
      const HrTensor *input = hr_graph_find_tensor (graph, source->inputs[i].name);

      if (source->inputs[i].rank < 0 && input != NULL)
        hr_plan_set_shape (sizes, input->name, &input->shape);
    }
  return sizes;
}

static void
find_pinned (HrProbes *self)
{
  guint n_dims, n_others;
  const HrDim *dims = hr_graph_get_dims (self->graphs[0], &n_dims);

  for (guint i = 0; i < n_dims; i++)
    {
      gboolean moved = FALSE;

      for (guint probe = 1; probe < self->count; probe++)
        moved |= hr_graph_get_dims (self->graphs[probe], &n_others)[i].size != dims[i].size;
      if (!moved)
        g_array_append_val (self->pinned, dims[i]);
    }
}

HrProbes *
hr_probes_new (HrGraph *graph, const HrPlan *plan, const HrProgress *progress, GError **error)
{
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = hr_stop_scope_new (progress);
  g_autoptr (HrProbes) self = g_new0 (HrProbes, 1);
  g_autoptr (HrPlan) sizes = dup_open_sizes (plan, graph);
  g_autofree gint64 *start = NULL, *current = NULL;
  Seeker seeker = { hr_graph_get_model (graph), sizes, progress };
  HrGraph *found;

  self->pinned = g_array_new (FALSE, FALSE, sizeof (HrDim));
  if ((self->graphs[0] = hr_bind (seeker.model, sizes, NULL, error)) == NULL)
    return NULL;
  self->count = 1;
  seeker.dims = hr_graph_get_dims (self->graphs[0], &seeker.n_dims);
  seeker.sizes = current = g_new (gint64, seeker.n_dims + 1);
  start = g_new (gint64, seeker.n_dims + 1);
  for (guint i = 0; i < seeker.n_dims; i++)
    start[i] = seeker.dims[i].size;
  if ((found = seek (&seeker, 0, start)) != NULL)
    {
      self->planned = self->count++;
      self->graphs[self->planned] = self->graphs[0];
      self->graphs[0] = found;
      memcpy (start, current, seeker.n_dims * sizeof (gint64));
    }
  for (guint probe = 1; probe <= 5; probe++)
    if ((found = seek (&seeker, probe, start)) != NULL)
      self->graphs[self->count++] = found;
  find_pinned (self);
  return hr_progress_is_cancelled (progress, error) ? NULL : g_steal_pointer (&self);
}

void
hr_probes_free (HrProbes *self)
{
  for (guint i = 0; i < self->count; i++)
    hr_graph_unref (self->graphs[i]);
  g_array_unref (self->pinned);
  g_free (self);
}

const HrTensor *
hr_probes_find_tensor (const HrProbes *self, guint probe, const HrTensor *tensor)
{
  const HrGraph *graph = self->graphs[probe];
  const HrTensor *found = tensor->original < hr_graph_get_n_tensors (graph)
                              ? hr_graph_get_tensor (graph, tensor->original)
                              : NULL;

  if (found == NULL || !g_str_equal (found->name, tensor->name))
    found = hr_graph_find_tensor (graph, tensor->name);
  return found != NULL && found->shape.rank == tensor->shape.rank ? found : NULL;
}

const HrNode *
hr_probes_find_node (const HrProbes *self, guint probe, const HrGraph *graph, const HrNode *node)
{
  const HrTensor *made =
      node->outputs[0] != HR_NONE
          ? hr_probes_find_tensor (self, probe, hr_graph_get_tensor (graph, node->outputs[0]))
          : NULL;
  const HrNode *found = made != NULL && made->producer != HR_NONE
                            ? hr_graph_get_node (self->graphs[probe], made->producer)
                            : NULL;

  return found != NULL && g_str_equal (found->op_type, node->op_type) &&
                 found->n_inputs == node->n_inputs && found->n_outputs == node->n_outputs
             ? found
             : NULL;
}
