#include "engine/search/hr-sequence.h"

#include "engine/base/hr-stop.h"
#include "engine/rules/hr-node.h"

/* The work of taking a region apart, for each of its operands. */
#define SPLIT_WORK 16
/* A smaller weight costs little to pack for each chunk. */
#define LEAST_PACKED_BYTES (256 << 10)

/* What a region's parts do with a store of the sequence around it. */
typedef struct
{
  int store;
  int made;     /* a place, or -1 if before the region */
  int read;     /* the last place that reads it, or -1; past HR_PLACE_AFTER if it is needed later */
  int child;    /* its store in the part being built, or -1 */
  gboolean cut; /* the loop reads just its own chunk of it, always in the same way */
  gboolean is_output;
  const HrCut *first_cut;
  const HrTensor *first_read;
  GArray *spans; /* guint: by which a loop that carries reads it, or NULL */
} Use;

typedef struct
{
  HrWorld *world;
  const HrSequence *outer;
  const HrCandidate *candidate;
  HrSplit *split;
  GHashTable *uses; /* from a store to its Use */
  GPtrArray *in_order;
} Splitter;

static HrAmount
whole_amount (double whole)
{
  return (HrAmount){ whole, { HR_UNCUT, HR_UNCUT, HR_UNCUT } };
}

static guint
count_operands (const HrNode *node)
{
  return node->n_inputs + node->n_outputs;
}

static gboolean
takes_place_of (const HrSequence *self, guint index, guint input)
{
  const HrEntry *entry = &self->entries[index];
  const HrEntryOperand *old = &entry->operands[input],
                       *new = &entry->operands[entry->node->n_inputs];

  return old->store >= 0 && self->stores[old->store].last == (int) index &&
         old->elements_per_byte == new->elements_per_byte &&
         self->stores[old->store].bytes.whole ==
             new->bytes.whole &&memcmp (self->stores[old->store].bytes.spans, new->bytes.spans,
                                        sizeof new->bytes.spans) == 0;
}

static void
find_in_place (const HrWorld *world, HrSequence *self)
{
  const HrHabit *habits = world->baseline->habits.nodes;

  for (guint index = 0; index < self->n_entries; index++)
    {
      HrEntry *entry = &self->entries[index];
      HrOpFlags flags =
          world->baseline->options.no_in_place || entry->is_view ? 0 : entry->node->def->flags;
      guint n_inputs = flags & HR_OP_IN_PLACE         ? entry->node->n_inputs
                       : flags & HR_OP_IN_PLACE_FIRST ? 1
                                                      : 0;

      entry->in_place = FALSE;
      for (guint i = 0; i < n_inputs; i++)
        if (habits == NULL ||
            (self->depth == 0 && i < 8 && habits[entry->node->id].overwrites >> i & 1))
          entry->in_place |= takes_place_of (self, index, i);
    }
}

static int
add_store (HrSequence *self, HrAmount bytes, int made)
{
  self->stores[self->n_stores] = (HrStore){ bytes, made, made };
  return (int) self->n_stores++;
}

static gboolean
is_fleeting (const HrWorld *world, guint tensor)
{
  return tensor != HR_NONE && world->baseline->habits.is_fleeting != NULL &&
         world->baseline->habits.is_fleeting[tensor];
}

/* A fused entry keeps its largest input alive in its output's place. */
static int
find_viewed_store (const HrSequence *self, const HrEntry *entry)
{
  int viewed = entry->operands[0].store;

  for (guint i = 1; entry->is_fused && i < entry->node->n_inputs; i++)
    {
      int other = entry->operands[i].store;

      if (other >= 0 &&
          (viewed < 0 || self->stores[other].bytes.whole > self->stores[viewed].bytes.whole))
        viewed = other;
    }
  return viewed;
}

/* Whether it is a cache that grows in place, or the past of one. */
static gboolean
is_extended (const HrWorld *world, guint tensor)
{
  const HrProgram *program = world->baseline;
  guint slot = program->outer_slots[tensor];
  guint buffer = slot != HR_NONE ? hr_program_get_slot (program, slot)->buffer : HR_NONE;

  return buffer != HR_NONE && hr_program_get_buffer (program, buffer)->extended != HR_NONE;
}

