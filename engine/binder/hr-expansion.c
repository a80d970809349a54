#include "engine/binder/hr-expansion.h"

#include "engine/base/hr-limits.h"
#include "engine/base/hr-scalar.h"
#include "engine/binder/hr-scope.h"

/* A composite inside the deepest graph may expand to other composites. */
#define MAX_DEPTH (HR_MAX_NESTING + 4)

guint
hr_expansion_input (const HrExpansion *self, guint index)
{
  return index < self->node->n_inputs ? self->node->inputs[index] : HR_NONE;
}

gboolean
hr_expansion_has_output (const HrExpansion *self, guint index)
{
  return index < self->node->n_outputs && self->names[index] != NULL;
}

gboolean
hr_expansion_set_output (HrExpansion *self, guint index, guint value)
{
  if (hr_expansion_has_output (self, index))
    self->outputs[index] = value;
  return TRUE;
}

gboolean
hr_expansion_keep (HrExpansion *self)
{
  self->kept = TRUE;
  return TRUE;
}

static const HrShape *
peek_shape (const HrExpansion *self, guint value)
{
  static const HrShape scalar = { 0 };

  return value < HR_LIST_BIT ? &hr_graph_get_tensor (self->graph, value)->shape : &scalar;
}

HrDtype
hr_expansion_dtype (const HrExpansion *self, guint value)
{
  return value < HR_LIST_BIT ? hr_graph_get_tensor (self->graph, value)->dtype : HR_F32;
}

gint64
hr_expansion_fix (const HrExpansion *self, const HrSize *size)
{
  if (self->binder->guard != NULL)
    self->binder->guard = hr_size_and (self->binder->guard, hr_size_equals (size, size->value));
  return size->value;
}

const HrSize *
hr_expansion_number (const HrExpansion *self, gint64 number)
{
  return hr_size_number (hr_graph_get_algebra (self->graph), number);
}

/* Only an export needs more of a size than its value. */
static const HrSize *
take_reading (const HrExpansion *self, HrSizeOp op, guint value, gint64 index, gint64 found)
{
  return self->binder->guard != NULL && value < HR_LIST_BIT &&
                 hr_graph_get_tensor (self->graph, value)->stored == NULL
             ? hr_size_read (hr_graph_get_algebra (self->graph), op, value, index, found)
             : hr_expansion_number (self, found);
}

int
hr_expansion_rank (const HrExpansion *self, guint value)
{
  int rank = peek_shape (self, value)->rank;

  if (self->binder->guard != NULL)
    hr_expansion_fix (self, take_reading (self, HR_SIZE_RANK, value, 0, rank));
  return rank;
}

const HrSize *
hr_expansion_size (const HrExpansion *self, guint value, int axis)
{
  return hr_resolve_axis (axis, hr_expansion_rank (self, value), &axis, NULL)
             ? take_reading (self, HR_SIZE_DIM, value, axis, peek_shape (self, value)->dims[axis])
             : hr_expansion_number (self, 1);
}

HrExtents
hr_expansion_extents (const HrExpansion *self, guint value)
{
  HrExtents shape = { hr_expansion_rank (self, value) };

  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = hr_expansion_size (self, value, axis);
  return shape;
}

const HrSize *
hr_expansion_product (const HrExpansion *self, guint value, int first, int end)
{
  const HrSize *product = hr_expansion_number (self, 1);

  for (int axis = first; axis < MIN (end, hr_expansion_rank (self, value)); axis++)
    product = hr_size_multiply (product, hr_expansion_size (self, value, axis));
  return product;
}

gint64
hr_expansion_dim (const HrExpansion *self, guint value, int axis)
{
  return hr_expansion_fix (self, hr_expansion_size (self, value, axis));
}

const HrShape *
hr_expansion_shape (const HrExpansion *self, guint value)
{
  for (int axis = 0; self->binder->guard != NULL && axis < hr_expansion_rank (self, value); axis++)
    hr_expansion_dim (self, value, axis);
  return peek_shape (self, value);
}

