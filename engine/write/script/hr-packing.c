/* Forks laid out for ONNX Runtime. It packs the weight of a product that lies at most one graph
 * down, shares equal packings, and frees the weight once every reader has packed it. So a weight is
 * held once only if both arms read it one graph down, or both further. */
#include "engine/write/script/hr-scripter.h"

#define MAX_TRIFLE_BYTES (256 << 10)

/* The bytes of the weights that products read unpacked, less those that they read packed. */
static double
weigh_unpacked (const GPtrArray *statements, int packed_levels)
{
  double bytes = 0;

  for (guint i = 0; i < statements->len; i++)
    {
      const HrStatement *statement = statements->pdata[i];
      const HrOperand *weight = statement->n_inputs > 1 ? statement->inputs[1] : NULL;

      if (statement->loop != NULL)
        bytes += weigh_unpacked (statement->loop->body, packed_levels - 1);
      else if (weight != NULL && statement->node->def != NULL &&
               statement->node->def->op_class == HR_OP_CLASS_PRODUCT && weight->tensor != NULL &&
               !weight->tensor->from_inputs)
        bytes += (packed_levels > 0 && weight->is_whole ? -1 : 1) *
                 (double) hr_tensor_get_bytes (weight->tensor);
    }
  return bytes;
}

static void
add_size (HrFork *fork, const HrSize *skipped, const HrSize *run)
{
  g_ptr_array_add (g_array_index (fork->arms, HrArm, 0).sizes, (gpointer) skipped);
  g_ptr_array_add (g_array_index (fork->arms, HrArm, 1).sizes, (gpointer) run);
  g_ptr_array_add (fork->sizes, (gpointer) hr_size_variable (run->algebra, 0));
}

/* It has one element, since OpenVINO takes an empty constant for a scalar. A list of sizes keeps
 * its length, which is the rank of what it shapes. */
static const HrOperand *
new_blank (HrScripter *self, const HrOperand *like)
{
  HrOperand *blank = (HrOperand *) hr_scripter_scalar (self, like->dtype, 0);
  HrShape shape = { like->rank };
  HrArray *array;

  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = 1;
  if (like->is_whole && like->rank == 1 && like->dtype == HR_I64)
    shape.dims[0] = CLAMP (like->tensor->shape.dims[0], 1, 2 * HR_MAX_RANK);
  array = hr_array_new (like->dtype, &shape, NULL);
  memset (array->data, 0, array->size);
  blank->array = hr_pool_adopt (self->script->pool, array, (GDestroyNotify) hr_array_unref);
  return blank;
}

/* Moves the work of the last arm to a fork of its own, whose other arm gives blanks. */
static HrFork *
set_aside (HrScripter *self, HrFork *fork, GPtrArray *body)
{
  HrArm *last = &g_array_index (fork->arms, HrArm, fork->arms->len - 1);
  HrFork *aside = hr_scripter_new_fork (self);
  HrArm arms[] = { { g_array_index (fork->arms, HrArm, 0).guard, hr_scripter_new_list (self),
                     hr_scripter_new_list (self), hr_scripter_new_list (self), last->shapes },
                   { NULL, last->body, last->results, hr_scripter_new_list (self), last->shapes } };

  g_array_append_vals (aside->arms, arms, 2);
  for (guint i = 0; i < last->results->len; i++)
    {
      const HrOperand *result = last->results->pdata[i];

      g_ptr_array_add (aside->results,
                       hr_scripter_new_operand (self, result->dtype, result->rank, NULL, NULL));
      g_ptr_array_add (arms[0].results, (gpointer) new_blank (self, result));
    }
  for (guint i = 0; i < last->sizes->len; i++)
    add_size (aside, hr_scripter_number (self, 0), last->sizes->pdata[i]);
  *last = (HrArm){ NULL, hr_scripter_new_list (self), aside->results,
                   hr_pool_adopt (self->script->pool, g_ptr_array_copy (aside->sizes, NULL, NULL),
                                  (GDestroyNotify) g_ptr_array_unref),
                   last->shapes };
  g_ptr_array_add (
      body != NULL ? body : last->body,
      hr_pool_dup (self->script->pool, &(HrStatement){ .fork = aside }, 1, sizeof (HrStatement)));
  return aside;
}

