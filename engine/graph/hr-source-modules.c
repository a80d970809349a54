/* Which module of the original network each node belongs to. */
#include "engine/base/hr-limits.h"
#include "engine/graph/hr-model-builder.h"

#include <string.h>

/* Longer names are not paths that a person wrote. */
#define MAX_PATH_BYTES 1024

static gboolean
is_number (const char *text)
{
  return *text != '\0' && text[strspn (text, "0123456789")] == '\0';
}

/* Whether @item is "LIST.3". */
static gboolean
is_item_of (const char *item, const char *list)
{
  gsize length = strlen (list);

  return strncmp (item, list, length) == 0 && item[length] == '.' &&
         g_ascii_isdigit (item[length + 1]);
}

/* An index stays with its list, so that the path with points for slashes is PyTorch's name. */
static char *
make_path (const char *text, gsize length, const char *separator)
{
  g_autofree char *copy = NULL;
  g_auto (GStrv) parts = NULL;
  GString *path;
  guint depth = 0;

  if (length > MAX_PATH_BYTES)
    return NULL;
  copy = g_strndup (text, length);
  parts = g_strsplit_set (copy, separator, -1);
  path = g_string_new (NULL);
  for (char **part = parts; *part != NULL && depth < HR_MAX_NESTING; part++)
    {
      if (**part == '\0' || (part[1] != NULL && is_item_of (part[1], *part)))
        continue;
      if (path->len > 0)
        g_string_append_c (path, is_number (*part) ? '.' : '/');
      g_string_append (path, *part);
      depth++;
    }
  return g_string_free (path, FALSE);
}

char *
hr_module_from_node_name (const char *name)
{
  /* TensorFlow joins the names of fused nodes with semicolons. */
  const char *slash = memrchr (name, '/', strcspn (name, ";"));

  return slash != NULL ? make_path (name, slash - name, "/") : NULL;
}

static char *
from_qualified_name (const char *start, const char *end)
{
  /* PyTorch's placeholder for a node that no module made. */
  if (g_str_has_prefix (start, "_empty_nn_module_stack"))
    return NULL;
  return make_path (start, end - start, "./");
}

char *
hr_module_from_scopes (const char *scopes)
{
  const char *end = g_strrstr (scopes, "', '");
  const char *quote = end != NULL ? memrchr (scopes, '\'', end - scopes) : NULL;

  return quote != NULL ? from_qualified_name (quote + 1, end) : NULL;
}

char *
hr_module_from_namespace (const char *text)
{
  const char *end = strrchr (text, '/');
  const char *slash = end != NULL ? memrchr (text, '/', end - text) : NULL;
  const char *start = slash != NULL ? slash + 1 : text;
  const char *colon = end != NULL ? memchr (start, ':', end - start) : NULL;

  return colon != NULL ? from_qualified_name (start, colon) : NULL;
}

/* The length of the whole parts that both paths start with. */
static gsize
measure_common (const char *a, const char *b)
{
  gsize common = 0;

  for (gsize i = 0;; i++)
    {
      if ((a[i] == '/' || a[i] == '\0') && (b[i] == '/' || b[i] == '\0'))
        common = i;
      if (a[i] != b[i] || a[i] == '\0')
        return common;
    }
}

/* The path that all nodes with a module share, or NULL if none has one. */
static char *
find_prefix (const HrSourceGraph *graph)
{
  char *prefix = NULL;

  for (guint i = 0; i < graph->n_nodes; i++)
    if (graph->nodes[i].module != NULL && prefix == NULL)
      prefix = g_strdup (graph->nodes[i].module);
    else if (graph->nodes[i].module != NULL)
      prefix[measure_common (prefix, graph->nodes[i].module)] = '\0';
  return prefix;
}