/* An output that its runtime allocates apart from all else adds to the peak wherever that is. */
static int
add_output_store (const HrWorld *world, HrSequence *self, const HrTensor *tensor, HrAmount bytes,
                  int made)
{
  gboolean lies_apart =
      tensor->is_output && (world->baseline->table->has_pattern || is_extended (world, tensor->id));

  self->fixed_bytes += lies_apart ? bytes.whole : 0;
  return add_store (self, lies_apart ? whole_amount (0) : bytes, made);
}

static void
add_entry (HrWorld *world, HrSequence *self, const HrInstruction *instruction, int *stores)
{
  const HrNode *node = instruction->node;
  int index = (int) self->n_entries++;
  HrEntry *entry = &self->entries[index];

  self->n_operands += count_operands (node);
  entry->node = node;
  entry->is_fused = is_fleeting (world, node->outputs[0]);
  entry->is_view = instruction->kind == HR_STEP_VIEW || entry->is_fused;
  entry->flops = whole_amount (node->flops);
  entry->scratch = whole_amount (
      (double) g_array_index (world->baseline->steps, HrStep, instruction->step).scratch_bytes);
  entry->operands = hr_pool_new0 (world->pool, HrEntryOperand, count_operands (node));
  for (guint i = 0; i < count_operands (node); i++)
    {
      gboolean is_input = i < node->n_inputs;
      guint id = !is_input                 ? node->outputs[i - node->n_inputs]
                 : hr_node_reads (node, i) ? node->inputs[i]
                                           : HR_NONE;
      const HrTensor *tensor = id != HR_NONE ? hr_graph_get_tensor (world->graph, id) : NULL;
      gint64 count = tensor != NULL ? hr_shape_get_count (&tensor->shape) : 0;
      double bytes = tensor != NULL
                         ? (double) hr_program_count_bytes (world->baseline, tensor->dtype, count)
                         : 0;
      HrEntryOperand *operand = &entry->operands[i];

      *operand =
          (HrEntryOperand){ whole_amount (bytes), bytes > 0 ? (double) count / bytes : 0, -1 };
      if (tensor == NULL)
        continue;
      if (!is_input)
        stores[id] = entry->is_view ? find_viewed_store (self, entry)
                                    : add_output_store (world, self, tensor, operand->bytes, index);
      operand->store = stores[id];
      if (operand->store >= 0)
        self->stores[operand->store].last = index;
    }
}

HrSequence *
hr_sequence_new (HrWorld *world)
{
  const HrCode *code = &world->baseline->code;
  guint n_tensors = hr_graph_get_n_tensors (world->graph);
  HrSequence *self = hr_pool_new0 (world->pool, HrSequence, 1);
  g_autofree int *stores = g_new (int, n_tensors + 1);
  double copied = 0; /* into another layout, for the next kernel */

  self->entries = hr_pool_new0 (world->pool, HrEntry, code->count);
  self->stores = hr_pool_new0 (world->pool, HrStore, n_tensors);
  for (guint id = 0; id < n_tensors; id++)
    {
      double bytes = hr_graph_get_tensor (world->graph, id)->kind == HR_TENSOR_INPUT
                         ? (double) hr_program_get_tensor_bytes (world->baseline, id)
                         : -1;

      bytes = bytes > 0 && is_extended (world, id) ? 0 : bytes;
      stores[id] =
          bytes >= 0 ? add_store (self, whole_amount (world->holds_inputs ? 0 : bytes), -1) : -1;
      self->fixed_bytes += world->holds_inputs ? MAX (bytes, 0) : 0;
    }
  for (guint i = 0; i < code->count; i++)
    {
      if (hr_should_stop (NULL))
        return NULL;
      if (code->instructions[i].kind == HR_STEP_CUT)
        {
          copied +=
              (double) g_array_index (world->baseline->steps, HrStep, code->instructions[i].step)
                  .output_bytes;
          continue;
        }
      add_entry (world, self, &code->instructions[i], stores);
      if (!self->entries[self->n_entries - 1].is_fused)
        {
          self->entries[self->n_entries - 1].scratch.whole += copied;
          copied = 0;
        }
    }
  for (guint id = 0; id < n_tensors; id++)
    if (hr_graph_get_tensor (world->graph, id)->is_output && stores[id] >= 0)
      self->stores[stores[id]].last = (int) self->n_entries;
  find_in_place (world, self);
  return self;
}

