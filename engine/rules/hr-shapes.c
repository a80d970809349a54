#include "engine/base/hr-scalar.h"
#include "engine/rules/hr-sizer.h"

#define MAX_ELEMENTS 64
/* Past these, a size is read from its tensor, which keeps recursion shallow and guards short. */
#define MAX_HEIGHT 96
#define MAX_GUARD_HEIGHT 256

HrSizeList
hr_shapes_new_list (const HrShapes *self, guint count)
{
  return (HrSizeList){ count, hr_pool_new0 (self->pool, const HrSize *, MAX (count, 1)) };
}

const HrSizeList *
hr_shapes_get_elements (const HrShapes *self, const HrTensor *tensor)
{
  return tensor != NULL && self->tensors[tensor->original].elements.items != NULL
             ? &self->tensors[tensor->original].elements
             : NULL;
}

HrSizeList
hr_shapes_get_list (const HrShapes *self, const HrGraph *graph, const HrNode *node,
                    const char *attr, guint index)
{
  HrInts ints = attr != NULL ? hr_node_get_ints (node, attr) : (HrInts){ FALSE };
  const HrSizeList *elements =
      hr_shapes_get_elements (self, hr_node_get_input (graph, node, index));
  HrSizeList list;

  if (!ints.given)
    return elements != NULL ? *elements : (HrSizeList){ 0 };
  list = hr_shapes_new_list (self, ints.count);
  for (guint i = 0; i < ints.count; i++)
    list.items[i] = hr_size_number (self->algebra, ints.values[i]);
  return list;
}

static const HrSize *
get_true (const HrShapes *self)
{
  return hr_size_number (self->algebra, TRUE);
}

/* Where the sizes are as they are known, or with @fixes as they were bound. */
static const HrSize *
get_dims_guard (const HrKnowledge *known, gboolean fixes)
{
  const HrSize *guard = known->rank_guard;

  for (guint axis = 0; axis < known->dims.count; axis++)
    {
      guard = hr_size_and (guard, known->dim_guards[axis]);
      if (fixes)
        guard = hr_size_and (
            guard, hr_size_equals (known->dims.items[axis], known->dims.items[axis]->value));
    }
  return guard;
}

const HrSize *
hr_shapes_get_guard (const HrShapes *self, const HrTensor *tensor)
{
  const HrKnowledge *known = &self->tensors[tensor->original];

  return hr_size_and (get_dims_guard (known, FALSE), known->elements_guard);
}

gboolean
hr_shapes_know_rank (const HrShapes *self, const HrTensor *tensor)
{
  return hr_size_is (
      (self->guarded != NULL ? self->guarded : self)->tensors[tensor->original].rank_guard, TRUE);
}

const HrSize *
hr_shapes_get_composite_guard (const HrShapes *self, const HrComposite *composite)
{
  return g_hash_table_lookup ((self->guarded != NULL ? self->guarded : self)->guards, composite);
}

const HrSize *
hr_shapes_get_node_guard (const HrShapes *self, const HrGraph *graph, const HrNode *node)
{
  const HrSize *guard = get_true (self);

  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (graph, node, i);
      const HrKnowledge *known = input != NULL ? &self->tensors[input->original] : NULL;

      if (known == NULL || hr_node_reads (node, i) || !known->varies ||
          node->def->size_inputs >> i & 1)
        continue;
      guard = known->elements.items != NULL ? hr_size_and (guard, known->elements_guard) : NULL;
      for (guint k = 0; k < known->elements.count; k++)
        guard = hr_size_and (
            guard, hr_size_equals (known->elements.items[k], known->elements.items[k]->value));
    }
  return guard;
}

typedef struct
{
  const HrShapes *shapes;
  const HrSize *guard;
} Resolver;

