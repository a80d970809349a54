#include "ui/memory/hr-labels.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

#define MAX_TWO_PARTS 26 /* letters */

char *
hr_label_module (const char *module)
{
  g_auto (GStrv) parts = g_strsplit (module, "/", -1);
  guint count = g_strv_length (parts);

  if (count >= 2 &&
      g_utf8_strlen (parts[count - 2], -1) + g_utf8_strlen (parts[count - 1], -1) > MAX_TWO_PARTS)
    return g_strdup (parts[count - 1]);
  return g_strjoinv (" › ", parts + (count > 2 ? count - 2 : 0));
}

char *
hr_label_node (const HrGraph *graph, guint node)
{
  const HrNode *op = hr_graph_get_node (graph, node);
  g_autofree char *module = hr_label_module (op->module);

  if (hr_node_is_backward (op, graph))
    {
      g_autofree char *forward = hr_label_node (graph, op->forward);

      /* Translators: %s is an op, perhaps with its module. */
      return g_strdup_printf (_ ("Gradient of %s"), forward);
    }
  if (*module == '\0')
    return g_strdup (op->op_type);
  /* Translators: an op, and the module that it is in. */
  return g_strdup_printf (_ ("%s in %s"), op->op_type, module);
}

char *
hr_label_tensor (const HrGraph *graph, guint tensor)
{
  const HrTensor *value = hr_graph_get_tensor (graph, tensor);

  if (value->producer == HR_NONE || value->is_output ||
      *hr_graph_get_node (graph, value->producer)->module == '\0')
    return g_strdup (value->name);
  return hr_label_node (graph, value->producer);
}

char *
hr_label_seconds (double seconds)
{
  if (seconds >= 0.9995)
    return g_strdup_printf (seconds >= 100 ? _ ("%.0f s") : _ ("%.3g s"), seconds);
  if (seconds >= 0.9995e-3)
    return g_strdup_printf (_ ("%.3g ms"), seconds * 1e3);
  return g_strdup_printf (_ ("%.3g µs"), seconds * 1e6);
}

char *
hr_label_bound (HrSizeKind kind, guint64 bytes)
{
  g_autofree char *size = hr_format_bytes (bytes);

  switch (kind)
    {
    case HR_SIZE_AT_MOST:
      return g_strdup_printf (_ ("at most %s"), size);
    case HR_SIZE_UNKNOWN:
      return g_strdup_printf (_ ("at least %s"), size);
    default:
      return g_steal_pointer (&size);
    }
}

char *
hr_label_bytes (const HrProgram *program, guint64 bytes)
{
  return hr_label_bound (hr_program_get_size_kind (program), bytes);
}
