/* Loops under their guards, with the original nodes to fall back to. */
#include "engine/chunk/hr-recompute.h"
#include "engine/write/script/hr-reference.h"
#include "engine/write/script/hr-scripter.h"

/* Of forks that settle one guard. */
#define MAX_STAGES 16

void
hr_scripter_want (HrScripter *self, gconstpointer wanted)
{
  if (g_hash_table_add (self->wanted, (gpointer) wanted))
    self->lacks = TRUE;
  else if (!self->lacks)
    hr_scripter_fail (self, HR_NONE,
                      g_error_new_literal (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                           _ ("A region needs a size that only it can give.")));
}

HrFork *
hr_scripter_new_fork (HrScripter *self)
{
  HrFork fork = { hr_pool_new_array (self->script->pool, sizeof (HrArm)),
                  hr_scripter_new_list (self), hr_scripter_new_list (self) };

  return hr_pool_dup (self->script->pool, &fork, 1, sizeof fork);
}

HrArm *
hr_scripter_close_arm (HrScripter *self, HrFork *fork, const guint *tensors, guint count)
{
  HrFrame *frame = self->frame;
  HrArm arm = { NULL, frame->body, hr_scripter_new_list (self), hr_scripter_new_list (self),
                frame->shapes };

  for (guint i = 0; i < count; i++)
    g_ptr_array_add (arm.results, (gpointer) hr_scripter_need_whole (
                                      self, hr_graph_get_tensor (self->shapes->graph, tensors[i]))
                                      ->operand);
  for (guint i = 0; i < fork->sizes->len; i++)
    {
      g_ptr_array_add (arm.sizes, (gpointer) hr_shapes_resolve (
                                      frame->shapes, fork->sizes->pdata[i], &frame->guard));
      hr_scripter_need_size (self, arm.sizes->pdata[i]);
    }
  arm.guard = frame->guard;
  hr_scripter_switch_frame (self, frame->parent);
  g_array_append_val (fork->arms, arm);
  return &g_array_index (fork->arms, HrArm, fork->arms->len - 1);
}

/* Whether a node of the nest runs in the present arm, which may be for one branch of an If. */
static gboolean
runs_here (const HrScripter *self, guint node)
{
  const HrFrame *frame = self->frame;
  const HrBody *other = frame->control != NULL
                            ? &frame->control->bodies[frame->branch == frame->control->bodies]
                            : NULL;
  guint id = hr_graph_get_node (self->graph, node)->original;

  return other == NULL || id < other->first_node || id >= other->end_node;
}

/* A rebuilt copy waits for its reader. */
static void
need_item (HrScripter *self, guint id)
{
  const HrNode *node = hr_graph_get_node (self->graph, id);

  if (!hr_node_is_rebuilt (node))
    hr_scripter_need_source (self, hr_scripter_get_node (self, node->original));
}

/* Returns whether it added a loop. */
static gboolean
add_items (HrScripter *self, const HrBlock *block, const HrSection *section)
{
  gboolean loops = FALSE;

  for (guint i = section->first_item; i < section->end_item && self->error == NULL; i++)
    {
      const HrLoop *loop = block->items[i].loop;
      guint n_here = 0;

      if (loop == NULL && runs_here (self, block->items[i].node))
        need_item (self, block->items[i].node);
      for (guint m = 0;
           loop != NULL && hr_scripter_get_section (self, &block->items[i]) == section &&
           m < loop->n_members;
           m++)
        n_here += runs_here (self, loop->members[m].node);
      if (n_here > 0 && n_here < loop->n_members)
        hr_scripter_fail (self, loop->region,
                          g_error_new_literal (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                               _ ("It lies in both branches of an If.")));
      else if (n_here > 0)
        hr_scripter_add_loop (self, loop);
      loops |= n_here > 0;
    }
  return loops;
}

static const HrSize *
keep_outside (const HrSize *reading, gpointer data)
{
  HrScripter *self = data;

  return hr_scripter_find_frame (self,
                                 hr_graph_get_tensor (self->script->reference, reading->tensor))
                     ->section == self->frame->section
             ? NULL
             : reading;
}

