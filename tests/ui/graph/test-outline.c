#include "engine/bind/hr-bind.h"
#include "tests/ui/graph/hr-test-diagram.h"
#include "ui/graph/hr-find.h"

static HrOutline *
outline_of (const char *text)
{
  g_autoptr (HrGraph) graph = hr_test_graph_with_modules (text);

  return hr_outline_new (graph, FALSE);
}

/* A NULL @group is the whole model. */
static void
assert_children (const HrOutline *outline, const char *group, const char *expected)
{
  g_autofree char *children =
      hr_test_list_children (outline, group != NULL ? hr_test_find_entry (outline, group) : 0);

  g_assert_cmpstr (children, ==, expected);
}

static void
test_repeats_fold (void)
{
  g_autofree char *text = hr_test_layers_text (12, TRUE);
  g_autoptr (HrOutline) outline = outline_of (text);
  g_autofree char *path = hr_outline_dup_path (outline, hr_test_find_entry (outline, "Softmax"));

  assert_children (outline, NULL, "x, mask, Relu, layer ×12, Neg, y");
  assert_children (outline, "layer ×12", "layer0, layer1 … 11 ×11");
  assert_children (outline, "layer0", "attn, Add, mlp, Add");
  g_assert_cmpstr (path, ==, "layer0 › attn › Softmax");
}

static void
test_unlike_blocks_stay_apart (void)
{
  g_autoptr (HrOutline) outline =
      outline_of ("x: f32[4, 4]; s1__a = MatMul(x, x); s1__b = Relu(s1__a); s2__a = "
                  "Softmax(s1__b); s2__b = Relu(s2__a)");

  assert_children (outline, NULL, "x, s1, s2, s2__b");
}

static void
test_repeats_are_found_without_names (void)
{
  g_autofree char *text = hr_test_layers_text (9, FALSE);
  g_autoptr (HrOutline) outline = outline_of (text);

  assert_children (outline, NULL, "x, mask, Relu, block ×9, Neg, y");
  assert_children (outline, "block.4",
                   "MatMul, Transpose, MatMul, Add, Softmax, MatMul, Add, MatMul, Tanh, Add");
}

static void
test_interleaved_modules_come_together (void)
{
  g_autoptr (HrOutline) outline =
      outline_of ("x: f32[4]; a__1 = Relu(x); b__1 = Exp(x); a__2 = Neg(a__1); b__2 = Abs(b__1); "
                  "a__3 = Add(a__2, b__2); y = Tanh(a__3)");

  assert_children (outline, NULL, "x, b, a, Tanh, y");
  assert_children (outline, "a", "Relu, Neg, Add");
}

static void
test_module_called_twice_appears_twice (void)
{
  g_autoptr (HrOutline) outline =
      outline_of ("x: f32[4]; act__1 = Relu(x); act__2 = Neg(act__1); b__1 = Exp(act__2); b__2 = "
                  "Abs(b__1); act__3 = Relu(b__2); act__4 = Neg(act__3)");

  assert_children (outline, NULL, "x, act, b, act, act__4");
}

static void
test_lone_op_keeps_its_module_as_a_caption (void)
{
  g_autoptr (HrOutline) outline =
      outline_of ("x: f32[4]; net__act__a = Relu(x); net__b = Exp(net__act__a)");

  assert_children (outline, NULL, "x, Relu, Exp, net__b");
  g_assert_cmpstr (hr_outline_get_entry (outline, hr_test_find_entry (outline, "Relu"))->caption,
                   ==, "act");
}

static void
test_composite_is_a_group (void)
{
  g_autoptr (HrOutline) outline =
      outline_of ("opset 23; q: f32[1, 2, 8, 4]; a = Attention(q, q, q); y = Relu(a)");

  assert_children (outline, NULL, "q, Attention, Relu, y");
  g_assert_cmpint (hr_outline_get_entry (outline, hr_test_find_entry (outline, "Attention"))->kind,
                   ==, HR_ENTRY_COMPOSITE);
}

static void
test_shape_arithmetic_is_hidden_until_asked_for (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("x: f32[n=4, 2]; s = Shape(x); a = Relu(x); y = Reshape(a, s)");
  g_autoptr (HrOutline) plain = hr_outline_new (graph, FALSE);
  g_autoptr (HrOutline) full = hr_outline_new (graph, TRUE);

  assert_children (plain, NULL, "x, Relu, Reshape, y");
  assert_children (full, NULL, "x, Shape, Relu, Reshape, y");
}

