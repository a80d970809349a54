/* Branches and loops, which are written out while binding. */
#include "engine/base/hr-limits.h"
#include "engine/binder/hr-scope.h"
#include "engine/ops/hr-families.h"

static const HrSourceGraph *
get_body (const HrExpansion *x, const char *name, guint n_inputs, guint n_outputs, GError **error)
{
  const HrAttr *attr = hr_node_find_attr (x->node, name, HR_ATTR_GRAPH);

  if (attr != NULL && attr->graph != NULL && attr->graph->n_inputs == n_inputs &&
      attr->graph->n_outputs >= n_outputs)
    return attr->graph;
  hr_fail (error, HR_ERROR_INVALID, _ ("the graph “%s” is missing, or does not match the node"),
           name);
  return NULL;
}

/* Leaves @result alone, and clears @known, if the value is not known yet. */
static gboolean
try_int (HrExpansion *x, guint value, gint64 *result, gboolean *known, GError **error)
{
  g_autoptr (GError) failure = NULL;

  x->binder->waiting = FALSE;
  if (value == HR_NONE || hr_expansion_get_int (x, value, result, &failure))
    return TRUE;
  *known = FALSE;
  if (x->binder->waiting || hr_binder_is_uncertain (x->binder, value))
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&failure));
  return FALSE;
}

static guint64
count_bytes (const HrExpansion *x, guint value)
{
  g_autoptr (GArray) tensors = g_array_new (FALSE, FALSE, sizeof (guint));
  guint64 bytes = 0;

  hr_binder_flatten (x->binder, value, tensors);
  for (guint i = 0; i < tensors->len; i++)
    bytes +=
        hr_tensor_get_bytes (hr_graph_get_tensor (x->graph, g_array_index (tensors, guint, i)));
  return bytes;
}

static gboolean
same_shape (const HrExpansion *x, guint a, guint b)
{
  return a < HR_LIST_BIT && b < HR_LIST_BIT &&
         hr_shape_equal (&hr_graph_get_tensor (x->graph, a)->shape,
                         &hr_graph_get_tensor (x->graph, b)->shape) &&
         hr_graph_get_tensor (x->graph, b)->size_kind == HR_SIZE_EXACT;
}

/* Completes the record of a body whose nodes have just been added. */
static gboolean
record_body (HrExpansion *x, HrBody *body, const guint *outputs, guint n_outputs)
{
  guint *tensors = hr_pool_new0 (x->binder->pool, guint, n_outputs);
  gboolean has_all = TRUE;

  body->end_node = hr_graph_get_n_nodes (x->graph);
  body->n_outputs = n_outputs;
  body->outputs = tensors;
  for (guint i = 0; i < n_outputs; i++)
    has_all &= (tensors[i] = hr_binder_get_shadow (x->binder, outputs[i])) != HR_NONE;
  return has_all;
}

static const char *const branch_names[] = { "else_branch", "then_branch" };

/* A branch may make sense only at the sizes that lead to it. So it is given copies of what it
 * reads, as those are in @other. */
static void
borrow_inputs (HrExpansion *x, const HrSourceGraph *branch, const HrGraph *other, HrBody *body)
{
  guint *inputs = hr_pool_new0 (x->binder->pool, guint, branch->n_captures + 1);

  body->inputs = inputs;
  for (guint i = 0; i < branch->n_captures; i++)
    {
      guint value = hr_scope_lookup (x->scope, branch->captures[i]);
      const HrTensor *own = value < HR_LIST_BIT ? hr_graph_get_tensor (x->graph, value) : NULL,
                     *model = own != NULL ? hr_graph_find_tensor (other, own->name) : NULL;
      HrTensor *copy;

      if (model == NULL || own->stored != NULL ||
          (value = hr_emit (x, "Identity", value)) == HR_NONE)
        continue;
      copy = hr_graph_edit_tensor (x->binder->graph, inputs[body->n_inputs++] = value);
      copy->shape = model->shape;
      copy->value = model->value != NULL
                        ? hr_pool_adopt (x->binder->pool, hr_array_ref (model->value),
                                         (GDestroyNotify) hr_array_unref)
                        : NULL;
      hr_binder_get_facts (x->binder, value)->known =
          copy->value != NULL ? HR_KNOWN_STATIC : HR_KNOWN_NEVER;
      hr_scope_define (x->scope, branch->captures[i], value);
    }
}