static const HrSize *
resolve_reading (const HrSize *reading, gpointer data)
{
  Resolver *self = data;
  const HrKnowledge *known = &self->shapes->tensors[reading->tensor];
  const HrTensor *tensor = hr_graph_get_tensor (self->shapes->graph, reading->tensor);

  if (reading->op == HR_SIZE_ELEMENT && known->elements.items == NULL)
    return known->varies ? reading : hr_size_number (reading->algebra, reading->value);
  self->guard =
      hr_size_and (self->guard, reading->op == HR_SIZE_DIM ? known->dim_guards[reading->number]
                                : reading->op == HR_SIZE_ELEMENT ? known->elements_guard
                                                                 : known->rank_guard);
  if (reading->op == HR_SIZE_RANK)
    return self->shapes->guarded == NULL || hr_shapes_know_rank (self->shapes, tensor)
               ? hr_size_number (reading->algebra, reading->value)
               : reading;
  return (reading->op == HR_SIZE_DIM ? known->dims : known->elements).items[reading->number];
}

const HrSize *
hr_shapes_resolve (const HrShapes *self, const HrSize *size, const HrSize **guard)
{
  Resolver resolver = { self, guard != NULL ? *guard : NULL };

  size = hr_size_replace (size, resolve_reading, &resolver);
  if (guard != NULL)
    *guard = resolver.guard;
  return size;
}

static const HrSize *
read_dim (const HrShapes *self, const HrTensor *tensor, int axis)
{
  return hr_size_read (self->algebra, HR_SIZE_DIM, tensor->id, axis, tensor->shape.dims[axis]);
}

static const HrSize *
guard_rank (const HrShapes *self, const HrTensor *tensor)
{
  return hr_size_equals (
      hr_size_read (self->algebra, HR_SIZE_RANK, tensor->id, 0, tensor->shape.rank),
      tensor->shape.rank);
}

/* Starts from knowing nothing but the rank, and that only under @rank_guard. */
static HrKnowledge *
forget (HrShapes *self, const HrTensor *tensor, const HrSize *rank_guard)
{
  HrKnowledge *known = &self->tensors[tensor->id];

  *known = (HrKnowledge){
    hr_shapes_new_list (self, (guint) tensor->shape.rank),       { 0 },           rank_guard,
    hr_shapes_new_list (self, (guint) tensor->shape.rank).items, get_true (self), TRUE
  };
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    {
      known->dims.items[axis] = read_dim (self, tensor, axis);
      known->dim_guards[axis] = rank_guard;
    }
  return known;
}

static void
fix_dims (HrShapes *self, const HrTensor *tensor, const HrSize *guard)
{
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    {
      self->tensors[tensor->id].dims.items[axis] =
          hr_size_number (self->algebra, tensor->shape.dims[axis]);
      self->tensors[tensor->id].dim_guards[axis] = guard;
    }
}

static gboolean
is_usable (const HrSize *size, const HrSize *guard)
{
  return size != NULL && guard != NULL && guard->value && size->height <= MAX_HEIGHT &&
         guard->height <= MAX_GUARD_HEIGHT;
}

/* Where the inputs' sizes are the numbers that they were bound with. NULL if any is no number. */
static const HrSize *
guard_fixed_inputs (const HrShapes *self, const HrNode *node)
{
  const HrSize *guard = get_true (self);

  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrKnowledge *known =
          node->inputs[i] != HR_NONE ? &self->tensors[node->inputs[i]] : NULL;

      for (guint axis = 0; known != NULL && axis < known->dims.count; axis++)
        guard = known->dims.items[axis]->op == HR_SIZE_NUMBER
                    ? hr_size_and (guard, known->dim_guards[axis])
                    : NULL;
      /* Without an axis rule, an op's sizes may follow from its data. */
      if (known != NULL && known->varies && (node->rule == NULL || !hr_node_reads (node, i)))
        return NULL;
    }
  return guard;
}

