#include "engine/graph/hr-model-builder.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-limits.h"

static guint
function_hash (gconstpointer data)
{
  const HrFunction *function = data;

  return g_str_hash (function->domain) * 31 + g_str_hash (function->name);
}

static gboolean
function_equal (gconstpointer a, gconstpointer b)
{
  const HrFunction *first = a, *second = b;

  return g_str_equal (first->name, second->name) && g_str_equal (first->domain, second->domain);
}

HrModel *
hr_model_new (HrBlob *blob, const char *path)
{
  HrModel *self = g_atomic_rc_box_new0 (HrModel);

  self->pool = hr_pool_new ();
  self->blob = hr_blob_ref (blob);
  self->path = g_strdup (path);
  self->opsets = g_hash_table_new (g_str_hash, g_str_equal);
  self->metadata = g_hash_table_new (g_str_hash, g_str_equal);
  self->functions = g_hash_table_new (function_hash, function_equal);
  self->side_files = g_ptr_array_new_null_terminated (1, NULL, TRUE);
  self->outside = g_ptr_array_new ();
  self->variants = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return self;
}

HrModel *
hr_model_ref (HrModel *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
model_clear (gpointer data)
{
  HrModel *self = data;

  g_hash_table_unref (self->opsets);
  g_hash_table_unref (self->metadata);
  g_hash_table_unref (self->functions);
  g_ptr_array_unref (self->side_files);
  g_ptr_array_unref (self->outside);
  g_hash_table_unref (self->variants);
  hr_blob_unref (self->blob);
  g_clear_pointer (&self->archive, hr_blob_unref);
  hr_pool_free (self->pool);
  g_free (self->path);
}

void
hr_model_unref (HrModel *self)
{
  g_atomic_rc_box_release_full (self, model_clear);
}

const char *
hr_model_get_path (const HrModel *self)
{
  return self->path;
}

const HrSourceGraph *
hr_model_get_graph (const HrModel *self)
{
  return &self->graph;
}

static GMutex variants_lock;

const HrSourceGraph *
hr_model_find_variant (HrModel *self, const char *key)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&variants_lock);

  return g_hash_table_lookup (self->variants, key);
}

const HrSourceGraph *
hr_model_keep_variant (HrModel *self, const char *key, const HrSourceGraph *graph, HrPool *pool)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&variants_lock);

  hr_pool_adopt (self->pool, pool, (GDestroyNotify) hr_pool_free);
  if (!g_hash_table_contains (self->variants, key))
    g_hash_table_insert (self->variants, g_strdup (key), (gpointer) graph);
  return g_hash_table_lookup (self->variants, key);
}

HrBlob *
hr_model_get_blob (const HrModel *self)
{
  return self->blob;
}

HrBlob *
hr_model_get_archive (const HrModel *self)
{
  return self->archive;
}

int
hr_model_get_opset (const HrModel *self, const char *domain)
{
  return GPOINTER_TO_INT (g_hash_table_lookup (self->opsets, domain));
}

const HrFunction *
hr_model_find_function (const HrModel *self, const char *domain, const char *name)
{
  HrFunction key = { .name = name, .domain = domain };

  return g_hash_table_lookup (self->functions, &key);
}

const char *const *
hr_model_get_side_files (const HrModel *self)
{
  return (const char *const *) self->side_files->pdata;
}

gint64
hr_model_get_default_size (const HrModel *self, const char *dim)
{
  g_autofree char *key = g_strconcat ("headroom.dim.", dim, NULL);
  const char *text = g_hash_table_lookup (self->metadata, key);
  gint64 size;

  /* Some converters write a size as a dimension's name. */
  return g_ascii_string_to_signed (text != NULL ? text : dim, 10, 1, G_MAXINT32, &size, NULL) ? size
                                                                                              : 0;
}

/* How large a graph is with every call replaced by its body. */
typedef struct
{
  guint64 n_nodes;
  guint nesting;
  gboolean known;
} Extent;

typedef struct
{
  const HrModel *model;
  GHashTable *extents; /* HrFunction → Extent */
} Calls;

static gboolean measure_graph (Calls *calls, const HrSourceGraph *graph, guint depth,
                               Extent *extent, GError **error);

static gboolean
measure_function (Calls *calls, const HrFunction *function, guint depth, Extent *extent,
                  GError **error)
{
  Extent *stored = g_hash_table_lookup (calls->extents, function);

  if (stored == NULL)
    {
      stored = g_new0 (Extent, 1);
      g_hash_table_insert (calls->extents, (gpointer) function, stored);
      if (!measure_graph (calls, &function->body, depth, stored, error))
        return FALSE;
      stored->known = TRUE;
    }
  if (!stored->known)
    return hr_fail (error, HR_ERROR_INVALID, _ ("The function “%s” calls itself"), function->name);
  *extent = *stored;
  return TRUE;
}

static void
add_inner (Extent *self, const Extent *inner)
{
  self->n_nodes += inner->n_nodes;
  self->nesting = MAX (self->nesting, inner->nesting + 1);
}

static gboolean
measure_graph (Calls *calls, const HrSourceGraph *graph, guint depth, Extent *extent,
               GError **error)
{
  *extent = (Extent){ .n_nodes = graph->n_nodes };
  for (guint i = 0; i < graph->n_nodes && depth <= HR_MAX_NESTING; i++)
    {
      const HrSourceNode *node = &graph->nodes[i];
      const HrFunction *function =
          hr_model_find_function (calls->model, node->domain, node->op_type);
      Extent inner = { 0 };

      if (function != NULL)
        {
          if (!measure_function (calls, function, depth + 1, &inner, error))
            return FALSE;
          add_inner (extent, &inner);
        }
      for (guint j = 0; j < node->n_attrs; j++)
        if (node->attrs[j].graph != NULL)
          {
            if (!measure_graph (calls, node->attrs[j].graph, depth + 1, &inner, error))
              return FALSE;
            add_inner (extent, &inner);
          }
    }
  if (depth + extent->nesting > HR_MAX_NESTING)
    return hr_fail (error, HR_ERROR_LIMIT,
                    _ ("Functions and subgraphs nest deeper than the limit of %d"), HR_MAX_NESTING);
  if (extent->n_nodes > HR_MAX_NODES)
    return hr_fail (
        error, HR_ERROR_LIMIT,
        _ ("With its functions expanded, the model has more nodes than the limit of %d"),
        HR_MAX_NODES);
  return TRUE;
}

gboolean
hr_model_check_calls (const HrModel *self, GError **error)
{
  g_autoptr (GHashTable) extents = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  Calls calls = { self, extents };
  Extent extent;

  return measure_graph (&calls, &self->graph, 0, &extent, error);
}
