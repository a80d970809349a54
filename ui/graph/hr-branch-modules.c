/* Groups ops by module, moving them as far as dependencies allow to keep each module together. */
#include "ui/graph/hr-branch.h"

#include <string.h>

/* Deeper modules count as their ancestor. */
#define MAX_DEPTH 24

/* A module, a composite op, or a single op. */
typedef struct Scope
{
  struct Scope *parent;
  const char *name;
  HrEntryKind kind;
  guint depth;
  /* While its parent's ops are being ordered: */
  guint head, tail; /* its ops that have no place yet, linked through Sorter.next */
  guint waiting;    /* how many of their inputs other scopes have yet to make */
} Scope;

/* Arrays are by node. */
typedef struct
{
  HrGrower *grower;
  Scope **innermost;
  Scope **child; /* the node's scope one level below the one being ordered; NULL once placed */
  guint *next, *waiting;
  guint *first_reader, *readers; /* a node's readers end where the next node's begin */
} Sorter;

HrBranch *
hr_branch_new_group (HrGrower *grower, HrEntryKind kind, const char *label,
                     HrBranch *const *children, guint count)
{
  HrBranch *group = hr_pool_new0 (grower->pool, HrBranch, 1);

  *group = (HrBranch){ .kind = kind, .label = label, .id = HR_NONE };
  group->children = hr_pool_adopt (grower->pool, g_ptr_array_sized_new (count),
                                   (GDestroyNotify) g_ptr_array_unref);
  group->first = count > 0 ? children[0]->first : 0;
  for (guint i = 0; i < count; i++)
    {
      g_ptr_array_add (group->children, children[i]);
      group->count += children[i]->count;
    }
  return group;
}

guint
hr_grower_get_source (const HrGrower *self, const HrNode *node, guint index)
{
  guint producer;

  if (self->everything ? node->inputs[index] == HR_NONE : !hr_node_reads (node, index))
    return HR_NONE;
  producer = hr_graph_get_tensor (self->graph, node->inputs[index])->producer;
  if (producer == HR_NONE || !hr_grower_shows (self, hr_graph_get_node (self->graph, producer)))
    return HR_NONE;
  return producer;
}

static Scope *
new_scope (HrPool *pool, Scope *parent, HrEntryKind kind, const char *name)
{
  Scope *scope = hr_pool_new0 (pool, Scope, 1);

  *scope = (Scope){ parent, name, kind, parent != NULL ? parent->depth + 1 : 0, HR_NONE };
  return scope;
}

static Scope *
find_module (HrPool *pool, GHashTable *modules, Scope *root, const char *path)
{
  Scope *scope = g_hash_table_lookup (modules, path);

  if (scope != NULL)
    return scope;
  scope = root;
  for (const char *start = path; *start != '\0' && scope->depth < MAX_DEPTH;)
    {
      gsize length = strcspn (start, "/");

      if (length > 0)
        {
          char *prefix = hr_pool_strndup (pool, path, start + length - path);
          Scope *known = g_hash_table_lookup (modules, prefix);

          scope = known != NULL ? known
                                : new_scope (pool, scope, HR_ENTRY_MODULE, prefix + (start - path));
          g_hash_table_insert (modules, prefix, scope);
        }
      start += length + (start[length] == '/');
    }
  return scope;
}

static void
find_scopes (Sorter *self)
{
  HrGrower *grower = self->grower;
  g_autoptr (GHashTable) modules = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GHashTable) composites = g_hash_table_new (NULL, NULL);
  Scope *root = new_scope (grower->pool, NULL, HR_ENTRY_MODULE, "");

  for (guint i = 0; i < grower->n_nodes; i++)
    {
      const HrNode *node = hr_graph_get_node (grower->graph, grower->order[i]);
      Scope *scope = find_module (grower->pool, modules, root, node->module);

      if (node->expanded)
        {
          Scope *known = g_hash_table_lookup (composites, node->source);

          scope = known != NULL ? known
                                : new_scope (grower->pool, scope, HR_ENTRY_COMPOSITE,
                                             hr_pool_strdup (grower->pool, node->source->op_type));
          g_hash_table_insert (composites, (gpointer) node->source, scope);
        }
      self->innermost[node->id] = new_scope (grower->pool, scope, HR_ENTRY_OP, node->op_type);
    }
}

static void
list_readers (Sorter *self, HrPool *scratch)
{
  HrGrower *grower = self->grower;
  guint n_nodes = hr_graph_get_n_nodes (grower->graph);

  /* The first pass counts, and the second fills each node's list from its end. */
  for (int pass = 0; pass < 2; pass++)
    {
      for (guint i = 0; i < grower->n_nodes; i++)
        {
          const HrNode *node = hr_graph_get_node (grower->graph, grower->order[i]);

          for (guint k = 0; k < node->n_inputs; k++)
            {
              guint source = hr_grower_get_source (grower, node, k);

              if (source != HR_NONE && pass == 0)
                self->first_reader[source]++;
              else if (source != HR_NONE)
                self->readers[--self->first_reader[source]] = node->id;
            }
        }
      if (pass == 0)
        {
          for (guint i = 0; i < n_nodes; i++)
            self->first_reader[i + 1] += self->first_reader[i];
          self->readers = hr_pool_new0 (scratch, guint, self->first_reader[n_nodes]);
        }
    }
}