/* A rank follows from the inputs' ranks, and from the lengths of the lists among them. */
static const HrSize *
find_rank_guard (const HrShapes *self, const HrNode *node, guint output)
{
  HrSizer sizer = { self, self->graph, node, output, 0, get_true (self) };

  for (guint i = 0; i < node->n_inputs; i++)
    if (node->inputs[i] != HR_NONE)
      hr_sizer_assume (&sizer, hr_node_reads (node, i) || !hr_op_can_run (node->def)
                                   ? self->tensors[node->inputs[i]].rank_guard
                                   : get_dims_guard (&self->tensors[node->inputs[i]], TRUE));
  if (node->def->rank != NULL)
    node->def->rank (&sizer);
  return node->def != &hr_op_opaque && is_usable (sizer.guard, sizer.guard)
             ? sizer.guard
             : guard_rank (self, hr_node_get_output (self->graph, node, output));
}

static void
find_dims (HrShapes *self, const HrNode *node, guint output, const HrTensor *tensor)
{
  HrKnowledge *known = forget (self, tensor, find_rank_guard (self, node, output));
  const HrSize *guard =
      hr_size_and (known->rank_guard, hr_shapes_get_node_guard (self, self->graph, node));
  const HrSize *fixed = hr_size_and (guard, guard_fixed_inputs (self, node));

  if (node->def == &hr_op_opaque)
    return;
  if (fixed != NULL)
    fix_dims (self, tensor, fixed);
  for (int axis = 0; fixed == NULL && axis < tensor->shape.rank; axis++)
    {
      HrSizer sizer = { self, self->graph, node, output, axis, guard };
      const HrSize *size =
          (node->def->size != NULL ? node->def->size : hr_sizer_follow_axes) (&sizer);

      if (!is_usable (size, sizer.guard) || size->value != tensor->shape.dims[axis])
        continue;
      known->dims.items[axis] = size;
      known->dim_guards[axis] = sizer.guard;
    }
}

static const HrSize *
keep_input_reading (const HrSize *reading, gpointer graph)
{
  return reading->op == HR_SIZE_DIM &&
                 hr_graph_get_tensor (graph, reading->tensor)->producer == HR_NONE
             ? reading
             : NULL;
}

/* Any other reading would keep its tensor in view, long after a run is done with it. */
static void
take_plain_dims (HrShapes *self, const HrTensor *tensor)
{
  const HrKnowledge *guarded = &self->guarded->tensors[tensor->id];
  HrKnowledge *known = forget (self, tensor, get_true (self));

  for (guint axis = 0; axis < known->dims.count; axis++)
    if (hr_size_is (guarded->dim_guards[axis], TRUE) &&
        hr_size_replace (guarded->dims.items[axis], keep_input_reading, (gpointer) self->graph) !=
            NULL)
      known->dims.items[axis] = guarded->dims.items[axis];
}

static gboolean
apply_elements_rule (const HrTensor *tensor, HrSizer *sizer, HrSizeList elements,
                     const HrArray *value)
{
  const HrNode *node = sizer->node;

  for (guint i = 0; tensor->elements != NULL && i < elements.count; i++)
    elements.items[i] = hr_shapes_resolve (sizer->shapes, tensor->elements[i], &sizer->guard);
  if (tensor->elements == NULL &&
      (node == NULL || node->def->elements == NULL || !node->def->elements (sizer, elements)))
    return FALSE;
  for (guint i = 0; i < elements.count; i++)
    if (!is_usable (elements.items[i], sizer->guard) ||
        (value != NULL &&
         elements.items[i]->value != hr_scalar_get_int (value->dtype, value->data, i)))
      return FALSE;
  return sizer->shapes->guarded == NULL || hr_size_is (sizer->guard, TRUE);
}