static void
test_other_sizes_match (void)
{
  g_autoptr (HrModel) model = hr_test_model ("x: f32[n=4, 2]; a = Relu(x); y = Exp(a)");
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autoptr (HrGraph) graph = hr_bind (model, plan, NULL, NULL);
  g_autoptr (HrOutline) outline = hr_outline_new (graph, FALSE);
  g_autoptr (HrGraph) larger = NULL;
  g_autoptr (HrGraph) shorter = NULL;

  hr_plan_set_dim (plan, "n", 777);
  larger = hr_bind (model, plan, NULL, NULL);
  g_ptr_array_add (plan->outputs, g_strdup ("a"));
  shorter = hr_bind (model, plan, NULL, NULL);
  g_assert_true (hr_outline_matches (outline, larger, FALSE));
  g_assert_false (hr_outline_matches (outline, larger, TRUE));
  g_assert_false (hr_outline_matches (outline, shorter, FALSE));
}

/* Every op is shown once, after its sources, and no group is too large to read. */
static void
test_tangles_keep_their_order (void)
{
  for (guint32 seed = 0; seed < 12; seed++)
    {
      g_autofree char *text = hr_test_tangle_text (seed, 400);
      g_autoptr (HrGraph) graph = hr_test_graph_with_modules (text);
      g_autoptr (HrOutline) outline = hr_outline_new (graph, FALSE);
      g_autofree guint *n_children = g_new0 (guint, hr_outline_get_n_entries (outline));

      g_assert_cmpuint (hr_outline_get_entry (outline, 0)->count, ==, 400);
      for (guint i = 1; i < hr_outline_get_n_entries (outline); i++)
        g_assert_cmpuint (++n_children[hr_outline_get_entry (outline, i)->parent], <=, 60 + 16);
      for (guint i = 0; i < hr_graph_get_n_nodes (graph); i++)
        {
          const HrTensor *made =
              hr_graph_get_tensor (graph, hr_graph_get_node (graph, i)->outputs[0]);
          guint count;

          g_assert_cmpuint (
              *hr_outline_get_nodes (outline, hr_outline_find_node (outline, i), &count), ==, i);
          for (guint k = 0; k < made->n_readers; k++)
            g_assert_cmpuint (hr_outline_find_node (outline, i), <,
                              hr_outline_find_node (outline, made->readers[k]));
        }
    }
}

static void
test_search (void)
{
  static const struct
  {
    const char *query;
    guint count;
  } cases[] = { { "softMAX", 3 }, { "^(Tanh|Neg)$", 4 }, { "layer1__attn__p", 1 },
                { "^w$", 6 },     { "^mlp$", 3 },        { "(", 0 },
                { "nothing", 0 } };
  g_autofree char *text = hr_test_layers_text (3, TRUE);
  g_autoptr (HrGraph) graph = hr_test_graph_with_modules (text);
  g_autoptr (HrOutline) outline = hr_outline_new (graph, FALSE);

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GArray) found = hr_outline_search (outline, graph, cases[i].query, NULL);

      g_assert_cmpuint (found->len, ==, cases[i].count);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/outline/repeats-fold", test_repeats_fold);
  g_test_add_func ("/outline/unlike-blocks-stay-apart", test_unlike_blocks_stay_apart);
  g_test_add_func ("/outline/repeats-are-found-without-names",
                   test_repeats_are_found_without_names);
  g_test_add_func ("/outline/interleaved-modules-come-together",
                   test_interleaved_modules_come_together);
  g_test_add_func ("/outline/module-called-twice-appears-twice",
                   test_module_called_twice_appears_twice);
  g_test_add_func ("/outline/lone-op-keeps-its-module-as-a-caption",
                   test_lone_op_keeps_its_module_as_a_caption);
  g_test_add_func ("/outline/composite-is-a-group", test_composite_is_a_group);
  g_test_add_func ("/outline/shape-arithmetic-is-hidden-until-asked-for",
                   test_shape_arithmetic_is_hidden_until_asked_for);
  g_test_add_func ("/outline/other-sizes-match", test_other_sizes_match);
  g_test_add_func ("/outline/tangles-keep-their-order", test_tangles_keep_their_order);
  g_test_add_func ("/outline/search", test_search);
  return g_test_run ();
}