/* Opens an arm of @section, for the branch @taken of @undecided, which may be NULL. */
static HrFrame *
open_arm (HrScripter *self, const HrSection *section, const HrComposite *undecided, int taken)
{
  HrFrame *frame = hr_scripter_open_frame (self, self->script->guarded);

  frame->section = section;
  frame->guard = hr_scripter_number (self, TRUE);
  if (undecided != NULL)
    {
      frame->control = undecided;
      frame->branch = &undecided->bodies[taken];
      frame->guard =
          hr_size_equals (hr_scripter_get_truth (self, undecided->call.inputs[0]), taken);
    }
  return frame;
}

/* A guard is settled before its arm runs. If it reads what the section computes from sizes, a fork
 * of its own does that first, under the guards that those sizes rest on. */
static const HrSize *
settle (HrScripter *self, const HrFrame *like, const HrSize *guard, guint stage)
{
  HrFrame *frame = open_arm (self, like->section, like->control,
                             like->control != NULL && like->branch != like->control->bodies);
  HrFork *fork = hr_scripter_new_fork (self);
  gboolean is_outside = hr_size_replace (guard, keep_outside, self) != NULL;
  gint64 holds = TRUE;

  for (const HrSize *rest = guard; rest != NULL; rest = rest->op == HR_SIZE_AND ? rest->b : NULL)
    self->misses_plan |=
        hr_size_evaluate (rest->op == HR_SIZE_AND ? rest->a : rest, self->script->reference,
                          self->script->planned, &holds) &&
        !holds;
  if (hr_size_is (guard, FALSE) || stage == MAX_STAGES)
    hr_scripter_fail (self, HR_NONE,
                      g_error_new_literal (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                           _ ("Its sizes are not known until the model runs.")));
  if (is_outside || self->error != NULL)
    {
      hr_scripter_switch_frame (self, frame->parent);
      hr_scripter_need_size (self, guard);
      if (self->error != NULL && self->culprit == HR_NONE)
        self->culprit = like->section->region;
      return guard;
    }
  hr_scripter_need_size (self, guard);
  g_ptr_array_add (hr_scripter_close_arm (self, fork, NULL, 0)->sizes, (gpointer) guard);
  hr_scripter_open_frame (self, self->shapes);
  g_ptr_array_add (hr_scripter_close_arm (self, fork, NULL, 0)->sizes,
                   (gpointer) hr_scripter_number (self, FALSE));
  /* What is left may be the branch's own condition, which is worked out before the branch. */
  g_array_index (fork->arms, HrArm, 0).guard =
      settle (self, frame->guard != guard ? like : &(HrFrame){ .section = like->section },
              frame->guard, stage + 1);
  g_ptr_array_add (fork->sizes, (gpointer) hr_size_variable (guard->algebra, 0));
  hr_scripter_add (self, 0, NULL, NULL, 0, 0)->fork = fork;
  return hr_size_reaches (fork->sizes->pdata[0], 1);
}

/* An arm whose guard always holds needs no fork around it. */
static void
splice (HrScripter *self, HrFrame *frame, HrFork *fork)
{
  HrArm *arm = &g_array_index (fork->arms, HrArm, 0);
  GHashTableIter iter;
  gpointer key, value;

  g_ptr_array_extend (self->frame->body, arm->body, NULL, NULL);
  for (g_hash_table_iter_init (&iter, frame->wholes); g_hash_table_iter_next (&iter, &key, &value);)
    g_hash_table_insert (self->frame->wholes, key, value);
  for (g_hash_table_iter_init (&iter, frame->done); g_hash_table_iter_next (&iter, &key, NULL);)
    g_hash_table_add (self->frame->done, key);
  for (guint i = fork->sizes->len; i-- > 0;)
    if (fork->sizes->pdata[i] == arm->sizes->pdata[i])
      {
        g_ptr_array_remove_index (fork->sizes, i);
        g_ptr_array_remove_index (arm->sizes, i);
      }
  *arm = (HrArm){ NULL, hr_scripter_new_list (self), hr_scripter_new_list (self), arm->sizes,
                  arm->shapes };
}

