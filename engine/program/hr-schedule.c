#include "engine/program/hr-schedule.h"

#include "engine/base/hr-stop.h"
#include "engine/rules/hr-op.h"

/* An item of the block, with what it reads and makes as indices of values. */
typedef struct
{
  guint n_reads, n_makes;
  guint *reads;
  guint first_made;
  gboolean is_view, in_place;
  double need; /* the most that computing it and what it waits for takes */
} Task;

typedef struct
{
  guint tensor;
  guint maker; /* a task, or HR_NONE */
  guint root;  /* the value that owns its memory */
  double bytes;
  gboolean kept;
  guint n_readers;
  guint *readers;
  guint root_reads; /* of it and its views together */
} Value;

typedef struct
{
  const HrGraph *graph;
  const HrProgramOptions *options;
  const HrLoop *loops[HR_MAX_DEPTH];
  guint depth;
  guint *value_ids; /* by tensor: one more than its value in the block under way */
  gboolean changed;
} Scheduler;

typedef struct
{
  HrPool *pool;
  guint n_tasks;
  Task *tasks;
  GArray *values;

  /* A run through the tasks. */
  guint *order, *waiting, *unread;
  guint *first_unmade; /* by task: its reads before this one are all made */
  guint8 *done;
  guint n_done;
  double live, peak;
} Block;

static Value *
get_value (const Block *block, guint index)
{
  return &g_array_index (block->values, Value, index);
}

static guint
add_value (Scheduler *self, Block *block, guint tensor, guint maker, double bytes)
{
  Value value = { tensor, maker, block->values->len, bytes,
                  hr_graph_get_tensor (self->graph, tensor)->is_output };

  g_array_append_val (block->values, value);
  self->value_ids[tensor] = block->values->len;
  return value.root;
}

/* About one chunk's bytes of a tensor that the loops around make. */
static double
get_made_bytes (const Scheduler *self, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);
  double bytes = (double) hr_tensor_get_bytes (tensor);

  for (guint depth = 0; depth < self->depth; depth++)
    if (self->loops[depth]->accumulator != tensor->producer)
      bytes /= (double) hr_loop_get_n_chunks (self->loops[depth]);
  return bytes;
}

static void
add_reads (Scheduler *self, Block *block, const HrNode *node, const HrLoop *loop, GArray *reads)
{
  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *tensor =
          hr_node_reads (node, i) ? hr_graph_get_tensor (self->graph, node->inputs[i]) : NULL;
      guint value;

      if (tensor == NULL || !hr_tensor_is_transient (tensor) ||
          (loop != NULL && hr_loop_find_member (loop, tensor->producer) != NULL))
        continue;
      value = self->value_ids[tensor->id] != 0
                  ? self->value_ids[tensor->id] - 1
                  : add_value (self, block, tensor->id, HR_NONE,
                               self->depth == 0 ? (double) hr_tensor_get_bytes (tensor) : 0);
      g_array_append_val (reads, value);
    }
}

static void
add_task (Scheduler *self, Block *block, const HrItem *item, GArray *reads)
{
  const HrLoop *loop = item->loop;
  const HrNode *node = loop == NULL ? hr_graph_get_node (self->graph, item->node) : NULL;
  guint index = block->n_tasks++;
  Task *task = &block->tasks[index];

  g_array_set_size (reads, 0);
  for (guint i = 0; i < (loop != NULL ? loop->n_members : 1); i++)
    {
      const HrNode *member =
          loop != NULL ? hr_graph_get_node (self->graph, loop->members[i].node) : node;

      add_reads (self, block, member, loop, reads);
    }
  task->n_reads = reads->len;
  task->reads = hr_pool_dup (block->pool, reads->data, reads->len, sizeof (guint));
  task->first_made = block->values->len;
  task->is_view = node != NULL && node->def->view != NULL &&
                  node->def->op_class == HR_OP_CLASS_MOVE && !self->options->no_views &&
                  task->n_reads <= 1;
  task->in_place = !self->options->no_in_place &&
                   (node == NULL || node->def->flags & (HR_OP_IN_PLACE | HR_OP_IN_PLACE_FIRST));

  for (guint i = 0; i < (loop != NULL ? loop->n_outputs : node->n_outputs); i++)
    {
      guint tensor = loop != NULL ? loop->outputs[i].tensor : node->outputs[i];
      guint value;

      if (tensor == HR_NONE)
        continue;
      value =
          add_value (self, block, tensor, index, task->is_view ? 0 : get_made_bytes (self, tensor));
      if (task->is_view && task->n_reads == 1)
        get_value (block, value)->root = get_value (block, task->reads[0])->root;
      task->n_makes++;
    }
}

