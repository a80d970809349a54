#include "engine/shard/hr-sharding-private.h"

static gint64
find_common_divisor (gint64 a, gint64 b)
{
  return b == 0 ? a : find_common_divisor (b, a % b);
}

const HrPartition *
hr_sharding_intern_partition (HrSharding *self, gint64 length, guint count, const gint64 *sizes)
{
  gsize size = sizeof (HrPartition) + (count + 1) * sizeof (gint64);
  HrPartition *partition = g_malloc0 (size);
  g_autoptr (GBytes) bytes = NULL;
  gint64 divisor = length;

  partition->count = count;
  for (guint i = 0; i < count; i++)
    {
      partition->bounds[i + 1] =
          partition->bounds[i] + (sizes != NULL ? sizes[i] : length / count + (i < length % count));
      divisor = find_common_divisor (partition->bounds[i + 1], divisor);
    }
  for (guint i = 0; i <= count; i++)
    partition->bounds[i] /= MAX (divisor, 1);
  self->is_uneven |= !hr_partition_is_even (partition);
  bytes = g_bytes_new_take (partition, size);
  if (!g_hash_table_contains (self->partitions, bytes))
    g_hash_table_insert (self->partitions, g_bytes_ref (bytes), partition);
  return g_hash_table_lookup (self->partitions, bytes);
}

const HrSite *
hr_sharding_intern_site (HrSharding *self, const HrShape *mesh, guint first)
{
  HrSite site = { *mesh, first };

  for (guint i = self->sites->len; i-- > 0;)
    {
      const HrSite *old = self->sites->pdata[i];

      if (old->first == first && hr_shape_equal (&old->mesh, mesh))
        return old;
    }
  g_ptr_array_add (self->sites, hr_pool_dup (self->pool, &site, 1, sizeof site));
  self->n_devices = MAX (self->n_devices, first + hr_site_get_size (&site));
  return self->sites->pdata[self->sites->len - 1];
}

static void
sharding_clear (gpointer data)
{
  HrSharding *self = data;

  g_hash_table_unref (self->partitions);
  g_ptr_array_unref (self->sites);
  hr_pool_free (self->pool);
  hr_graph_unref (self->graph);
}

HrSharding *
hr_sharding_ref (HrSharding *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
hr_sharding_unref (HrSharding *self)
{
  g_atomic_rc_box_release_full (self, sharding_clear);
}

HrSharding *
hr_sharding_new (HrGraph *graph, const HrShardPlan *plan, GError **error)
{
  g_autoptr (HrSharding) self = g_atomic_rc_box_new0 (HrSharding);

  self->graph = hr_graph_ref (graph);
  self->pool = hr_pool_new ();
  self->sites = g_ptr_array_new ();
  self->partitions =
      g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, NULL);
  self->tensors = hr_pool_new0 (self->pool, HrPlacing, hr_graph_get_n_tensors (graph));
  self->operands = hr_pool_new0 (self->pool, HrPlacing *, hr_graph_get_n_nodes (graph));
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      if (hr_node_runs (node))
        self->operands[id] = hr_pool_new0 (self->pool, HrPlacing, node->n_inputs + node->n_outputs);
    }
  return hr_sharding_place (self, plan, error) &&
                 hr_sharding_propagate (self, plan->only_pinned, error)
             ? g_steal_pointer (&self)
             : NULL;
}

HrGraph *
hr_sharding_get_graph (const HrSharding *self)
{
  return self->graph;
}

guint
hr_sharding_get_n_devices (const HrSharding *self)
{
  return self->n_devices;
}

int
hr_sharding_get_stage (const HrSharding *self, const HrSite *site)
{
  g_autoptr (GHashTable) earlier = g_hash_table_new (NULL, NULL);
  gboolean several = FALSE;

  for (guint i = 0; i < self->sites->len; i++)
    {
      const HrSite *other = self->sites->pdata[i];

      several |= other->first != site->first;
      if (other->first < site->first)
        g_hash_table_add (earlier, GUINT_TO_POINTER (other->first));
    }
  return several ? (int) g_hash_table_size (earlier) : -1;
}

