/* The table is complete, and docs/operators.md says what it holds. HEADROOM_UPDATE_DOCS=1 rewrites
 * the page. */
#include "engine/rules/hr-op.h"
#include "tests/support/hr-test-graph.h"

#define TABLE_START "<!-- Generated from the op table by tests/engine/ops/test-table.c. -->\n"

typedef void (*NodeFunc) (const HrGraph *graph, const HrNode *node, gpointer user_data);

/* Calls @func for each node of the op in its examples, and returns how many there were. */
static guint
visit_examples (const HrOpDef *def, NodeFunc func, gpointer user_data)
{
  guint count = 0;

  for (guint i = 0; def->examples != NULL && def->examples[i] != NULL; i++)
    {
      g_autoptr (HrGraph) graph = hr_test_graph (def->examples[i]);

      for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
        {
          const HrNode *node = hr_graph_get_node (graph, id);

          if (node->def != def || node->role != HR_NODE_DATA || node->rule == NULL)
            continue;
          func (graph, node, user_data);
          count++;
        }
    }
  return count;
}

static void
check_reasons (const HrGraph *graph, const HrNode *node, gpointer user_data)
{
  for (guint i = 0; i < node->rule->n_factors; i++)
    {
      const HrFactor *factor = &node->rule->factors[i];

      if (factor->kind == HR_FACTOR_WHOLE &&
          (factor->why == NULL || strstr (factor->why, "%s") == NULL))
        g_test_fail_printf ("%s does not say why an axis stays whole", node->op_type);
    }
}

static void
test_every_rule_has_an_example (void)
{
  guint count;
  const HrOpDef *const *ops = hr_op_list (&count);

  for (guint i = 0; i < count; i++)
    {
      g_assert_true (hr_op_find (ops[i]->domain, ops[i]->name) == ops[i]);
      g_assert_true (ops[i]->infer != NULL || ops[i]->expand != NULL);
      if (ops[i]->axes != NULL && visit_examples (ops[i], check_reasons, NULL) == 0)
        g_test_fail_printf ("%s has an axis rule, but no example that uses it", ops[i]->name);
    }
}

/* In the order in which a row lists them. */
static const char *const splits[] = { "freely",
                                      "by position",
                                      "with a halo",
                                      "by partial results",
                                      "as a running softmax",
                                      "through merged axes" };

typedef struct
{
  gboolean splits[G_N_ELEMENTS (splits)];
  GString *reasons;
} Summary;

static void
summarise (const HrGraph *graph, const HrNode *node, gpointer user_data)
{
  Summary *summary = user_data;

  summary->splits[5] |= node->rule->regroups;
  for (guint i = 0; i < node->rule->n_factors; i++)
    {
      const HrFactor *factor = &node->rule->factors[i];
      g_autofree char *reason = factor->why != NULL ? g_strdup_printf (factor->why, "It") : NULL;

      summary->splits[4] |= factor->combiner == HR_COMBINE_SOFTMAX;
      if (factor->kind != HR_FACTOR_WHOLE)
        summary->splits[factor->kind] = TRUE;
      else if (reason != NULL && strstr (summary->reasons->str, reason) == NULL)
        g_string_append_printf (summary->reasons, " %s", reason);
    }
}

static void
append_row (GString *page, const HrOpDef *def)
{
  g_autoptr (GString) reasons = g_string_new (NULL);
  Summary summary = { .reasons = reasons };
  const char *separator = "";

  visit_examples (def, summarise, &summary);
  g_string_append_printf (page, "| `%s` | %s | ", def->name,
                          def->infer == NULL     ? "Simpler ops"
                          : !hr_op_can_run (def) ? "A constant"
                          : def->view == NULL    ? "Kernels"
                          : def->lower == NULL   ? "A view"
                                                 : "A view or kernels");
  for (guint i = 0; i < G_N_ELEMENTS (splits); i++)
    if (summary.splits[i])
      {
        g_string_append_printf (page, "%s%s", separator, splits[i]);
        separator = ", ";
      }
  if (*separator == '\0')
    g_string_append (page, def->infer == NULL ? "as its parts do" : "never");
  g_string_append_printf (page, " |%s |\n", reasons->str);
}

static void
test_page_is_current (void)
{
  g_autofree char *path = g_test_build_filename (G_TEST_DIST, "..", "docs", "operators.md", NULL);
  g_autofree char *stored = NULL;
  g_autoptr (GString) page = NULL;
  guint count;
  const HrOpDef *const *ops = hr_op_list (&count);

  g_assert_true (g_file_get_contents (path, &stored, NULL, NULL));
  g_assert_nonnull (strstr (stored, TABLE_START));
  page = g_string_append (g_string_new_len (stored, strstr (stored, TABLE_START) - stored),
                          TABLE_START);
  for (guint i = 0; i < count; i++)
    {
      if (i == 0 || g_strcmp0 (ops[i - 1]->domain, ops[i]->domain) != 0)
        g_string_append_printf (page,
                                "\n## Domain %s\n\n| Op | Runs as | Splits | Why an axis may stay "
                                "whole |\n| --- | --- | --- | --- |\n",
                                ops[i]->domain != NULL ? ops[i]->domain : "ai.onnx");
      append_row (page, ops[i]);
    }
  if (g_getenv ("HEADROOM_UPDATE_DOCS") != NULL)
    g_assert_true (g_file_set_contents (path, page->str, -1, NULL));
  else if (!g_str_equal (page->str, stored))
    g_test_fail_printf (
        "docs/operators.md is out of date: run this test with HEADROOM_UPDATE_DOCS=1");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/table/every-rule-has-an-example", test_every_rule_has_an_example);
  g_test_add_func ("/table/page-is-current", test_page_is_current);
  return g_test_run ();
}