static void
link_values (Scheduler *self, Block *block)
{
  const HrLoop *loop = self->depth > 0 ? self->loops[self->depth - 1] : NULL;

  for (guint i = 0; loop != NULL && i < loop->n_outputs; i++)
    get_value (block, self->value_ids[loop->outputs[i].tensor] - 1)->kept = TRUE;
  for (guint t = 0; t < block->n_tasks; t++)
    for (guint i = 0; i < block->tasks[t].n_reads; i++)
      get_value (block, block->tasks[t].reads[i])->n_readers++;
  for (guint i = 0; i < block->values->len; i++)
    {
      Value *value = get_value (block, i);

      get_value (block, value->root)->root_reads += value->n_readers + value->kept;
      value->readers = hr_pool_new0 (block->pool, guint, value->n_readers);
      value->n_readers = 0;
      self->value_ids[value->tensor] = 0;
    }
  for (guint t = 0; t < block->n_tasks; t++)
    {
      Task *task = &block->tasks[t];

      for (guint i = 0; i < task->n_makes; i++)
        task->need += get_value (block, task->first_made + i)->bytes;
      for (guint i = 0; i < task->n_reads; i++)
        {
          Value *value = get_value (block, task->reads[i]);

          value->readers[value->n_readers++] = t;
          if (value->maker != HR_NONE)
            task->need = MAX (task->need, block->tasks[value->maker].need);
        }
    }
}

static void
start_run (Block *block)
{
  block->order = hr_pool_new0 (block->pool, guint, block->n_tasks);
  block->waiting = hr_pool_new0 (block->pool, guint, block->n_tasks);
  block->first_unmade = hr_pool_new0 (block->pool, guint, block->n_tasks);
  block->done = hr_pool_new0 (block->pool, guint8, block->n_tasks);
  block->unread = hr_pool_new0 (block->pool, guint, block->values->len);
  block->n_done = 0;
  block->live = 0;
  for (guint i = 0; i < block->values->len; i++)
    {
      const Value *value = get_value (block, i);

      block->unread[i] = value->root_reads;
      if (value->maker == HR_NONE)
        block->live += value->bytes;
      for (guint k = 0; value->maker != HR_NONE && k < value->n_readers; k++)
        block->waiting[value->readers[k]]++;
    }
  block->peak = block->live;
}

/* The change in live bytes from running a task now, and how far above them it goes meanwhile. */
static double
weigh (Block *block, const Task *task, double *rise)
{
  double made = 0, freed = 0;
  gboolean reuses = FALSE;

  for (guint i = 0; i < task->n_makes; i++)
    made += get_value (block, task->first_made + i)->bytes;
  for (guint i = 0; i < task->n_reads; i++)
    {
      guint root = get_value (block, task->reads[i])->root;

      if (--block->unread[root] > 0)
        continue;
      freed += get_value (block, root)->bytes;
      reuses |= task->in_place && get_value (block, root)->bytes == made;
    }
  for (guint i = 0; i < task->n_reads; i++)
    block->unread[get_value (block, task->reads[i])->root]++;
  *rise = reuses ? 0 : made;
  return made - freed;
}

static void
run_task (Block *block, guint index)
{
  const Task *task = &block->tasks[index];
  double rise, change = weigh (block, task, &rise);

  block->peak = MAX (block->peak, block->live + rise);
  block->live += change;
  block->done[index] = TRUE;
  block->order[block->n_done++] = index;
  for (guint i = 0; i < task->n_reads; i++)
    block->unread[get_value (block, task->reads[i])->root]--;
  for (guint i = 0; i < task->n_makes; i++)
    {
      const Value *value = get_value (block, task->first_made + i);

      for (guint k = 0; k < value->n_readers; k++)
        block->waiting[value->readers[k]]--;
      if (value->root_reads == 0)
        block->live -= value->bytes;
    }
}

/* Runs the readers of @value that are ready and leave no more alive than before. */
static void
run_free_readers (Block *block, const Value *value)
{
  /* Looking through a tensor's readers after each of them would be quadratic. */
  if (value->n_readers > 16 && block->unread[value->root] > 1 &&
      value->maker != block->order[block->n_done - 1])
    return;
  for (guint k = 0; k < value->n_readers; k++)
    {
      guint reader = value->readers[k];
      double rise;

      if (!block->done[reader] && block->waiting[reader] == 0 &&
          weigh (block, &block->tasks[reader], &rise) <= 0)
        run_task (block, reader);
    }
}

