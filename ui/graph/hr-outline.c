#include "ui/graph/hr-outline.h"

#include "engine/search/hr-repeats.h"
#include "ui/graph/hr-branch.h"

/* More inputs or outputs than this are shown beside the ops that read and make them. */
#define MAX_TERMINALS 8

struct _HrOutline
{
  HrPool *pool;
  gboolean everything;
  guint64 fingerprint;
  GArray *entries;
  guint *order;
  guint n_graph_nodes;
  guint *node_entries;
  guint n_terminals;
  guint terminals[2 * MAX_TERMINALS];
};

static guint64
mix_tensors (guint64 hash, const HrGraph *graph, const guint *tensors, guint count)
{
  for (guint i = 0; i < count; i++)
    if (tensors[i] != HR_NONE)
      hash = hr_hash_mix (hr_hash_mix (hash, tensors[i]),
                          hr_graph_get_tensor (graph, tensors[i])->shape.rank);
  return hr_hash_mix (hash, count);
}

/* Covers all that an outline or a scene reads of a graph. */
static guint64
get_fingerprint (const HrGraph *graph)
{
  guint64 hash =
      hr_hash_mix (GPOINTER_TO_SIZE (hr_graph_get_model (graph)), hr_graph_get_n_tensors (graph));
  guint count;
  const guint *outputs = hr_graph_get_outputs (graph, &count);

  hash = mix_tensors (hash, graph, outputs, count);
  for (guint i = 0; i < hr_graph_get_n_nodes (graph); i++)
    {
      const HrNode *node = hr_graph_get_node (graph, i);

      hash = hr_hash_mix (hr_hash_mix (hr_hash_mix (hash, node->role), node->shape_inputs),
                          GPOINTER_TO_SIZE (node->def));
      hash = mix_tensors (hash, graph, node->inputs, node->n_inputs);
      hash = mix_tensors (hash, graph, node->outputs, node->n_outputs);
    }
  return hash;
}

static void
add_terminals (HrGrower *grower, HrBranch *root, HrEntryKind kind)
{
  guint count;
  const guint *tensors = kind == HR_ENTRY_INPUT ? hr_graph_get_inputs (grower->graph, &count)
                                                : hr_graph_get_outputs (grower->graph, &count);

  for (guint i = 0; i < count && count <= MAX_TERMINALS; i++)
    {
      HrBranch *branch = hr_pool_new0 (grower->pool, HrBranch, 1);

      branch->kind = kind;
      branch->label =
          hr_pool_strdup (grower->pool, hr_graph_get_tensor (grower->graph, tensors[i])->name);
      branch->id = tensors[i];
      branch->first = kind == HR_ENTRY_INPUT ? 0 : grower->n_nodes;
      g_ptr_array_insert (root->children, kind == HR_ENTRY_INPUT ? (int) i : -1, branch);
    }
}

static void
flatten (HrOutline *self, const HrBranch *branch, guint parent, guint64 key)
{
  guint index = self->entries->len;
  HrOutlineEntry entry = { branch->kind,  branch->label, branch->caption,
                           branch->id,    parent,        0,
                           branch->first, branch->count, key };

  g_array_append_val (self->entries, entry);
  if (branch->kind == HR_ENTRY_OP)
    self->node_entries[branch->id] = index;
  else if (branch->children == NULL)
    self->terminals[self->n_terminals++] = index;
  else
    for (guint i = 0; i < branch->children->len; i++)
      {
        const HrBranch *child = branch->children->pdata[i];

        flatten (self, child, index, hr_hash_mix (key, g_str_hash (child->label)));
      }
  g_array_index (self->entries, HrOutlineEntry, index).end = self->entries->len;
}