/* @node is NULL for an initializer, and for a tensor that is not what its node makes. */
static void
find_elements (HrShapes *self, const HrNode *node, guint output, const HrTensor *tensor,
               gboolean varies)
{
  HrKnowledge *known = &self->tensors[tensor->id];
  HrSizer sizer = { self, self->graph, node, output, 0, get_dims_guard (known, FALSE) };
  gint64 count = hr_shape_get_count (&tensor->shape);
  gboolean is_short =
      (tensor->dtype == HR_I64 || tensor->dtype == HR_I32 || tensor->dtype == HR_BOOL) &&
      count <= MAX_ELEMENTS && (self->guarded == NULL || hr_shapes_know_rank (self, tensor));
  g_autoptr (HrArray) stored =
      is_short && tensor->stored != NULL ? hr_stored_load (tensor->stored, NULL) : NULL;
  const HrArray *value = stored != NULL ? stored : tensor->value;
  HrSizeList elements;

  known->varies = varies;
  for (guint axis = 0; axis < known->dims.count; axis++)
    is_short &= known->dims.items[axis]->op == HR_SIZE_NUMBER;
  if (!is_short)
    return;
  elements = hr_shapes_new_list (self, (guint) count);
  if ((varies || value == NULL) && apply_elements_rule (tensor, &sizer, elements, value))
    known->elements_guard = sizer.guard;
  else if (value == NULL)
    return;
  else
    {
      known->elements_guard = get_dims_guard (known, FALSE);
      for (guint i = 0; i < elements.count; i++)
        {
          gint64 number = hr_scalar_get_int (value->dtype, value->data, i);

          elements.items[i] =
              varies ? hr_size_read (self->algebra, HR_SIZE_ELEMENT, tensor->id, i, number)
                     : hr_size_number (self->algebra, number);
        }
    }
  known->elements = elements;
  known->varies = !hr_size_is (known->elements_guard, TRUE);
  for (guint i = 0; i < elements.count; i++)
    known->varies |= elements.items[i]->op != HR_SIZE_NUMBER;
}

/* Each open axis is a size of its own. That it equals another of the same name is a guard, since
 * runtimes do not check it. */
static void
add_input (HrShapes *self, const HrValueInfo *info, const HrTensor *tensor, GHashTable *named)
{
  HrKnowledge *known =
      forget (self, tensor, info->rank >= 0 ? get_true (self) : guard_rank (self, tensor));

  for (int axis = 0; axis < MIN (info->rank, tensor->shape.rank); axis++)
    {
      const char *name = info->dim_names != NULL ? info->dim_names[axis] : NULL;
      const HrSize *first = name != NULL ? g_hash_table_lookup (named, name) : NULL,
                   **own = &known->dims.items[axis];

      if (info->dims[axis] >= 0)
        *own = hr_size_number (self->algebra, info->dims[axis]);
      else if (first != NULL && first->value == (*own)->value)
        {
          known->dim_guards[axis] = hr_size_equal (first, *own);
          *own = first;
        }
      else if (name != NULL)
        g_hash_table_insert (named, (gpointer) name, (gpointer) *own);
    }
}

static void
add_sources (HrShapes *self)
{
  const HrSourceGraph *source = hr_graph_get_source (self->graph);
  g_autoptr (GHashTable) named = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; self->guarded == NULL && i < source->n_inputs; i++)
    add_input (self, &source->inputs[i], hr_graph_find_tensor (self->graph, source->inputs[i].name),
               named);
  for (guint id = 0; id < hr_graph_get_n_tensors (self->graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);
      const HrValueInfo *given = tensor->stored != NULL ? tensor->stored->input : NULL;

      if (tensor->producer != HR_NONE || self->tensors[id].dims.items != NULL)
        continue;
      if (self->guarded != NULL)
        take_plain_dims (self, tensor);
      else if (given != NULL)
        add_input (self, given, tensor, named);
      else
        fix_dims (self, tensor, forget (self, tensor, get_true (self))->rank_guard);
      find_elements (self, NULL, 0, tensor, tensor->stored == NULL || given != NULL);
    }
}

/* For a tensor that is not, at other sizes, what its node makes. */
static void
make_unknown (HrShapes *self, const HrTensor *tensor)
{
  forget (self, tensor, self->guarded == NULL ? guard_rank (self, tensor) : get_true (self));
}

static gboolean
is_parameter (const HrNode *node, guint tensor)
{
  const HrComposite *control = node->composite;

  for (guint body = 0; control != NULL && body < control->n_bodies; body++)
    for (guint i = 0; i < control->bodies[body].n_inputs; i++)
      if (control->bodies[body].inputs[i] == tensor)
        return TRUE;
  return FALSE;
}