static void
run_with_followers (Block *block, guint index)
{
  guint at = block->n_done;

  for (run_task (block, index); at < block->n_done; at++)
    {
      const Task *task = &block->tasks[block->order[at]];

      for (guint i = 0; i < task->n_makes; i++)
        run_free_readers (block, get_value (block, task->first_made + i));
      for (guint i = 0; i < task->n_reads; i++)
        run_free_readers (block, get_value (block, task->reads[i]));
    }
}

typedef enum
{
  ORDER_GIVEN,
  ORDER_EAGER_FREES,    /* the given one, but whatever frees memory runs at once */
  ORDER_ON_DEMAND,      /* depth first from the ends, the hungriest operand first */
  ORDER_ON_DEMAND_LEFT, /* likewise, the first operand first */
  N_ORDERS,
} Order;

static guint
find_unmade_operand (const Block *block, const Task *task, Order order)
{
  guint found = HR_NONE, *first = &block->first_unmade[task - block->tasks];

  for (guint i = *first; i < task->n_reads &&
                         !(found != HR_NONE && (order == ORDER_ON_DEMAND_LEFT || i > *first + 16));
       i++)
    {
      guint maker = get_value (block, task->reads[i])->maker;

      if (maker != HR_NONE && !block->done[maker] &&
          (found == HR_NONE || block->tasks[maker].need > block->tasks[found].need))
        found = maker;
      *first += found == HR_NONE;
    }
  return found;
}

static gboolean
is_end (const Block *block, const Task *task)
{
  for (guint i = 0; i < task->n_makes; i++)
    if (get_value (block, task->first_made + i)->n_readers > 0)
      return FALSE;
  return TRUE;
}

static void
run_all (Block *block, Order order)
{
  guint *stack = hr_pool_new0 (block->pool, guint, block->n_tasks);

  start_run (block);
  for (guint index = 0; index < block->n_tasks; index++)
    {
      guint depth = 0;

      if (order == ORDER_GIVEN)
        run_task (block, index);
      else if (order == ORDER_EAGER_FREES || is_end (block, &block->tasks[index]))
        stack[depth++] = index;
      while (depth > 0)
        {
          guint top = stack[depth - 1];

          if (block->done[top])
            depth--;
          else if (block->waiting[top] == 0)
            run_with_followers (block, top);
          else
            stack[depth++] = find_unmade_operand (block, &block->tasks[top], order);
        }
    }
}

static void
schedule_block (Scheduler *self, HrBlock *items)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  g_autoptr (GArray) values = g_array_new (FALSE, FALSE, sizeof (Value));
  g_autoptr (GArray) reads = g_array_new (FALSE, FALSE, sizeof (guint));
  Block block = { pool, 0, hr_pool_new0 (pool, Task, items->n_items), values };
  const HrItem *given = hr_pool_dup (pool, items->items, items->n_items, sizeof (HrItem));
  double best = 0;

  for (guint i = 0; i < items->n_items; i++)
    add_task (self, &block, &given[i], reads);
  link_values (self, &block);
  for (Order order = ORDER_GIVEN; order < N_ORDERS && !hr_should_stop (NULL); order++)
    {
      run_all (&block, order);
      /* People know the model's own order, so one far from it has to gain more. */
      if (order != ORDER_GIVEN && block.peak >= best * (order == ORDER_EAGER_FREES ? 0.995 : 0.98))
        continue;
      best = block.peak;
      self->changed |= order != ORDER_GIVEN;
      for (guint i = 0; i < items->n_items; i++)
        items->items[i] = given[block.order[i]];
    }
}

static void
schedule_nested (Scheduler *self, HrBlock *block)
{
  if (block->n_items > 2)
    schedule_block (self, block);
  for (guint i = 0; i < block->n_items && !hr_should_stop (NULL); i++)
    {
      HrLoop *loop = block->items[i].loop;

      if (loop == NULL)
        continue;
      self->loops[self->depth++] = loop;
      schedule_nested (self, &loop->body);
      self->depth--;
    }
}

gboolean
hr_schedule (HrNest *nest, const HrProgramOptions *options)
{
  g_autofree guint *value_ids =
      g_new0 (guint, hr_graph_get_n_tensors (hr_nest_get_graph (nest)) + 1);
  Scheduler self = { .graph = hr_nest_get_graph (nest),
                     .options = options,
                     .value_ids = value_ids };

  /* Devices must meet in the same order, whatever their own shapes favour. */
  for (guint id = 0; id < hr_graph_get_n_nodes (self.graph); id++)
    if (hr_graph_get_node (self.graph, id)->def->flags & HR_OP_EXCHANGE &&
        hr_graph_get_node (self.graph, id)->def->view == NULL)
      return FALSE;
  schedule_nested (&self, hr_nest_get_block (nest));
  return self.changed;
}
