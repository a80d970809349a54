/* Which nodes fall back together. */
#include "engine/chunk/hr-recompute.h"
#include "engine/write/script/hr-scripter.h"

/* Widens @section to the nodes that @loop computes. */
static void
survey_loop (HrScripter *self, const HrLoop *loop, HrSection *section)
{
  self->script->n_loops++;
  for (guint i = 0; i < loop->body.n_items; i++)
    {
      const HrItem *item = &loop->body.items[i];
      const HrNode *node = item->loop == NULL ? hr_graph_get_node (self->graph, item->node) : NULL;

      if (node == NULL)
        survey_loop (self, item->loop, section);
      if (node == NULL || hr_node_is_hoisted (node))
        continue;
      if (node->expanded && !hr_scripter_keeps_whole (self, node))
        g_hash_table_insert (self->parted, (gpointer) node->source,
                             GUINT_TO_POINTER (loop->region + 1));
      self->fates[node->original].is_rebuilt |= hr_node_is_rebuilt (node);
      if (hr_node_is_rebuilt (node))
        continue;
      self->fates[node->original].is_chunked = TRUE;
      section->first_node = MIN (section->first_node, node->original);
      section->last_node = MAX (section->last_node, node->original);
    }
}

/* Whether both nodes are parts of one source node that has guards, and so falls back as a whole. */
static gboolean
fall_together (const HrScripter *self, guint node, guint other)
{
  return other < hr_graph_get_n_nodes (self->script->reference) &&
         hr_scripter_get_node (self, node)->source == hr_scripter_get_node (self, other)->source &&
         g_hash_table_contains (self->guarded, hr_scripter_get_node (self, node)->source);
}

static gboolean
is_made_in (const HrScripter *self, const HrTensor *tensor, const HrSection *section)
{
  const HrFate *fate =
      tensor != NULL && tensor->producer != HR_NONE ? &self->fates[tensor->producer] : NULL;

  return fate != NULL && (fate->section == section ||
                          (fate->is_rebuilt && !fate->is_kept && fate->section == NULL));
}

static gboolean
measures (const HrScripter *self, const HrSize *size, const HrSection *section)
{
  if (size == NULL || hr_size_is_reading (size))
    return size != NULL &&
           is_made_in (self, hr_graph_get_tensor (self->script->reference, size->tensor), section);
  return measures (self, size->a, section) || measures (self, size->b, section) ||
         measures (self, size->c, section);
}

/* A constant that a composite op made of sizes reads the tensors that have them. */
static gboolean
reads_from (const HrScripter *self, const HrNode *node, const HrSection *section)
{
  const HrTensor *made = hr_node_get_output (self->script->reference, node, 0);

  for (guint i = 0; i < node->n_inputs; i++)
    if (is_made_in (self, hr_node_get_input (self->script->reference, node, i), section))
      return TRUE;
  for (gint64 i = 0;
       made != NULL && made->elements != NULL && i < hr_shape_get_count (&made->shape); i++)
    if (measures (self, made->elements[i], section))
      return TRUE;
  return FALSE;
}

/* Among the loops' nodes lie others, such as shape arithmetic. Those that read from them go along.
 */
static void
claim_nodes (HrScripter *self, const HrSection *section)
{
  for (guint first = section->first_node, end; first <= section->last_node; first = end)
    {
      const HrSourceNode *source = hr_scripter_get_node (self, first)->source;
      gboolean is_one = g_hash_table_contains (self->guarded, source) ||
                        !g_hash_table_contains (self->parted, source);
      gboolean claims = FALSE;

      for (end = first; end == first || (is_one && end <= section->last_node &&
                                         hr_scripter_get_node (self, end)->source == source);
           end++)
        claims |= self->fates[end].is_chunked ||
                  ((!self->fates[end].is_rebuilt || self->fates[end].is_kept) &&
                   reads_from (self, hr_scripter_get_node (self, end), section));
      for (guint id = first; claims && id < end; id++)
        self->fates[id].section = section;
    }
}

