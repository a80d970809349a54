/* Gives every op and tensor a site, and checks and applies the pins. */
#include "engine/base/hr-error.h"
#include "engine/bind/hr-names.h"
#include "engine/shard/hr-sharding-private.h"
#include "engine/train/hr-backward.h"

/* A pin, and where it applies. */
typedef struct
{
  const HrShardPin *pin;
  const HrTensor *tensor;
  const HrNode *node; /* NULL for the tensor itself */
} Pin;

/* What is pinned of a site. */
typedef struct
{
  const HrShardPin *mesh, *placement;
} Wish;

typedef struct
{
  HrSharding *sharding;
  const HrGraph *graph;
  const HrShardPlan *plan;
  Wish *tensor_wishes, *node_wishes;
  const HrSite **sites; /* by node */
  const HrSite *fallback;
} Placer;

static gboolean
find_pin (const HrGraph *graph, const HrShardPin *pin, Pin *found, GError **error)
{
  const HrTensor *named = pin->op != NULL ? hr_graph_find_tensor (graph, pin->op) : NULL;
  gboolean has_operand = FALSE;

  *found = (Pin){ pin, hr_graph_find_tensor (graph, pin->tensor) };
  if (found->tensor == NULL || (pin->op != NULL && named == NULL))
    return hr_fail (error, HR_ERROR_INVALID, _ ("The model has no tensor “%s” to shard"),
                    found->tensor == NULL ? pin->tensor : pin->op);
  if (named == NULL)
    return TRUE;
  found->node = named->producer != HR_NONE ? hr_graph_get_node (graph, named->producer) : NULL;
  for (guint i = 0; found->node != NULL && i < found->node->n_inputs + found->node->n_outputs; i++)
    has_operand |= hr_node_get_operand (found->node, i) == found->tensor->id;
  return has_operand ||
         hr_fail (error, HR_ERROR_INVALID, _ ("“%s” is not an operand of the op that makes “%s”"),
                  pin->tensor, pin->op);
}

static gboolean
fail_clash (const HrShardPin *a, const HrShardPin *b, GError **error)
{
  g_autofree char *ours = hr_shape_to_string (&a->mesh);
  g_autofree char *theirs = hr_shape_to_string (&b->mesh);

  return hr_fail (
      error, HR_ERROR_INVALID,
      _ ("“%s” is on a mesh of %s and “%s” on one of %s, but the tensors of one op share a mesh"),
      a->tensor, ours, b->tensor, theirs);
}

static gboolean
add_wish (Wish *wish, const HrShardPin *pin, GError **error)
{
  if (pin->mesh.rank > 0 && wish->mesh != NULL && !hr_shape_equal (&pin->mesh, &wish->mesh->mesh))
    return fail_clash (wish->mesh, pin, error);
  if (pin->placement >= 0 && wish->placement != NULL &&
      pin->placement != wish->placement->placement)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("One op is placed on device %d for “%s” and on device %d for “%s”"),
                    wish->placement->placement, wish->placement->tensor, pin->placement,
                    pin->tensor);
  wish->mesh = pin->mesh.rank > 0 ? pin : wish->mesh;
  wish->placement = pin->placement >= 0 ? pin : wish->placement;
  return TRUE;
}

/* @site with what is pinned in its place; NULL if nothing is known yet. */
static const HrSite *
grant (Placer *self, const Wish *wish, const HrSite *site)
{
  if (wish->mesh == NULL && wish->placement == NULL)
    return site;
  return hr_sharding_intern_site (self->sharding,
                                  wish->mesh != NULL ? &wish->mesh->mesh
                                  : site != NULL     ? &site->mesh
                                                     : &self->plan->mesh,
                                  wish->placement != NULL ? (guint) wish->placement->placement
                                  : site != NULL          ? site->first
                                                          : 0);
}

