#include "engine/binder/hr-scope.h"

struct _HrScope
{
  HrBinder *binder;
  HrScope *parent;
  const HrSourceGraph *graph;
  const char *prefix;
  GHashTable *values; /* name to value */
  GHashTable *infos;  /* name to HrValueInfo, made when first needed */
  /* In a function's body, and in the graphs inside it. */
  const HrFunction *function;
  const HrNode *caller;
};

static const char *
full_name (const HrScope *self, const char *name)
{
  g_autofree char *joined = NULL;

  if (*self->prefix == '\0')
    return name;
  joined = g_strconcat (self->prefix, name, NULL);
  return hr_pool_strdup (self->binder->pool, joined);
}

HrScope *
hr_scope_new (HrBinder *binder, HrScope *parent, const HrSourceGraph *graph, const char *prefix)
{
  HrScope *self = g_new0 (HrScope, 1);

  *self = (HrScope){ binder, parent, graph, prefix, g_hash_table_new (g_str_hash, g_str_equal) };
  if (parent != NULL)
    {
      self->function = parent->function;
      self->caller = parent->caller;
    }
  for (guint i = 0; i < graph->n_initializers; i++)
    {
      const HrStored *stored = &graph->initializers[i];

      hr_scope_define (self, stored->name,
                       hr_binder_add_stored (binder, full_name (self, stored->name), stored));
    }
  return self;
}

void
hr_scope_free (HrScope *self)
{
  g_clear_pointer (&self->infos, g_hash_table_unref);
  g_hash_table_unref (self->values);
  g_free (self);
}

void
hr_scope_define (HrScope *self, const char *name, guint value)
{
  g_hash_table_insert (self->values, (gpointer) name, GUINT_TO_POINTER (value));
}

static gboolean
find (const HrScope *self, const char *name, guint *value)
{
  gpointer found;

  *value = HR_NONE;
  for (; self != NULL; self = self->parent)
    if (g_hash_table_lookup_extended (self->values, name, NULL, &found))
      {
        *value = GPOINTER_TO_UINT (found);
        return TRUE;
      }
  return FALSE;
}

guint
hr_scope_lookup (const HrScope *self, const char *name)
{
  guint value;

  find (self, name, &value);
  return value;
}

static int
get_opset (const HrScope *self, const char *domain)
{
  int version;

  for (guint i = 0; self->function != NULL && i < self->function->n_opsets; i++)
    if (g_str_equal (self->function->opsets[i].domain, domain))
      return self->function->opsets[i].version;
  version = hr_model_get_opset (self->binder->model, domain);
  return version > 0 ? version : HR_NEWEST_OPSET;
}

static const HrAttr *
find_attr (const HrAttr *attrs, guint count, const char *name)
{
  for (guint i = 0; i < count; i++)
    if (g_str_equal (attrs[i].name, name))
      return &attrs[i];
  return NULL;
}

/* Puts the caller's attributes in the place of references to them. */
static void
resolve_attrs (const HrScope *self, HrCall *call)
{
  gboolean refers = FALSE;
  HrAttr *attrs;
  guint count = 0;

  for (guint i = 0; i < call->n_attrs; i++)
    refers |= call->attrs[i].reference != NULL;
  if (!refers)
    return;
  attrs = hr_pool_new0 (self->binder->pool, HrAttr, call->n_attrs);
  for (guint i = 0; i < call->n_attrs; i++)
    {
      const char *reference = call->attrs[i].reference;
      const HrAttr *attr = reference == NULL ? &call->attrs[i] : NULL;

      if (attr == NULL && self->function != NULL)
        attr = find_attr (self->caller->attrs, self->caller->n_attrs, reference);
      if (attr == NULL && self->function != NULL)
        attr = find_attr (self->function->defaults, self->function->n_defaults, reference);
      if (attr == NULL)
        continue;
      attrs[count] = *attr;
      attrs[count++].name = call->attrs[i].name;
    }
  call->attrs = attrs;
  call->n_attrs = count;
}

static const HrValueInfo *
find_info (HrScope *self, const char *name)
{
  const HrSourceGraph *graph = self->graph;

  if (self->infos == NULL)
    {
      self->infos = g_hash_table_new (g_str_hash, g_str_equal);
      for (guint i = 0; i < graph->n_infos + graph->n_outputs; i++)
        {
          const HrValueInfo *info =
              i < graph->n_infos ? &graph->infos[i] : &graph->outputs[i - graph->n_infos];

          if (info->rank >= 0 || !g_hash_table_contains (self->infos, info->name))
            g_hash_table_insert (self->infos, (gpointer) info->name, (gpointer) info);
        }
    }
  return g_hash_table_lookup (self->infos, name);
}

/* What the file says of a tensor. A size that it leaves open is 1, so that the curve is a lower
 * bound. */