/* An export may have to take either branch. One that cannot be bound leaves the record without. */
static void
record_branches (HrExpansion *x, gboolean condition)
{
  gboolean ok = x->record != NULL;
  const HrGraph *other = ok ? g_hash_table_lookup (x->binder->elsewhere, x->node->attrs) : NULL;
  HrScope *outer = x->scope;

  x->binder->speculative++;
  for (int taken = 0; ok && taken < 2; taken++)
    {
      const HrSourceGraph *branch = get_body (x, branch_names[taken], 0, x->node->n_outputs, NULL);
      g_autofree guint *outputs = branch != NULL ? g_new (guint, branch->n_outputs + 1) : NULL;
      g_autoptr (HrScope) scope = x->scope =
          hr_scope_new (x->binder, outer, &(HrSourceGraph){ 0 }, "");

      x->record->bodies[taken].first_node = hr_graph_get_n_nodes (x->graph);
      if (branch != NULL && other != NULL && taken != condition)
        borrow_inputs (x, branch, other, &x->record->bodies[taken]);
      ok = branch != NULL &&
           hr_expansion_inline (x, branch, branch_names[taken], NULL, outputs, NULL) &&
           record_body (x, &x->record->bodies[taken], outputs, x->node->n_outputs);
    }
  x->scope = outer;
  x->binder->speculative--;
  if (ok)
    x->record->n_bodies = 2;
}

static gboolean
if_expand (HrExpansion *x, GError **error)
{
  static const char *const labels[] = { "else", "then" };
  g_autoptr (HrPool) pool = hr_pool_new ();
  guint *outputs[2] = { NULL };
  gint64 condition = FALSE;
  gboolean known = TRUE;

  if (!try_int (x, hr_expansion_input (x, 0), &condition, &known, error))
    return FALSE;
  for (int taken = 1; taken >= 0; taken--)
    {
      const HrSourceGraph *branch = get_body (x, branch_names[taken], 0, x->node->n_outputs, error);
      HrBody body = { .first_node = hr_graph_get_n_nodes (x->graph) };
      gboolean ok;

      if (branch == NULL)
        return FALSE;
      if (known && taken != (condition != 0))
        continue;
      outputs[taken] = hr_pool_new0 (pool, guint, branch->n_outputs);
      x->binder->speculative += !known;
      ok = hr_expansion_inline (x, branch, labels[taken], NULL, outputs[taken], error);
      x->binder->speculative -= !known;
      if (!ok)
        return FALSE;
      if (!known && x->record != NULL && record_body (x, &body, outputs[taken], x->node->n_outputs))
        {
          x->record->bodies[taken] = body;
          x->record->is_undecided = ++x->record->n_bodies == 2;
        }
    }
  if (known)
    record_branches (x, condition != 0);
  else if (x->record != NULL && !x->record->is_undecided)
    x->record->n_bodies = 0;
  for (guint i = 0; i < x->node->n_outputs; i++)
    if (known)
      hr_expansion_set_output (x, i, outputs[condition != 0][i]);
    else
      {
        int larger = count_bytes (x, outputs[1][i]) >= count_bytes (x, outputs[0][i]);
        const guint values[] = { outputs[larger][i], outputs[!larger][i],
                                 hr_expansion_input (x, 0) };

        hr_expansion_set_output (x, i,
                                 hr_expansion_add_marker (x, values, 3,
                                                          same_shape (x, values[0], values[1])
                                                              ? HR_SIZE_EXACT
                                                              : HR_SIZE_AT_MOST));
      }
  return TRUE;
}

/* What Loop and Scan share. The body's outputs are @n_leading, the carried values and the scanned
 * ones. */
typedef struct
{
  HrExpansion *x;
  const HrSourceGraph *body;
  guint n_leading, n_carried, n_scanned;
  guint *inputs, *outputs; /* of the current turn */
  guint *carried;          /* among the inputs */
  GArray *scanned;         /* by turn, and then by output */
  gint64 turns;
  gboolean steady; /* no turn has changed a carried shape */
} Turns;