/* An op that is not pinned itself follows its operands' pins: its outputs' before its weights'. */
static gboolean
inherit_wishes (Placer *self, const HrNode *node, GError **error)
{
  Wish *own = &self->node_wishes[node->id];
  gboolean has_mesh = own->mesh != NULL;

  for (guint i = node->n_inputs + node->n_outputs; i-- > 0;)
    {
      guint id = hr_node_get_operand (node, i);
      const Wish *wish = id != HR_NONE ? &self->tensor_wishes[id] : NULL;

      if (wish == NULL)
        continue;
      if (!has_mesh && wish->mesh != NULL && own->mesh != NULL &&
          !hr_shape_equal (&wish->mesh->mesh, &own->mesh->mesh))
        return fail_clash (wish->mesh, own->mesh, error);
      own->mesh = own->mesh != NULL ? own->mesh : wish->mesh;
      if (own->placement == NULL &&
          (i >= node->n_inputs || !hr_tensor_is_transient (hr_graph_get_tensor (self->graph, id))))
        own->placement = wish->placement;
    }
  return TRUE;
}

static const HrSite *
get_tensor_site (Placer *self, const HrTensor *tensor)
{
  return grant (self, &self->tensor_wishes[tensor->id],
                hr_tensor_is_source (tensor) ? NULL : self->sites[tensor->producer]);
}

/* Where the operand made last lies. A backward op runs beside its forward one. */
static const HrSite *
follow_inputs (Placer *self, const HrNode *node)
{
  const HrSite *site = NULL;
  guint latest = 0;

  if (hr_node_is_backward (node, self->graph) && node->forward < node->id &&
      self->sites[node->forward] != NULL)
    return self->sites[node->forward];
  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input =
          hr_node_reads (node, i) ? hr_graph_get_tensor (self->graph, node->inputs[i]) : NULL;
      const HrSite *own = input != NULL ? get_tensor_site (self, input) : NULL;

      if (own == NULL || input->producer + 1 < latest)
        continue;
      site = own;
      latest = input->producer + 1;
    }
  return site;
}

/* Forwards from the pins; then what leads up to them goes to its first reader; then forwards again.
 */
static void
spread_sites (Placer *self, guint first, guint end)
{
  g_autofree const HrSite **wanted = g_new0 (const HrSite *, end + 1);
  gboolean infers = !self->plan->only_pinned;

  for (guint id = first; id < end; id++)
    self->sites[id] = grant (self, &self->node_wishes[id],
                             infers && self->sharding->operands[id] != NULL
                                 ? follow_inputs (self, hr_graph_get_node (self->graph, id))
                                 : NULL);
  for (guint id = end; infers && id-- > first;)
    {
      const HrNode *node = hr_graph_get_node (self->graph, id);

      self->sites[id] = self->sites[id] != NULL ? self->sites[id] : wanted[id];
      for (guint i = 0; self->sites[id] != NULL && hr_node_runs (node) && i < node->n_inputs; i++)
        if (hr_node_reads (node, i) &&
            !hr_tensor_is_source (hr_graph_get_tensor (self->graph, node->inputs[i])))
          wanted[hr_graph_get_tensor (self->graph, node->inputs[i])->producer] = self->sites[id];
    }
  for (guint id = first; id < end; id++)
    {
      if (self->sites[id] == NULL && infers && self->sharding->operands[id] != NULL)
        self->sites[id] = follow_inputs (self, hr_graph_get_node (self->graph, id));
      self->sites[id] = self->sites[id] != NULL ? self->sites[id] : self->fallback;
    }
}