void
hr_sequence_measure (const HrSequence *self, const HrShares *shares, double *live, double *heights)
{
  memset (live, 0, (self->n_entries + 1) * sizeof (double));
  memset (heights, 0, self->n_entries * sizeof (double));
  for (guint i = 0; i < self->n_stores; i++)
    {
      const HrStore *store = &self->stores[i];
      double bytes = hr_amount_get (&store->bytes, shares, self->depth);

      live[store->made + 1] += bytes;
      if (store->last < (int) self->n_entries)
        live[store->last + 1] -= bytes;
      if (store->made >= 0 && !self->entries[store->made].in_place)
        heights[store->made] += bytes;
    }
  for (guint i = 0; i < self->n_entries; i++)
    {
      heights[i] += live[i] + hr_amount_get (&self->entries[i].scratch, shares, self->depth);
      live[i + 1] += live[i];
    }
}

gboolean
hr_entry_can_nest (const HrEntry *self, guint depth, const HrMember *member)
{
  /* A member's outputs follow its inputs in one array. */
  for (guint d = 0; d < depth; d++)
    for (guint i = 0; i < count_operands (self->node); i++)
      if (!hr_cuts_are_independent (&member->inputs[i], &self->members[d]->inputs[i]))
        return FALSE;
  return TRUE;
}

void
hr_trace_get_shares (const HrTrace *trace, gint64 size, double *largest, double *mean)
{
  gint64 extent = trace->spans[0].extent, n_chunks = hr_spans_count_chunks (trace->spans, size),
         margin = trace->spans[0].lead / size / 2;
  /* The chunks at the ends are clipped, and the one in the middle stands for the rest. With a lead,
   * each layer has chunks of its own in which it is idle. */
  const gint64 chunks[] = { margin, n_chunks / 2, n_chunks - 1 - margin };
  const double weights[] = { 1, (double) MAX (n_chunks - 2, 0), n_chunks > 1 };
  g_autofree HrRange *ranges = trace->n_spans > 1 ? g_new (HrRange, trace->n_spans) : NULL;

  for (guint i = 1; i < trace->n_spans; i++)
    largest[i] = mean[i] = 0;
  for (guint k = 0; ranges != NULL && k < G_N_ELEMENTS (chunks); k++)
    {
      hr_spans_get_ranges (trace->spans, trace->n_spans, size, chunks[k], ranges);
      for (guint i = 1; i < trace->n_spans; i++)
        {
          double share = (double) ranges[i].size / (double) trace->spans[i].extent;

          largest[i] = MAX (largest[i], share);
          mean[i] = margin > 0 ? largest[i] * (double) extent / (double) (size * n_chunks)
                               : mean[i] + share * weights[k] / (double) n_chunks;
        }
    }
  largest[0] = (double) size / (double) extent;
  mean[0] = 1 / (double) n_chunks;
}

static Use *
get_use (Splitter *self, int store)
{
  Use *use = g_hash_table_lookup (self->uses, GINT_TO_POINTER (store));

  if (use == NULL)
    {
      use = g_new (Use, 1);
      *use =
          (Use){ store, -1,
                 self->outer->stores[store].last > (int) self->candidate->last ? HR_PLACE_AFTER + 1
                                                                               : -1,
                 -1, TRUE };
      g_hash_table_insert (self->uses, GINT_TO_POINTER (store), use);
      g_ptr_array_add (self->in_order, use);
    }
  return use;
}

static void
note_loop_read (Splitter *self, Use *use, const HrTensor *tensor, const HrCut *cut)
{
  if (hr_spans_carry (self->split->trace.spans) && use->made < HR_PLACE_INSIDE)
    {
      use->spans =
          use->spans != NULL ? use->spans : hr_pool_new_array (self->world->pool, sizeof (guint));
      g_array_append_vals (use->spans, &cut->span, 1);
    }
  if (use->first_cut == NULL)
    {
      use->first_cut = cut;
      use->first_read = tensor;
    }
  use->cut &= cut->axis >= 0 && (cut->span == 0 || use->spans != NULL) &&
              (tensor != use->first_read || hr_cut_same_factor (cut, use->first_cut));
}