static HrAssumption
get_stored_size (HrScope *self, const char *name, HrDtype fallback)
{
  const HrValueInfo *info = find_info (self, name);
  HrAssumption size = { { fallback }, HR_SIZE_UNKNOWN };
  HrShape shape = { 0 };
  HrSizeKind kind = HR_SIZE_EXACT;

  if (info == NULL || info->dtype == HR_DTYPE_UNKNOWN)
    return size;
  size.tensor.dtype = info->dtype;
  if (info->rank < 0 || info->rank > HR_MAX_RANK)
    return size;
  for (shape.rank = 0; shape.rank < info->rank; shape.rank++)
    {
      const char *dim_name = info->dim_names != NULL ? info->dim_names[shape.rank] : NULL;
      const HrDim *dim =
          dim_name != NULL ? g_hash_table_lookup (self->binder->dims, dim_name) : NULL;

      shape.dims[shape.rank] = dim != NULL ? dim->size : info->dims[shape.rank];
      if (shape.dims[shape.rank] < 0)
        {
          shape.dims[shape.rank] = 1;
          kind = HR_SIZE_UNKNOWN;
        }
    }
  return hr_shape_is_valid (&shape) ? (HrAssumption){ { info->dtype, shape }, kind } : size;
}

static HrNode *
add_stand_in (HrScope *self, const HrSourceNode *source, const HrCall *call, guint *outputs)
{
  HrBinder *binder = self->binder;
  g_autofree HrAssumption *sizes = g_new0 (HrAssumption, call->n_outputs);
  HrDtype fallback = HR_F32;

  if (call->n_inputs > 0 && call->inputs[0] < HR_LIST_BIT)
    fallback = hr_graph_get_tensor (binder->graph, call->inputs[0])->dtype;
  for (guint i = 0; i < call->n_outputs; i++)
    {
      const HrAssumption *assumed = i < HR_MAX_ASSUMED ? &binder->assumptions[i] : NULL;

      sizes[i] = get_stored_size (self, i < source->n_outputs ? source->outputs[i] : "", fallback);
      if (assumed == NULL || assumed->tensor.dtype == HR_DTYPE_UNKNOWN ||
          sizes[i].kind == HR_SIZE_EXACT)
        continue;
      if (assumed->kind != HR_SIZE_UNKNOWN || sizes[i].tensor.shape.rank == 0 ||
          sizes[i].tensor.shape.rank == assumed->tensor.shape.rank)
        sizes[i] = *assumed;
    }
  return hr_binder_add_opaque (binder, call, sizes, binder->waiting, outputs);
}

/* Whether a failure is the model's own, and not the result of an assumption. */
static gboolean
is_to_blame (const HrScope *self, const HrCall *call, const GError *error)
{
  if (self->binder->speculative > 0 || g_error_matches (error, HR_ERROR, HR_ERROR_UNSUPPORTED))
    return FALSE;
  for (guint i = 0; i < call->n_inputs; i++)
    if (hr_binder_is_uncertain (self->binder, call->inputs[i]) ||
        (call->inputs[i] < HR_LIST_BIT &&
         hr_binder_get_facts (self->binder, call->inputs[i])->stored))
      return FALSE;
  return TRUE;
}

/* Where a size cannot be worked out, a bound that a person gave and then the file's stored shape
 * are better than a stand-in. */
static void
recover_sizes (HrScope *self, const HrSourceNode *source, guint first_tensor, const guint *outputs)
{
  for (guint i = 0; i < source->n_outputs; i++)
    {
      HrTensor *tensor = outputs[i] < HR_LIST_BIT && outputs[i] >= first_tensor
                             ? hr_graph_edit_tensor (self->binder->graph, outputs[i])
                             : NULL;
      const HrShape *bound;
      HrAssumption size;

      if (tensor == NULL || tensor->size_kind == HR_SIZE_EXACT)
        continue;
      bound = g_hash_table_lookup (self->binder->bounds, tensor->name);
      size = bound != NULL ? (HrAssumption){ { tensor->dtype, *bound }, HR_SIZE_AT_MOST }
                           : get_stored_size (self, source->outputs[i], tensor->dtype);
      if (bound == NULL &&
          (size.kind != HR_SIZE_EXACT || tensor->size_kind != HR_SIZE_UNKNOWN ||
           hr_binder_get_facts (self->binder, tensor->id)->known != HR_KNOWN_NEVER))
        continue;
      if (!hr_shape_equal (&size.tensor.shape, &tensor->shape))
        {
          HrNode *node = hr_graph_edit_node (self->binder->graph, tensor->producer);

          node->def = &hr_op_opaque;
          node->rule = NULL;
          tensor->shape = size.tensor.shape;
        }
      tensor->size_kind = size.kind;
    }
}