static void
assign_sites (Placer *self)
{
  HrPlacing *tensors = self->sharding->tensors;

  for (guint id = 0; id < hr_graph_get_n_tensors (self->graph); id++)
    tensors[id].spread = hr_spread_whole (grant (self, &self->tensor_wishes[id], self->fallback));
  /* Backwards, so that a source ends up with its first reader. */
  for (guint id = hr_graph_get_n_nodes (self->graph); id-- > 0;)
    {
      const HrNode *node = hr_graph_get_node (self->graph, id);

      for (guint i = 0; hr_node_runs (node) && i < node->n_inputs + node->n_outputs; i++)
        {
          guint tensor = hr_node_get_operand (node, i);

          self->sharding->operands[id][i].spread = hr_spread_whole (self->sites[id]);
          if (tensor != HR_NONE)
            tensors[tensor].spread.site =
                grant (self, &self->tensor_wishes[tensor], self->sites[id]);
        }
    }
}

static gboolean
check_sizes (const Pin *pin, int axis, gint64 count, GError **error)
{
  const GArray *sizes = pin->pin->sizes[axis];
  gint64 length = pin->tensor->shape.dims[axis], sum = 0, least = length / count;

  if (sizes != NULL && sizes->len != count)
    return hr_fail (
        error, HR_ERROR_INVALID,
        _ ("Axis %d of “%s” is split over %d devices, but the number of its shard sizes is %u"),
        axis, pin->tensor->name, (int) count, sizes->len);
  for (guint i = 0; sizes != NULL && i < sizes->len; i++)
    {
      sum += g_array_index (sizes, gint64, i);
      least = MIN (least, g_array_index (sizes, gint64, i));
    }
  if (sizes != NULL && sum != length)
    return hr_fail (
        error, HR_ERROR_INVALID,
        _ ("The shard sizes of “%s” add up to %lld, but its axis %d has the length %lld"),
        pin->tensor->name, (long long) sum, axis, (long long) length);
  return least > 0 ||
         hr_fail (
             error, HR_ERROR_INVALID,
             _ ("Axis %d of “%s” has the length %lld, which leaves one of %d devices with nothing"),
             axis, pin->tensor->name, (long long) length, (int) count);
}

static gboolean
apply_axis (HrSharding *sharding, const Pin *pin, int axis, HrPlacing *placing, GError **error)
{
  const HrShape *mesh = &placing->spread.site->mesh;
  const GArray *sizes = pin->pin->sizes[axis];
  gint64 m = pin->pin->mapping.dims[axis];
  const char *name = pin->tensor->name;

  if (m < -1 || m >= mesh->rank)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("“%s” is mapped to mesh axis %d, but its mesh has only the axes 0 to %d"),
                    name, (int) m, mesh->rank - 1);
  if (m == -1)
    return sizes == NULL ||
           hr_fail (error, HR_ERROR_INVALID,
                    _ ("Axis %d of “%s” has shard sizes, but is not split"), axis, name);
  if (placing->spread.axes[m] >= 0)
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” uses mesh axis %d twice"), name, (int) m);
  if (hr_dtype_get_bits (pin->tensor->dtype) < 8 || pin->tensor->size_kind != HR_SIZE_EXACT)
    return hr_fail (
        error, HR_ERROR_UNSUPPORTED,
        _ ("“%s” cannot be split, since its elements are packed or its size depends on data"),
        name);
  if (!check_sizes (pin, axis, mesh->dims[m], error))
    return FALSE;

  placing->spread.axes[m] = (gint8) axis;
  placing->spread.partitions[m] =
      hr_sharding_intern_partition (sharding, pin->tensor->shape.dims[axis], (guint) mesh->dims[m],
                                    sizes != NULL ? (const gint64 *) sizes->data : NULL);
  placing->pinned |= sizes != NULL ? HR_PINNED_SIZES : 0;
  return TRUE;
}