gboolean
hr_expansion_get_sizes (HrExpansion *self, guint value, HrSizeList *sizes, GError **error)
{
  const gint64 *values = hr_binder_require_list (self->binder, value, HR_I64, &sizes->count, error);

  if (values == NULL)
    return FALSE;
  sizes->items = hr_pool_new0 (self->binder->pool, const HrSize *, sizes->count);
  for (guint i = 0; i < sizes->count; i++)
    sizes->items[i] = take_reading (self, HR_SIZE_ELEMENT, value, i, values[i]);
  hr_expansion_shape (self, value);
  if (hr_binder_is_uncertain (self->binder, value))
    hr_expansion_assume (self, hr_graph_get_tensor (self->graph, value)->size_kind);
  return TRUE;
}

gboolean
hr_expansion_get_size (HrExpansion *self, guint value, const HrSize **size, GError **error)
{
  HrSizeList sizes;

  if (!hr_expansion_get_sizes (self, value, &sizes, error))
    return FALSE;
  if (sizes.count == 1)
    *size = sizes.items[0];
  else
    hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must hold one value"),
             hr_graph_get_tensor (self->graph, value)->name);
  return sizes.count == 1;
}

gboolean
hr_expansion_get_int (HrExpansion *self, guint value, gint64 *result, GError **error)
{
  const HrSize *size;

  if (!hr_expansion_get_size (self, value, &size, error))
    return FALSE;
  *result = hr_expansion_fix (self, size);
  return TRUE;
}

const HrSize *
hr_expansion_guess_size (HrExpansion *self, guint value, gint64 guess)
{
  const HrSize *size;

  if (hr_expansion_get_size (self, value, &size, NULL))
    return size;
  return self->binder->guard != NULL && value < HR_LIST_BIT
             ? hr_size_read (hr_graph_get_algebra (self->graph), HR_SIZE_ELEMENT, value, 0, guess)
             : hr_expansion_number (self, guess);
}

void
hr_expansion_name_steps (HrExpansion *self, HrSeries series, gboolean is_former)
{
  self->series = series;
  self->is_new = !is_former;
}

static const char *
make_name (HrExpansion *self, HrSeries series, const char *kind, guint number)
{
  static const char *const labels[] = { "", "wide#", "extra#", "size#" };
  g_autofree char *name =
      g_strdup_printf ("%s#%s%s.%u", self->prefix, labels[series], kind, number);

  return hr_pool_strdup (self->binder->pool, name);
}

static const char *
name_step (HrExpansion *self, const char *op)
{
  const char *name = make_name (self, self->series, op, self->n_names[self->series]++);
  const char *formerly = g_steal_pointer (&self->formerly);

  if (self->binder->former_names != NULL && !self->is_new)
    g_hash_table_insert (self->binder->former_names,
                         g_strdup (make_name (self, HR_SERIES_MAIN,
                                              formerly != NULL ? formerly : op, self->n_former++)),
                         g_strdup (name));
  return name;
}

static HrAttr *
copy_attrs (HrPool *pool, const HrAttr *attrs, guint *count)
{
  HrAttr *copies;

  for (*count = 0; attrs != NULL && attrs[*count].name != NULL; ++*count)
    continue;
  copies = hr_pool_dup (pool, attrs, *count, sizeof (HrAttr));
  for (HrAttr *attr = copies; attr < copies + *count; attr++)
    {
      if (attr->ints != NULL)
        attr->ints = hr_pool_dup (pool, attr->ints, attr->count, sizeof (gint64));
      if (attr->floats != NULL)
        attr->floats = hr_pool_dup (pool, attr->floats, attr->count, sizeof (float));
      if (attr->strings != NULL)
        {
          const char **strings = hr_pool_new0 (pool, const char *, attr->count);

          for (guint i = 0; i < attr->count; i++)
            strings[i] = hr_pool_strdup (pool, attr->strings[i]);
          attr->strings = strings;
        }
    }
  return copies;
}

