#include "tests/ui/graph/hr-test-diagram.h"

#include "engine/graph/hr-graph-builder.h"

HrGraph *
hr_test_graph_with_modules (const char *text)
{
  HrGraph *graph = hr_test_graph (text);

  for (guint i = 0; i < hr_graph_get_n_nodes (graph); i++)
    {
      HrNode *node = hr_graph_edit_node (graph, i);
      const char *name = hr_graph_get_tensor (graph, node->outputs[0])->name;
      const char *end = g_strrstr (name, "__");
      g_autoptr (GString) module = g_string_new_len (name, end != NULL ? end - name : 0);

      g_string_replace (module, "__", "/", 0);
      node->module = hr_pool_strdup (hr_graph_get_pool (graph), module->str);
    }
  return graph;
}

char *
hr_test_layers_text (guint n_layers, gboolean named)
{
  GString *text =
      g_string_new ("x: f32[n=256, 16]; mask: f32[n=256]; w: weight f32[16, 16]; x0 = Relu(x);");
  g_autofree char *x = g_strdup ("x0");

  for (guint i = 0; i < n_layers; i++)
    {
      g_autofree char *layer = g_strdup_printf (named ? "layer%u__" : "layer%u_", i);
      g_autoptr (GString) block =
          g_string_new ("@q = MatMul($, w); @k = Transpose($); @s = MatMul(@q, @k); @m = Add(@s, "
                        "mask); @p = Softmax(@m); @o = MatMul(@p, $); #r = Add($, @o); #mlp%h = "
                        "MatMul(#r, w); #mlp%a = Tanh(#mlp%h); #y = Add(#r, #mlp%a);");

      g_string_replace (block, "@", "#attn%", 0);
      g_string_replace (block, "%", named ? "__" : "_", 0);
      g_string_replace (block, "#", layer, 0);
      g_string_replace (block, "$", x, 0);
      g_string_append (text, block->str);
      g_free (x);
      x = g_strconcat (layer, "y", NULL);
    }
  g_string_append_printf (text, "y = Neg(%s)", x);
  return g_string_free (text, FALSE);
}

char *
hr_test_tangle_text (guint32 seed, guint n_ops)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);
  GString *text = g_string_new ("x: f32[8]");

  g_ptr_array_add (names, g_strdup ("x"));
  for (int i = 1; i <= (int) n_ops; i++)
    {
      const char *near = names->pdata[g_rand_int_range (rand, MAX (i - 4, 0), i)];
      const char *far =
          names->pdata[g_rand_int_range (rand, g_rand_boolean (rand) ? 0 : MAX (i - 9, 0), i)];
      int outer = i / 25 + g_rand_int_range (rand, 0, 8) / 7, inner = g_rand_int_range (rand, 0, 3);
      char *name = seed % 3 == 0 ? g_strdup_printf ("t%d", i)
                                 : g_strdup_printf ("m%dx__%c__t%d", outer, 'a' + inner, i);

      if (g_rand_boolean (rand))
        g_string_append_printf (text, "; %s = Add(%s, %s)", name, near, far);
      else
        g_string_append_printf (text, "; %s = Relu(%s)", name, near);
      g_ptr_array_add (names, name);
    }
  return g_string_free (text, FALSE);
}

guint
hr_test_find_entry (const HrOutline *outline, const char *label)
{
  for (guint i = 1; i < hr_outline_get_n_entries (outline); i++)
    if (g_str_equal (hr_outline_get_entry (outline, i)->label, label))
      return i;
  g_error ("No entry is called “%s”", label);
}

char *
hr_test_list_children (const HrOutline *outline, guint group)
{
  GString *text = g_string_new (NULL);

  for (guint i = group + 1; i < hr_outline_get_entry (outline, group)->end;
       i = hr_outline_get_entry (outline, i)->end)
    g_string_append_printf (text, "%s%s", text->len > 0 ? ", " : "",
                            hr_outline_get_entry (outline, i)->label);
  return g_string_free (text, FALSE);
}

HrDiagram *
hr_test_diagram (HrGraph *graph, const HrPlan *plan)
{
  g_autoptr (HrSnapshot) snapshot = hr_snapshot_new_for_graph (graph, plan, NULL, NULL);
  g_autoptr (HrOutline) outline = hr_outline_new (graph, FALSE);
  g_autoptr (HrFigures) figures = hr_figures_new (outline, snapshot);
  g_autofree guint8 *open = g_malloc (hr_outline_get_n_entries (outline));
  g_autoptr (HrScene) scene = NULL;

  g_assert_cmpstr (snapshot->refusal, ==, NULL);
  memset (open, TRUE, hr_outline_get_n_entries (outline));
  scene = hr_scene_new (outline, graph, open);
  return hr_diagram_new (scene, figures);
}