/* Sorts @nodes into their scopes at @depth, and counts what each waits for. */
static void
enlist (Sorter *self, const guint *nodes, guint count, guint depth, GQueue *complete)
{
  for (guint i = 0; i < count; i++)
    {
      Scope *scope = self->innermost[nodes[i]];

      while (scope->depth > depth)
        scope = scope->parent;
      self->child[nodes[i]] = scope;
      self->next[nodes[i]] = HR_NONE;
      *(scope->head == HR_NONE ? &scope->head : &self->next[scope->tail]) = nodes[i];
      scope->tail = nodes[i];
    }
  for (guint i = 0; i < count; i++)
    for (guint k = self->first_reader[nodes[i]]; k < self->first_reader[nodes[i] + 1]; k++)
      {
        Scope *scope = self->child[self->readers[k]];

        if (scope != NULL && scope != self->child[nodes[i]])
          {
            scope->waiting++;
            self->waiting[self->readers[k]]++;
          }
      }
  for (guint i = 0; i < count; i++)
    if (self->child[nodes[i]]->waiting == 0 && self->child[nodes[i]]->head == nodes[i])
      g_queue_push_tail (complete, self->child[nodes[i]]);
}

/* Places the scope's ops up to the first that still waits. Returns how many. */
static guint
place (Sorter *self, Scope *scope, guint *order, GQueue *complete)
{
  guint count = 0;

  for (; scope->head != HR_NONE && self->waiting[scope->head] == 0;
       scope->head = self->next[scope->head])
    {
      guint node = order[count++] = scope->head;

      self->child[node] = NULL;
      for (guint k = self->first_reader[node]; k < self->first_reader[node + 1]; k++)
        {
          Scope *other = self->child[self->readers[k]];

          if (other == NULL || other == scope)
            continue;
          self->waiting[self->readers[k]]--;
          if (--other->waiting == 0)
            g_queue_push_tail (complete, other);
        }
    }
  return count;
}

typedef struct
{
  Scope *scope;
  guint first, count;
} Stretch;

/* Keeps the order, but puts off a scope that cannot be placed whole while another can. */
static GArray *
order_level (Sorter *self, guint first, guint count, guint depth)
{
  guint *order = self->grower->order;
  g_autofree guint *nodes = g_memdup2 (order + first, count * sizeof *order);
  GArray *stretches = g_array_new (FALSE, FALSE, sizeof (Stretch));
  g_auto (GQueue) complete = G_QUEUE_INIT;

  enlist (self, nodes, count, depth, &complete);
  for (guint i = 0; i < count; i++)
    while (self->child[nodes[i]] != NULL)
      {
        Stretch stretch = { self->child[nodes[i]], first };

        if (stretch.scope->waiting > 0 && complete.length > 0)
          stretch.scope = g_queue_pop_head (&complete);
        stretch.count = place (self, stretch.scope, order + first, &complete);
        first += stretch.count;
        if (stretch.count > 0)
          g_array_append_val (stretches, stretch);
      }
  return stretches;
}

/* A group around one child would only be one more thing to open. */
static HrBranch *
merge_with_child (HrPool *pool, const Scope *scope, HrBranch *child)
{
  if (scope->kind == HR_ENTRY_COMPOSITE || child->kind != HR_ENTRY_MODULE)
    {
      if (child->caption == NULL || g_ascii_isdigit (child->caption[0]))
        child->caption = scope->name;
    }
  else if (!g_str_has_prefix (child->label, scope->name))
    child->label = hr_pool_adopt (pool, g_strjoin (".", scope->name, child->label, NULL), g_free);
  return child;
}

static HrBranch *
grow (Sorter *self, const Stretch *stretch)
{
  HrGrower *grower = self->grower;
  const Scope *scope = stretch->scope;
  g_autoptr (GArray) stretches = NULL;
  g_autofree HrBranch **children = NULL;

  if (scope->kind == HR_ENTRY_OP)
    {
      HrBranch op = { HR_ENTRY_OP,    hr_pool_strdup (grower->pool, scope->name),
                      NULL,           grower->order[stretch->first],
                      stretch->first, 1 };

      return hr_pool_dup (grower->pool, &op, 1, sizeof op);
    }
  stretches = order_level (self, stretch->first, stretch->count, scope->depth + 1);
  children = g_new0 (HrBranch *, stretches->len + 1);
  for (guint i = 0; i < stretches->len; i++)
    children[i] = grow (self, &g_array_index (stretches, Stretch, i));
  if (stretches->len == 1 && scope->depth > 0)
    return merge_with_child (grower->pool, scope, children[0]);
  return hr_branch_new_group (grower, scope->kind, scope->name, children, stretches->len);
}

/* Exporters wrap a model in a module or two of their own. Lifts out the children of one that holds
 * every op. */
static gboolean
unwrap (HrBranch *root)
{
  for (guint i = 0; i < root->children->len; i++)
    {
      HrBranch *child = root->children->pdata[i];

      if (child->kind == HR_ENTRY_MODULE && child->count == root->count)
        {
          root->children = child->children;
          return TRUE;
        }
    }
  return FALSE;
}

HrBranch *
hr_branch_grow_modules (HrGrower *grower)
{
  g_autoptr (HrPool) scratch = hr_pool_new ();
  guint n_nodes = hr_graph_get_n_nodes (grower->graph);
  Sorter self = {
    .grower = grower,
    .innermost = hr_pool_new0 (scratch, Scope *, n_nodes),
    .child = hr_pool_new0 (scratch, Scope *, n_nodes),
    .next = hr_pool_new0 (scratch, guint, n_nodes),
    .waiting = hr_pool_new0 (scratch, guint, n_nodes),
    .first_reader = hr_pool_new0 (scratch, guint, n_nodes + 1),
  };
  Scope top = { .name = "", .kind = HR_ENTRY_MODULE };
  HrBranch *root;

  find_scopes (&self);
  list_readers (&self, scratch);
  root = grow (&self, &(Stretch){ &top, 0, grower->n_nodes });
  while (unwrap (root))
    continue;
  return root;
}