guint
hr_expansion_add (HrExpansion *self, const char *op, const HrAttr *attrs, const guint *inputs,
                  guint n_inputs, guint *outputs, guint n_outputs)
{
  HrPool *pool = self->binder->pool;
  const char *colon = strchr (op, ':');
  g_autofree const char **names = g_new (const char *, n_outputs);
  g_autofree guint *results = g_new (guint, n_outputs);
  HrCall call = {
    .op_type = hr_pool_strdup (pool, colon != NULL ? colon + 1 : op),
    .domain = colon != NULL ? hr_pool_strndup (pool, op, (gsize) (colon - op)) : "",
    .opset = HR_NEWEST_OPSET,
    .n_inputs = n_inputs,
    .n_outputs = n_outputs,
    .inputs = inputs,
    .names = names,
    .scope = self->scope,
  };

  g_assert (n_outputs > 0);
  if (self->error == NULL)
    {
      for (guint i = 0; i < n_outputs; i++)
        names[i] = name_step (self, call.op_type);
      call.name = names[0];
      call.attrs = copy_attrs (pool, attrs, &call.n_attrs);
      hr_binder_add (self->binder, &call, results, &self->error);
    }
  for (guint i = 0; outputs != NULL && i < n_outputs; i++)
    outputs[i] = self->error == NULL ? results[i] : HR_NONE;
  return self->error == NULL ? results[0] : HR_NONE;
}

guint
hr_emit_array (HrExpansion *self, HrArray *array)
{
  if (self->error != NULL)
    return HR_NONE;
  return hr_binder_add_constant (
      self->binder, make_name (self, HR_SERIES_MAIN, "Constant", self->n_constants++), array);
}

static HrArray *
new_array (HrExpansion *self, HrDtype dtype, const HrShape *shape)
{
  return self->error == NULL ? hr_array_new (dtype, shape, &self->error) : NULL;
}

guint
hr_emit_scalar (HrExpansion *self, HrDtype dtype, double value)
{
  g_autoptr (HrArray) array = new_array (self, dtype, &(HrShape){ 0 });

  if (array != NULL && hr_dtype_get_bits (dtype) > 0)
    hr_scalar_set_real (dtype, array->data, 0, value);
  return hr_emit_array (self, array);
}

guint
hr_emit_like (HrExpansion *self, guint like, double value)
{
  return hr_emit_scalar (self, hr_expansion_dtype (self, like), value);
}

guint
hr_emit_list (HrExpansion *self, const gint64 *values, guint count)
{
  g_autoptr (HrArray) array = new_array (self, HR_I64, HR_SHAPE (count));

  if (array != NULL && count > 0)
    memcpy (array->data, values, count * sizeof (gint64));
  return hr_emit_array (self, array);
}

static guint
emit_expressions (HrExpansion *self, const HrShape *shape, const HrSize *const *sizes)
{
  g_autoptr (HrArray) array = new_array (self, HR_I64, shape);
  guint count = (guint) hr_shape_get_count (shape), value;

  for (guint i = 0; array != NULL && i < count; i++)
    ((gint64 *) array->data)[i] = sizes[i]->value;
  value = hr_emit_array (self, array);
  if (value != HR_NONE && self->binder->guard != NULL)
    hr_graph_edit_tensor (self->binder->graph, value)->elements =
        hr_pool_dup (self->binder->pool, sizes, count, sizeof *sizes);
  return value;
}

guint
hr_emit_sizes (HrExpansion *self, const HrSize *const *sizes, guint count)
{
  return emit_expressions (self, HR_SHAPE (count), sizes);
}

guint
hr_emit_size (HrExpansion *self, const HrSize *size)
{
  return emit_expressions (self, &(HrShape){ 0 }, &size);
}

/* Of a series that a former plan does not count among the others. */
static guint
emit_aside (HrExpansion *self, HrSeries series, const char *op, const HrAttr *attrs, guint a,
            guint b)
{
  HrSeries outer = self->series;
  gboolean is_new = self->is_new;

  hr_expansion_name_steps (self, series, FALSE);
  a = hr_expansion_add (self, op, attrs, HR_ARRAY (guint, a, b), b != HR_NONE ? 2 : 1, NULL, 1);
  hr_expansion_name_steps (self, outer, !is_new);
  return a;
}

static guint
cast_aside (HrExpansion *self, HrSeries series, guint value, HrDtype dtype)
{
  return hr_expansion_dtype (self, value) == dtype
             ? value
             : emit_aside (self, series, "Cast", HR_ATTRS (HR_INT ("to", dtype)), value, HR_NONE);
}