static gboolean
bind_node (HrScope *self, const HrSourceNode *source, GError **error)
{
  HrBinder *binder = self->binder;
  guint n_outputs = MAX (source->n_outputs, 1);
  g_autofree guint *values = g_new (guint, source->n_inputs + n_outputs);
  g_autofree const char **names = g_new0 (const char *, n_outputs);
  g_autoptr (GError) failure = NULL;
  guint first_tensor = hr_graph_get_n_tensors (binder->graph);
  guint *outputs = values + source->n_inputs;
  HrCall call = { source->name,
                  source->op_type,
                  source->domain,
                  get_opset (self, source->domain),
                  source->n_inputs,
                  n_outputs,
                  source->n_attrs,
                  values,
                  names,
                  source->attrs,
                  self };

  if (!hr_binder_spend (binder, (source->n_inputs + n_outputs + source->n_attrs) / 16, error))
    return FALSE;
  for (guint i = 0; i < source->n_inputs; i++)
    if (!find (self, source->inputs[i], &values[i]) && *source->inputs[i] != '\0')
      return hr_fail (error, HR_ERROR_INVALID, _ ("%s “%s” reads “%s”, which nothing produces"),
                      source->op_type, source->name, source->inputs[i]);
  for (guint i = 0; i < source->n_outputs; i++)
    if (*source->outputs[i] != '\0')
      names[i] = full_name (self, source->outputs[i]);
  if (names[0] == NULL)
    {
      g_autofree char *name =
          g_strdup_printf ("%s%s#%u", self->prefix, source->op_type, source->file_index);

      names[0] = hr_pool_strdup (binder->pool, name);
    }
  resolve_attrs (self, &call);

  if (!hr_binder_add (binder, &call, outputs, &failure) &&
      g_error_matches (failure, HR_ERROR, HR_ERROR_LIMIT) &&
      (binder->exhausted || is_to_blame (self, &call, failure)))
    {
      g_propagate_error (error, g_steal_pointer (&failure));
      return FALSE;
    }
  if (failure != NULL)
    {
      HrNode *node = add_stand_in (self, source, &call, outputs);

      if (hr_op_find (call.domain, call.op_type) != NULL)
        node->refusal = hr_pool_strdup (binder->pool, failure->message);
      if (is_to_blame (self, &call, failure))
        g_hash_table_insert (binder->failures, node, g_steal_pointer (&failure));
    }
  recover_sizes (self, source, first_tensor, outputs);
  for (guint i = 0; i < source->n_outputs; i++)
    if (*source->outputs[i] != '\0')
      hr_scope_define (self, source->outputs[i], outputs[i]);
  return TRUE;
}

gboolean
hr_scope_bind_nodes (HrScope *self, GError **error)
{
  for (guint i = 0; i < self->graph->n_nodes; i++)
    {
      if (self->binder->depth == 0)
        self->binder->source = &self->graph->nodes[i];
      if (!bind_node (self, &self->graph->nodes[i], error))
        return FALSE;
    }
  return TRUE;
}

static gboolean
bind_body (HrScope *self, const guint *inputs, guint n_inputs, guint *outputs, GError **error)
{
  const HrSourceGraph *graph = self->graph;

  if (!hr_binder_spend (self->binder,
                        1 + (graph->n_inputs + graph->n_outputs + graph->n_initializers) / 16,
                        error))
    return FALSE;
  for (guint i = 0; i < graph->n_inputs; i++)
    hr_scope_define (self, graph->inputs[i].name, i < n_inputs ? inputs[i] : HR_NONE);
  if (!hr_scope_bind_nodes (self, error))
    return FALSE;
  for (guint i = 0; i < graph->n_outputs; i++)
    if (!find (self, graph->outputs[i].name, &outputs[i]))
      return hr_fail (error, HR_ERROR_INVALID, _ ("nothing produces the output “%s”"),
                      graph->outputs[i].name);
  return TRUE;
}

gboolean
hr_expansion_inline (HrExpansion *self, const HrSourceGraph *graph, const char *label,
                     const guint *inputs, guint *outputs, GError **error)
{
  g_autofree char *prefix = g_strdup_printf ("%s#%s/", self->prefix, label);
  g_autoptr (HrScope) scope = hr_scope_new (self->binder, self->scope, graph, prefix);

  return bind_body (scope, inputs, graph->n_inputs, outputs, error);
}

gboolean
hr_expansion_call (HrExpansion *self, const HrFunction *function, GError **error)
{
  g_autofree char *prefix = g_strconcat (self->prefix, "#", NULL);
  g_autoptr (HrScope) scope = hr_scope_new (self->binder, NULL, &function->body, prefix);
  g_autofree guint *outputs = g_new (guint, function->body.n_outputs + 1);

  scope->function = function;
  scope->caller = self->node;
  if (!bind_body (scope, self->node->inputs, self->node->n_inputs, outputs, error))
    return FALSE;
  for (guint i = 0; i < function->body.n_outputs; i++)
    hr_expansion_set_output (self, i, outputs[i]);
  return TRUE;
}
