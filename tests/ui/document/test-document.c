#include "tests/support/hr-test-graph.h"
#include "ui/document/hr-document.h"
#include "ui/document/hr-worker.h"

#define MODEL                                                                                      \
  "x: f32[n=64, 8]; w: weight f32[8, 256]; u: weight f32[256, 8]; a = MatMul(x, w); b = Relu(a); " \
  "y = MatMul(b, u)"

static HrDocument *
create_document (void)
{
  g_autoptr (HrModel) model = hr_test_model (MODEL);
  g_autoptr (HrPlan) sizes = hr_test_sizes (MODEL);
  g_autoptr (HrSnapshot) snapshot = hr_snapshot_new (model, sizes, NULL, NULL, NULL);

  return hr_document_new (snapshot);
}

static HrSnapshot *
finish (HrDocument *document)
{
  while (hr_worker_any_running ())
    g_main_context_iteration (NULL, TRUE);
  return hr_document_get_snapshot (document);
}

static void
set_size (HrDocument *document, gint64 size, const char *merge_key)
{
  HrPlan *plan = hr_plan_dup (hr_document_get_plan (document));

  hr_plan_set_dim (plan, "n", size);
  hr_document_edit (document, plan, merge_key);
}

static gint64
get_size (HrDocument *document)
{
  return hr_graph_find_tensor (finish (document)->graph, "y")->shape.dims[0];
}

static HrPlan *
dup_with_region (HrDocument *document)
{
  HrPlan *plan = hr_plan_dup (hr_document_get_plan (document));

  hr_plan_add_region (plan, &(HrRegion){ "a", "y", 0, 8 });
  return plan;
}

static void
count (guint *counter)
{
  ++*counter;
}

static void
test_only_the_newest_edit_waits (void)
{
  g_autoptr (HrDocument) document = create_document ();
  guint n_snapshots = 0;

  g_signal_connect_swapped (document, "changed", G_CALLBACK (count), &n_snapshots);
  for (int size = 100; size <= 150; size++)
    set_size (document, size, "slider");
  g_assert_cmpint (get_size (document), ==, 150);
  g_assert_cmpuint (n_snapshots, ==, 2);
  hr_document_undo (document);
  g_assert_cmpint (get_size (document), ==, 64);
  g_assert_false (hr_document_can_undo (document));
}

static void
test_undo_overtakes_a_slow_edit (void)
{
  g_autoptr (HrDocument) document = create_document ();

  set_size (document, 100, NULL);
  hr_document_undo (document);
  g_assert_cmpint (get_size (document), ==, 64);
  set_size (document, 200, NULL);
  g_assert_false (hr_document_can_redo (document));
  g_assert_cmpint (get_size (document), ==, 200);
}

static void
test_discarding_keeps_new_sizes (void)
{
  g_autoptr (HrDocument) document = create_document ();

  hr_document_preview (document, dup_with_region (document));
  set_size (document, 128, NULL);
  hr_document_discard_preview (document);
  g_assert_cmpint (get_size (document), ==, 128);
  g_assert_null (finish (document)->planned);
  hr_document_undo (document);
  g_assert_true (hr_document_has_preview (document));
  g_assert_nonnull (finish (document)->planned);
}

static void
test_region_edit_keeps_the_graph_and_the_selection (void)
{
  g_autoptr (HrDocument) document = create_document ();
  g_autoptr (HrSnapshot) before = hr_snapshot_ref (hr_document_get_snapshot (document));
  HrSelection *selection = hr_document_get_selection (document);
  guint last = hr_graph_find_tensor (before->graph, "y")->producer;

  hr_selection_set_step (selection, hr_program_find_step (before->baseline, last));
  hr_document_edit (document, dup_with_region (document), NULL);
  g_assert_true (finish (document)->graph == before->graph &&
                 finish (document)->baseline == before->baseline);
  g_assert_cmpuint (hr_selection_get_step (selection), ==,
                    hr_program_find_step (finish (document)->planned, last));
  hr_document_select_region (document, 0);
  hr_document_undo (document);
  finish (document);
  g_assert_cmpuint (hr_selection_get_region (selection), ==, HR_NONE);
}

static void
test_modified_means_unlike_the_file (void)
{
  g_autoptr (HrDocument) document = create_document ();

  set_size (document, 128, NULL);
  g_assert_false (hr_document_is_modified (document));
  hr_document_edit (document, dup_with_region (document), NULL);
  g_assert_true (hr_document_is_modified (document));
  hr_document_set_saved (document, "/plan.json", hr_document_get_plan (document));
  hr_document_set_budget (document, (HrBudgetSetting){ 4096 }, NULL);
  g_assert_true (hr_document_is_modified (document));
  hr_document_undo (document);
  g_assert_false (hr_document_is_modified (document));
  finish (document);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/document/only-the-newest-edit-waits", test_only_the_newest_edit_waits);
  g_test_add_func ("/document/undo-overtakes-a-slow-edit", test_undo_overtakes_a_slow_edit);
  g_test_add_func ("/document/discarding-keeps-new-sizes", test_discarding_keeps_new_sizes);
  g_test_add_func ("/document/region-edit-keeps",
                   test_region_edit_keeps_the_graph_and_the_selection);
  g_test_add_func ("/document/modified", test_modified_means_unlike_the_file);
  return g_test_run ();
}