HrOutline *
hr_outline_new (const HrGraph *graph, gboolean everything)
{
  HrOutline *self = g_atomic_rc_box_new0 (HrOutline);
  HrGrower grower = { graph, everything, hr_pool_new () };
  HrBranch *root;

  self->pool = grower.pool;
  self->everything = everything;
  self->fingerprint = get_fingerprint (graph);
  self->entries = g_array_new (FALSE, FALSE, sizeof (HrOutlineEntry));
  self->n_graph_nodes = hr_graph_get_n_nodes (graph);
  self->node_entries = hr_pool_new0 (self->pool, guint, self->n_graph_nodes);
  self->order = grower.order = hr_pool_new0 (self->pool, guint, self->n_graph_nodes);
  for (guint i = 0; i < self->n_graph_nodes; i++)
    {
      self->node_entries[i] = HR_NONE;
      if (hr_grower_shows (&grower, hr_graph_get_node (graph, i)))
        grower.order[grower.n_nodes++] = i;
    }
  root = hr_branch_grow_modules (&grower);
  hr_branch_fold (&grower, root);
  add_terminals (&grower, root, HR_ENTRY_INPUT);
  add_terminals (&grower, root, HR_ENTRY_OUTPUT);
  flatten (self, root, HR_NONE, 1);
  return self;
}

HrOutline *
hr_outline_ref (HrOutline *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  HrOutline *self = data;

  g_array_unref (self->entries);
  hr_pool_free (self->pool);
}

void
hr_outline_unref (HrOutline *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

gboolean
hr_outline_matches (const HrOutline *self, const HrGraph *graph, gboolean everything)
{
  return self->everything == everything && self->fingerprint == get_fingerprint (graph);
}

gboolean
hr_outline_has_everything (const HrOutline *self)
{
  return self->everything;
}

guint
hr_outline_get_n_entries (const HrOutline *self)
{
  return self->entries->len;
}

const HrOutlineEntry *
hr_outline_get_entry (const HrOutline *self, guint entry)
{
  return &g_array_index (self->entries, HrOutlineEntry, entry);
}

const guint *
hr_outline_get_nodes (const HrOutline *self, guint entry, guint *count)
{
  *count = hr_outline_get_entry (self, entry)->count;
  return self->order + hr_outline_get_entry (self, entry)->first;
}

guint
hr_outline_find_node (const HrOutline *self, guint node)
{
  return node < self->n_graph_nodes ? self->node_entries[node] : HR_NONE;
}

guint
hr_outline_find_terminal (const HrOutline *self, guint tensor, HrEntryKind kind)
{
  for (guint i = 0; i < self->n_terminals; i++)
    {
      const HrOutlineEntry *entry = hr_outline_get_entry (self, self->terminals[i]);

      if (entry->id == tensor && entry->kind == kind)
        return self->terminals[i];
    }
  return HR_NONE;
}

guint
hr_outline_find_common (const HrOutline *self, const guint *nodes, guint n_nodes)
{
  guint common = HR_NONE;

  for (guint i = 0; i < n_nodes; i++)
    {
      guint entry = hr_outline_find_node (self, nodes[i]);

      if (common == HR_NONE)
        common = entry;
      while (entry != HR_NONE && !hr_outline_contains (self, common, entry))
        common = hr_outline_get_entry (self, common)->parent;
    }
  return common;
}

char *
hr_outline_dup_path (const HrOutline *self, guint entry)
{
  GString *path = g_string_new (NULL);

  for (guint i = entry; i != 0; i = hr_outline_get_entry (self, i)->parent)
    if (i == entry || hr_outline_get_entry (self, i)->kind != HR_ENTRY_REPEATS)
      {
        if (path->len > 0)
          g_string_prepend (path, " › ");
        g_string_prepend (path, hr_outline_get_entry (self, i)->label);
      }
  return g_string_free (path, FALSE);
}

char *
hr_outline_dup_place (const HrOutline *self, guint index)
{
  const HrOutlineEntry *entry = hr_outline_get_entry (self, index);
  g_autofree char *path = hr_outline_dup_path (self, entry->parent);

  if (hr_outline_entry_is_group (entry) || entry->caption == NULL)
    return g_steal_pointer (&path);
  return g_strconcat (path, path[0] != '\0' ? " › " : "", entry->caption, NULL);
}

void
hr_outline_open_to (const HrOutline *self, guint8 *open, guint entry)
{
  while (entry != HR_NONE && entry != 0)
    open[entry = hr_outline_get_entry (self, entry)->parent] = TRUE;
}

gboolean
hr_outline_shows_input (const HrOutline *self, const HrNode *node, guint index)
{
  return self->everything ? node->inputs[index] != HR_NONE : hr_node_reads (node, index);
}