/* Whether a statement costs so little that each turn of a loop can do it again. An output's
 * name belongs to the main graph. */
static gboolean
is_trifle (const HrStatement *statement)
{
  if (statement->node == NULL || statement->fork != NULL ||
      (!statement->is_verbatim && statement->node->def->op_class > HR_OP_CLASS_MAP))
    return FALSE;
  for (guint i = 0; i < statement->n_outputs; i++)
    if (statement->outputs[i] != NULL &&
        (statement->outputs[i]->readings != NULL ||
         (statement->outputs[i]->tensor != NULL &&
          (statement->outputs[i]->tensor->is_output ||
           hr_tensor_get_bytes (statement->outputs[i]->tensor) > MAX_TRIFLE_BYTES))))
      return FALSE;
  for (guint i = 0; i < statement->n_outputs && statement->is_verbatim; i++)
    if (statement->outputs[i] == NULL || statement->outputs[i]->tensor->kind != HR_TENSOR_CONSTANT)
      return FALSE;
  return TRUE;
}

static gboolean
is_named (const char *const *names, guint count, const HrOperand *operand)
{
  for (guint i = 0; i < count && operand->is_whole; i++)
    if (g_str_equal (names[i], operand->tensor->name))
      return TRUE;
  return FALSE;
}

/* Whether any statement from @first on reads @operand, or might. */
static gboolean
is_read (const GPtrArray *statements, guint first, const HrOperand *operand)
{
  for (guint i = first; i < statements->len; i++)
    {
      const HrStatement *statement = statements->pdata[i];
      const HrSourceNode *source = statement->is_verbatim ? statement->node->source : NULL;

      if (statement->fork != NULL ||
          (statement->loop != NULL && is_read (statement->loop->body, 0, operand)) ||
          (source != NULL && is_named (source->inputs, source->n_inputs, operand)))
        return TRUE;
      for (guint k = 0; source != NULL && k < source->n_attrs; k++)
        if (source->attrs[k].graph != NULL &&
            is_named (source->attrs[k].graph->captures, source->attrs[k].graph->n_captures,
                      operand))
          return TRUE;
      for (guint k = 0; k < statement->n_inputs; k++)
        if (statement->inputs[k] == operand ||
            (statement->inputs[k] != NULL && statement->inputs[k]->is_whole &&
             is_named (&statement->inputs[k]->tensor->name, 1, operand)))
          return TRUE;
    }
  return FALSE;
}

/* Moves the first @count statements of @arm to a fork of their own, whose other arm gives blanks.
 */
static HrFork *
set_before (HrScripter *self, HrArm *arm, guint count, const HrSize *holds)
{
  HrFork *fork = hr_scripter_new_fork (self);

  for (guint i = 0; i < 2; i++)
    g_array_append_vals (fork->arms,
                         &(HrArm){ i == 0 ? holds : NULL, hr_scripter_new_list (self),
                                   hr_scripter_new_list (self), hr_scripter_new_list (self),
                                   arm->shapes },
                         1);
  for (guint i = 0; i < count; i++)
    {
      HrStatement *statement = arm->body->pdata[i];

      g_ptr_array_add (g_array_index (fork->arms, HrArm, 0).body, statement);
      for (guint k = 0; k < statement->n_outputs; k++)
        {
          const HrOperand *made = statement->outputs[k];

          if (made->readings == NULL && !is_read (arm->body, count, made) &&
              !g_ptr_array_find (arm->results, made, NULL))
            continue;
          g_ptr_array_add (fork->results, (gpointer) made);
          g_ptr_array_add (g_array_index (fork->arms, HrArm, 0).results, (gpointer) made);
          g_ptr_array_add (g_array_index (fork->arms, HrArm, 1).results,
                           (gpointer) new_blank (self, made));
        }
    }
  g_ptr_array_remove_range (arm->body, 0, count);
  g_ptr_array_add (
      self->frame->body,
      hr_pool_dup (self->script->pool, &(HrStatement){ .fork = fork }, 1, sizeof (HrStatement)));
  return fork;
}