guint
hr_emit_ratio (HrExpansion *self, guint like, double factor, const HrSize *above,
               const HrSize *below)
{
  const HrSize *one = hr_expansion_number (self, 1);
  guint value;

  above = above != NULL ? above : one;
  below = below != NULL ? hr_size_max (below, one) : one;
  if (above->op == HR_SIZE_NUMBER && below->op == HR_SIZE_NUMBER)
    return hr_emit_like (self, like, factor * (double) above->value / (double) below->value);
  value = hr_emit_size (self, above);
  if (factor != 1 || below != one)
    value = cast_aside (self, HR_SERIES_SIZE, value, HR_F64);
  if (factor != 1)
    value =
        emit_aside (self, HR_SERIES_SIZE, "Mul", NULL, value, hr_emit_like (self, value, factor));
  if (below != one)
    value = emit_aside (self, HR_SERIES_SIZE, "Div", NULL, value,
                        hr_emit_ratio (self, value, 1, below, NULL));
  return cast_aside (self, HR_SERIES_SIZE, value, hr_expansion_dtype (self, like));
}

guint
hr_emit_cast (HrExpansion *self, guint value, HrDtype dtype)
{
  if (value == HR_NONE || hr_expansion_dtype (self, value) == dtype)
    return value;
  return hr_emit_with (self, "Cast", HR_ATTRS (HR_INT ("to", dtype)), value);
}

guint
hr_emit_widen (HrExpansion *self, guint value)
{
  return cast_aside (self, HR_SERIES_WIDE, value,
                     hr_dtype_widen (hr_expansion_dtype (self, value)));
}

guint
hr_emit_reshape (HrExpansion *self, guint value, const HrShape *shape)
{
  if (hr_shape_equal (hr_expansion_shape (self, value), shape))
    return value;
  return hr_emit_with (self, "Reshape", HR_ATTRS (HR_INT ("allowzero", 1)), value,
                       hr_emit_list (self, shape->dims, (guint) shape->rank));
}

guint
hr_emit_reshape_to (HrExpansion *self, guint value, const HrExtents *shape)
{
  const HrShape *from = peek_shape (self, value);
  gboolean is_new = self->is_new, is_idle = from->rank == shape->rank;

  for (int i = 0; is_idle && i < shape->rank; i++)
    is_idle = from->dims[i] == shape->dims[i]->value;
  self->is_new |= is_idle;
  value = hr_emit_with (self, "Reshape", HR_ATTRS (HR_INT ("allowzero", 1)), value,
                        hr_emit_sizes (self, shape->dims, (guint) shape->rank));
  self->is_new = is_new;
  return value;
}

guint
hr_emit_expand_to (HrExpansion *self, guint value, const HrExtents *shape)
{
  return hr_emit (self, "Expand", value, hr_emit_sizes (self, shape->dims, (guint) shape->rank));
}

guint
hr_emit_slice_at (HrExpansion *self, guint value, int axis, const HrSize *start, const HrSize *end)
{
  guint starts, ends;

  if (start->op == HR_SIZE_NUMBER && end->op == HR_SIZE_NUMBER)
    return hr_emit_slice (self, value, axis, start->value, end->value);
  starts = HR_SIZES (self, start);
  ends = HR_SIZES (self, end);
  return hr_emit (self, "Slice", value, starts, ends, HR_LIST (self, axis));
}

guint
hr_emit_slice (HrExpansion *self, guint value, int axis, gint64 start, gint64 end)
{
  return hr_emit_with (
      self, "Slice",
      HR_ATTRS (HR_INTS ("starts", start), HR_INTS ("ends", end), HR_INTS ("axes", axis)), value);
}

guint
hr_emit_select (HrExpansion *self, guint value, int axis, gint64 position)
{
  return hr_emit_on_axis (self, "Gather", axis, value,
                          hr_emit_scalar (self, HR_I64, (double) position));
}

guint
hr_emit_unsqueeze (HrExpansion *self, guint value, int axis)
{
  return hr_emit_with (self, "Unsqueeze", HR_ATTRS (HR_INTS ("axes", axis)), value);
}

guint
hr_emit_concat (HrExpansion *self, int axis, const guint *values, guint count)
{
  return hr_expansion_add (self, "Concat", HR_ATTRS (HR_INT ("axis", axis)), values, count, NULL,
                           1);
}