/* Later nodes that want only the shape or the type of a tensor that may never be whole. */
static void
serve_readers (HrScripter *self)
{
  const HrGraph *graph = self->script->reference;

  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_scripter_get_node (self, id);
      const HrTensor *input = hr_node_get_input (graph, node, 0);

      if (node->composite != NULL && node->composite->parent == NULL &&
          node->composite->call.def != NULL &&
          node->composite->call.def->chunking == HR_CHUNKED_AS_PARTS)
        {
          guint like = hr_node_get_input (graph, &node->composite->call, 1)->producer;

          if (like != HR_NONE && (self->fates[like].is_chunked || self->fates[like].is_rebuilt))
            g_hash_table_insert (self->parted, (gpointer) node->source, NULL);
        }
      if (self->fates[id].section == NULL && !node->expanded && input != NULL &&
          node->def->elements != NULL && !hr_op_can_run (node->def) && input->producer != HR_NONE &&
          self->fates[input->producer].is_chunked &&
          hr_shapes_get_elements (self->script->shapes, hr_node_get_output (graph, node, 0)) ==
              NULL)
        self->fates[id].section = self->fates[input->producer].section;
    }
}

const HrSection *
hr_scripter_get_section (const HrScripter *self, const HrItem *item)
{
  const HrNode *node = hr_graph_get_node (
      self->graph,
      item->loop != NULL ? item->loop->members[item->loop->n_members - 1].node : item->node);

  return hr_node_is_rebuilt (node) ? NULL : self->fates[node->original].section;
}

/* Sections that overlap become one. @found ends after those in @sections. */
static void
add_section (HrScripter *self, GPtrArray *sections, HrSection found)
{
  for (const HrComposite *around = hr_scripter_get_node (self, found.last_node)->composite;
       around != NULL; around = around->parent)
    found.undecided = around->is_undecided ? around : found.undecided;
  while (fall_together (self, found.first_node, found.first_node - 1))
    found.first_node--;
  while (fall_together (self, found.last_node, found.last_node + 1))
    found.last_node++;
  while (sections->len > 0 &&
         found.first_node <= ((HrSection *) sections->pdata[sections->len - 1])->last_node)
    {
      const HrSection *last = g_ptr_array_steal_index (sections, sections->len - 1);

      found = (HrSection){ MIN (found.first_node, last->first_node),
                           MAX (found.last_node, last->last_node),
                           last->first_item,
                           found.end_item,
                           last->region,
                           last->undecided != NULL ? last->undecided : found.undecided };
    }
  g_ptr_array_add (sections, hr_pool_dup (self->script->pool, &found, 1, sizeof found));
}

void
hr_scripter_survey (HrScripter *self, const HrBlock *block)
{
  GPtrArray *sections = hr_scripter_new_list (self);

  for (guint id = 0; id < hr_graph_get_n_nodes (self->script->reference); id++)
    for (const HrComposite *around = hr_scripter_get_node (self, id)->composite; around != NULL;
         around = around->parent)
      if (!hr_size_is (hr_shapes_get_composite_guard (self->shapes, around), TRUE))
        g_hash_table_add (self->guarded, (gpointer) around->call.source);
  for (guint i = 0; i < block->n_items; i++)
    {
      const HrLoop *loop = block->items[i].loop;
      const HrNode *node =
          loop == NULL ? hr_graph_get_node (self->graph, block->items[i].node) : NULL;
      HrSection found = { HR_NONE, 0, i, i + 1, loop != NULL ? loop->region : HR_NONE };

      if (loop == NULL)
        {
          self->fates[node->original].is_kept = TRUE;
          continue;
        }
      survey_loop (self, loop, &found);
      if (found.first_node != HR_NONE)
        add_section (self, sections, found);
      else
        self->script->n_loops--;
    }
  for (guint i = 0; i < sections->len; i++)
    claim_nodes (self, sections->pdata[i]);
  serve_readers (self);
  for (guint i = 0; i < block->n_items; i++)
    {
      HrSection *section = (HrSection *) hr_scripter_get_section (self, &block->items[i]);

      if (section != NULL)
        {
          section->first_item = MIN (section->first_item, i);
          section->end_item = i + 1;
        }
    }
}