static void
add_fork (HrScripter *self, const HrBlock *block, const HrSection *section, HrFork *fork,
          const GArray *results)
{
  const HrComposite *undecided = section->undecided; /* each of its branches has an arm */
  const guint *tensors = (const guint *) (gpointer) results->data;
  gboolean always = FALSE;

  for (int taken = 1; taken >= (undecided == NULL) && self->error == NULL; taken--)
    {
      HrFrame *frame = open_arm (self, section, undecided, taken);
      HrArm *arm;

      if (!add_items (self, block, section) && undecided != NULL)
        {
          hr_scripter_switch_frame (self, frame->parent);
          continue;
        }
      arm = hr_scripter_close_arm (self, fork, tensors, results->len);
      arm->guard = settle (self, frame, arm->guard, 0);
      if ((always = hr_size_is (frame->guard, TRUE)))
        splice (self, frame, fork);
    }
  if (!always && self->error == NULL)
    {
      hr_scripter_open_frame (self, self->script->shapes)->section = section;
      for (guint id = section->first_node; id <= section->last_node; id++)
        if (self->fates[id].section == section &&
            hr_scripter_get_node (self, id)->role == HR_NODE_DATA)
          hr_scripter_need_source (self, hr_scripter_get_node (self, id));
      hr_scripter_close_arm (self, fork, tensors, results->len);
      for (guint i = 0; i < results->len; i++)
        g_ptr_array_add (fork->results,
                         hr_scripter_define (self,
                                             hr_graph_get_tensor (self->shapes->graph, tensors[i]),
                                             HR_OPERAND_COMPUTED));
      if (self->dialect->keeps_source && self->error == NULL && fork->arms->len > 1 &&
          fork->results->len > 0)
        hr_scripter_lay_out_fork (self, fork);
    }
  for (guint i = 0; i < fork->sizes->len; i++)
    g_hash_table_add (self->given, fork->sizes->pdata[i]);
  fork->purpose = "At sizes that the loops are not written for, the original ops run.";
  if (fork->results->len + fork->sizes->len > 0)
    hr_scripter_add (self, 0,
                     section->first_node <= section->last_node
                         ? hr_scripter_get_node (self, section->last_node)
                         : NULL,
                     NULL, 0, 0)
        ->fork = fork;
}

static void
add_wanted (HrScripter *self, const HrTensor *tensor, HrFork *fork, GArray *results)
{
  HrAlgebra *algebra = self->shapes->algebra;
  const HrSizeList *elements[] = { hr_shapes_get_elements (self->script->shapes, tensor),
                                   hr_shapes_get_elements (self->script->guarded, tensor) };
  g_autoptr (GPtrArray) readings = g_ptr_array_new ();

  if (g_hash_table_contains (self->wanted, tensor))
    {
      g_array_append_val (results, tensor->id);
      return;
    }
  g_ptr_array_add (
      readings, (gpointer) hr_size_read (algebra, HR_SIZE_RANK, tensor->id, 0, tensor->shape.rank));
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    g_ptr_array_add (readings, (gpointer) hr_size_read (algebra, HR_SIZE_DIM, tensor->id, axis,
                                                        tensor->shape.dims[axis]));
  for (guint i = 0; i < G_N_ELEMENTS (elements); i++)
    for (guint k = 0; elements[i] != NULL && k < elements[i]->count; k++)
      if (elements[i]->items[k]->op == HR_SIZE_ELEMENT &&
          elements[i]->items[k]->tensor == tensor->id)
        g_ptr_array_add (readings, (gpointer) elements[i]->items[k]);
  for (guint i = 0; i < readings->len; i++)
    if (g_hash_table_contains (self->wanted, readings->pdata[i]) &&
        !g_ptr_array_find (fork->sizes, readings->pdata[i], NULL))
      g_ptr_array_add (fork->sizes, readings->pdata[i]);
}