/* Old exporters name only the weights: "encoder.layer.0.query.bias". */
static void
take_from_weights (HrSourceGraph *graph, HrPool *pool)
{
  g_autoptr (GHashTable) weights = g_hash_table_new (g_str_hash, g_str_equal);
  HrSourceNode *nodes = (HrSourceNode *) graph->nodes;

  for (guint i = 0; i < graph->n_initializers; i++)
    g_hash_table_add (weights, (gpointer) graph->initializers[i].name);
  for (guint i = 0; i < graph->n_nodes; i++)
    for (guint j = 0; j < nodes[i].n_inputs && nodes[i].module == NULL; j++)
      {
        const char *name = nodes[i].inputs[j];
        const char *point = strrchr (name, '.');

        if (point != NULL && g_ascii_isalpha (point[1]) && g_hash_table_contains (weights, name))
          nodes[i].module = hr_pool_adopt (pool, make_path (name, point - name, "./"), g_free);
      }
}

/* Gives a node with no module the one that holds its nearest named producer and reader. */
static void
take_from_neighbours (HrSourceGraph *graph, HrPool *pool)
{
  g_autoptr (GHashTable) producers = g_hash_table_new (g_str_hash, g_str_equal);
  HrSourceNode *nodes = (HrSourceNode *) graph->nodes;
  g_autofree const char **before = g_new0 (const char *, graph->n_nodes + 1);
  g_autofree const char **after = g_new0 (const char *, graph->n_nodes + 1);

  for (guint i = 0; i < graph->n_nodes; i++)
    {
      const HrSourceNode *latest = NULL;

      for (guint j = 0; j < nodes[i].n_inputs && nodes[i].module == NULL; j++)
        {
          const HrSourceNode *producer = g_hash_table_lookup (producers, nodes[i].inputs[j]);

          if (producer != NULL && before[producer - nodes] != NULL &&
              (latest == NULL || producer > latest))
            latest = producer;
        }
      before[i] = latest != NULL ? before[latest - nodes] : nodes[i].module;
      for (guint j = 0; j < nodes[i].n_outputs; j++)
        if (*nodes[i].outputs[j] != '\0')
          g_hash_table_insert (producers, (gpointer) nodes[i].outputs[j], &nodes[i]);
    }

  for (guint i = graph->n_nodes; i-- > 0;)
    {
      const char *named = nodes[i].module != NULL ? nodes[i].module : after[i];

      for (guint j = 0; j < nodes[i].n_inputs && named != NULL; j++)
        {
          const HrSourceNode *producer = g_hash_table_lookup (producers, nodes[i].inputs[j]);

          if (producer != NULL)
            after[producer - nodes] = named;
        }
      if (nodes[i].module == NULL && before[i] != NULL && named != NULL)
        nodes[i].module = hr_pool_strndup (pool, named, measure_common (named, before[i]));
      else if (nodes[i].module == NULL)
        nodes[i].module = named != NULL ? named : before[i];
    }
}

/* Nodes that have no module, or one outside @prefix, get @parent. */
static void
drop_prefix (const HrSourceGraph *graph, const char *prefix, const char *parent)
{
  gsize length = strlen (prefix);

  for (guint i = 0; i < graph->n_nodes; i++)
    {
      HrSourceNode *node = (HrSourceNode *) &graph->nodes[i];

      if (node->module == NULL || measure_common (node->module, prefix) < length)
        node->module = parent;
      else
        node->module += length + (node->module[length] == '/');
      for (guint j = 0; j < node->n_attrs; j++)
        if (node->attrs[j].graph != NULL)
          drop_prefix (node->attrs[j].graph, prefix, node->module);
    }
}

void
hr_source_graph_settle_modules (HrSourceGraph *self, HrPool *pool)
{
  g_autofree char *prefix = find_prefix (self);

  if (prefix == NULL)
    {
      take_from_weights (self, pool);
      prefix = find_prefix (self);
    }
  if (prefix != NULL)
    take_from_neighbours (self, pool);
  drop_prefix (self, prefix != NULL ? prefix : "", "");
}