guint
hr_emit_stack (HrExpansion *self, int axis, const guint *values, guint count)
{
  g_autofree guint *parts = g_new (guint, count + 1);

  for (guint i = 0; i < count; i++)
    parts[i] = hr_emit_unsqueeze (self, values[i], axis);
  return hr_emit_concat (self, axis, parts, count);
}

guint
hr_emit_full (HrExpansion *self, HrDtype dtype, const HrShape *shape, double value)
{
  guint scalar = hr_emit_scalar (self, dtype, value);

  return shape->rank == 0 ? scalar
                          : hr_emit (self, "Expand", scalar,
                                     hr_emit_list (self, shape->dims, (guint) shape->rank));
}

guint
hr_emit_range_to (HrExpansion *self, const HrSize *count)
{
  guint start = hr_emit_scalar (self, HR_I64, 0);
  guint limit = hr_emit_size (self, count);

  return hr_emit (self, "Range", start, limit, hr_emit_scalar (self, HR_I64, 1));
}

void
hr_expansion_assume (HrExpansion *self, HrSizeKind kind)
{
  self->assumed = TRUE;
  self->assumed_kind = MAX (self->assumed_kind, kind);
}

guint
hr_expansion_add_marker (HrExpansion *self, const guint *values, guint count, HrSizeKind kind)
{
  const HrList *list = hr_binder_get_list (self->binder, values[0]);
  const char *name = name_step (self, self->node->op_type);
  HrCall marker = { self->node->name, self->node->op_type, "", self->node->opset, count, 1,
                    .inputs = values, .names = &name };
  HrAssumption size = { { hr_expansion_dtype (self, values[0]), *peek_shape (self, values[0]) },
                        kind };
  guint marked;

  if (list != NULL)
    return hr_binder_add_list (self->binder,
                               &(HrList){ list->items, list->length, list->optional, TRUE });
  if (values[0] != HR_NONE)
    size.kind = MAX (kind, hr_graph_get_tensor (self->graph, values[0])->size_kind);
  hr_binder_add_opaque (self->binder, &marker, &size, TRUE, &marked);
  return marked;
}

/* Makes each output a tensor of the expansion's own, so that it can take the output's name. */
static gboolean
settle_outputs (HrExpansion *self, const HrCall *call, GError **error)
{
  g_autoptr (GHashTable) taken = g_hash_table_new (NULL, NULL);

  for (guint i = 0; i < call->n_outputs; i++)
    {
      guint *value = &self->outputs[i];

      if (call->names[i] == NULL || (*value == HR_NONE && i == 0 && call->n_outputs > 1))
        continue;
      if (*value == HR_NONE)
        return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("it has no output %u"), i);
      if (self->assumed)
        *value = hr_expansion_add_marker (self, value, 1, self->assumed_kind);
      if (*value >= HR_LIST_BIT)
        continue;
      if (*value < self->first_tensor ||
          hr_graph_get_tensor (self->graph, *value)->producer == HR_NONE ||
          !g_hash_table_add (taken, GUINT_TO_POINTER (*value)))
        *value = hr_emit (self, "Identity", *value);
    }
  return TRUE;
}

static const guint *
dup_tensors (HrBinder *self, const guint *values, guint count, gboolean *has_list,
             gboolean *has_all)
{
  guint *tensors = hr_pool_new0 (self->pool, guint, count);

  for (guint i = 0; i < count; i++)
    {
      tensors[i] = hr_binder_get_shadow (self, values[i]);
      *has_list |= hr_binder_get_list (self, values[i]) != NULL;
      *has_all &= tensors[i] != HR_NONE || values[i] == HR_NONE;
    }
  return tensors;
}

/* The nodes from @first on are its parts. A sequence's length rests on the guard of what made it.
 */