void
hr_scripter_add_sections (HrScripter *self, const HrBlock *block)
{
  g_autoptr (GHashTable) nodes = g_hash_table_new (NULL, NULL);

  for (guint id = 0; id < hr_graph_get_n_nodes (self->script->reference); id++)
    if (self->fates[id].section != NULL)
      {
        if (!g_hash_table_contains (nodes, self->fates[id].section))
          g_hash_table_insert (nodes, (gpointer) self->fates[id].section,
                               hr_scripter_new_list (self));
        g_ptr_array_add (g_hash_table_lookup (nodes, self->fates[id].section),
                         (gpointer) hr_scripter_get_node (self, id));
      }
  for (guint i = 0; i < block->n_items && self->error == NULL; i++)
    {
      const HrSection *section = hr_scripter_get_section (self, &block->items[i]);
      const GPtrArray *own = g_hash_table_lookup (nodes, section);
      GArray *results = own != NULL ? hr_pool_new_array (self->script->pool, sizeof (guint)) : NULL;
      HrFork *fork = own != NULL ? hr_scripter_new_fork (self) : NULL;

      if (section == NULL && block->items[i].loop == NULL)
        need_item (self, block->items[i].node);
      if (own == NULL)
        continue;
      for (guint k = 0; k < own->len; k++)
        for (guint output = 0; output < ((const HrNode *) own->pdata[k])->n_outputs; output++)
          if (hr_node_get_output (self->script->reference, own->pdata[k], output) != NULL)
            add_wanted (self, hr_node_get_output (self->script->reference, own->pdata[k], output),
                        fork, results);
      add_fork (self, block, section, fork, results);
      i = section->end_item - 1;
    }
}

/* A tensor that is only ever rebuilt is made whole for its size alone, and only if the guards fail.
 */
static void
add_rebuilt_reading (HrScripter *self, const HrSize *reading)
{
  HrSection *section =
      hr_pool_dup (self->script->pool, &(HrSection){ 1, 0, .region = HR_NONE }, 1, sizeof *section);
  HrFork *fork = hr_scripter_new_fork (self);

  g_ptr_array_add (fork->sizes, (gpointer) reading);
  add_fork (self, NULL, section, fork, hr_pool_new_array (self->script->pool, sizeof (guint)));
}

void
hr_scripter_need_reading (HrScripter *self, const HrSize *reading)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->script->reference, reading->tensor);
  HrFrame *home = hr_scripter_find_frame (self, tensor), *asker;
  const HrFate *fate = tensor->producer != HR_NONE && home->parent == NULL &&
                               !g_hash_table_contains (home->wholes, tensor)
                           ? &self->fates[tensor->producer]
                           : NULL;
  HrOperand *operand;

  if (g_hash_table_contains (self->given, reading))
    return;
  if (fate != NULL && (fate->section != NULL ||
                       (fate->is_rebuilt && !fate->is_kept &&
                        hr_shapes_resolve (self->script->guarded, reading, NULL) != reading)))
    {
      asker = hr_scripter_switch_frame (self, home);
      if (fate->section != NULL)
        hr_scripter_want (self, reading);
      else
        add_rebuilt_reading (self, reading);
      hr_scripter_switch_frame (self, asker);
      return;
    }
  operand = (HrOperand *) hr_scripter_need_whole (self, tensor)->operand;
  /* Sizes are read where a statement makes their tensor. */
  if (operand->kind != HR_OPERAND_COMPUTED && !self->dialect->keeps_source)
    operand = hr_scripter_op_at (self, 0, "Identity", NULL, operand);
  if (operand->readings == NULL)
    operand->readings = hr_scripter_new_list (self);
  if (!g_ptr_array_find (operand->readings, reading, NULL))
    g_ptr_array_add (operand->readings, (gpointer) reading);
}