static void
turns_clear (Turns *self)
{
  g_clear_pointer (&self->inputs, g_free);
  g_clear_pointer (&self->outputs, g_free);
  g_clear_pointer (&self->scanned, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Turns, turns_clear)

/* The carried values start as the node's inputs from @first. */
static void
turns_init (Turns *self, HrExpansion *x, const HrSourceGraph *body, guint first, guint n_leading,
            guint n_carried)
{
  *self = (Turns){ x,
                   body,
                   n_leading,
                   n_carried,
                   body->n_outputs - n_leading - n_carried,
                   g_new0 (guint, body->n_inputs + 1),
                   g_new0 (guint, body->n_outputs + 1),
                   .scanned = g_array_new (FALSE, FALSE, sizeof (guint)),
                   .steady = TRUE };
  self->carried = self->inputs + first;
  for (guint i = 0; i < n_carried; i++)
    self->carried[i] = hr_expansion_input (x, first + i);
}

static gboolean
take_turn (Turns *self, GError **error)
{
  g_autofree char *label = g_strdup_printf ("%" G_GINT64_FORMAT, self->turns++);

  if (!hr_expansion_inline (self->x, self->body, label, self->inputs, self->outputs, error))
    return FALSE;
  for (guint i = 0; i < self->n_carried; i++)
    {
      self->steady &= same_shape (self->x, self->carried[i], self->outputs[self->n_leading + i]);
      self->carried[i] = self->outputs[self->n_leading + i];
    }
  g_array_append_vals (self->scanned, self->outputs + self->n_leading + self->n_carried,
                       self->n_scanned);
  return TRUE;
}

/* Whether @more turns stay within the limits, going by those since the binder's work was @start. */
static gboolean
can_go_on (const Turns *self, guint64 start, gint64 more)
{
  guint64 work = self->x->binder->work;

  return self->turns == 0 ||
         (more <= HR_MAX_TURNS - self->turns &&
          work + (work - start) / (guint64) self->turns * (guint64) more <= HR_MAX_UNROLLED_NODES);
}

/* With no turn at all, only the body's declaration says what a turn would have made. */
static guint
make_empty (HrExpansion *x, const HrValueInfo *info, int axis)
{
  HrShape shape = { CLAMP (info->rank, 0, HR_MAX_RANK - 1) + 1 };

  hr_resolve_axis (axis, shape.rank, &axis, NULL);
  for (int i = 0, from = 0; i < shape.rank; i++)
    if (i != axis)
      {
        shape.dims[i] = MAX (info->dims[from], 0);
        from++;
      }
  return hr_emit_full (x, info->dtype != HR_DTYPE_UNKNOWN ? info->dtype : HR_F32, &shape, 0);
}

static gint64
get_listed (const HrNode *node, const char *name, guint index)
{
  HrInts list = hr_node_get_ints (node, name);

  return index < list.count ? CLAMP (list.values[index], -HR_MAX_RANK - 1, HR_MAX_RANK + 1) : 0;
}

/* A Scan's slices for the turn @index. */
static void
slice_inputs (Turns *self, guint index, const HrSize *count)
{
  HrExpansion *x = self->x;

  for (guint i = self->n_carried; i < x->node->n_inputs; i++)
    {
      guint position = get_listed (x->node, "scan_input_directions", i - self->n_carried) == 0
                           ? index
                           : hr_emit (x, "Sub", hr_emit_size (x, hr_size_plus (count, -1)), index);

      self->inputs[i] = hr_emit_with (
          x, "Gather",
          HR_ATTRS (HR_INT ("axis", get_listed (x->node, "scan_input_axes", i - self->n_carried))),
          hr_expansion_input (x, i), position);
    }
}

/* Binds the body once more, on stand-ins for any turn's values. @count is a Scan's. */
static void
record_turn (const Turns *turns, const HrSize *count)
{
  HrExpansion *x = turns->x;
  guint first = count != NULL ? 0 : 2, n_inputs = 2 + turns->n_carried,
        n_outputs = 1 + turns->n_carried + turns->n_scanned;
  g_autofree guint *outputs = g_new (guint, n_outputs);
  g_auto (Turns) any = { NULL };
  guint *inputs, *starts, firsts[2];
  const HrSize *list_guard = x->binder->list_guard;
  HrBody *body;

  if (x->record == NULL || x->error != NULL)
    return;
  body = x->record->bodies;
  body->first_start = hr_graph_get_n_nodes (x->graph);
  turns_init (&any, x, turns->body, first, turns->n_leading, turns->n_carried);
  body->inputs = inputs = hr_pool_new0 (x->binder->pool, guint, n_inputs);
  body->starts = starts = hr_pool_new0 (x->binder->pool, guint, n_inputs + any.n_scanned);
  starts[0] = count != NULL ? hr_emit_size (x, count) : hr_expansion_input (x, 0);
  starts[1] = count != NULL ? HR_NONE : hr_expansion_input (x, 1);
  memcpy (starts + 2, any.carried, any.n_carried * sizeof (guint));
  for (guint i = 0; i < any.n_scanned; i++)
    starts[n_inputs + i] = make_empty (x, &any.body->outputs[any.n_leading + any.n_carried + i],
                                       (int) get_listed (x->node, "scan_output_axes", i));
  firsts[0] = hr_emit_scalar (x, HR_I64, 0);
  firsts[1] = outputs[0] = hr_emit_scalar (x, HR_BOOL, TRUE);
  x->binder->speculative++;
  body->first_node = hr_graph_get_n_nodes (x->graph);
  for (guint i = 0; i < n_inputs; i++)
    {
      /* A sequence may be empty at first, so the last one stands for any. */
      gboolean is_list = i >= 2 && hr_binder_get_list (x->binder, turns->carried[i - 2]) != NULL;
      guint value = is_list ? hr_binder_add_shadow (x->binder, turns->carried[i - 2], NULL, 0)
                            : hr_emit (x, "Identity", i < 2 ? firsts[i] : starts[i]);

      if (i + first >= 2)
        any.inputs[i + first - 2] = value;
      if (is_list)
        x->binder->list_guard = hr_expansion_number (x, FALSE);
      inputs[body->n_inputs++] = hr_binder_get_shadow (x->binder, value);
      starts[i] = hr_binder_get_shadow (x->binder, starts[i]);
    }
  if (count != NULL)
    slice_inputs (&any, inputs[0], count);
  if (x->error == NULL &&
      hr_expansion_inline (x, any.body, "any", any.inputs, outputs + 1 - any.n_leading, NULL) &&
      record_body (x, body, outputs, n_outputs))
    x->record->n_bodies = 1;
  x->binder->speculative--;
  x->binder->list_guard = list_guard;
  g_clear_error (&x->error);
}

static void
finish_turns (Turns *self)
{
  HrExpansion *x = self->x;
  guint count = (guint) self->turns;
  g_autofree guint *parts = g_new (guint, count + 1);

  for (guint i = 0; i < self->n_carried; i++)
    hr_expansion_set_output (x, i, self->carried[i]);
  for (guint i = 0; i < self->n_scanned; i++)
    {
      gboolean reversed = get_listed (x->node, "scan_output_directions", i) != 0;
      int axis = (int) get_listed (x->node, "scan_output_axes", i);

      if (!hr_expansion_has_output (x, self->n_carried + i))
        continue;
      for (guint turn = 0; turn < count; turn++)
        parts[reversed ? count - 1 - turn : turn] =
            g_array_index (self->scanned, guint, turn * self->n_scanned + i);
      hr_expansion_set_output (
          x, self->n_carried + i,
          count > 0
              ? hr_emit_stack (x, axis, parts, count)
              : make_empty (x, &self->body->outputs[self->n_leading + self->n_carried + i], axis));
    }
}

/* Whether the body hands its condition on unchanged, so that only the count ends the loop. */
static gboolean
passes_condition (const HrSourceGraph *body)
{
  const char *name = body->outputs[0].name;

  for (guint i = body->n_nodes; i-- > 0;)
    {
      const HrSourceNode *node = &body->nodes[i];

      if (node->n_outputs != 1 || !g_str_equal (node->outputs[0], name))
        continue;
      if (node->n_inputs != 1)
        return node->n_inputs == 0;
      name = node->inputs[0];
    }
  return g_str_equal (name, body->inputs[1].name);
}

/* ONNX Runtime heeds a body's condition even where the text has only the count end the loop. */
static void
assume_going (HrExpansion *x, guint condition)
{
  gboolean known = TRUE;
  gint64 going = FALSE;

  x->binder->speculative++;
  if (!try_int (x, condition, &going, &known, NULL) || !going)
    x->binder->guard = hr_expansion_number (x, FALSE);
  x->binder->speculative--;
}

static gboolean
loop_expand (HrExpansion *x, GError **error)
{
  guint n_carried = MAX (x->node->n_inputs, 2) - 2;
  const HrSourceGraph *body =
      get_body (x, "body", n_carried + 2, MAX (n_carried, x->node->n_outputs) + 1, error);
  gboolean counts_only =
      hr_expansion_input (x, 0) != HR_NONE && hr_expansion_input (x, 1) == HR_NONE;
  g_auto (Turns) turns = { NULL };
  guint64 start = x->binder->work;
  gint64 count = G_MAXINT64;
  gint64 going = TRUE;
  gboolean known = TRUE;
  gboolean counted;

  if (body == NULL || !try_int (x, hr_expansion_input (x, 0), &count, &known, error) ||
      !try_int (x, hr_expansion_input (x, 1), &going, &known, error))
    return FALSE;
  counted = counts_only || passes_condition (body);
  turns_init (&turns, x, body, 2, 1, n_carried);
  turns.inputs[1] = hr_emit_scalar (x, HR_BOOL, TRUE);
  /* A loop that may not run at all takes one turn, for its sizes. */
  while (going && turns.turns < count && (known || turns.turns == 0) && x->error == NULL)
    {
      gboolean ok;

      if (!can_go_on (&turns, start, counted ? count - turns.turns : 1))
        {
          known = FALSE;
          break;
        }
      turns.inputs[0] = hr_emit_scalar (x, HR_I64, (double) turns.turns);
      x->binder->speculative += !known;
      ok = take_turn (&turns, error);
      x->binder->speculative -= !known;
      if (!ok || (known && !counts_only && turns.turns < count &&
                  !try_int (x, turns.outputs[0], &going, &known, error)))
        return FALSE;
      if (counts_only && turns.turns < count && x->record != NULL)
        assume_going (x, turns.outputs[0]);
    }
  if (!known)
    hr_expansion_assume (x, turns.steady && turns.n_scanned == 0 ? HR_SIZE_EXACT : HR_SIZE_UNKNOWN);
  finish_turns (&turns);
  record_turn (&turns, NULL);
  return TRUE;
}

static gboolean
scan_expand (HrExpansion *x, GError **error)
{
  gint64 n_sliced = hr_node_get_int (x->node, "num_scan_inputs", 0);
  g_auto (Turns) turns = { NULL };
  guint64 start = x->binder->work;
  const HrSourceGraph *body;
  guint n_carried;
  gint64 count;

  if (x->node->opset < 9)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("its batches ended with opset 8"));
  if (n_sliced < 1 || n_sliced > x->node->n_inputs)
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” cannot be %lld"), "num_scan_inputs",
                    (long long) n_sliced);
  n_carried = x->node->n_inputs - (guint) n_sliced;
  body = get_body (x, "body", x->node->n_inputs, MAX (n_carried, x->node->n_outputs), error);
  if (body == NULL)
    return FALSE;
  count = hr_expansion_dim (x, hr_expansion_input (x, n_carried),
                            (int) get_listed (x->node, "scan_input_axes", 0));
  turns_init (&turns, x, body, 0, 0, n_carried);
  while (turns.turns < count && x->error == NULL)
    {
      if (!can_go_on (&turns, start, count - turns.turns))
        {
          hr_expansion_assume (x, HR_SIZE_UNKNOWN);
          break;
        }
      for (guint i = 0; i < n_sliced; i++)
        {
          guint whole = hr_expansion_input (x, n_carried + i);
          int axis = (int) get_listed (x->node, "scan_input_axes", i);

          if (hr_expansion_dim (x, whole, axis) != count)
            return hr_fail (error, HR_ERROR_INVALID, _ ("the scanned axes differ in length"));
          turns.inputs[n_carried + i] = hr_emit_select (
              x, whole, axis,
              get_listed (x->node, "scan_input_directions", i) != 0 ? count - 1 - turns.turns
                                                                    : turns.turns);
        }
      if (x->error == NULL && !take_turn (&turns, error))
        return FALSE;
    }
  finish_turns (&turns);
  record_turn (&turns, hr_expansion_size (x, hr_expansion_input (x, n_carried),
                                          (int) get_listed (x->node, "scan_input_axes", 0)));
  return TRUE;
}

const HrOpDef hr_ops_control[] = {
  { .name = "If", .min_inputs = 1, .expand = if_expand },
  { .name = "Loop", .expand = loop_expand },
  { .name = "Scan", .expand = scan_expand },
  { NULL },
};