static void
add_output (HrShapes *self, const HrNode *node, guint output)
{
  const HrTensor *tensor = hr_node_get_output (self->graph, node, output);
  gboolean varies =
      tensor->elements != NULL || node->def == &hr_op_opaque || node->def->flags & HR_OP_FOREIGN;

  for (guint i = 0; i < node->n_inputs; i++)
    varies |= node->inputs[i] != HR_NONE && self->tensors[node->inputs[i]].varies;
  if (is_parameter (node, tensor->id))
    {
      make_unknown (self, tensor);
      return;
    }
  if (self->guarded != NULL)
    take_plain_dims (self, tensor);
  else
    find_dims (self, node, output, tensor);
  find_elements (self, node, output, tensor, varies);
}

static void
close_composite (HrShapes *self, const HrComposite *composite, GHashTable *followed)
{
  const HrSize *guard = get_true (self);
  gboolean is_control = FALSE;

  if (self->guarded == NULL)
    {
      const HrSize *own = hr_shapes_resolve (self, composite->guard, &guard);

      g_hash_table_insert (self->guards, (gpointer) composite, (gpointer) hr_size_and (own, guard));
    }
  guard = hr_shapes_get_composite_guard (self, composite);
  for (guint i = 0; i < composite->call.n_attrs; i++)
    is_control |= composite->call.attrs[i].graph != NULL;
  for (guint i = 0; i < composite->call.n_outputs && !hr_size_is (guard, TRUE); i++)
    {
      const HrTensor *output = hr_node_get_output (self->graph, &composite->call, i);
      HrKnowledge *known = output != NULL ? &self->tensors[output->id] : NULL;

      if (output != NULL && (is_control || (composite->is_on_sequences && self->guarded != NULL)) &&
          (followed == NULL || !guard->value ||
           !g_hash_table_contains (followed, composite->call.source)))
        make_unknown (self, output);
      else if (output != NULL && self->guarded == NULL)
        {
          known->rank_guard =
              is_control ? hr_size_and (known->rank_guard, guard) : known->rank_guard;
          known->elements_guard = hr_size_and (known->elements_guard, guard);
          known->varies = TRUE;
          for (guint axis = 0; axis < known->dims.count; axis++)
            known->dim_guards[axis] = hr_size_and (known->dim_guards[axis], guard);
        }
    }
}

static gboolean
is_part_of (const HrNode *node, const HrComposite *composite)
{
  const HrComposite *own = node != NULL ? node->composite : NULL;

  while (own != NULL && own != composite)
    own = own->parent;
  return own != NULL;
}

static HrShapes *
analyse (const HrGraph *graph, const HrShapes *guarded, GHashTable *followed)
{
  HrShapes *self = g_new (HrShapes, 1);
  guint n_nodes = hr_graph_get_n_nodes (graph);

  *self = (HrShapes){ graph, hr_graph_get_algebra (graph),  hr_pool_new (),
                      NULL,  g_hash_table_new (NULL, NULL), guarded };
  self->tensors = hr_pool_new0 (self->pool, HrKnowledge, hr_graph_get_n_tensors (graph));
  add_sources (self);
  for (guint id = 0; id < n_nodes; id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id),
                   *next = id + 1 < n_nodes ? hr_graph_get_node (graph, id + 1) : NULL;

      for (guint i = 0; i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE)
          add_output (self, node, i);
      for (const HrComposite *ended = node->composite; ended != NULL && !is_part_of (next, ended);
           ended = ended->parent)
        close_composite (self, ended, followed);
    }
  return self;
}

HrShapes *
hr_shapes_new (const HrGraph *graph, GHashTable *followed)
{
  return analyse (graph, NULL, followed);
}

HrShapes *
hr_shapes_new_plain (const HrShapes *guarded)
{
  return analyse (guarded->graph, guarded, NULL);
}

void
hr_shapes_free (HrShapes *self)
{
  g_hash_table_unref (self->guards);
  hr_pool_free (self->pool);
  g_free (self);
}
