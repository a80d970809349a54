/* The source's branches and loops, for a writer that cannot copy them. */
#include "engine/write/script/hr-scripter.h"

const HrComposite *
hr_scripter_find_control (const HrScripter *self, const HrNode *node)
{
  const HrComposite *found = NULL, *own = node->composite;

  for (const HrComposite *around = node->composite; around != NULL && !self->dialect->keeps_source;
       around = around->parent)
    {
      const HrSize *guard = hr_shapes_get_composite_guard (self->shapes, around);

      for (const HrFrame *frame = self->frame; frame != NULL; frame = frame->parent)
        if (frame->control == around)
          return found;
      if (hr_composite_starts_with (around, node))
        continue;
      /* The arm of a region inside it takes the way that it was bound with. */
      if (((around->n_bodies > 0 || around->is_on_sequences) && !hr_size_is (guard, TRUE) &&
           (self->frame->guard == NULL || hr_size_is (guard, FALSE) ||
            !g_hash_table_contains (self->parted, node->source))) ||
          (around == own && around->is_on_sequences && node->entry == NULL) ||
          (around->parent == NULL && hr_pytorch_has_kernel (self->shapes->graph, node) &&
           !g_hash_table_contains (self->parted, node->source)))
        found = around;
    }
  return found;
}

const HrSize *
hr_scripter_get_truth (const HrScripter *self, guint condition)
{
  const HrSizeList *known = hr_shapes_get_elements (
      self->script->shapes, hr_graph_get_tensor (self->shapes->graph, condition));

  return hr_size_not (hr_size_equals (
      known != NULL ? known->items[0]
                    : hr_size_read (self->shapes->algebra, HR_SIZE_ELEMENT, condition, 0, TRUE),
      0));
}

static const HrOperand *
need (HrScripter *self, guint tensor)
{
  return tensor != HR_NONE
             ? hr_scripter_need_whole (self, hr_graph_get_tensor (self->shapes->graph, tensor))
                   ->operand
             : NULL;
}

static void
open_body (HrScripter *self, const HrComposite *control, const HrBody *body)
{
  hr_scripter_open_frame (self, self->script->shapes)->control = control;
  self->frame->branch = body;
}

/* In the source's order, which keeps fewer tensors alive than the order of need. */
static void
add_body_nodes (HrScripter *self, const HrBody *body)
{
  const HrGraph *graph = self->shapes->graph;
  g_autofree guint8 *needed = g_new0 (guint8, body->end_node - body->first_node + 1);

  for (guint id = body->end_node + 1; id-- > body->first_node;)
    {
      const HrNode *node = id < body->end_node ? hr_graph_get_node (graph, id) : NULL;

      for (guint i = 0;
           node != NULL ? needed[id - body->first_node] && i < node->n_inputs : i < body->n_outputs;
           i++)
        {
          const HrTensor *tensor = node == NULL ? hr_graph_get_tensor (graph, body->outputs[i])
                                   : hr_node_reads (node, i) ? hr_node_get_input (graph, node, i)
                                                             : NULL;

          if (tensor != NULL &&
              tensor->producer - body->first_node < body->end_node - body->first_node)
            needed[tensor->producer - body->first_node] = TRUE;
        }
    }
  for (guint id = body->first_node; id < body->end_node; id++)
    if (needed[id - body->first_node] && hr_graph_get_node (graph, id)->n_inputs > 0)
      hr_scripter_need_source (self, hr_graph_get_node (graph, id));
}

static const HrOperand *
define_result (HrScripter *self, const HrComposite *control, guint index, const HrOperand *like)
{
  const HrTensor *tensor = hr_node_get_output (self->shapes->graph, &control->call, index);

  return tensor != NULL ? hr_scripter_define (self, tensor, HR_OPERAND_COMPUTED)
                        : hr_scripter_new_operand (self, like->dtype, like->rank, NULL, "unused");
}