static void
find_uses (Splitter *self)
{
  const HrTrace *trace = &self->split->trace;

  for (guint k = 0; k <= self->candidate->last - self->candidate->first; k++)
    {
      const HrEntry *entry = &self->outer->entries[self->candidate->first + k];
      const HrNode *node = entry->node;
      int place = trace->places[k];

      for (guint i = 0; i < count_operands (node); i++)
        {
          Use *use =
              entry->operands[i].store >= 0 ? get_use (self, entry->operands[i].store) : NULL;

          if (use == NULL)
            continue;
          if (i >= node->n_inputs && !entry->is_view)
            use->made = place;
          if (i < node->n_inputs)
            use->read = MAX (use->read, place);
          if (i < node->n_inputs && place == HR_PLACE_INSIDE)
            note_loop_read (self, use, hr_graph_get_tensor (self->world->graph, node->inputs[i]),
                            &trace->members[k].inputs[i]);
          for (guint o = 0; i >= node->n_inputs && o < trace->n_outputs; o++)
            use->is_output |= trace->outputs[o].tensor == node->outputs[i - node->n_inputs];
        }
    }
}

static void
cut_amount (HrAmount *amount, guint depth, const HrCut *cut)
{
  amount->spans[depth] = cut->axis >= 0 ? (guint16) cut->span : HR_UNCUT;
}

static void
carry_store (Splitter *self, HrStore *store, const HrMember *member)
{
  HrAmount tail = store->bytes;

  store->is_carried = TRUE;
  store->bytes.spans[self->outer->depth] = (guint16) member->held;
  tail.spans[self->outer->depth] = (guint16) (member->held + 1);
  g_array_append_val (self->split->tails, tail);
}

/* Copies an entry into a part, where the stores are the part's own. */
static void
take_entry (Splitter *self, HrSequence *part, HrPlace place, guint parent)
{
  const HrMember *member = &self->split->trace.members[parent - self->candidate->first];
  int index = (int) part->n_entries++;
  HrEntry *entry = &part->entries[index];
  guint depth = self->outer->depth;

  *entry = self->outer->entries[parent];
  entry->parent = parent;
  part->n_operands += count_operands (entry->node);
  self->world->work += SPLIT_WORK * (guint64) count_operands (entry->node);
  entry->operands = hr_pool_dup (self->world->pool, entry->operands, count_operands (entry->node),
                                 sizeof (HrEntryOperand));
  if (place == HR_PLACE_INSIDE)
    {
      entry->members[depth] = member;
      cut_amount (&entry->flops, depth, hr_member_get_work_cut (member, entry->node));
      cut_amount (&entry->scratch, depth, hr_member_get_work_cut (member, entry->node));
    }

  for (guint i = 0; i < count_operands (entry->node); i++)
    {
      HrEntryOperand *operand = &entry->operands[i];
      Use *use = operand->store >= 0 ? get_use (self, operand->store) : NULL;
      gboolean makes = i >= entry->node->n_inputs && !entry->is_view;

      if (place == HR_PLACE_INSIDE)
        cut_amount (&operand->bytes, depth, &member->inputs[i]);
      if (use != NULL && use->child < 0 && place != HR_PLACE_INSIDE)
        use->child = add_store (part, self->outer->stores[use->store].bytes, makes ? index : -1);
      else if (use != NULL && use->child < 0 && makes)
        use->child = add_store (part, operand->bytes, index);
      if (use != NULL && makes && place == HR_PLACE_INSIDE && member->held != 0)
        carry_store (self, &part->stores[use->child], member);
      operand->store = use != NULL ? use->child : -1;
      if (operand->store < 0 && place == HR_PLACE_INSIDE && i < entry->node->n_inputs &&
          member->inputs[i].axis >= 0 && self->world->baseline->table->is_dense &&
          !is_fleeting (self->world, entry->node->inputs[i]))
        {
          operand->store = add_store (part, operand->bytes, index);
          part->stores[operand->store].is_copy = TRUE;
          if (use != NULL)
            use->child = operand->store;
        }
      if (operand->store >= 0)
        part->stores[operand->store].last = index;
    }
}