gboolean
hr_sharding_is_uneven (const HrSharding *self)
{
  return self->is_uneven;
}

const HrPlacing *
hr_sharding_get_tensor (const HrSharding *self, guint tensor)
{
  return &self->tensors[tensor];
}

const HrPlacing *
hr_sharding_get_operands (const HrSharding *self, guint node)
{
  return self->operands[node];
}

/* What makes devices differ: being on a site, a shard's size, or being first along a mesh axis. */
typedef struct
{
  const HrSite *site;
  int mesh_axis;
  const HrPartition *partition; /* NULL where only the first device adds a bias */
} Distinction;

static void
add_distinction (GArray *distinctions, Distinction distinction)
{
  for (guint i = distinctions->len; i-- > 0;)
    {
      const Distinction *old = &g_array_index (distinctions, Distinction, i);

      if (old->site == distinction.site && old->mesh_axis == distinction.mesh_axis &&
          old->partition == distinction.partition)
        return;
    }
  g_array_append_val (distinctions, distinction);
}

static void
add_distinctions (GArray *distinctions, const HrSpread *spread, gboolean has_bias)
{
  for (int m = 0; m < spread->site->mesh.rank; m++)
    if (spread->partitions[m] != NULL || (has_bias && spread->partial >> m & 1))
      add_distinction (distinctions, (Distinction){ spread->site, m, spread->partitions[m] });
}

static GBytes *
describe_device (const HrSharding *self, const GArray *distinctions, guint device)
{
  gint64 *marks = g_new0 (gint64, self->sites->len + distinctions->len);

  for (guint i = 0; i < self->sites->len; i++)
    marks[i] = hr_site_has (self->sites->pdata[i], device);
  for (guint i = 0; i < distinctions->len; i++)
    {
      const Distinction *own = &g_array_index (distinctions, Distinction, i);
      guint shard = hr_site_has (own->site, device)
                        ? hr_site_get_coordinate (own->site, device, own->mesh_axis)
                        : 0;

      marks[self->sites->len + i] =
          own->partition != NULL ? own->partition->bounds[shard + 1] - own->partition->bounds[shard]
                                 : shard == 0;
    }
  return g_bytes_new_take (marks, (self->sites->len + distinctions->len) * sizeof (gint64));
}

guint *
hr_sharding_dup_likenesses (const HrSharding *self)
{
  g_autoptr (GArray) distinctions = g_array_new (FALSE, FALSE, sizeof (Distinction));
  g_autoptr (GHashTable) firsts =
      g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, NULL);
  guint *likenesses = g_new (guint, self->n_devices);

  for (guint id = 0; id < hr_graph_get_n_tensors (self->graph); id++)
    add_distinctions (distinctions, &self->tensors[id].spread, FALSE);
  for (guint id = 0; id < hr_graph_get_n_nodes (self->graph); id++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, id);

      for (guint i = 0; self->operands[id] != NULL && i < node->n_inputs + node->n_outputs; i++)
        add_distinctions (distinctions, &self->operands[id][i].spread,
                          node->rule != NULL && node->rule->addends != 0);
    }
  for (guint device = 0; device < self->n_devices; device++)
    {
      g_autoptr (GBytes) marks = describe_device (self, distinctions, device);

      if (!g_hash_table_contains (firsts, marks))
        g_hash_table_insert (firsts, g_bytes_ref (marks), GUINT_TO_POINTER (device));
      likenesses[device] = GPOINTER_TO_UINT (g_hash_table_lookup (firsts, marks));
    }
  return likenesses;
}

HrGraph *
hr_shard (HrGraph *graph, const HrShardPlan *plan, GError **error)
{
  g_autoptr (HrSharding) sharding = NULL;

  if (!hr_shard_plan_is_enabled (plan))
    return hr_graph_ref (graph);
  sharding = hr_sharding_new (graph, plan, error);
  return sharding != NULL
             ? hr_sharding_dup_device_graph (sharding, MIN (plan->device, sharding->n_devices - 1))
             : NULL;
}