/* A composite's constants are worked out again wherever they are wanted. */
static gboolean
is_sections_own (const HrScripter *self, const HrTensor *tensor)
{
  return self->fates[tensor->producer].section != NULL &&
         !(tensor->kind == HR_TENSOR_CONSTANT &&
           hr_scripter_get_node (self, tensor->producer)->expanded);
}

/* The place of the arm's first loop, if only ops come before it. They are copied into it if they
 * are all trifles, and @may_copy. Otherwise their names come to be the main graph's, so no other
 * fork may have them. */
static guint
find_loop (const HrScripter *self, const HrArm *arm, gboolean *may_copy)
{
  gboolean may_move = TRUE;

  for (guint i = 0; i < arm->body->len; i++)
    {
      const HrStatement *statement = arm->body->pdata[i];

      if (statement->loop != NULL || statement->node == NULL || statement->fork != NULL)
        return statement->loop != NULL && (may_move || *may_copy) ? i : HR_NONE;
      for (guint k = 0; k < statement->n_outputs; k++)
        {
          const HrOperand *made = statement->outputs[k];

          may_move &= made != NULL && !g_ptr_array_find (arm->results, made, NULL) &&
                      (!made->is_whole || is_sections_own (self, made->tensor) ||
                       (made->readings == NULL && !is_read (arm->body, i + 1, made)));
        }
      *may_copy &= is_trifle (statement);
    }
  return HR_NONE;
}

/* Takes the next loop out of the first arm. Trifles before it are copied into it, and anything else
 * gets a fork of its own. That takes its guard from @aside, so that no runtime puts it before the
 * original nodes, whose names it has. */
static gboolean
hoist_loop (HrScripter *self, HrArm *arm, HrFork *aside, gboolean copies)
{
  guint index = find_loop (self, arm, &copies);
  HrStatement *statement = index != HR_NONE ? g_ptr_array_index (arm->body, index) : NULL;
  HrFork *counter = aside;

  if (statement == NULL)
    return FALSE;
  if (copies)
    for (guint i = index; i-- > 0;)
      g_ptr_array_insert (statement->loop->body, 0, arm->body->pdata[i]);
  else
    {
      add_size (aside, hr_scripter_number (self, TRUE), hr_scripter_number (self, FALSE));
      counter = set_before (self, arm, index,
                            hr_size_reaches (aside->sizes->pdata[aside->sizes->len - 1], 1));
    }
  g_ptr_array_remove (arm->body, statement);
  add_size (counter, statement->loop->count, hr_scripter_number (self, 0));
  statement->loop->count = counter->sizes->pdata[counter->sizes->len - 1];
  g_ptr_array_add (self->frame->body, statement);
  return TRUE;
}

/* Loops are taken out of their arm, and have no turns where the guard fails. The original nodes
 * come before them, so that their inputs can go before the pieces are joined. */
void
hr_scripter_lay_out_fork (HrScripter *self, HrFork *fork)
{
  HrArm *first = &g_array_index (fork->arms, HrArm, 0);
  gboolean hoists = fork->arms->len == 2 && find_loop (self, first, &(gboolean){ TRUE }) != HR_NONE;
  double unpacked = 0;
  HrFork *aside;

  for (guint i = 0; i < fork->arms->len - 1; i++)
    unpacked += weigh_unpacked (g_array_index (fork->arms, HrArm, i).body, hoists ? 2 : 1);
  if (unpacked > 0)
    set_aside (self, fork, NULL);
  aside = hoists ? set_aside (self, fork, self->frame->body) : NULL;
  for (gboolean is_first = TRUE; hoists; is_first = FALSE)
    hoists = hoist_loop (self, first, aside, is_first);
}