static HrSequence *
take_part (Splitter *self, HrPlace place)
{
  HrPool *pool = self->world->pool;
  guint first = self->candidate->first, count = 0, n_copies = 0;
  HrSequence *part;

  for (guint i = 0; i < self->in_order->len; i++)
    ((Use *) self->in_order->pdata[i])->child = -1;
  for (guint i = first; i <= self->candidate->last; i++)
    count += self->split->trace.places[i - first] == place;
  if (count == 0)
    return NULL;
  for (guint i = first; i <= self->candidate->last && place == HR_PLACE_INSIDE &&
                        self->world->baseline->table->is_dense;
       i++)
    n_copies += self->outer->entries[i].node->n_inputs;

  part = hr_pool_new0 (pool, HrSequence, 1);
  part->depth = self->outer->depth + (place == HR_PLACE_INSIDE);
  part->nominal = self->outer->nominal;
  part->has_halo =
      self->outer->has_halo || (place == HR_PLACE_INSIDE && self->split->trace.n_spans > 1);
  part->entries = hr_pool_new0 (pool, HrEntry, count);
  part->stores = hr_pool_new0 (pool, HrStore, self->in_order->len + n_copies);
  for (guint i = first; i <= self->candidate->last; i++)
    if (self->split->trace.places[i - first] == place)
      take_entry (self, part, place, i);
  for (guint i = 0; i < self->in_order->len; i++)
    {
      const Use *use = self->in_order->pdata[i];

      if (use->child >= 0 && (place == HR_PLACE_INSIDE ? use->is_output : use->read > (int) place))
        part->stores[use->child].last = (int) count;
    }
  find_in_place (self->world, part);
  return part;
}

static void
hold_untouched (Splitter *self, HrPlace place)
{
  GArray *held = hr_pool_new_array (self->world->pool, sizeof (HrAmount));

  self->split->held[place] = held;
  for (guint i = 0; i < self->in_order->len; i++)
    {
      const Use *use = self->in_order->pdata[i];

      if ((use->child < 0 || self->split->parts[place]->stores[use->child].is_copy) &&
          use->made < (int) place && use->read >= (int) place)
        g_array_append_val (held, self->outer->stores[use->store].bytes);
    }
}

static gboolean
is_read_in_time (const Splitter *self, const Use *use, const HrCut *written)
{
  const HrSpan *spans = self->split->trace.spans;
  gint64 middle = spans[0].lead + spans[0].extent / 2;

  for (guint i = 0; use->spans != NULL && i < use->spans->len; i++)
    if (!hr_spans_stay_ahead (spans, 1, middle, middle + 1, g_array_index (use->spans, guint, i),
                              written->span))
      return FALSE;
  return TRUE;
}

/* As the compiler will: an output takes the place of an input that only its own chunks read. */
static gboolean
overwrite (Splitter *self, const HrLoopOutput *output, const HrAmount *bytes)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->world->graph, output->tensor);

  if (!hr_world_overwrites (self->world) || output->cut.axis < 0 || output->cut.span != 0)
    return FALSE;
  for (guint i = 0; i < self->in_order->len; i++)
    {
      Use *use = self->in_order->pdata[i];

      if (use->cut && use->made < HR_PLACE_INSIDE && use->read == HR_PLACE_INSIDE &&
          self->outer->stores[use->store].bytes.whole == bytes->whole &&
          (hr_shape_equal (&use->first_read->shape, &tensor->shape) ||
           use->first_cut->extent == output->cut.extent) &&
          is_read_in_time (self, use, &output->cut))
        {
          use->cut = FALSE;
          return TRUE;
        }
    }
  return FALSE;
}

static void
hold_outputs (Splitter *self)
{
  const HrSequence *body = self->split->parts[HR_PLACE_INSIDE];
  const HrTrace *trace = &self->split->trace;

  for (guint k = 0; k < body->n_entries; k++)
    {
      const HrEntry *entry = &self->outer->entries[body->entries[k].parent];

      for (guint o = 0; o < trace->n_outputs; o++)
        for (guint i = 0; i < entry->node->n_outputs; i++)
          {
            const HrAmount *bytes = &entry->operands[entry->node->n_inputs + i].bytes;

            if (entry->node->outputs[i] != trace->outputs[o].tensor ||
                overwrite (self, &trace->outputs[o], bytes))
              continue;
            g_array_append_vals (self->split->held[HR_PLACE_INSIDE], bytes, 1);
            if (self->world->baseline->table->is_dense)
              g_array_append_vals (self->split->joined, bytes, 1);
            if (!hr_graph_get_tensor (self->world->graph, trace->outputs[o].tensor)->is_output)
              self->split->join_surplus += bytes->whole;
          }
    }
}

/* Whether the loop leaves each of the runtime's kernels whole, as this world counts them. */
static gboolean
keeps_kernels (const Splitter *self, guint count)
{
  const HrProgram *baseline = self->world->baseline;
  const HrTrace *trace = &self->split->trace;

  g_autofree HrMember *inside = g_new (HrMember, count);
  guint n_inside = 0;

  for (guint i = 0; i < count && baseline->table->keeps_whole != NULL; i++)
    if (trace->places[i] == HR_PLACE_INSIDE)
      inside[n_inside++] = trace->members[i];
  for (guint i = 0, n_parts, first; i < n_inside; i = first + n_parts)
    {
      first = i;
      n_parts = 1;
      if (!baseline->habits.nodes[inside[i].node].is_whole)
        continue;
      n_parts = hr_members_find_parts (self->world->graph, inside, n_inside, i, &first);
      if (!baseline->table->keeps_whole (self->world->graph, &inside[first], n_parts))
        return FALSE;
    }
  return TRUE;
}