static gboolean
apply_pin (HrSharding *sharding, const Pin *pin, HrPlacing *placing, GError **error)
{
  const HrShape *mapping = &pin->pin->mapping;

  placing->pinned = (pin->pin->mesh.rank > 0 ? HR_PINNED_MESH : 0) |
                    (pin->pin->placement >= 0 ? HR_PINNED_PLACEMENT : 0) |
                    (mapping->rank >= 0 ? HR_PINNED_MAPPING : 0);
  if (mapping->rank >= 0 && mapping->rank != pin->tensor->shape.rank)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("“%s” has rank %d, but its mapping has rank %d: give one mesh axis, or -1, "
                       "for each of its axes"),
                    pin->tensor->name, pin->tensor->shape.rank, mapping->rank);
  placing->spread = hr_spread_whole (placing->spread.site);
  for (int axis = 0; axis < mapping->rank; axis++)
    if (!apply_axis (sharding, pin, axis, placing, error))
      return FALSE;
  /* One device along a mesh axis holds everything. */
  for (int m = 0; m < placing->spread.site->mesh.rank; m++)
    if (placing->spread.site->mesh.dims[m] == 1)
      {
        placing->spread.axes[m] = -1;
        placing->spread.partitions[m] = NULL;
      }
  return TRUE;
}

static gboolean
apply_pins (HrSharding *sharding, const Pin *pins, guint n_pins, GError **error)
{
  for (const Pin *pin = pins; pin < pins + n_pins; pin++)
    {
      HrPlacing *operands = pin->node != NULL ? sharding->operands[pin->node->id] : NULL;

      if (pin->node == NULL &&
          !apply_pin (sharding, pin, &sharding->tensors[pin->tensor->id], error))
        return FALSE;
      for (guint i = 0; operands != NULL && i < pin->node->n_inputs + pin->node->n_outputs; i++)
        if (hr_node_get_operand (pin->node, i) == pin->tensor->id &&
            !apply_pin (sharding, pin, &operands[i], error))
          return FALSE;
    }
  return TRUE;
}

gboolean
hr_sharding_place (HrSharding *sharding, const HrShardPlan *plan, GError **error)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  const HrGraph *graph = sharding->graph;
  guint n_nodes = hr_graph_get_n_nodes (graph);
  guint n_forward = hr_graph_get_training (graph) != NULL
                        ? hr_graph_get_training (graph)->first_backward
                        : n_nodes;
  Pin *pins = hr_pool_new0 (pool, Pin, plan->pins->len);
  guint n_pins = 0;
  Placer self = { sharding,
                  graph,
                  plan,
                  hr_pool_new0 (pool, Wish, hr_graph_get_n_tensors (graph)),
                  hr_pool_new0 (pool, Wish, n_nodes),
                  hr_pool_new0 (pool, const HrSite *, n_nodes),
                  hr_sharding_intern_site (sharding, &plan->mesh, 0) };

  for (guint i = 0; i < plan->pins->len; i++)
    {
      const HrShardPin *pin = &g_array_index (plan->pins, HrShardPin, i);
      Pin *found = &pins[n_pins];

      if (hr_graph_lacks_gradient (graph, pin->tensor) ||
          hr_graph_lacks_gradient (graph, pin->op) || hr_graph_skips_tensor (graph, pin->tensor) ||
          hr_graph_skips_tensor (graph, pin->op))
        continue;
      if (!find_pin (graph, pin, found, error) ||
          !add_wish (found->node != NULL ? &self.node_wishes[found->node->id]
                                         : &self.tensor_wishes[found->tensor->id],
                     pin, error))
        return FALSE;
      n_pins++;
    }
  for (guint id = 0; id < n_nodes; id++)
    if (sharding->operands[id] != NULL &&
        !inherit_wishes (&self, hr_graph_get_node (graph, id), error))
      return FALSE;
  /* The backward pass follows the forward one, which is therefore settled first. */
  spread_sites (&self, 0, n_forward);
  spread_sites (&self, n_forward, n_nodes);
  assign_sites (&self);
  if (sharding->n_devices > HR_MAX_DEVICES)
    return hr_fail (error, HR_ERROR_LIMIT, _ ("The sharding uses more than %d devices"),
                    HR_MAX_DEVICES);
  return apply_pins (sharding, pins, n_pins, error);
}