static HrFork *
write_branches (HrScripter *self, const HrComposite *control)
{
  HrFork *fork = hr_scripter_new_fork (self);
  const HrSize *truth = hr_scripter_get_truth (self, control->call.inputs[0]);
  const HrArm *arm;

  hr_scripter_need_size (self, truth);
  for (int taken = 1; taken >= 0; taken--)
    {
      open_body (self, control, &control->bodies[taken]);
      add_body_nodes (self, &control->bodies[taken]);
      hr_scripter_close_arm (self, fork, control->bodies[taken].outputs, control->call.n_outputs)
          ->guard = taken ? truth : NULL;
    }
  arm = &g_array_index (fork->arms, HrArm, 0);
  for (guint i = 0; i < arm->results->len; i++)
    g_ptr_array_add (fork->results,
                     (gpointer) define_result (self, control, i, arm->results->pdata[i]));
  return fork;
}

static gint64
get_listed (const HrNode *node, const char *name, guint index)
{
  HrInts list = hr_node_get_ints (node, name);

  return index < list.count ? list.values[index] : 0;
}

/* The condition is carried like the other values. */
static HrTurns *
write_turns (HrScripter *self, const HrComposite *control)
{
  const HrBody *body = control->bodies;
  const HrGraph *graph = self->shapes->graph;
  guint n_carried = body->n_inputs - 1;
  HrTurns turns = { need (self, body->starts[0]),
                    .stops = body->starts[1] != HR_NONE || body->starts[0] == HR_NONE,
                    .carries = hr_pool_new_array (self->script->pool, sizeof (HrCarry)),
                    .scans = hr_pool_new_array (self->script->pool, sizeof (HrScan)) };

  for (guint i = 0; i < body->n_outputs; i++)
    if (i < n_carried)
      g_array_append_vals (turns.carries,
                           &(HrCarry){ body->starts[1 + i] != HR_NONE
                                           ? need (self, body->starts[1 + i])
                                           : hr_scripter_scalar (self, HR_BOOL, TRUE) },
                           1);
    else
      g_array_append_vals (
          turns.scans,
          &(HrScan){ .empty = need (self, body->starts[1 + i]),
                     .axis = get_listed (&control->call, "scan_output_axes", i - n_carried),
                     .is_reversed = get_listed (&control->call, "scan_output_directions",
                                                i - n_carried) != 0 },
          1);
  open_body (self, control, body);
  turns.body = self->frame->body;
  turns.index =
      hr_scripter_define (self, hr_graph_get_tensor (graph, body->inputs[0]), HR_OPERAND_COMPUTED);
  for (guint i = 0; i < n_carried; i++)
    g_array_index (turns.carries, HrCarry, i).before = hr_scripter_define (
        self, hr_graph_get_tensor (graph, body->inputs[1 + i]), HR_OPERAND_COMPUTED);
  add_body_nodes (self, body);
  for (guint i = 0; i < body->n_outputs; i++)
    *(i < n_carried ? &g_array_index (turns.carries, HrCarry, i).after
                    : &g_array_index (turns.scans, HrScan, i - n_carried).piece) =
        need (self, body->outputs[i]);
  hr_scripter_switch_frame (self, self->frame->parent);
  for (guint i = 0; i < body->n_outputs; i++)
    if (i < n_carried)
      g_array_index (turns.carries, HrCarry, i).result =
          define_result (self, control, i - 1, g_array_index (turns.carries, HrCarry, i).after);
    else
      g_array_index (turns.scans, HrScan, i - n_carried).result = define_result (
          self, control, i - 1, g_array_index (turns.scans, HrScan, i - n_carried).empty);
  return hr_pool_dup (self->script->pool, &turns, 1, sizeof turns);
}

void
hr_scripter_add_control (HrScripter *self, const HrComposite *control)
{
  HrFork *fork = control->n_bodies == 2 ? write_branches (self, control) : NULL;
  HrTurns *turns = fork == NULL ? write_turns (self, control) : NULL;
  HrStatement *statement = hr_scripter_add (
      self, 0,
      hr_graph_get_node (self->shapes->graph, MIN (control->bodies[0].first_node,
                                                   hr_graph_get_n_nodes (self->shapes->graph) - 1)),
      NULL, 0, 0);

  statement->fork = fork;
  statement->turns = turns;
}