static void
record_composite (HrExpansion *self, guint first)
{
  HrBinder *binder = self->binder;
  HrComposite *record = self->record;
  HrNode *call = &record->call;
  gboolean reads_list = FALSE, makes_list = FALSE, can_call = self->node->def != NULL;

  *call = *self->node;
  call->inputs = dup_tensors (binder, call->inputs, call->n_inputs, &reads_list, &can_call);
  for (guint i = 0; i < call->n_attrs; i++)
    can_call &= call->attrs[i].graph == NULL || record->n_bodies > 0;
  for (guint i = 0; i < call->n_outputs && can_call; i++)
    if (hr_binder_get_list (binder, self->outputs[i]) != NULL &&
        !hr_binder_get_list (binder, self->outputs[i])->optional)
      self->outputs[i] =
          hr_binder_add_shadow (binder, self->outputs[i], call->inputs, call->n_inputs);
  call->outputs = dup_tensors (binder, self->outputs, call->n_outputs, &makes_list, &can_call);
  record->is_on_sequences = can_call && (reads_list || makes_list);
  record->guard = reads_list ? hr_size_and (binder->guard, binder->list_guard) : binder->guard;
  /* What rests on an assumption never holds. */
  if (self->assumed || record->is_undecided)
    record->guard = hr_expansion_number (self, FALSE);
  if (makes_list)
    binder->list_guard = hr_size_and (binder->list_guard, record->guard);
  if (!can_call)
    record->n_bodies = 0;
  for (guint id = first; id < hr_graph_get_n_nodes (self->graph); id++)
    {
      const HrComposite **owner = &hr_graph_edit_node (binder->graph, id)->composite;

      while (*owner != NULL && *owner != record)
        owner = &((HrComposite *) *owner)->parent;
      *owner = record;
    }
}

gboolean
hr_binder_expand (HrBinder *self, const HrCall *call, const HrOpDef *def,
                  const HrFunction *function, guint *outputs, gboolean *kept, GError **error)
{
  const HrNode node = {
    .name = call->name,
    .op_type = call->op_type,
    .module = self->source->module,
    .def = def,
    .entry = def,
    .opset = call->opset,
    .source = self->source,
    .n_inputs = call->n_inputs,
    .n_outputs = call->n_outputs,
    .n_attrs = call->n_attrs,
    .inputs = call->inputs,
    .attrs = call->attrs,
  };
  HrExpansion expansion = { self->graph, &node,
                            self,        call->scope,
                            call->names, call->names[0],
                            outputs,     hr_graph_get_n_tensors (self->graph) };
  guint first_node = hr_graph_get_n_nodes (self->graph);
  const HrSize *outer_guard = self->guard;
  g_autoptr (GError) failure = NULL;
  gboolean ok;

  if (self->depth >= MAX_DEPTH)
    {
      self->exhausted = TRUE;
      return hr_fail (error, HR_ERROR_LIMIT,
                      _ ("graphs and functions are nested past the limit of %d"), HR_MAX_NESTING);
    }
  for (guint i = 0; i < call->n_outputs; i++)
    outputs[i] = HR_NONE;
  if (outer_guard != NULL)
    {
      expansion.record = hr_pool_new0 (self->pool, HrComposite, 1);
      self->guard = hr_expansion_number (&expansion, TRUE);
    }
  self->depth++;
  ok = function != NULL ? hr_expansion_call (&expansion, function, &failure)
                        : def->expand (&expansion, &failure);
  *kept = expansion.kept;
  ok = ok && expansion.error == NULL && (*kept || settle_outputs (&expansion, call, &failure));
  self->depth--;
  if (ok && !*kept && expansion.record != NULL)
    record_composite (&expansion, first_node);
  self->guard = outer_guard;
  if (!ok || expansion.error != NULL)
    {
      /* What a part assumed of its own outputs says nothing of these. */
      for (guint i = 0; i < HR_MAX_ASSUMED; i++)
        self->assumptions[i].tensor.dtype = HR_DTYPE_UNKNOWN;
      if (hr_shape_is_valid (&expansion.bound.shape))
        self->assumptions[0] = (HrAssumption){ expansion.bound, HR_SIZE_AT_MOST };
      g_propagate_error (error,
                         expansion.error != NULL ? expansion.error : g_steal_pointer (&failure));
      return FALSE;
    }
  for (guint i = 0; i < call->n_outputs; i++)
    if (outputs[i] < HR_LIST_BIT)
      hr_binder_rename (self, outputs[i], call->names[i]);
  return TRUE;
}