/* A runtime packs a product's weight once, but not a chunk of one, nor one in an inner loop. */
static gboolean
keeps_packing (const Splitter *self, guint count)
{
  const HrTrace *trace = &self->split->trace;

  for (guint i = 0; i < count && self->world->baseline->table->packs_weights; i++)
    {
      const HrNode *node = hr_graph_get_node (self->world->graph, trace->members[i].node);
      const HrTensor *weight =
          trace->places[i] == HR_PLACE_INSIDE && node->def->op_class >= HR_OP_CLASS_PRODUCT
              ? hr_node_get_input (self->world->graph, node, 1)
              : NULL;

      if (weight != NULL && !weight->from_inputs &&
          hr_tensor_get_bytes (weight) >= LEAST_PACKED_BYTES &&
          (trace->members[i].inputs[1].axis >= 0 ||
           (self->outer->depth > 0 && node->def->op_class == HR_OP_CLASS_PRODUCT)))
        return FALSE;
    }
  return TRUE;
}

static gboolean
run_trace (Splitter *self)
{
  const HrCandidate *candidate = self->candidate;
  guint count = candidate->last - candidate->first + 1;
  g_autofree guint *nodes = g_new (guint, count);
  HrTrace *trace = &self->split->trace;
  HrRefusal refusal;

  for (guint i = 0; i < count; i++)
    nodes[i] = self->outer->entries[candidate->first + i].node->id;
  if (!hr_tracer_run (self->world->tracer, nodes, count, &candidate->seed, self->world->pool, trace,
                      &refusal) ||
      trace->places[candidate->from - candidate->first] != HR_PLACE_INSIDE ||
      trace->n_spans >= HR_UNCUT)
    return FALSE;
  for (guint i = 0; i < count; i++)
    if (trace->places[i] == HR_PLACE_INSIDE &&
        !hr_entry_can_nest (&self->outer->entries[candidate->first + i], self->outer->depth,
                            &trace->members[i]))
      return FALSE;
  return keeps_kernels (self, count) && keeps_packing (self, count);
}

HrSplit *
hr_sequence_split (HrWorld *world, const HrSequence *outer, const HrCandidate *candidate)
{
  g_autoptr (GHashTable) uses = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) in_order = g_ptr_array_new_with_free_func (g_free);
  HrSplit *split = hr_pool_new0 (world->pool, HrSplit, 1);
  Splitter self = { world, outer, candidate, split, uses, in_order };
  double *shares;

  split->first = candidate->first;
  if (!run_trace (&self))
    return NULL;
  find_uses (&self);
  split->tails = hr_pool_new_array (world->pool, sizeof (HrAmount));
  for (HrPlace place = HR_PLACE_BEFORE; place <= HR_PLACE_AFTER; place++)
    {
      split->parts[place] = take_part (&self, place);
      hold_untouched (&self, place);
    }
  split->joined = hr_pool_new_array (world->pool, sizeof (HrAmount));
  hold_outputs (&self);
  for (guint i = 0; i < in_order->len; i++)
    {
      const Use *use = in_order->pdata[i];

      if (use->made < HR_PLACE_INSIDE && use->read == HR_PLACE_INSIDE)
        split->join_surplus -= outer->stores[use->store].bytes.whole;
    }

  split->inputs = hr_pool_new0 (world->pool, HrAmount, in_order->len);
  for (guint i = 0; i < in_order->len; i++)
    if (((Use *) in_order->pdata[i])->made < 0)
      split->inputs[split->n_inputs++] = outer->stores[((Use *) in_order->pdata[i])->store].bytes;

  shares = hr_pool_new0 (world->pool, double, 2 * (gsize) split->trace.n_spans);
  hr_trace_get_shares (&split->trace, MAX (candidate->seed.cut.extent / 16, 1), shares,
                       shares + split->trace.n_spans);
  split->parts[HR_PLACE_INSIDE]->nominal.shares[outer->depth] = shares;
  return split;
}
