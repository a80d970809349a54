#include "engine/ops/hr-composite.h"

static const HrOpDef *const families[] = {
  hr_ops_activations,
  hr_ops_attention,
  hr_ops_composite_norms,
  hr_ops_einsum,
  hr_ops_elementwise,
  hr_ops_generate,
  hr_ops_index,
  hr_ops_join,
  hr_ops_loss,
  hr_ops_normalise,
  hr_ops_product,
  hr_ops_quantise,
  hr_ops_quantised_fused,
  hr_ops_quantised_product,
  hr_ops_reduce,
  hr_ops_reshape,
  hr_ops_resize,
  hr_ops_runtime_attention,
  hr_ops_runtime_fused,
  hr_ops_slice,
  hr_ops_spatial,
  hr_ops_control,
  hr_ops_sequence,
  hr_ops_select,
  hr_ops_random,
  hr_ops_recurrent,
  hr_ops_signal,
  hr_ops_series,
  hr_ops_vision,
  hr_ops_window,
};

const HrOpDef hr_op_opaque = { .name = "Opaque" };

static int
compare_ops (gconstpointer a, gconstpointer b)
{
  const HrOpDef *first = *(const HrOpDef *const *) a;
  const HrOpDef *second = *(const HrOpDef *const *) b;
  int order = g_strcmp0 (first->domain, second->domain);

  return order != 0 ? order : strcmp (first->name, second->name);
}

const HrOpDef *const *
hr_op_list (guint *count)
{
  static GPtrArray *table;

  if (g_once_init_enter (&table))
    {
      GPtrArray *ops = g_ptr_array_new ();

      for (guint i = 0; i < G_N_ELEMENTS (families); i++)
        for (const HrOpDef *def = families[i]; def->name != NULL; def++)
          g_ptr_array_add (ops, (gpointer) def);
      g_ptr_array_sort (ops, compare_ops);
      g_once_init_leave (&table, ops);
    }
  *count = table->len;
  return (const HrOpDef *const *) table->pdata;
}

static const HrOpDef *
search (const char *domain, const char *name)
{
  const HrOpDef *key = &(const HrOpDef){ .name = name, .domain = domain };
  guint count;
  const HrOpDef *const *ops = hr_op_list (&count);
  const HrOpDef *const *found = bsearch (&key, ops, count, sizeof (gpointer), compare_ops);

  return found != NULL ? *found : NULL;
}

const HrOpDef *
hr_op_find (const char *domain, const char *name)
{
  const HrOpDef *def;

  if (g_strcmp0 (domain, HR_FOREIGN_DOMAIN) == 0)
    return hr_op_find_foreign (name);
  if (domain != NULL && *domain != '\0')
    return search (domain, name);
  /* ONNX Runtime writes some of its own ops in the standard domain. */
  def = search (NULL, name);
  return def != NULL ? def : search (HR_RUNTIME, name);
}
